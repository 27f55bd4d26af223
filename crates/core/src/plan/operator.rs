//! What people can say to a run.

use super::Planner;
use crate::{
    EffectId, Entry, ErrorCode, Event, Lapse, Note, OpState, Problem, Proposal, Settlement, Status, Text,
    notes,
};

impl Planner<'_> {
    pub(super) fn interrupt(&mut self) {
        if self.state.status.in_progress() {
            self.stop(
                Status::Interrupted,
                &Problem::new(ErrorCode::Interrupted, "the run was interrupted", ""),
            );
        }
    }

    pub(super) fn queue(&mut self) {
        if self.state.status.in_progress() {
            self.stop(Status::Queued, &Problem::new(ErrorCode::Queued, "the run waits for a worker", ""));
        }
    }

    /// A message waits for whatever cannot be broken off: a request for approval, children, and publishing.
    pub(super) fn can_steer(&self) -> bool {
        let state = &self.state;
        let is_publishing = || {
            state.accepted.is_some()
                && state
                    .ledger
                    .entries()
                    .iter()
                    .any(|entry| entry.publishes() && entry.state != OpState::Rejected)
        };
        !self.messages.is_empty()
            && state.briefed
            && state.approval.is_none()
            && state.children.iter().all(|child| child.status.is_final())
            && !is_publishing()
    }

    pub(super) fn steer(&mut self) {
        self.drop_calls(notes::STEERED);
        for message in std::mem::take(&mut self.messages) {
            self.tell(Note::Steer, &notes::from_person(&message));
        }
        self.steered = true;
    }

    pub(super) fn take_up_again(&mut self) {
        let said = match self.state.status {
            Status::Completed => notes::WAS_ACCEPTED,
            Status::Failed => notes::WAS_NOT_ACCEPTED,
            _ => return,
        };
        self.emit(Event::Continued);
        if matches!(self.state.open_calls.front(), Some(Proposal::Finish { .. })) {
            self.answer(Note::Ended, said)
        } else {
            self.drop_calls(notes::STEERED);
            self.tell(Note::Ended, said)
        }
    }

    pub(super) fn cancel(&mut self) {
        if !self.state.status.in_progress() {
            self.lose_flight();
            self.emit(Event::Resumed { terms: Box::new(self.state.terms.clone()) });
        }
        match self.state.errand.clone().filter(|errand| errand.back_to.status.is_final()) {
            // Only the errand can be cancelled; the run itself ended before.
            Some(_) => {
                self.void_approval(vec![Lapse::Superseded]);
                self.abandon_plans();
                self.emit(Event::Restored);
            }
            None => self
                .close(Status::Cancelled, &Problem::new(ErrorCode::Cancelled, "the run was cancelled", "")),
        }
    }

    pub(super) fn approve(&mut self, request: String) {
        match self.state.open_request() {
            Some(open) if open.id == request && self.moment.now_ms >= open.expires_ms => {
                self.void_approval(vec![Lapse::Expired])
            }
            Some(open) if open.id == request => self.emit(Event::Approved { request }),
            _ => {}
        }
    }

    pub(super) fn deny(&mut self, request: String, message: Option<Text>) {
        let Some(action) =
            self.state.open_request().filter(|open| open.id == request).map(|open| open.action.clone())
        else {
            return;
        };
        self.emit(Event::Refused { request, message });
        let entry = self.state.ledger.sent_by(&action).cloned();
        match (entry, message) {
            // Refusing a repeat does not settle the first attempt.
            (Some(entry), _) if entry.state == OpState::Unresolved => {}
            (Some(entry), _) if entry.effect.undoes.is_some() => self.abandon(entry.id),
            (_, Some(text)) => {
                self.abandon_plans();
                self.return_to_worker(Note::Refused, text);
            }
            (_, None) => self
                .close(Status::Failed, &Problem::new(ErrorCode::Denied, "a person denied the request", "")),
        }
    }

    pub(super) fn resolve(&mut self, effect: EffectId, happened: bool) {
        let Some(state) =
            self.state.ledger.get(effect).filter(|entry| entry.is_unsettled()).map(|entry| entry.state)
        else {
            return;
        };
        if state == OpState::Unresolved || (state == OpState::Confirmed && happened) {
            let settlement = if happened { Settlement::Happened } else { Settlement::DidNotHappen };
            self.emit(Event::Settled { effect, settlement });
        }
        if state == OpState::Unresolved && happened && !self.state.status.is_final() {
            self.after_news_of(effect);
        }
    }

    pub(super) fn undo(&mut self, mut effects: Vec<EffectId>) {
        self.lose_flight();
        self.interrupt();
        effects.sort_by_key(|effect| std::cmp::Reverse(*effect));
        effects.dedup();
        let compensations: Vec<_> =
            effects.iter().filter_map(|effect| self.state.ledger.undo(*effect).ok()).collect();
        if let Some(back_to) = self.state.stop.clone().filter(|_| {
            self.state.errand.is_none()
                && (!compensations.is_empty()
                    || self.state.ledger.entries().iter().any(Entry::can_be_looked_up))
        }) {
            self.emit(Event::Reopened { back_to });
            compensations.into_iter().for_each(|effect| {
                self.emit(Event::Planned { effect: Box::new(effect), for_call: false, from_shell: false })
            });
        }
    }

    pub(super) fn rewind(&mut self, rewound: Event, note: Text) {
        self.lose_flight();
        if self.state.errand.is_some() || self.state.ledger.entries().iter().any(Entry::is_unsettled) {
            return self.interrupt();
        }
        self.emit(rewound);
        self.void_approval(vec![Lapse::Superseded]);
        self.abandon_plans();
        self.emit(Event::Told { note: Note::Rewound, text: note });
        self.stop(Status::Interrupted, &Problem::new(ErrorCode::Rewound, "the run was rewound", ""));
    }
}
