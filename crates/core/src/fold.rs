//! How each event changes a run's state.

use crate::{
    Action, Approval, Base, Decision, Delivery, EffectId, Errand, Event, Finishing, GitId, Job, Note,
    Observation, OpId, OpState, Operation, Origin, Outcome, Proposal, Reservation, Seed, Sink, Status, Task,
    Terms, Text, Tokens,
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

impl Task {
    pub fn apply(&mut self, event: &Event) -> Result<(), OutOfOrder> {
        self.fold(event).ok_or(OutOfOrder { seq: self.seq, event: event.name() })?;
        self.seq += 1;
        Ok(())
    }

    fn fold(&mut self, event: &Event) -> Option<()> {
        let follows_an_end =
            matches!(event, Event::Settled { .. } | Event::Reopened { .. } | Event::Rewound { .. });
        if (self.status.is_final() && !follows_an_end)
            || self.origin.is_none() != matches!(event, Event::Started { .. })
        {
            return None;
        }
        match event {
            Event::Started { origin, terms } => self.start(origin, terms),
            Event::Resumed { terms } => {
                self.terms = Terms::clone(terms);
                self.take_up();
                self.restart_untold = self.usage.tool_calls > 0;
            }
            Event::Decided { op, action, ruling, approval } => {
                let is_granted = |id: &String| {
                    self.approval.as_ref().is_some_and(|given| given.granted && given.request.id == *id)
                };
                if self.in_flight().is_some() || !approval.as_ref().is_none_or(is_granted) {
                    return None;
                }
                let state = match (ruling.decision, approval) {
                    (Decision::Allow, _) | (Decision::Ask, Some(_)) => OpState::Admitted,
                    (Decision::Ask, None) => OpState::Planned,
                    (Decision::Deny, _) => OpState::Rejected,
                };
                let (reserved, seq) = (Reservation::default(), self.seq);
                self.operation =
                    Some(Operation { id: *op, action: action.clone(), state, reserved, at_ms: 0, seq });
            }
            Event::Attempted { op, reserved, at_ms } => {
                self.attempt(*op, reserved.unwrap_or_default(), at_ms.unwrap_or_default())?
            }
            Event::Observed { op, millis, observation } => {
                let operation = self.move_operation(*op, observation.state())?.clone();
                self.usage.wall_ms += millis;
                self.status = Status::Running;
                self.observe(&operation, observation)?;
            }
            Event::Answered { note, text } => {
                let call = self.open_calls.pop_front()?;
                if matches!(note, Note::Invalid | Note::Denied | Note::Held | Note::Failed) {
                    self.note_exchange(&call, *text);
                }
                self.hear(*note, *text);
            }
            Event::Told { note, text } => self.hear(*note, *text),
            Event::Planned { effect, for_call } => {
                self.ledger.plan((**effect).clone(), *for_call);
                self.usage.tool_calls += u64::from(*for_call);
                self.survey = None;
            }
            Event::Settled { effect, settlement } => {
                self.ledger.settle(*effect, *settlement, self.status.is_final())?;
                self.spend_approval(*effect);
                self.survey = None;
            }
            Event::Asked { request } => {
                (self.approval, self.lapsed) =
                    (Some(Approval { request: (**request).clone(), granted: false }), None)
            }
            Event::Approved { request } => {
                self.approval.as_mut().filter(|open| open.request.id == *request)?.granted = true
            }
            Event::Refused { request, .. } => {
                if let Action::Send { effect } =
                    self.approval.take().filter(|open| open.request.id == *request)?.request.action
                {
                    self.ledger.hold(effect);
                }
            }
            Event::Voided { request, lapses } => {
                (self.approval, self.lapsed) = (None, Some((request.clone(), lapses.clone())))
            }
            Event::Accepted { acceptance } => {
                self.accepted = Some(acceptance.clone());
                (self.approval, self.review) = (None, None);
            }
            Event::Withdrawn { .. } => self.unfinish(Finishing::Asked),
            Event::Reopened { back_to } => {
                self.errand = Some(Errand {
                    first: self.ledger.next_id(),
                    back_to: back_to.clone(),
                    closing: self.closing.take(),
                });
                self.take_up();
            }
            Event::Restored => {
                let Errand { back_to, closing, .. } = self.errand.take()?;
                (self.status, self.stop, self.closing, self.survey) =
                    (back_to.status, Some(back_to), closing, None);
            }
            Event::Rewound { base, tree, .. } => {
                self.take_up();
                self.move_workspace(base, tree, Finishing::No);
                (self.open_calls, self.repeats, self.closing, self.errand, self.summary, self.verdict) =
                    Default::default();
                (self.usage.repair_rounds, self.restart_untold) = (0, false);
            }
            Event::Closing { stop } => self.closing = Some(stop.clone()),
            Event::Stopped { stop } => {
                self.errand.take_if(|_| stop.status.is_final());
                (self.status, self.stop, self.survey) = (stop.status, Some(stop.clone()), None);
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
        (self.origin, self.base, self.terms) =
            (Some(origin.clone()), Some(origin.base.clone()), terms.clone());
    }

    /// A new process knows nothing of what the last one saw, and has its own allowance of tries.
    fn take_up(&mut self) {
        (self.status, self.stop, self.survey, self.failures, self.rebases) =
            (Status::Running, None, None, 0, 0);
        self.ledger.resume();
    }

    fn unfinish(&mut self, finishing: Finishing) {
        (self.finishing, self.accepted, self.review) = (finishing, None, None);
    }

    fn move_workspace(&mut self, base: &Base, tree: &GitId, finishing: Finishing) {
        (self.base, self.seed) = (Some(base.clone()), Some(Seed { seq: self.seq, tree: tree.clone() }));
        self.uncaptured_work = true;
        self.unfinish(finishing);
    }

    /// An approval lasts until its effect has ended, and that of a push until its pull request has.
    fn spend_approval(&mut self, effect: EffectId) {
        let Some(entry) = self.ledger.get(effect) else { return };
        let leads_on =
            entry.publishes() && entry.effect.sink == Sink::Push && entry.state == OpState::Confirmed;
        let covers = |action: &Action| match action {
            Action::Send { effect: asked } => {
                *asked == effect
                    || (entry.publishes() && self.ledger.get(*asked).is_some_and(|other| other.publishes()))
            }
            _ => false,
        };
        let has_ended = matches!(entry.state, OpState::Confirmed | OpState::Failed | OpState::Rejected);
        if has_ended
            && !leads_on
            && self.approval.as_ref().is_some_and(|approval| covers(&approval.request.action))
        {
            self.approval = None;
        }
    }

    fn move_operation(&mut self, id: OpId, state: OpState) -> Option<&mut Operation> {
        let operation = self.operation.as_mut().filter(|op| op.id == id && op.state.leads_to(state))?;
        (operation.state, operation.seq) = (state, self.seq);
        Some(operation)
    }

    fn attempt(&mut self, op: OpId, reserved: Reservation, at_ms: u64) -> Option<()> {
        let survey = self.survey.take();
        let operation = self.move_operation(op, OpState::Attempted)?;
        (operation.reserved, operation.at_ms) = (reserved, at_ms);
        self.status = match operation.action {
            Action::Model { .. } => {
                self.usage.model_calls += 1;
                self.usage.retries += u64::from(self.failures > 0);
                self.lapsed = None;
                Status::Running
            }
            Action::Tool { .. } => {
                self.usage.tool_calls += 1;
                (self.uncaptured_work, self.approval) = (true, None);
                Status::WaitingForTool
            }
            Action::Send { effect } => {
                self.ledger.attempt(effect, at_ms, survey?.credential)?;
                Status::WaitingForTool
            }
            Action::Baseline | Action::Snapshot | Action::Verify { .. } => Status::Verifying,
            Action::Review { .. }
            | Action::Survey { .. }
            | Action::Prepare
            | Action::Rebase { .. }
            | Action::LookUp { .. } => Status::Running,
        };
        Some(())
    }

    fn observe(&mut self, operation: &Operation, observation: &Observation) -> Option<()> {
        match (observation, &operation.action) {
            (Observation::Baseline { .. }, _) => self.verdict = None,
            (Observation::Reply { reply, tokens, proposals, unfinished }, _) => {
                self.settle(operation.reserved, *tokens);
                self.grow_context(*reply);
                if let Some(total) = tokens.map(Tokens::total).filter(|total| *total > 0) {
                    self.context_tokens = Some(total);
                    self.input_bound = total.saturating_add(MESSAGE_OVERHEAD_TOKENS);
                }
                (self.failures, self.reply_seq) = (0, self.seq);
                self.open_calls = proposals.iter().cloned().collect();
                if proposals.is_empty() && !unfinished {
                    self.finishing = Finishing::Asked;
                }
            }
            (Observation::ModelFailed { maybe_billed, .. }, _) => {
                self.failures += 1;
                if *maybe_billed {
                    self.settle(operation.reserved, None);
                }
            }
            (Observation::Tool { text, .. }, _) => {
                let call = self.open_calls.pop_front()?;
                self.note_exchange(&call, *text);
                self.grow_context(*text);
            }
            (Observation::Snapshot(candidate), _) => {
                (self.candidate, self.finishing, self.uncaptured_work) =
                    (Some(candidate.clone()), Finishing::Captured, false);
                if let Some(Proposal::Finish { summary }) = self.open_calls.front() {
                    self.summary = Some(*summary);
                }
            }
            (Observation::Verdict { verdict, outcome, tree, environment, .. }, action) => {
                let needs_review =
                    *outcome == Outcome::NeedsReview && *action != Action::Baseline && !self.judges_only();
                self.review = needs_review.then(|| self.acceptance(tree.clone(), *environment, true));
                self.verdict = Some(*verdict);
            }
            (Observation::Surveyed(survey), _) => self.survey = Some(survey.clone()),
            (Observation::Rebased { base, tree, conflicts }, _) => {
                self.move_workspace(
                    base,
                    tree,
                    if conflicts.is_some() { Finishing::No } else { Finishing::Asked },
                );
                self.rebases += 1;
            }
            (Observation::Found { matches, account }, Action::LookUp { effect, wait_ms, alone }) => {
                self.ledger.found(
                    *effect,
                    matches,
                    *account,
                    alone.then(|| operation.at_ms.saturating_add(*wait_ms)),
                )?;
                self.spend_approval(*effect);
            }
            (Observation::Sent { delivery, account }, Action::Send { effect }) => {
                self.ledger.deliver(*effect, delivery, Some(*account))?;
                self.spend_approval(*effect);
            }
            (Observation::Sent { .. } | Observation::Found { .. }, _)
            | (Observation::Unavailable { .. }, Action::Send { .. }) => return None,
            (Observation::Unknown, Action::Send { effect }) => {
                self.ledger.deliver(*effect, &Delivery::Unknown, None)?
            }
            (Observation::Unknown, Action::Model { .. }) => self.settle(operation.reserved, None),
            (Observation::Unknown, Action::Tool { .. }) => {
                self.unresolved.push(operation.id);
                self.restart_untold = true;
            }
            // The other actions change nothing that lasts, so they are simply planned again.
            (Observation::Unknown | Observation::Unavailable { .. } | Observation::Prepared { .. }, _) => {}
        }
        Some(())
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
                self.unfinish(Finishing::No);
            }
            Note::Repeating => self.warned_of_repeats = true,
            Note::GoOn => self.repeats.note("", text.digest),
            Note::Restarted => self.restart_untold = false,
            Note::Refused => self.unfinish(Finishing::No),
            Note::Invalid
            | Note::Denied
            | Note::Unknown
            | Note::NotStarted
            | Note::Confirmed
            | Note::Failed
            | Note::Held
            | Note::Redefined
            | Note::Conflict
            | Note::Rewound => {}
        }
    }

    fn note_exchange(&mut self, call: &Proposal, result: Text) {
        let call = match call {
            Proposal::Tool { tool, arguments } => format!("{tool} {arguments}"),
            Proposal::Effect { effect, .. } => effect.arguments.to_string(),
            Proposal::Finish { .. } | Proposal::Invalid { .. } => String::new(),
        };
        self.repeats.note(&call, result.digest);
        self.warned_of_repeats &= self.repeats.laps() > 1;
    }

    fn grow_context(&mut self, text: Text) {
        self.input_bound = self.input_bound.saturating_add(text.bytes + MESSAGE_OVERHEAD_TOKENS);
    }
}
