//! The one path of a step: validate, authorise, reserve, record the intent.

use crate::{
    Accepted, Action, Artifact, Digest, Event, Fault, Finishing, Judgement, Note, Observation, OpId, Origin,
    Outcome, Permit, Problem, Proposal, Retry, Status, Stop, Task, Terms, Text, budget, gate, notes,
};

/// The wait before the first retry of a model call; it doubles with each further one.
const FIRST_BACKOFF_MS: u64 = 500;
/// The longest wait before a retry. A provider that asks for more blocks the run instead.
const MAX_WAIT_MS: u64 = 10 * 60 * 1000;

/// Something that happened in the world.
#[derive(Debug)]
pub enum Input {
    Start {
        origin: Box<Origin>,
        terms: Box<Terms>,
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
        millis: u64,
    },
    Interrupt,
    Cancel,
}

/// An event with the places in the chain of the events that it relied on.
#[derive(Clone, Debug)]
pub struct Record {
    pub event: Event,
    pub used: Vec<u64>,
}

/// What to commit, and then what to do. No permit means that the run has stopped.
#[derive(Debug)]
pub struct Step {
    pub records: Vec<Record>,
    pub artifacts: Vec<Artifact>,
    pub permit: Option<Permit>,
    /// The state once the records are committed.
    pub task: Task,
}

impl Task {
    /// # Panics
    /// If an input does not fit the state, such as an observation with nothing in flight. That is
    /// the caller's bug.
    pub fn decide(&self, inputs: impl IntoIterator<Item = Input>) -> Step {
        let step = Step { records: Vec::new(), artifacts: Vec::new(), permit: None, task: self.clone() };
        let mut planner = Planner { step, wait_ms: 0 };
        for input in inputs {
            if !planner.step.task.status.is_final() {
                planner.take(input);
            }
        }
        while planner.step.permit.is_none() && planner.step.task.status.in_progress() {
            planner.advance();
        }
        planner.step
    }
}

struct Planner {
    step: Step,
    wait_ms: u64,
}

impl Planner {
    fn take(&mut self, input: Input) {
        match input {
            Input::Start { origin, terms } => self.emit(Event::Started { origin, terms }),
            Input::Resume { terms } => self.resume(terms),
            Input::Observed { observation, millis } => self.observe(observation, millis),
            Input::Judged { judgement, evidence, feedback, millis } => {
                self.conclude(&judgement, evidence, feedback, millis);
            }
            Input::Interrupt if self.step.task.status.in_progress() => {
                self.stop(Status::Interrupted, &Problem::new("interrupted", "the run was interrupted", ""));
            }
            Input::Interrupt => {}
            Input::Cancel => {
                if !self.step.task.status.in_progress() {
                    self.emit(Event::Resumed { terms: Box::new(self.step.task.terms.clone()) });
                }
                self.close(Status::Cancelled, &Problem::new("cancelled", "the run was cancelled", ""));
            }
        }
    }

    fn resume(&mut self, terms: Box<Terms>) {
        // The lost call is settled first, under the terms on which it was made.
        if self.step.task.in_flight().is_some() {
            self.observe(Observation::Unknown, 0);
        }
        self.emit(Event::Resumed { terms });
    }

    fn observe(&mut self, observation: Observation, millis: u64) {
        let operation = self.step.task.in_flight().expect("an observation ends an operation").clone();
        let event = Event::Observed { op: operation.id, millis, observation: observation.clone() };
        self.emit_using(event, operation.seq);
        if let (Some(stop), Action::Snapshot) = (self.step.task.closing.clone(), &operation.action) {
            // A run that is closing ends even if its work could not be captured; its workspace then stays.
            if observation != Observation::Unknown {
                self.emit(Event::Stopped { stop });
            }
            return;
        }
        match observation {
            Observation::Baseline { briefing, .. } => {
                self.emit(Event::Told { note: Note::Briefing, text: briefing })
            }
            Observation::Reply { proposals, unfinished: true, .. } if proposals.is_empty() => {
                self.tell(Note::GoOn, notes::GO_ON);
            }
            Observation::ModelFailed { fault, retry, .. } => self.retry(fault, retry),
            Observation::Unavailable { fault } => self.block(fault),
            Observation::Unknown if matches!(operation.action, Action::Tool { .. }) => {
                self.answer(Note::Unknown, notes::UNKNOWN);
                // Later calls may have counted on this one, so the model decides about them afresh.
                while !self.step.task.open_calls.is_empty() {
                    self.answer(Note::NotStarted, notes::NOT_STARTED);
                }
            }
            Observation::Reply { .. }
            | Observation::Tool { .. }
            | Observation::Snapshot(_)
            | Observation::Verdict { .. }
            | Observation::Unknown => {}
        }
    }

    fn retry(&mut self, fault: Fault, retry: Retry) {
        let task = &self.step.task;
        let allowed = task.terms.model.as_ref().is_some_and(|model| task.failures <= model.retries);
        let backoff = FIRST_BACKOFF_MS << (task.failures - 1).min(7);
        match retry {
            Retry::Interrupted => {}
            Retry::Backoff if allowed => self.wait_ms = backoff,
            Retry::AfterMs(wait_ms) if allowed && wait_ms <= MAX_WAIT_MS => self.wait_ms = wait_ms,
            Retry::Never | Retry::Backoff | Retry::AfterMs(_) => self.block(fault),
        }
    }

    fn conclude(&mut self, judgement: &Judgement, evidence: Digest, feedback: Text, millis: u64) {
        let verdict = judgement.verdict();
        let stored = self.keep(Artifact::json(verdict)).digest;
        let (outcome, tree, environment) = (verdict.outcome, verdict.tree.clone(), verdict.environment);
        self.observe(Observation::Verdict { outcome, verdict: stored, evidence, tree, environment }, millis);
        if !self.step.task.briefed && !self.step.task.judges_only() {
            // The baseline showed that no patch could be judged.
            return self.stop(Status::Blocked, &verdict.headline());
        }
        if let Some(accepted) = judgement.accepted() {
            return self.complete(&accepted);
        }
        let task = &self.step.task;
        let may_repair = !task.judges_only() && task.usage.repair_rounds < task.terms.limits.repair_rounds;
        let status = match outcome {
            Outcome::Rejected if may_repair => {
                let (note, text) = (Note::Repair, feedback);
                let by_call = !task.open_calls.is_empty();
                return self.emit(if by_call {
                    Event::Answered { note, text }
                } else {
                    Event::Told { note, text }
                });
            }
            Outcome::NeedsReview if !task.judges_only() => Status::WaitingForApproval,
            Outcome::Rejected | Outcome::NeedsReview => Status::Failed,
            Outcome::CouldNotRun | Outcome::Stale | Outcome::Accepted => Status::Blocked,
        };
        self.stop(status, &verdict.headline());
    }

    /// The only way to `completed`.
    fn complete(&mut self, accepted: &Accepted<'_>) {
        let captured = self.step.task.candidate.as_ref().map(|candidate| &candidate.tree);
        assert_eq!(captured, Some(accepted.tree()), "a verdict is for the tree that was captured");
        self.stop(
            Status::Completed,
            &Problem::new("accepted", "the patch was accepted on test evidence", ""),
        );
    }

    /// Does one thing towards the next operation or a stop.
    fn advance(&mut self) {
        let task = &self.step.task;
        if let Some(stop) = task.closing.clone() {
            let nothing_to_save = task.work_is_captured();
            return if nothing_to_save {
                self.emit(Event::Stopped { stop })
            } else {
                self.admit(Action::Snapshot)
            };
        }
        match (task.finishing, &task.candidate) {
            (Finishing::Captured, Some(candidate)) => {
                return self.admit(Action::Verify { tree: candidate.tree.clone() });
            }
            (Finishing::Asked | Finishing::Captured, _) => return self.admit(Action::Snapshot),
            (Finishing::No, _) if !task.briefed => return self.admit(Action::Baseline),
            (Finishing::No, _) => {}
        }
        match task.open_calls.front().cloned() {
            Some(Proposal::Tool { tool, arguments }) => self.admit(Action::Tool { tool, arguments }),
            Some(Proposal::Finish { .. }) => self.admit(Action::Snapshot),
            Some(Proposal::Invalid { error }) => {
                self.emit_using(Event::Answered { note: Note::Invalid, text: error }, task.reply_seq);
            }
            None => self.ask_model(),
        }
    }

    fn ask_model(&mut self) {
        let task = &self.step.task;
        let (laps, limit) = (task.repeats.laps(), task.terms.limits.repeats as usize);
        if limit > 0 && laps >= limit.max(2) {
            let message =
                format!("the worker made the same calls {laps} times in a row, with the same results");
            let hint = "if the task needs that, raise `repeats` under [limits], or set it to 0";
            self.close(Status::Failed, &Problem::new("repeating", message, hint));
        } else if limit > 0 && laps >= (limit / 2).max(2) && !task.warned_of_repeats {
            self.tell(Note::Repeating, notes::REPEATING);
        } else if task.restart_untold {
            self.tell(Note::Restarted, notes::RESTARTED);
        } else {
            self.admit(Action::Model { wait_ms: self.wait_ms });
        }
    }

    /// Every action comes through here.
    fn admit(&mut self, action: Action) {
        let task = &self.step.task;
        let op = OpId(task.operation.as_ref().map_or(0, |operation| operation.id.0) + 1);
        let ruling = gate::authorise(&task.terms, op, &action);
        let reserved = matches!(action, Action::Model { .. }).then(|| task.model_reservation());
        let wanted = reserved.unwrap_or_default();
        let refusal = budget::refusal(&task.terms.limits, &task.usage, &action, wanted, task.failures > 0);
        let source = if matches!(action, Action::Tool { .. }) { task.reply_seq } else { task.seq - 1 };
        let allowed = ruling.permit.is_some();
        self.emit_using(Event::Decided { op, action, allowed, rule: ruling.rule.into() }, source);
        match (ruling.permit, refusal) {
            (None, _) => self.answer(Note::Denied, notes::DENIED),
            (Some(_), Some(problem)) => self.stop(Status::PausedBudget, &problem),
            (Some(permit), None) => {
                self.emit(Event::Attempted { op, reserved });
                self.step.permit = Some(permit);
            }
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

    fn block(&mut self, why: Fault) {
        self.emit(Event::Stopped { stop: Stop { status: Status::Blocked, why } });
    }

    fn stop(&mut self, status: Status, problem: &Problem) {
        let stop = self.explain(status, problem);
        self.emit(Event::Stopped { stop });
    }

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
        self.step.artifacts.push(artifact);
        text
    }

    fn emit(&mut self, event: Event) {
        let used = self.step.task.seq.checked_sub(1).into_iter().collect();
        self.record(Record { event, used });
    }

    fn emit_using(&mut self, event: Event, used: u64) {
        self.record(Record { event, used: vec![used] });
    }

    fn record(&mut self, record: Record) {
        self.step.task.apply(&record.event).expect("the planner emits only events that fit");
        self.step.records.push(record);
    }
}
