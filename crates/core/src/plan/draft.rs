//! The events of a step that is being decided, and the state that they lead to.

use crate::{
    Action, Artifact, ErrorCode, Event, Fault, Note, Observation, Problem, RunState, Status, Stop, Text,
    notes,
};

/// An event with the places in the chain of the events that it relied on.
#[derive(Clone, Debug)]
pub struct Record {
    pub event: Event,
    pub used: Vec<u64>,
}

/// Whatever has only a draft can record events, and cannot start an action.
pub(super) struct Draft {
    pub(super) state: RunState,
    pub(super) records: Vec<Record>,
    pub(super) artifacts: Vec<Artifact>,
}

impl Draft {
    pub(super) fn lose_flight(&mut self) {
        if self.state.in_flight().is_some() {
            self.end_operation(&Observation::Unknown, 0);
        }
        if self.state.live.is_some() {
            self.cut_off();
        }
    }

    /// Records how the operation in flight ended, and returns its action. A call whose end was not seen is answered.
    pub(super) fn end_operation(&mut self, observation: &Observation, millis: u64) -> Action {
        let operation = self.state.in_flight().expect("an observation ends an operation").clone();
        let observed = Event::Observed { op: operation.id, millis, observation: observation.clone() };
        self.emit_using(observed, operation.seq);
        match (observation, &operation.action) {
            (Observation::Unknown, Action::Tool { .. }) => self.lose_call(),
            (Observation::Unknown, Action::Proceed { .. }) => self.cut_off(),
            _ => {}
        }
        operation.action
    }

    /// The command is gone, and its end was not seen.
    fn cut_off(&mut self) {
        self.emit(Event::CutOff);
        if !self.state.terms.hosts_agent {
            self.lose_call();
        }
    }

    fn lose_call(&mut self) {
        self.answer(Note::Unknown, notes::UNKNOWN);
        // Later calls may have counted on this one, so the model decides about them afresh.
        self.drop_calls(notes::NOT_STARTED);
    }

    pub(super) fn answer(&mut self, note: Note, text: &str) {
        let text = self.keep(Artifact::new(text));
        self.emit(Event::Answered { note, text });
    }

    pub(super) fn tell(&mut self, note: Note, text: &str) {
        let text = self.keep(Artifact::new(text));
        self.emit(Event::Told { note, text });
    }

    /// Answers the worker's request to finish, which was a call or a reply without one.
    pub(super) fn return_to_worker(&mut self, note: Note, text: Text) {
        let by_call = !self.state.open_calls.is_empty();
        self.emit(if by_call { Event::Answered { note, text } } else { Event::Told { note, text } });
        // The rest of the turn was written before the model heard this.
        self.drop_calls(notes::OVERTAKEN);
    }

    pub(super) fn drop_calls(&mut self, why: &str) {
        while !self.state.open_calls.is_empty() {
            self.answer(Note::NotStarted, why);
        }
    }

    pub(super) fn block(&mut self, why: Fault) {
        self.emit(Event::Stopped { stop: Stop { status: Status::Blocked, why } });
    }

    pub(super) fn stop(&mut self, status: Status, problem: &Problem) {
        let stop = self.explain(status, problem);
        self.emit(Event::Stopped { stop });
    }

    /// Stops where there is nothing to advise.
    pub(super) fn stop_with(&mut self, status: Status, code: ErrorCode, message: &str) {
        self.stop(status, &Problem::new(code, message, ""));
    }

    /// Stops for good, once the work is saved.
    pub(super) fn close(&mut self, status: Status, problem: &Problem) {
        let stop = self.explain(status, problem);
        self.emit(Event::Closing { stop });
    }

    fn explain(&mut self, status: Status, problem: &Problem) -> Stop {
        let (why, artifact) = Fault::of(problem);
        self.keep(artifact);
        Stop { status, why }
    }

    pub(super) fn keep(&mut self, artifact: Artifact) -> Text {
        let text = Text::from(&artifact);
        self.artifacts.push(artifact);
        text
    }

    pub(super) fn emit(&mut self, event: Event) {
        let used = self.state.seq.checked_sub(1).into_iter().collect();
        self.record(Record { event, used });
    }

    pub(super) fn emit_using(&mut self, event: Event, used: u64) {
        self.record(Record { event, used: vec![used] });
    }

    fn record(&mut self, record: Record) {
        self.state.apply(&record.event).expect("the planner emits only events that fit");
        self.records.push(record);
    }
}
