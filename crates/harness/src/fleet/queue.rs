//! A run that has a queue is worked on only by that queue's workers. Anyone else records a person's word, and
//! hands the run over.

use std::{thread, time::Duration};

use provost_core::{Action, Event, Problem, RunId, Status, Task};
use provost_journal::Summons;
use provost_tools::Call;

use super::Role;
use crate::{
    home::Provost,
    launch::{Refusal, Session, Subject},
    progress::Progress,
    settings::{Flags, Settings},
    world::World,
};

/// How often a follower reads the journal.
const FOLLOW_POLL: Duration = Duration::from_millis(250);

/// A worker has the run, or should have.
pub(crate) fn is_due(task: &Task) -> bool {
    task.status == Status::Queued || task.status.in_progress()
}

impl Provost {
    pub(crate) fn hands_over(&self, settings: &Settings) -> bool {
        settings.queue().is_some() && !self.is_worker()
    }

    /// As [`Self::start`], and refuses a task that names no queue.
    pub fn submit(&self, flags: &Flags, session: &Session<'_>) -> Result<RunId, Refusal> {
        if self.said(flags, session.cwd)?.queue.is_none() {
            return Err(Problem::new(
                "bad_usage",
                "only a run that has a queue goes on by itself",
                "add --queue NAME",
            )
            .into());
        }
        self.start(&Subject::Goal, flags, session)
    }

    /// For a worker: carries the run on if it is due, and returns where it stands. It may be asked for any run at
    /// any time, so one that waits for a person is left as it is.
    pub fn work_on(&self, run: &RunId, session: &Session<'_>) -> Result<Status, Refusal> {
        self.work_if_due(run, session).inspect_err(|refusal| {
            let (Refusal::BadInput(problem) | Refusal::Broken(_, problem)) = refusal;
            // The worker's own log has it too, should this fail.
            if problem.code != "run_held" {
                let _ = self.journal.note_failure(run, &problem.message);
            }
        })
    }

    fn work_if_due(&self, run: &RunId, session: &Session<'_>) -> Result<Status, Refusal> {
        if self.journal.end_of(run)?.0 == 0 {
            return Err(Problem::new("no_run", format!("this fleet's journal has no run {run}"), "").into());
        }
        let seen = self.journal.load(run)?;
        if seen.terms.queue.is_none() {
            return Err(Problem::new("no_run", format!("run {run} was not given to a queue"), "").into());
        } else if is_due(&seen) && !self.is_draining() {
            let settings = self.settings(&seen)?;
            let principal = settings.submitter.clone().unwrap_or(self.principal.clone());
            let theirs = Self { journal: self.journal.reopen_as(&principal)?, principal, ..self.reopen()? };
            let world = World::new(&theirs, session, run.clone(), settings);
            theirs.take_up(world, true, |_, task| match is_due(task) && task.terms == seen.terms {
                true => Ok(Vec::new()),
                false => Err(Problem::new("run_held", "someone else has changed the run meanwhile", "")),
            })?;
        }
        // Whoever has it now was given it by another attempt, which Temporal may have given up on.
        self.journal
            .load(run)
            .map(|task| if is_due(&task) { Status::Queued } else { task.status })
            .map_err(Into::into)
    }

    /// Passes on the summonses of `queue` that have waited for `age`.
    pub fn deliver_overdue(&self, queue: &str, age: Duration) -> Result<(), Problem> {
        self.journal.overdue_summonses(queue, age)?.iter().try_for_each(|summons| self.pass_on(summons))
    }

    fn pass_on(&self, summons: &Summons) -> Result<(), Problem> {
        self.fleet()?.deliver(summons)?;
        Ok(self.journal.delivered(summons)?)
    }

    /// Tells the queue of a run that is recorded as due, and then follows the run if that is this process's role.
    pub(crate) fn hand_over(&self, run: &RunId, task: Task, session: &Session<'_>) -> Result<(), Problem> {
        if let Some(Err(problem)) = self.journal.summons(run)?.map(|summons| self.pass_on(&summons)) {
            let note =
                format!("the run is recorded, and a worker will pass it to the queue when it can: {problem}");
            (session.progress)(Progress::Note(&note));
        }
        if matches!(self.role, Role::Follows) { self.follow(run, task, session) } else { Ok(()) }
    }

    /// For a run that is due already. Temporal may have lost it, and hearing of it twice does no harm.
    pub(crate) fn rejoin(
        &self,
        run: &RunId,
        task: Task,
        settings: &Settings,
        session: &Session<'_>,
    ) -> Result<RunId, Refusal> {
        self.journal.summon(run, &task, settings.lease_period())?;
        let uncommitted = &settings.uncommitted;
        (session.progress)(Progress::Began { run, task: &task, uncommitted, resumed: true });
        self.hand_over(run, task, session)?;
        Ok(run.clone())
    }

    fn follow(&self, run: &RunId, mut task: Task, session: &Session<'_>) -> Result<(), Problem> {
        let (show, mut shown) = (session.progress, String::new());
        while !session.halt.is_raised() {
            let mut calls = Vec::new();
            self.catch_up(run, &mut task, |entry, task| {
                if let Event::Decided { action: Action::Tool { tool, arguments }, .. } = &entry.event {
                    calls.push((tool.clone(), *arguments, task.clone()));
                }
            })?;
            let window = task.terms.model.as_ref().and_then(|model| model.context_tokens);
            for (tool, arguments, task) in &calls {
                let call = Call::parse(tool, &self.journal.text(*arguments)?);
                show(Progress::Calling {
                    tool,
                    subject: call.as_ref().map_or("", Call::subject),
                    task,
                    window,
                });
            }
            // The next command may need the lease, so the worker must have let go.
            if !is_due(&task) && self.journal.holder(run)?.is_none() {
                return Ok(());
            }
            let now = self.whereabouts(run, &task)?;
            if is_due(&task) && now != shown {
                show(Progress::Note(&now));
                shown = now;
            }
            thread::sleep(FOLLOW_POLL);
        }
        show(Progress::Note(&format!(
            "the run goes on without this process; `provost cancel {run}` ends it"
        )));
        Ok(())
    }

    /// Where in the fleet a run that is due stands, in words.
    pub(crate) fn whereabouts(&self, run: &RunId, task: &Task) -> Result<String, Problem> {
        let queue = task.terms.queue.as_deref().unwrap_or_default();
        Ok(match self.journal.whereabouts(run)? {
            Some((holder, None)) => format!("{holder} is working on it"),
            Some((holder, Some(outage))) => format!("{holder} has it, and waits for {outage}"),
            None if self.journal.summons(run)?.is_some() => {
                format!("it waits for Temporal to take it into the queue `{queue}`")
            }
            None => match self.journal.failure(run)? {
                Some(why) => format!("a worker of the queue `{queue}` could not take it up: {why}"),
                None => format!("it waits for a worker of the queue `{queue}`"),
            },
        })
    }
}
