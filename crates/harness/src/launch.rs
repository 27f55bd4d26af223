//! Starts, resumes and cancels runs.

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use provost_core::{Input, Problem, RunId, Step};
use provost_journal::{Committed, Error, Lease, Message};
use provost_models::Client;
use provost_sandbox::Halt;
use provost_workspace::remove_tree;

use crate::{
    driver::{announce, drive, read_inbox},
    home::Provost,
    progress::Progress,
    settings::{Flags, Settings, no_model, resolve_model},
    world::World,
};

/// How long `cancel` waits for the process that holds a run to end it.
const CANCEL_PATIENCE: Duration = Duration::from_secs(120);

/// The front end's side of a run.
pub struct Session<'a> {
    pub cwd: &'a Path,
    /// Raise it to interrupt the run.
    pub halt: Halt,
    pub progress: &'a dyn Fn(Progress<'_>),
}

/// What a new run is about.
pub enum Subject<'a> {
    /// A model works towards the goal.
    Goal,
    /// The patch from the merge base to `head`, or to the working tree, is judged.
    Patch { head: Option<&'a str>, command_line: &'a str },
}

pub enum Refusal {
    /// Nothing was started or changed.
    BadInput(Problem),
    /// The journal could not be written, so the run stands at its last committed event.
    Broken(RunId, Problem),
}

impl<P: Into<Problem>> From<P> for Refusal {
    fn from(problem: P) -> Self {
        Self::BadInput(problem.into())
    }
}

/// A first step that is on disk.
pub(crate) struct Taken {
    pub(crate) lease: Lease,
    pub(crate) step: Step,
    pub(crate) next: Option<Committed>,
    /// The newest inbox message that it handled.
    pub(crate) seen: i64,
}

impl Provost {
    /// Starts a run and carries it on until it stops.
    pub fn start(
        &self,
        subject: &Subject<'_>,
        flags: &Flags,
        session: &Session<'_>,
    ) -> Result<RunId, Refusal> {
        let run = RunId::from_random(provost_journal::random());
        let (settings, client, taken) = self
            .create(&run, subject, flags, session.cwd)
            .inspect_err(|_| remove_tree(&self.run_dir(&run)))?;
        self.carry_on(World::new(self, session, run, settings, client), taken, false)
    }

    /// Takes up a run that has stopped, with `flags` laid over its settings. One that has ended is left so.
    pub fn resume(&self, run: &RunId, flags: &Flags, session: &Session<'_>) -> Result<RunId, Refusal> {
        let task = self.journal.load(run)?;
        if task.status.is_final() {
            self.tidy(run, &task);
            return Ok(run.clone());
        }
        let old = self.settings(&task)?;
        let mut said = flags.over(self.task_file(flags)?.over(old.said.clone()), session.cwd)?;
        // The worker has been given its goal and its tree.
        (said.goal, said.sandbox.hide) = (old.said.goal.clone(), old.said.sandbox.hide.clone());
        let model = match old.model {
            Some(_) if said.model != old.said.model => Some(resolve_model(&said, &self.host)?),
            unchanged => unchanged,
        };
        let resolved = Settings::resolve(said, &old.repo, model, old.uncommitted, &self.host)?;
        let settings = Settings { command_line: old.command_line, ..resolved };
        let client = self.client(&settings)?;
        self.take_up(World::new(self, session, run.clone(), settings, client), run)
    }

    /// Ends a run for good, through the process that holds it if one does.
    pub fn cancel(&self, run: &RunId, session: &Session<'_>) -> Result<RunId, Refusal> {
        let (since, mut posted) = (Instant::now(), false);
        loop {
            let task = self.journal.load(run)?;
            let holder = self.journal.holder(run)?;
            match holder {
                None if task.status.is_final() => return Ok(run.clone()),
                _ if !posted && !task.status.is_final() => self.journal.post(run, &Message::Cancel)?,
                None => {
                    return self
                        .take_up(World::new(self, session, run.clone(), self.settings(&task)?, None), run);
                }
                Some(pid) if since.elapsed() > CANCEL_PATIENCE || session.halt.is_raised() => {
                    let message = format!("process {pid} has not yet ended the run");
                    return Err(Problem::new(
                        "run_held",
                        message,
                        "the request stands, and the run will not go on",
                    )
                    .into());
                }
                Some(_) => thread::sleep(Duration::from_millis(20)),
            }
            posted = true;
        }
    }

    fn take_up(&self, world: World<'_>, run: &RunId) -> Result<RunId, Refusal> {
        let lease = self.journal.acquire(run, world.settings.lease_period())?;
        let commit = || {
            // Only now is it certain that nobody else is adding to it.
            let task = self.journal.load(run)?;
            let ((terms, stored), (messages, handled)) =
                (world.settings.terms(), read_inbox(&world, &lease)?);
            let mut step = task.decide([Input::Resume { terms }].into_iter().chain(messages));
            step.artifacts.push(stored);
            let next = if step.records.is_empty() {
                None
            } else {
                self.journal.append(&lease, &mut step, &handled)?
            };
            Ok::<_, Problem>(Taken {
                lease: lease.clone(),
                step,
                next,
                seen: handled.last().copied().unwrap_or(0),
            })
        };
        let taken = commit().map_err(|problem| Refusal::Broken(run.clone(), problem))?;
        self.carry_on(world, taken, true)
    }

    fn carry_on(&self, mut world: World<'_>, taken: Taken, resumed: bool) -> Result<RunId, Refusal> {
        let Taken { lease, step, next, seen } = taken;
        let run = lease.run();
        world.show(Progress::Began {
            run,
            task: &step.task,
            uncommitted: &world.settings.uncommitted,
            resumed,
        });
        let ended = announce(&world, &step).and_then(|()| drive(&mut world, &lease, step.task, next, seen));
        // Every sandbox is gone before anyone else may have the run.
        drop(world);
        ended.as_ref().inspect(|task| self.tidy(run, task)).ok();
        // A lease that cannot be released ends with this process.
        let _: Result<(), Error> = self.journal.release(&lease);
        ended.map(|_| run.clone()).map_err(|problem| Refusal::Broken(run.clone(), problem))
    }

    pub(crate) fn client(&self, settings: &Settings) -> Result<Option<Client>, Problem> {
        settings
            .model
            .as_ref()
            .map(|model| Client::new(model, &|name| self.host.var(name)).map_err(no_model))
            .transpose()
    }
}
