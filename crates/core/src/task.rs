//! A run's state, which is a fold over its events and nothing else.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::{
    Acceptance, Action, Approval, Base, Candidate, Digest, EffectId, GitId, Job, Lapse, Ledger, OpId,
    OpState, Operation, Origin, Proposal, Request, Reservation, Status, Stop, Survey, Terms, Usage,
    budget::Charge, repeats::Repeats,
};

/// How far a request to finish has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Finishing {
    #[default]
    No,
    Asked,
    Captured,
}

/// What a workspace that replaces the first one starts as.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seed {
    /// The place in the chain of the event that called for it.
    pub seq: u64,
    pub tree: GitId,
}

/// Compensations that a person asked of a run that had stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Errand {
    pub first: EffectId,
    pub(crate) back_to: Stop,
    /// How the run was about to end, if it was.
    pub(crate) closing: Option<Stop>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    /// How many events have been folded.
    pub seq: u64,
    pub origin: Option<Origin>,
    /// The origin's, until the work is moved to another.
    pub base: Option<Base>,
    pub seed: Option<Seed>,
    pub terms: Terms,
    pub status: Status,
    /// Why the run is stopped, while it is.
    pub stop: Option<Stop>,
    pub usage: Usage,
    /// The size of the context at the latest reply that reported one, in tokens.
    pub context_tokens: Option<u64>,
    pub candidate: Option<Candidate>,
    pub verdict: Option<Digest>,
    pub accepted: Option<Acceptance>,
    /// The worker's own account of its work.
    pub summary: Option<Digest>,
    /// Calls in the sandbox whose end was never seen.
    pub unresolved: Vec<OpId>,
    /// The latest operation.
    pub operation: Option<Operation>,
    pub ledger: Ledger,
    pub approval: Option<Approval>,
    pub errand: Option<Errand>,
    /// What a person's approval would make of the latest verdict.
    pub(crate) review: Option<Acceptance>,
    /// The latest request that lost its force, and why, until another is made.
    pub(crate) lapsed: Option<(String, Vec<Lapse>)>,
    /// Present only while nothing has been done since it was made.
    pub(crate) survey: Option<Survey>,
    /// Since the latest resume.
    pub(crate) rebases: u32,
    /// The workspace may have changed since the latest snapshot.
    pub(crate) uncaptured_work: bool,
    pub(crate) briefed: bool,
    pub(crate) open_calls: VecDeque<Proposal>,
    pub(crate) finishing: Finishing,
    pub(crate) closing: Option<Stop>,
    /// Model calls that failed in a row.
    pub(crate) failures: u32,
    pub(crate) repeats: Repeats,
    pub(crate) warned_of_repeats: bool,
    /// The worker's sandbox was replaced, and it has not heard so.
    pub(crate) restart_untold: bool,
    /// The place in the chain of the latest reply.
    pub(crate) reply_seq: u64,
    /// A bound on the next request's input: what was last counted, plus a token for each byte since.
    pub(crate) input_bound: u64,
}

impl Task {
    pub(crate) fn in_flight(&self) -> Option<&Operation> {
        self.operation.as_ref().filter(|operation| operation.state == OpState::Attempted)
    }

    /// The model's oldest call that has no answer yet.
    pub fn open_call(&self) -> Option<&Proposal> {
        self.open_calls.front()
    }

    /// The request that a person has yet to decide.
    pub fn open_request(&self) -> Option<&Request> {
        let request = &self.approval.as_ref().filter(|approval| !approval.granted)?.request;
        // During an errand, the run's other business waits.
        let is_due =
            |errand: &Errand| matches!(request.action, Action::Send { effect } if effect >= errand.first);
        self.errand.as_ref().is_none_or(is_due).then_some(request)
    }

    pub fn tool_in_flight(&self) -> bool {
        self.in_flight().is_some_and(|operation| matches!(operation.action, Action::Tool { .. }))
    }

    /// Whether `candidate` holds all that the worker has done.
    pub fn work_is_captured(&self) -> bool {
        !self.uncaptured_work
    }

    pub fn awaits_review(&self) -> bool {
        self.review.is_some()
    }

    /// The logical agent that acts in this run.
    pub fn agent(&self) -> &'static str {
        if self.judges_only() { "provost/judge" } else { "provost/worker" }
    }

    pub fn judges_only(&self) -> bool {
        matches!(self.origin, Some(Origin { job: Job::Judge { .. }, .. }))
    }

    pub(crate) fn model_reservation(&self) -> Reservation {
        let Some(model) = &self.terms.model else { return Reservation::default() };
        let (input, output) = (self.input_bound, model.max_output_tokens);
        let money = model.price.map(|price| price.ceiling(input, output)).unwrap_or_default();
        Reservation { tokens: input.saturating_add(output), money }
    }

    /// A call of a declared tool is charged when it is planned, and not for each attempt.
    pub(crate) fn charge(&self, action: &Action) -> Charge {
        match action {
            Action::Model { .. } => Charge::Model { is_retry: self.failures > 0 },
            Action::Tool { .. } => Charge::Tool,
            _ => Charge::Nothing,
        }
    }

    pub(crate) fn acceptance(&self, tree: GitId, environment: Digest, reviewed: bool) -> Acceptance {
        Acceptance {
            tree,
            environment,
            criteria: self.terms.criteria,
            reviewed,
            first_effect: self.ledger.next_id(),
        }
    }
}
