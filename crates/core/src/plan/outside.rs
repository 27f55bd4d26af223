//! Effects outside the sandbox: sending each once, and finding out what became of one whose reply was lost.

use super::{Planner, duplicates::Earlier};
use crate::{
    Action, Effect, EffectId, Entry, ErrorCode, Event, Lapse, Note, OpState, Problem, Proposal, Settlement,
    Status, budget::Charge, notes,
};

/// How often one process tries one effect.
const MAX_SENDS: u32 = 4;
/// The wait before a repeat, times the number of attempts so far.
const RESEND_WAIT_MS: u64 = 500;
/// A key is not relied on in the last part of its life: this long, or a tenth if that is less.
const KEY_MARGIN_MS: u64 = 5 * 60 * 1000;

impl Planner<'_> {
    /// Plans the effect that the model's oldest open call asks for, unless it has happened already.
    pub(super) fn plan_call(&mut self, effect: Effect, repeat_of: Option<EffectId>, is_harmless: bool) {
        match self.earlier_request(&effect, repeat_of, is_harmless) {
            Some(Earlier::Own(earlier)) => self.answer(Note::Held, &notes::held(earlier)),
            Some(Earlier::Relative(run, entry)) => {
                self.answer(Note::Held, &notes::held_by_relative(run, entry, "`repeat_of`"))
            }
            None if self.afford(Charge::Tool) => self.emit_using(
                Event::Planned { effect: Box::new(effect), for_call: true, from_shell: false },
                self.state.reply_seq,
            ),
            None => {}
        }
    }

    /// An errand sends only its own compensations, and leaves the run's other business as it was.
    fn first_effect(&self) -> EffectId {
        self.state.errand.as_ref().map_or(EffectId(0), |errand| errand.first)
    }

    /// Does one thing for the effect that needs it most. Returns false if none does.
    pub(super) fn tend_effects(&mut self) -> bool {
        let first = self.first_effect();
        let find = |wanted: &dyn Fn(&Entry) -> bool| {
            self.state.ledger.entries().iter().find(|entry| entry.id >= first && wanted(entry)).cloned()
        };
        let unlooked = self
            .state
            .ledger
            .entries()
            .iter()
            .find(|entry| entry.id < first && entry.can_be_looked_up() && !entry.looked);
        if let Some(effect) = unlooked.map(|entry| entry.id) {
            self.admit(Action::LookUp { effect, wait_ms: 0, alone: !self.moment.rival_may_live });
        } else if let Some(entry) = find(&|entry| entry.state == OpState::Unresolved) {
            self.recover(&entry);
        } else if let Some(entry) = find(&|entry| entry.state == OpState::Planned) {
            // Compensations depend on those before them.
            let is_behind_failure = first.0 > 0
                && find(&|other| other.id < entry.id && other.state != OpState::Confirmed).is_some();
            if is_behind_failure { self.abandon(entry.id) } else { self.send(&entry) }
        } else if let Some(entry) = find(&|entry| entry.duplicates().next().is_some()) {
            self.remove_duplicate(&entry);
        } else {
            return false;
        }
        true
    }

    pub(super) fn send(&mut self, entry: &Entry) {
        let Some(survey) = self.state.survey.clone() else { return self.survey_for(entry) };
        if entry.sends >= MAX_SENDS {
            let message =
                format!("{} was tried {MAX_SENDS} times and has not happened", entry.effect.label());
            self.stop(
                Status::Blocked,
                &Problem::new(ErrorCode::NotDelivered, message, "check the service, then resume"),
            );
        } else if entry.effect.undoes.is_none() && survey.definition != Some(entry.effect.definition) {
            self.void_approval(vec![Lapse::Arguments]);
            self.abandon_plans();
            self.pass_on(entry, Note::Redefined, notes::REDEFINED);
        } else if entry.publishes() {
            self.publish(entry, &survey);
        } else {
            self.admit(Action::Send { effect: entry.id });
        }
    }

    fn survey_for(&mut self, entry: &Entry) {
        let wait_ms = RESEND_WAIT_MS * u64::from(entry.sends.min(MAX_SENDS));
        self.admit(Action::Survey { effect: Some(entry.id), wait_ms });
    }

    /// Nothing here turns an unknown into an outcome but a look-up, a keyed repeat or the operator's
    /// stated assumption.
    fn recover(&mut self, entry: &Entry) {
        let (recovery, now_ms, effect) = (entry.effect.recovery, self.moment.now_ms, entry.id);
        let alone = !self.moment.rival_may_live;
        if recovery.lookup.is_some() && (!entry.looked || (alone && entry.absent.is_none())) {
            return self.admit(Action::LookUp { effect, wait_ms: 0, alone });
        }
        let may_send = entry.sends < MAX_SENDS;
        if let (Some(lifetime), Some((since, credential)), true) =
            (recovery.key_lifetime_ms, entry.in_doubt_since, may_send)
        {
            let is_fresh = now_ms
                .checked_sub(since)
                .is_some_and(|age| age < lifetime - KEY_MARGIN_MS.min(lifetime / 10));
            match &self.state.survey {
                None if is_fresh => return self.survey_for(entry),
                // A service keeps keys apart by who sent them, which does not matter to a request that is safe anyway.
                Some(survey) if is_fresh && (survey.credential == credential || recovery.never_expires()) => {
                    return self.admit(Action::Send { effect });
                }
                _ => {}
            }
        }
        // A service knows nothing of leases: while the first sender may live, its request may yet arrive.
        let absence = recovery.lookup.zip(entry.absent).filter(|_| may_send);
        let settlement = match absence {
            Some((lookup, _)) if lookup.absence_is_final => Settlement::Absent,
            Some((lookup, (first, latest))) => {
                match lookup.settle_ms.map(|settle| first.saturating_add(settle)) {
                    Some(due) if latest >= due => Settlement::AssumedAbsent,
                    Some(due) => {
                        return self.admit(Action::LookUp {
                            effect,
                            wait_ms: due.saturating_sub(now_ms),
                            alone,
                        });
                    }
                    None => return self.wait_for_resolution(entry),
                }
            }
            None => return self.wait_for_resolution(entry),
        };
        self.emit(Event::Settled { effect, settlement });
    }

    fn remove_duplicate(&mut self, entry: &Entry) {
        let was_tried = |effect: &Effect| {
            self.state.ledger.entries().iter().any(|other| other.effect.undoes == effect.undoes)
        };
        let next = entry
            .duplicates()
            .filter_map(|resource| entry.compensation_for(resource))
            .find(|effect| !was_tried(effect));
        match next {
            Some(effect) => {
                self.emit(Event::Planned { effect: Box::new(effect), for_call: false, from_shell: false })
            }
            None => self.wait_for_resolution(entry),
        }
    }

    pub(super) fn wait_for_resolution(&mut self, entry: &Entry) {
        let name = entry.effect.label();
        let problem = if entry.state == OpState::Confirmed {
            let message = format!("{name} happened {} times", entry.resources.len());
            Problem::new(
                ErrorCode::Duplicated,
                message,
                "remove the extra ones at the service, then resolve it as happened",
            )
        } else {
            let hint = match (self.moment.rival_may_live, entry.looked) {
                (true, _) => {
                    "the process that began it is still alive and may yet send it; end that process, then resume"
                }
                (false, true) => {
                    "a look-up found nothing, but the request could still arrive; resume to look again, or see for yourself"
                }
                (false, false) => "look at the service, then say what you found",
            };
            Problem::new(ErrorCode::UnknownOutcome, format!("it is not known whether {name} happened"), hint)
        };
        self.stop(Status::WaitingForResolution, &problem);
    }

    /// Passes on what an attempt, a look-up or a person has settled.
    pub(super) fn after_news_of(&mut self, effect: EffectId) {
        let Some(entry) = self.state.ledger.get(effect).cloned() else { return };
        let is_awaited = entry.for_call && matches!(self.state.open_call(), Some(Proposal::Effect { .. }));
        match (entry.state, entry.account) {
            (OpState::Unresolved, _) => {}
            // A command that still waits gets the news as its answer.
            _ if self.state.live.is_some() => {}
            (OpState::Confirmed, None) if entry.from_shell => {
                self.pass_on(&entry, Note::Confirmed, notes::HAPPENED)
            }
            (OpState::Confirmed, Some(text)) if entry.from_shell => {
                self.emit(Event::Told { note: Note::Confirmed, text })
            }
            (OpState::Failed | OpState::Rejected, Some(text)) if entry.from_shell => {
                self.emit(Event::Told { note: Note::Failed, text })
            }
            (OpState::Confirmed, None) if is_awaited => self.answer(Note::Confirmed, notes::HAPPENED),
            (OpState::Confirmed, Some(text)) if is_awaited => {
                self.emit(Event::Answered { note: Note::Confirmed, text })
            }
            (OpState::Failed | OpState::Rejected, Some(text)) if is_awaited => {
                self.emit(Event::Answered { note: Note::Failed, text })
            }
            (OpState::Failed | OpState::Planned, _) if entry.publishes() => {
                if entry.state == OpState::Failed {
                    self.abandon_plans();
                }
                let message = format!(
                    "the {} was refused, and did not happen",
                    entry.effect.sink.name().replace('_', " ")
                );
                self.stop(
                    Status::Blocked,
                    &Problem::new(
                        ErrorCode::NotPublished,
                        message,
                        "mend the cause that the operation names, then resume",
                    ),
                );
            }
            _ => {}
        }
    }

    /// Tells the worker what became of an effect, if it asked for it.
    pub(super) fn pass_on(&mut self, entry: &Entry, note: Note, news: &str) {
        if entry.for_call {
            self.answer(note, news);
        } else if entry.from_shell && self.state.live.is_none() {
            self.tell(note, &notes::about(entry.id, news));
        }
    }

    pub(super) fn abandon(&mut self, effect: EffectId) {
        self.emit(Event::Settled { effect, settlement: Settlement::Abandoned });
    }

    /// Gives up all that is planned and has not happened.
    pub(super) fn abandon_plans(&mut self) {
        let first = self.first_effect();
        let planned = self
            .state
            .ledger
            .entries()
            .iter()
            .filter(|entry| entry.id >= first && entry.state == OpState::Planned);
        planned.map(|entry| entry.id).collect::<Vec<_>>().into_iter().for_each(|effect| self.abandon(effect));
    }
}
