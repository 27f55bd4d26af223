//! What people can say to a run.

use super::Planner;
use crate::{
    EffectId, Entry, Event, Lapse, Note, OpState, Problem, Proposal, Settlement, Status, Text, notes,
};

impl Planner<'_> {
    pub(super) fn interrupt(&mut self) {
        if self.task.status.in_progress() {
            self.stop(Status::Interrupted, &Problem::new("interrupted", "the run was interrupted", ""));
        }
    }

    pub(super) fn queue(&mut self) {
        if self.task.status.in_progress() {
            self.stop(Status::Queued, &Problem::new("queued", "the run waits for a worker", ""));
        }
    }

    /// A message waits for whatever cannot be broken off: a request for approval, children, and publishing.
    pub(super) fn can_steer(&self) -> bool {
        let task = &self.task;
        let is_publishing = || {
            task.accepted.is_some()
                && task
                    .ledger
                    .entries()
                    .iter()
                    .any(|entry| entry.publishes() && entry.state != OpState::Rejected)
        };
        !self.messages.is_empty()
            && task.briefed
            && task.approval.is_none()
            && task.children.iter().all(|child| child.status.is_final())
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
        let said = match self.task.status {
            Status::Completed => notes::WAS_ACCEPTED,
            Status::Failed => notes::WAS_NOT_ACCEPTED,
            _ => return,
        };
        self.emit(Event::Continued);
        if matches!(self.task.open_calls.front(), Some(Proposal::Finish { .. })) {
            self.answer(Note::Ended, said)
        } else {
            self.drop_calls(notes::STEERED);
            self.tell(Note::Ended, said)
        }
    }

    pub(super) fn cancel(&mut self) {
        if !self.task.status.in_progress() {
            self.lose_flight();
            self.emit(Event::Resumed { terms: Box::new(self.task.terms.clone()) });
        }
        match self.task.errand.clone().filter(|errand| errand.back_to.status.is_final()) {
            // Only the errand can be cancelled; the run itself ended before.
            Some(_) => {
                self.void_approval(vec![Lapse::Superseded]);
                self.abandon_plans();
                self.emit(Event::Restored);
            }
            None => self.close(Status::Cancelled, &Problem::new("cancelled", "the run was cancelled", "")),
        }
    }

    pub(super) fn approve(&mut self, request: String) {
        match self.task.open_request() {
            Some(open) if open.id == request && self.moment.now_ms >= open.expires_ms => {
                self.void_approval(vec![Lapse::Expired])
            }
            Some(open) if open.id == request => self.emit(Event::Approved { request }),
            _ => {}
        }
    }

    pub(super) fn deny(&mut self, request: String, message: Option<Text>) {
        let Some(action) =
            self.task.open_request().filter(|open| open.id == request).map(|open| open.action.clone())
        else {
            return;
        };
        self.emit(Event::Refused { request, message });
        let entry = self.task.ledger.sent_by(&action).cloned();
        match (entry, message) {
            // Refusing a repeat does not settle the first attempt.
            (Some(entry), _) if entry.state == OpState::Unresolved => {}
            (Some(entry), _) if entry.effect.undoes.is_some() => self.abandon(entry.id),
            (_, Some(text)) => {
                self.abandon_plans();
                self.return_to_worker(Note::Refused, text);
            }
            (_, None) => {
                self.close(Status::Failed, &Problem::new("denied", "a person denied the request", ""))
            }
        }
    }

    pub(super) fn resolve(&mut self, effect: EffectId, happened: bool) {
        let Some(state) =
            self.task.ledger.get(effect).filter(|entry| entry.is_unsettled()).map(|entry| entry.state)
        else {
            return;
        };
        if state == OpState::Unresolved || (state == OpState::Confirmed && happened) {
            let settlement = if happened { Settlement::Happened } else { Settlement::DidNotHappen };
            self.emit(Event::Settled { effect, settlement });
        }
        if state == OpState::Unresolved && happened && !self.task.status.is_final() {
            self.after_news_of(effect);
        }
    }

    pub(super) fn undo(&mut self, mut effects: Vec<EffectId>) {
        self.lose_flight();
        self.interrupt();
        effects.sort_by_key(|effect| std::cmp::Reverse(*effect));
        effects.dedup();
        let compensations: Vec<_> =
            effects.iter().filter_map(|effect| self.task.ledger.undo(*effect).ok()).collect();
        if let Some(back_to) = self.task.stop.clone().filter(|_| {
            self.task.errand.is_none()
                && (!compensations.is_empty()
                    || self.task.ledger.entries().iter().any(Entry::can_be_looked_up))
        }) {
            self.emit(Event::Reopened { back_to });
            compensations.into_iter().for_each(|effect| {
                self.emit(Event::Planned { effect: Box::new(effect), for_call: false, from_shell: false })
            });
        }
    }

    pub(super) fn rewind(&mut self, rewound: Event, note: Text) {
        self.lose_flight();
        if self.task.errand.is_some() || self.task.ledger.entries().iter().any(Entry::is_unsettled) {
            return self.interrupt();
        }
        self.emit(rewound);
        self.void_approval(vec![Lapse::Superseded]);
        self.abandon_plans();
        self.emit(Event::Told { note: Note::Rewound, text: note });
        self.stop(Status::Interrupted, &Problem::new("rewound", "the run was rewound", ""));
    }
}
