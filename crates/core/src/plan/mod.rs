//! Decides a run's next step: from what has happened, to events and at most one action.

mod admit;
mod afford;
mod children;
mod duplicates;
mod live;
mod operator;
mod outside;
mod publish;
mod work;

use crate::{
    Artifact, Base, Digest, EffectId, Event, Fault, GitId, Judgement, Moment, Note, Observation, Origin,
    Permit, Problem, RunState, Status, Stop, Terms, Text, Usage, Window,
};

/// Something that happened in the world.
#[derive(Clone, Debug)]
pub enum Input {
    Start {
        origin: Box<Origin>,
        terms: Box<Terms>,
    },
    /// A child's first message, which needs no baseline.
    Brief {
        text: Text,
    },
    /// A new process holds the run. Whatever was in flight is lost.
    Resume {
        terms: Box<Terms>,
    },
    /// How the operation in flight ended.
    Observed {
        observation: Observation,
        millis: u64,
    },
    /// How the verification in flight ended. `feedback` is what a worker would be told.
    Judged {
        judgement: Box<Judgement>,
        evidence: Digest,
        feedback: Text,
        inquiry: Option<crate::Inquiry>,
        millis: u64,
    },
    Interrupt,
    /// Stops as `Interrupt` does, for one of a fleet's workers to go on.
    Queue,
    Cancel,
    /// A person's message that waits for the worker. It is offered at each step, until one takes it.
    Steer {
        text: String,
    },
    /// Takes up a run that has completed or failed.
    Continue,
    /// Ignored unless `request` is the open one.
    Approve {
        request: String,
    },
    /// With a `message` the work goes back to the worker, and without one the run fails.
    Deny {
        request: String,
        message: Option<Text>,
    },
    /// A person's word on an effect that is unsettled.
    Resolve {
        effect: EffectId,
        happened: bool,
    },
    /// Looks up what is unresolved, compensates these effects, latest first, and then stops as before.
    Undo {
        effects: Vec<EffectId>,
    },
    /// Returns the context to just before the event `seq`, and the workspace to `tree`.
    /// Ignored while an effect is unsettled or being undone.
    Rewind {
        seq: u64,
        base: Base,
        tree: GitId,
        note: Text,
        window: Box<Window>,
    },
}

/// An event with the places in the chain of the events that it relied on.
#[derive(Clone, Debug)]
pub struct Record {
    pub event: Event,
    pub used: Vec<u64>,
}

/// What to commit, and then what to do. With no permit the run has stopped or, if it is still in progress,
/// must decide again once other runs' calls have settled.
#[derive(Debug)]
pub struct Step {
    pub records: Vec<Record>,
    pub artifacts: Vec<Artifact>,
    pub permit: Option<Permit>,
    /// True if the step gave the worker every message that was offered. Otherwise it gave none.
    pub steered: bool,
    /// The state once the records are committed.
    pub state: RunState,
}

impl RunState {
    /// # Panics
    /// If an input does not fit the state, such as an observation with nothing in flight. That is
    /// the caller's bug.
    pub fn decide(&self, inputs: impl IntoIterator<Item = Input>, moment: Moment<'_>) -> Step {
        let mut planner = Planner {
            state: self.clone(),
            records: Vec::new(),
            artifacts: Vec::new(),
            permit: None,
            moment,
            wait_ms: 0,
            waits: false,
            drawn: self.usage.clone(),
            messages: Vec::new(),
            steered: false,
        };
        inputs.into_iter().for_each(|input| planner.take(input));
        while planner.permit.is_none() && !planner.waits && planner.state.status.in_progress() {
            planner.advance();
        }
        let Planner { state, records, artifacts, permit, steered, .. } = planner;
        Step { records, artifacts, permit, steered, state }
    }
}

struct Planner<'a> {
    state: RunState,
    records: Vec<Record>,
    artifacts: Vec<Artifact>,
    permit: Option<Permit>,
    moment: Moment<'a>,
    /// How long the next model call waits before it starts.
    wait_ms: u64,
    /// A pool has no room until other runs' calls have settled.
    waits: bool,
    /// The run's usage as its pools know it.
    drawn: Usage,
    /// People's messages that the worker has yet to be given.
    messages: Vec<String>,
    steered: bool,
}

impl Planner<'_> {
    fn take(&mut self, input: Input) {
        match input {
            Input::Resolve { effect, happened } => self.resolve(effect, happened),
            Input::Undo { effects } => self.undo(effects),
            Input::Rewind { seq, base, tree, note, window } => {
                self.rewind(Event::Rewound { seq, base, tree, window: Some(window) }, note)
            }
            Input::Continue => self.take_up_again(),
            _ if self.state.status.is_final() => {}
            Input::Steer { text } => self.messages.push(text),
            Input::Start { origin, terms } => self.emit(Event::Started { origin, terms }),
            Input::Brief { text } => self.emit(Event::Told { note: Note::Briefing, text }),
            Input::Resume { terms } => {
                // The lost call is settled first, under the terms on which it was made.
                self.lose_flight();
                self.emit(Event::Resumed { terms });
            }
            Input::Observed { observation, millis } => self.observe(observation, millis),
            Input::Judged { judgement, evidence, feedback, inquiry, millis } => {
                self.conclude(&judgement, evidence, feedback, inquiry, millis)
            }
            Input::Interrupt => self.interrupt(),
            Input::Queue => self.queue(),
            Input::Cancel => self.cancel(),
            Input::Approve { request } => self.approve(request),
            Input::Deny { request, message } => self.deny(request, message),
        }
    }

    /// Does one thing towards the next action or a stop. What has left the sandbox comes before all else.
    fn advance(&mut self) {
        if self.state.closing.is_some() {
            self.close_down();
        } else if let Some(live) = self.state.live.clone() {
            self.serve(live);
        } else if self.tend_effects() {
        } else if self.state.errand.is_some() {
            self.emit(Event::Restored);
        } else if self.can_steer() {
            self.steer();
        } else if let Some(accepted) = self.state.accepted.clone() {
            self.deliver(&accepted);
        } else {
            self.work();
        }
    }

    fn lose_flight(&mut self) {
        if self.state.in_flight().is_some() {
            self.observe(Observation::Unknown, 0);
        }
        if self.state.live.is_some() {
            self.cut_off();
        }
    }

    fn answer(&mut self, note: Note, text: &str) {
        let text = self.keep(Artifact::new(text));
        self.emit(Event::Answered { note, text });
    }

    fn tell(&mut self, note: Note, text: &str) {
        let text = self.keep(Artifact::new(text));
        self.emit(Event::Told { note, text });
    }

    /// Answers the worker's request to finish, which was a call or a reply without one.
    fn return_to_worker(&mut self, note: Note, text: Text) {
        let by_call = !self.state.open_calls.is_empty();
        self.emit(if by_call { Event::Answered { note, text } } else { Event::Told { note, text } });
        // The rest of the turn was written before the model heard this.
        self.drop_calls(crate::notes::OVERTAKEN);
    }

    fn drop_calls(&mut self, why: &str) {
        while !self.state.open_calls.is_empty() {
            self.answer(Note::NotStarted, why);
        }
    }

    fn block(&mut self, why: Fault) {
        self.emit(Event::Stopped { stop: Stop { status: Status::Blocked, why } });
    }

    fn stop(&mut self, status: Status, problem: &Problem) {
        let stop = self.explain(status, problem);
        self.emit(Event::Stopped { stop });
    }

    /// Stops for good, once the work is saved.
    fn close(&mut self, status: Status, problem: &Problem) {
        let stop = self.explain(status, problem);
        self.emit(Event::Closing { stop });
    }

    fn explain(&mut self, status: Status, problem: &Problem) -> Stop {
        let (why, artifact) = Fault::of(problem);
        self.keep(artifact);
        Stop { status, why }
    }

    fn keep(&mut self, artifact: Artifact) -> Text {
        let text = Text::from(&artifact);
        self.artifacts.push(artifact);
        text
    }

    fn emit(&mut self, event: Event) {
        let used = self.state.seq.checked_sub(1).into_iter().collect();
        self.record(Record { event, used });
    }

    fn emit_using(&mut self, event: Event, used: u64) {
        self.record(Record { event, used: vec![used] });
    }

    fn record(&mut self, record: Record) {
        self.state.apply(&record.event).expect("the planner emits only events that fit");
        self.records.push(record);
    }
}
