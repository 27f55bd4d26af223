//! The events of a run. They hold only integers, names and digests; content is in artifacts.
//!
//! These shapes are stored. Add members with a default, and never rename or remove one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    Artifact, Decision, Delivery, Digest, Effect, EffectId, GitId, Lapse, Limits, Money, OpId, Outcome,
    Price, Problem, Request, Ruling, Settlement, Status, Survey, Tokens,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Started {
        origin: Box<Origin>,
        terms: Box<Terms>,
    },
    Resumed {
        terms: Box<Terms>,
    },
    /// The gate's ruling on a planned operation.
    Decided {
        op: OpId,
        action: Action,
        ruling: Ruling,
        /// The approval under which a ruling of `ask` admits it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        approval: Option<String>,
    },
    /// The intent to act, committed before anything is done.
    Attempted {
        op: OpId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reserved: Option<Reservation>,
        /// The time, where recovery depends on it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        at_ms: Option<u64>,
    },
    Observed {
        op: OpId,
        millis: u64,
        observation: Observation,
    },
    /// Provost itself answers the model's oldest open call.
    Answered {
        note: Note,
        text: Text,
    },
    /// Provost speaks to the model.
    Told {
        note: Note,
        text: Text,
    },
    /// An effect outside the sandbox gets its number.
    Planned {
        effect: Box<Effect>,
        for_call: bool,
    },
    Settled {
        effect: EffectId,
        settlement: Settlement,
    },
    Asked {
        request: Box<Request>,
    },
    /// The line's `actor.user` is who approved.
    Approved {
        request: String,
    },
    Refused {
        request: String,
        message: Option<Text>,
    },
    Voided {
        request: String,
        lapses: Vec<Lapse>,
    },
    Accepted {
        acceptance: Acceptance,
    },
    /// A verdict no longer describes the work.
    Withdrawn {
        lapses: Vec<Lapse>,
    },
    /// A run that had stopped makes some compensations, and then stops as before.
    Reopened {
        back_to: Stop,
    },
    /// The context returns to just before the event `seq`, and the workspace to `tree`.
    Rewound {
        seq: u64,
        base: Base,
        tree: GitId,
    },
    /// The run will stop for good once its work is saved.
    Closing {
        stop: Stop,
    },
    Stopped {
        stop: Stop,
    },
}

/// A commit, and the tree that the patch applies to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Base {
    pub commit: GitId,
    /// The commit's, with any uncommitted changes that the run includes.
    pub tree: GitId,
}

/// What a patch was accepted as.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Acceptance {
    pub tree: GitId,
    pub environment: Digest,
    pub criteria: Option<Digest>,
    /// A person allowed what the rule alone would not.
    pub reviewed: bool,
    /// Effects from this one on come after it.
    pub first_effect: EffectId,
}

impl Acceptance {
    pub(crate) fn lapses(&self, now: &Survey, terms: &Terms) -> Vec<Lapse> {
        let all = [
            (Lapse::Tree, self.tree != now.tree),
            (Lapse::Environment, self.environment != now.environment),
            (Lapse::Checks, self.criteria != terms.criteria),
        ];
        all.into_iter().filter(|(_, lapsed)| *lapsed).map(|(lapse, _)| lapse).collect()
    }
}

/// What a run began from. None of it changes afterwards.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub base: Base,
    pub lock_files: BTreeMap<String, Digest>,
    pub job: Job,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Job {
    /// A model makes the patch. The digests are the versions of its prompt and its tools' schemas.
    Work { prompt: Text, tools: Text },
    /// The patch exists and is only judged.
    Judge { tree: GitId },
}

/// What the operator allows. A resume may change it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    /// The version of Provost that worked under these terms.
    pub provost: String,
    /// All of the resolved settings, of which the rest here is what the rules need.
    pub settings: Option<Digest>,
    pub model: Option<ModelTerms>,
    pub limits: Limits,
    /// The checks and what they must show.
    pub criteria: Option<Digest>,
    /// An accepted patch is to become a pull request.
    pub publishes: bool,
    pub approval_ttl_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelTerms {
    pub api: String,
    pub name: String,
    pub price: Option<Price>,
    pub max_output_tokens: u64,
    /// How often one request may be tried again.
    pub retries: u32,
}

/// An artifact that enters the model's context, with its size so that the next call can be bounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Text {
    pub digest: Digest,
    pub bytes: u64,
}

impl From<&Artifact> for Text {
    fn from(artifact: &Artifact) -> Self {
        Self { digest: artifact.digest(), bytes: artifact.bytes().len() as u64 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Action {
    /// Run the checks on the base.
    Baseline,
    /// Ask the model, after waiting if this is a retry.
    Model {
        wait_ms: u64,
    },
    Tool {
        tool: String,
        arguments: Digest,
    },
    /// Capture the work as a tree and a patch.
    Snapshot,
    Verify {
        tree: GitId,
    },
    /// Accept a patch whose verdict needs a person.
    Review {
        verdict: Digest,
    },
    /// Look at the state that an effect or an approval depends on, after waiting if this is for a repeat.
    Survey {
        effect: Option<EffectId>,
        wait_ms: u64,
    },
    /// Make the commit, and the words of the pull request.
    Prepare,
    Rebase {
        onto: GitId,
    },
    Send {
        effect: EffectId,
    },
    LookUp {
        effect: EffectId,
        wait_ms: u64,
        /// No earlier holder of the run was alive when it began, so none could send after it had looked.
        alone: bool,
    },
}

/// The most that a model call can cost. It stands as the charge if the real usage is never learnt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reservation {
    pub tokens: u64,
    pub money: Money,
}

/// A call that the model asked for, after validation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Proposal {
    Tool {
        tool: String,
        arguments: Digest,
    },
    /// A call of a tool that the operator has declared. A deliberate repeat names what it repeats.
    Effect {
        effect: Box<Effect>,
        repeat_of: Option<EffectId>,
        /// It changes nothing, so a repeat needs no reason.
        is_harmless: bool,
    },
    Finish {
        summary: Digest,
    },
    Invalid {
        error: Text,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Observation {
    Baseline {
        evidence: Digest,
        environment: Digest,
        /// The worker's first message.
        briefing: Text,
    },
    Reply {
        reply: Text,
        tokens: Option<Tokens>,
        proposals: Vec<Proposal>,
        /// The model had more to say, so an absence of calls is no request to finish.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        unfinished: bool,
    },
    ModelFailed {
        fault: Fault,
        retry: Retry,
        maybe_billed: bool,
    },
    Tool {
        /// Why it failed; absent if it is confirmed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<String>,
        text: Text,
        /// The whole output, where the model got only its head and tail.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        evidence: Option<Digest>,
        /// The workspace afterwards, if any file changed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tree: Option<GitId>,
    },
    Snapshot(Candidate),
    Verdict {
        outcome: Outcome,
        verdict: Digest,
        evidence: Digest,
        tree: GitId,
        environment: Digest,
    },
    Surveyed(Survey),
    /// A push and its pull request.
    Prepared {
        effects: Vec<Effect>,
    },
    /// `tree` is the patch on the new base, with markers where it has `conflicts`.
    Rebased {
        base: Base,
        tree: GitId,
        conflicts: Option<Text>,
    },
    Sent {
        delivery: Delivery,
        account: Text,
    },
    Found {
        matches: Vec<Digest>,
        account: Text,
    },
    /// The action could not be carried out, and nothing of it took effect.
    Unavailable {
        fault: Fault,
    },
    /// The action was begun and its end was not seen.
    Unknown,
}

/// Work that has been captured.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Candidate {
    pub tree: GitId,
    pub patch: Digest,
    /// The list of changed files.
    pub changes: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Retry {
    Never,
    Backoff,
    AfterMs(u64),
    /// Provost itself gave the call up, and the run is about to stop.
    Interrupted,
}

/// A [`Problem`] as an event names it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub code: String,
    pub detail: Digest,
}

impl Fault {
    pub fn of(problem: &Problem) -> (Self, Artifact) {
        let artifact = Artifact::json(problem);
        (Self { code: problem.code.clone(), detail: artifact.digest() }, artifact)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stop {
    pub status: Status,
    pub why: Fault,
}

/// Why Provost said something to the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    Briefing,
    Invalid,
    Denied,
    Unknown,
    NotStarted,
    /// A rejection, which spends a repair round.
    Repair,
    Repeating,
    GoOn,
    Restarted,
    /// An effect happened.
    Confirmed,
    /// An effect did not happen.
    Failed,
    /// An effect had happened already.
    Held,
    Redefined,
    /// A person's denial, with their message.
    Refused,
    Conflict,
    Rewound,
}

impl Event {
    /// The receipt's `action_id`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Started { .. } => "provost.run.started",
            Self::Resumed { .. } => "provost.run.resumed",
            Self::Decided { .. } => "provost.decision",
            Self::Attempted { .. } => "provost.attempt",
            Self::Observed { observation: Observation::Verdict { .. }, .. } => "provost.verification",
            Self::Observed { .. } => "provost.observation",
            Self::Answered { .. } => "provost.context.answered",
            Self::Told { .. } => "provost.context.told",
            Self::Planned { .. } => "provost.effect.planned",
            Self::Settled { .. } => "provost.effect.settled",
            Self::Asked { .. } => "provost.approval.asked",
            Self::Approved { .. } => "provost.approval.granted",
            Self::Refused { .. } => "provost.approval.denied",
            Self::Voided { .. } => "provost.approval.voided",
            Self::Accepted { .. } => "provost.patch.accepted",
            Self::Withdrawn { .. } => "provost.patch.withdrawn",
            Self::Reopened { .. } => "provost.run.reopened",
            Self::Rewound { .. } => "provost.run.rewound",
            Self::Closing { .. } => "provost.run.closing",
            Self::Stopped { .. } => "provost.run.stopped",
        }
    }

    /// The receipt's `success`. It cannot say "unknown", so the event is the authority.
    pub fn success(&self) -> bool {
        match self {
            Self::Decided { ruling, approval, .. } => {
                ruling.decision == Decision::Allow || approval.is_some()
            }
            Self::Settled { settlement, .. } => *settlement == Settlement::Happened,
            Self::Observed { observation, .. } => match observation {
                Observation::Verdict { outcome, .. } => *outcome == Outcome::Accepted,
                other => other.state() == crate::OpState::Confirmed,
            },
            Self::Closing { stop } | Self::Stopped { stop } => stop.status == Status::Completed,
            Self::Answered { note, .. } => *note == Note::Confirmed,
            Self::Refused { .. } | Self::Voided { .. } | Self::Withdrawn { .. } => false,
            Self::Planned { .. }
            | Self::Asked { .. }
            | Self::Approved { .. }
            | Self::Accepted { .. }
            | Self::Reopened { .. }
            | Self::Rewound { .. } => true,
            Self::Started { .. } | Self::Resumed { .. } | Self::Attempted { .. } | Self::Told { .. } => true,
        }
    }

    pub fn op(&self) -> Option<OpId> {
        match self {
            Self::Decided { op, .. } | Self::Attempted { op, .. } | Self::Observed { op, .. } => Some(*op),
            _ => None,
        }
    }
}
