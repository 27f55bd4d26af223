//! A run's state, which is a fold over its events and nothing else.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::{
    Action, Candidate, Digest, Event, Job, Note, Observation, OpId, OpState, Operation, Origin, Proposal,
    Reservation, Status, Stop, Terms, Text, Tokens, Usage, repeats::Repeats,
};

/// Tokens allowed for the framing that a provider puts round one message.
const MESSAGE_OVERHEAD_TOKENS: u64 = 32;
/// Tokens allowed for the instructions that a provider adds when tools are offered.
const TOOL_USE_OVERHEAD_TOKENS: u64 = 1_000;

/// An event that cannot follow the ones before it.
#[derive(Debug, thiserror::Error)]
#[error("event {seq} ({event}) cannot follow the events before it")]
pub struct OutOfOrder {
    seq: u64,
    event: &'static str,
}

/// How far a request to finish has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Finishing {
    #[default]
    No,
    Asked,
    Captured,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    /// How many events have been folded.
    pub seq: u64,
    pub origin: Option<Origin>,
    pub terms: Terms,
    pub status: Status,
    /// Why the run is stopped, while it is.
    pub stop: Option<Stop>,
    pub usage: Usage,
    /// The size of the context at the latest reply that reported one, in tokens.
    pub context_tokens: Option<u64>,
    pub candidate: Option<Candidate>,
    pub verdict: Option<Digest>,
    /// The worker's own account of its work.
    pub summary: Option<Digest>,
    /// Tool calls whose end was never seen.
    pub unresolved: Vec<OpId>,
    /// The latest operation.
    pub operation: Option<Operation>,
    /// A tool has run since the latest snapshot.
    uncaptured_work: bool,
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
    input_bound: u64,
}

impl Task {
    pub fn apply(&mut self, event: &Event) -> Result<(), OutOfOrder> {
        self.fold(event).ok_or(OutOfOrder { seq: self.seq, event: event.name() })?;
        self.seq += 1;
        Ok(())
    }

    pub fn in_flight(&self) -> Option<&Operation> {
        self.operation.as_ref().filter(|operation| operation.state == OpState::Attempted)
    }

    /// The model's oldest call that has no answer yet.
    pub fn open_call(&self) -> Option<&Proposal> {
        self.open_calls.front()
    }

    pub fn tool_in_flight(&self) -> bool {
        self.in_flight().is_some_and(|operation| matches!(operation.action, Action::Tool { .. }))
    }

    /// Whether `candidate` holds all that the worker has done.
    pub fn work_is_captured(&self) -> bool {
        !self.uncaptured_work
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

    fn fold(&mut self, event: &Event) -> Option<()> {
        if self.status.is_final() || self.origin.is_none() != matches!(event, Event::Started { .. }) {
            return None;
        }
        match event {
            Event::Started { origin, terms } => self.start(origin, terms),
            Event::Resumed { terms } => {
                self.terms = Terms::clone(terms);
                self.status = Status::Running;
                self.stop = None;
                self.failures = 0;
                self.restart_untold = self.usage.tool_calls > 0;
            }
            Event::Decided { op, action, allowed, .. } => {
                if self.in_flight().is_some() {
                    return None;
                }
                let (state, reserved) = (OpState::Planned, Reservation::default());
                self.operation = Some(Operation { id: *op, action: action.clone(), state, reserved, seq: 0 });
                self.move_operation(*op, if *allowed { OpState::Admitted } else { OpState::Rejected })?;
            }
            Event::Attempted { op, reserved } => self.attempt(*op, reserved.unwrap_or_default())?,
            Event::Observed { op, millis, observation } => {
                let operation = self.move_operation(*op, observation.state())?.clone();
                self.usage.wall_ms += millis;
                self.status = Status::Running;
                self.observe(&operation, observation);
            }
            Event::Answered { note, text } => {
                let call = self.open_calls.pop_front()?;
                if matches!(note, Note::Invalid | Note::Denied) {
                    self.note_exchange(&call, *text);
                }
                self.hear(*note, *text);
            }
            Event::Told { note, text } => self.hear(*note, *text),
            Event::Closing { stop } => self.closing = Some(stop.clone()),
            Event::Stopped { stop } => {
                self.status = stop.status;
                self.stop = Some(stop.clone());
            }
        }
        Some(())
    }

    fn start(&mut self, origin: &Origin, terms: &Terms) {
        match &origin.job {
            Job::Work { prompt, tools } => {
                self.input_bound = prompt.bytes + tools.bytes + TOOL_USE_OVERHEAD_TOKENS
            }
            Job::Judge { .. } => self.finishing = Finishing::Asked,
        }
        self.origin = Some(origin.clone());
        self.terms = terms.clone();
    }

    fn move_operation(&mut self, id: OpId, state: OpState) -> Option<&mut Operation> {
        let operation = self.operation.as_mut().filter(|op| op.id == id && op.state.leads_to(state))?;
        operation.state = state;
        operation.seq = self.seq;
        Some(operation)
    }

    fn attempt(&mut self, op: OpId, reserved: Reservation) -> Option<()> {
        let operation = self.move_operation(op, OpState::Attempted)?;
        operation.reserved = reserved;
        self.status = match operation.action {
            Action::Model { .. } => {
                self.usage.model_calls += 1;
                self.usage.retries += u64::from(self.failures > 0);
                Status::Running
            }
            Action::Tool { .. } => {
                self.usage.tool_calls += 1;
                self.uncaptured_work = true;
                Status::WaitingForTool
            }
            Action::Baseline | Action::Snapshot | Action::Verify { .. } => Status::Verifying,
        };
        Some(())
    }

    fn observe(&mut self, operation: &Operation, observation: &Observation) {
        match observation {
            Observation::Baseline { .. } => self.verdict = None,
            Observation::Unavailable { .. } => {}
            Observation::Reply { reply, tokens, proposals, unfinished } => {
                self.settle(operation.reserved, *tokens);
                self.grow_context(*reply);
                if let Some(total) = tokens.map(Tokens::total).filter(|total| *total > 0) {
                    self.context_tokens = Some(total);
                    self.input_bound = total.saturating_add(MESSAGE_OVERHEAD_TOKENS);
                }
                self.failures = 0;
                self.reply_seq = self.seq;
                self.open_calls = proposals.iter().cloned().collect();
                if proposals.is_empty() && !unfinished {
                    self.finishing = Finishing::Asked;
                }
            }
            Observation::ModelFailed { maybe_billed, .. } => {
                self.failures += 1;
                if *maybe_billed {
                    self.settle(operation.reserved, None);
                }
            }
            Observation::Tool { text, .. } => {
                if let Some(call) = self.open_calls.pop_front() {
                    self.note_exchange(&call, *text);
                }
                self.grow_context(*text);
            }
            Observation::Snapshot(candidate) => {
                self.candidate = Some(candidate.clone());
                self.finishing = Finishing::Captured;
                self.uncaptured_work = false;
                if let Some(Proposal::Finish { summary }) = self.open_calls.front() {
                    self.summary = Some(*summary);
                }
            }
            Observation::Verdict { verdict, .. } => {
                self.verdict = Some(*verdict);
            }
            Observation::Unknown => match operation.action {
                Action::Model { .. } => self.settle(operation.reserved, None),
                Action::Tool { .. } => {
                    self.unresolved.push(operation.id);
                    self.restart_untold = true;
                }
                // These change nothing that lasts, so they are simply planned again.
                Action::Baseline | Action::Snapshot | Action::Verify { .. } => {}
            },
        }
    }

    fn settle(&mut self, reserved: Reservation, tokens: Option<Tokens>) {
        let price = self.terms.model.as_ref().and_then(|model| model.price);
        let charge = tokens.map_or(reserved, |tokens| Reservation {
            tokens: tokens.total(),
            money: price.map(|price| price.cost(tokens)).unwrap_or_default(),
        });
        self.usage.estimated_calls += u64::from(tokens.is_none());
        self.usage.tokens = self.usage.tokens.saturating_add(charge.tokens);
        self.usage.money = self.usage.money + charge.money;
    }

    fn hear(&mut self, note: Note, text: Text) {
        self.grow_context(text);
        match note {
            Note::Briefing => self.briefed = true,
            Note::Repair => {
                self.usage.repair_rounds += 1;
                self.finishing = Finishing::No;
            }
            Note::Repeating => self.warned_of_repeats = true,
            Note::GoOn => self.repeats.note("", text.digest),
            Note::Restarted => self.restart_untold = false,
            Note::Invalid | Note::Denied | Note::Unknown | Note::NotStarted => {}
        }
    }

    fn note_exchange(&mut self, call: &Proposal, result: Text) {
        let call = match call {
            Proposal::Tool { tool, arguments } => format!("{tool} {arguments}"),
            Proposal::Finish { .. } | Proposal::Invalid { .. } => String::new(),
        };
        self.repeats.note(&call, result.digest);
        self.warned_of_repeats &= self.repeats.laps() > 1;
    }

    fn grow_context(&mut self, text: Text) {
        self.input_bound = self.input_bound.saturating_add(text.bytes + MESSAGE_OVERHEAD_TOKENS);
    }
}
