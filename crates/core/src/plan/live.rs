//! Requests that a running command makes through the proxy. Each takes the path of any other action,
//! while the command waits for its answer.

use super::{Planner, duplicates::Earlier};
use crate::{
    Action, Artifact, Decision, Effect, EffectId, Entry, Event, Intercept, InterceptReply, Live, Note,
    OpState, budget::Charge, live::WaitsFor, notes,
};

impl Planner<'_> {
    pub(super) fn serve(&mut self, live: Live) {
        match live.waits_for {
            WaitsFor::Nothing => self.proceed(InterceptReply::Given),
            WaitsFor::Ruling(Intercept::Model { request, input_bound, output_cap }) => {
                self.admit(Action::Relay { request, input_bound, output_cap })
            }
            WaitsFor::Ruling(Intercept::Effect { effect, repeat_of, is_harmless }) => {
                match self.earlier_request(&effect, repeat_of, is_harmless) {
                    Some(Earlier::Own(earlier)) => self.proceed(InterceptReply::Held(earlier)),
                    Some(Earlier::Relative(run, entry)) => {
                        let why = notes::held_by_relative(run, entry, "the header `Provost-Repeat-Of`");
                        let text = self.keep(Artifact::new(why));
                        self.proceed(InterceptReply::HeldByRelative(text))
                    }
                    None => self.plan_write(effect),
                }
            }
            WaitsFor::Effect(effect) => self.serve_write(effect),
        }
    }

    fn plan_write(&mut self, effect: Box<Effect>) {
        if self.afford(Charge::Tool) {
            self.emit(Event::Planned { effect, for_call: false, from_shell: true });
        }
    }

    /// A run that waits for a person holds no process, so whatever needs one is left until the command ends.
    fn serve_write(&mut self, effect: EffectId) {
        let entry = self.state.ledger.get(effect).expect("it has been planned").clone();
        let asks =
            || self.moment.policy.rule(&Action::Send { effect }, &self.state).decision == Decision::Ask;
        match entry.state {
            OpState::Planned if asks() => self.proceed(InterceptReply::Deferred(effect)),
            OpState::Planned => self.send(&entry),
            _ => self.proceed(InterceptReply::Outcome(effect)),
        }
    }

    pub(super) fn proceed(&mut self, answer: InterceptReply) {
        self.admit(Action::Proceed { answer });
    }

    /// The rest of a turn may have counted on a write that has yet to happen.
    pub(super) fn command_ended(&mut self) {
        let is_open = |entry: &Entry| matches!(entry.state, OpState::Planned | OpState::Unresolved);
        if self.state.ledger.entries().iter().any(|entry| entry.from_shell && is_open(entry)) {
            self.drop_calls(notes::BEHIND_A_WRITE);
        }
    }

    /// The command is gone, and its end was not seen.
    pub(super) fn cut_off(&mut self) {
        self.emit(Event::CutOff);
        if !self.state.terms.hosts_agent {
            self.lose_call();
        }
    }

    pub(super) fn lose_call(&mut self) {
        self.answer(Note::Unknown, notes::UNKNOWN);
        // Later calls may have counted on this one, so the model decides about them afresh.
        self.drop_calls(notes::NOT_STARTED);
    }

    /// A hosted agent retries by itself, for ever if it is let.
    pub(super) fn relay_failed(&mut self) {
        let state = &self.state;
        let is_hopeless = state.terms.model.as_ref().is_none_or(|model| state.failures > model.retries);
        if let Some(fault) = state.last_fault.clone().filter(|_| is_hopeless) {
            self.block(fault);
        }
    }
}
