//! Starts and cancels runs, and carries one on under its lease.

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use provost_core::{Input, Problem, RunId, Status, Task};
use provost_journal::{Error, Message, NewRun};
use provost_models::Client;
use provost_sandbox::Halt;
use provost_workspace::remove_tree;

use crate::{
    create::Draft,
    credential::Credential,
    driver::{Taken, commit, decide, drive, read_inbox, recording},
    fleet::Saved,
    home::Provost,
    progress::Progress,
    settings::{Flags, Settings, no_model},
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

impl Refusal {
    pub fn into_problem(self) -> Problem {
        let (Self::BadInput(problem) | Self::Broken(_, problem)) = self;
        problem
    }
}

/// For a run, or for anything else that a person must be able to read out.
pub fn new_id() -> RunId {
    RunId::from_random(provost_journal::random())
}

impl Provost {
    /// Starts a run and carries it on until it stops.
    pub fn start(
        &self,
        subject: &Subject<'_>,
        flags: &Flags,
        session: &Session<'_>,
    ) -> Result<RunId, Refusal> {
        let run = new_id();
        if matches!(subject, Subject::Goal) && self.journal.is_barred(&run)? {
            return Err(Problem::new(
                "no_authority",
                "new tokens are barred, so a run could do nothing",
                "lift that with `provost token unbar --all`",
            )
            .into());
        }
        let _claim = self.claim_folder(&run)?;
        let draft = self
            .draft(&run, subject, flags, session.cwd)
            .and_then(|draft| self.check_guards(&draft, flags, session).map(|()| draft))
            .inspect_err(|_| remove_tree(&self.run_dir(&run)))?;
        self.begin(&run, draft, Credential::default(), session)
    }

    pub(crate) fn begin(
        &self,
        run: &RunId,
        draft: Draft,
        credential: Credential,
        session: &Session<'_>,
    ) -> Result<RunId, Refusal> {
        let create = || {
            let ((terms, stored), repo) = (draft.settings.terms(), draft.settings.repo.clone());
            let new = NewRun {
                id: run,
                repo: &repo,
                title: &draft.title,
                lease_period: draft.settings.lease_period(),
            };
            let mut world = World::new(self, session, run.clone(), draft.settings);
            world.gate.refresh(self, &world.settings)?;
            // The model's key is needed only where the work is done.
            let hands_over = self.hands_over(&world.settings);
            world.client = if hands_over { None } else { self.client(&world.settings)? };
            (world.credential, world.saved) = (credential, Saved::behind());
            world.credential.refresh(self, run, &world.settings, None)?;
            world.artifacts.extend(draft.artifacts.into_iter().chain([stored]));
            let mut inputs = vec![Input::Start { origin: draft.origin, terms }];
            inputs.extend(draft.briefing.map(|briefing| Input::Brief { text: world.keep(briefing) }));
            inputs.extend(hands_over.then_some(Input::Queue));
            if hands_over {
                // Its shipment holds all that its store does.
                remove_tree(&self.run_dir(run));
            }
            let (lease, step, next) = recording(&mut world, |world| {
                let turn = self.journal.turn(run, &world.settings.pools)?;
                let mut step = decide(world, &Task::default(), inputs.clone(), &turn.pools, false)?;
                let created = turn.create(&new, &mut step);
                let (lease, next) = created.inspect_err(|_| world.artifacts.append(&mut step.artifacts))?;
                Ok((lease, step, next))
            })?;
            Ok::<_, Problem>((world, Taken { lease, step, next, seen: 0 }))
        };
        let (world, taken) = create().inspect_err(|_| remove_tree(&self.run_dir(run)))?;
        self.carry_on(world, taken, false)
    }

    /// Ends a run for good, through the process that holds it if one does.
    pub fn cancel(&self, run: &RunId, session: &Session<'_>) -> Result<RunId, Refusal> {
        let (since, mut posted) = (Instant::now(), false);
        loop {
            let task = self.journal.load(run)?;
            match self.journal.holder(run)? {
                None if task.status.is_final() => {
                    return self.end_children(&task, session).map(|()| run.clone());
                }
                _ if !posted && !task.status.is_final() => self.journal.post(run, &Message::Cancel)?,
                None => match self.take_up(self.world(run, session)?, true, |_, _| Ok(Vec::new())) {
                    // Whoever took the lease first finds the request.
                    Err(Refusal::BadInput(problem)) if problem.code == "run_held" => {}
                    ended => return ended,
                },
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

    /// No child outlives its parent.
    pub(crate) fn end_children(&self, task: &Task, session: &Session<'_>) -> Result<(), Refusal> {
        let quiet = Session { cwd: session.cwd, halt: Halt::default(), progress: &|_| {} };
        let mut open = self.descendants(task)?.into_iter().filter(|(_, child)| !child.status.is_final());
        open.try_for_each(|(child, _)| self.cancel(&child, &quiet).map(drop))
    }

    /// Records a person's word, and carries the run on. A child goes on only under its parent, so there the
    /// word is recorded and then the run at the head of the family is carried on.
    pub(crate) fn tell(
        &self,
        world: World<'_>,
        say: impl FnOnce(&mut World<'_>, &Task) -> Result<Input, Problem>,
    ) -> Result<RunId, Refusal> {
        let (root, session) = (self.root_of(&world.run)?, world.session);
        if root == world.run {
            return self.take_up(world, true, |world, task| Ok(vec![say(world, task)?]));
        }
        let child = self.take_up(world, true, |world, task| Ok(vec![say(world, task)?, Input::Interrupt]))?;
        // A root that is at work finds the word when it next takes the child up.
        let is_idle = self.journal.holder(&root)?.is_none() && !self.journal.load(&root)?.status.is_final();
        if is_idle {
            self.take_up(self.world(&root, session)?, true, |_, _| Ok(Vec::new()))
        } else {
            Ok(child)
        }
    }

    /// A run under the settings that it has.
    pub(crate) fn world<'a>(&'a self, run: &RunId, session: &'a Session<'a>) -> Result<World<'a>, Problem> {
        Ok(World::new(self, session, run.clone(), self.settings(&self.journal.load(run)?)?))
    }

    /// Takes the lease, and goes on from what `say` makes of the run's state, after resuming it if `resumes`.
    /// If `say` refuses, nothing is recorded.
    pub(crate) fn take_up(
        &self,
        mut world: World<'_>,
        resumes: bool,
        say: impl FnOnce(&mut World<'_>, &Task) -> Result<Vec<Input>, Problem>,
    ) -> Result<RunId, Refusal> {
        let run = world.run.clone();
        let lease = self.journal.acquire(&run, world.settings.lease_period())?;
        let first_step = || {
            // Only now is it certain that nobody else is adding to it.
            let task = self.journal.load(&run)?;
            let ((terms, stored), said) = (world.settings.terms(), say(&mut world, &task)?);
            let (messages, handled) = read_inbox(&world, &lease)?;
            world.artifacts.push(stored);
            // A request to cancel a run that has since ended is spent.
            let is_live = !task.status.is_final();
            let (first, last) = (
                (resumes && is_live).then_some(Input::Resume { terms }),
                messages.into_iter().filter(|_| is_live),
            );
            // A run can be cancelled while its queue has no worker.
            let queues = self.hands_over(&world.settings) && (handled.is_empty() || !is_live);
            let inputs =
                first.into_iter().chain(said).chain(last).chain(queues.then_some(Input::Queue)).collect();
            let (step, next) = commit(&mut world, &lease, &task, inputs, &handled)
                .map_err(|problem| Refusal::Broken(run.clone(), problem))?;
            Ok::<_, Refusal>(Taken {
                lease: lease.clone(),
                step,
                next,
                seen: handled.last().copied().unwrap_or(0),
            })
        };
        let taken = first_step().inspect_err(|_| _ = self.journal.release(&lease))?;
        self.carry_on(world, taken, true)
    }

    fn carry_on(&self, mut world: World<'_>, taken: Taken, resumed: bool) -> Result<RunId, Refusal> {
        let (run, lease, session) = (world.run.clone(), taken.lease.clone(), world.session);
        world.show(Progress::Began {
            run: &run,
            task: &taken.step.task,
            uncommitted: &world.settings.uncommitted,
            resumed,
        });
        let ended = drive(&mut world, taken);
        // Every sandbox is gone before anyone else may have the run.
        drop(world);
        ended.iter().for_each(|task| self.tidy(&run, task));
        // A lease that cannot be released ends with this process.
        let _: Result<(), Error> = self.journal.release(&lease);
        let task = ended.map_err(|problem| Refusal::Broken(run.clone(), problem))?;
        if task.status.is_final() {
            self.end_children(&task, session)?;
        }
        self.run_stopped(&run, &task, &self.settings(&task)?, session);
        if task.status == Status::Queued && !self.is_worker() {
            self.hand_over(&run, task, session).map_err(|problem| Refusal::Broken(run.clone(), problem))?;
        }
        Ok(run)
    }

    pub(crate) fn client(&self, settings: &Settings) -> Result<Option<Client>, Problem> {
        settings
            .model
            .as_ref()
            .map(|model| Client::new(model, &|name| self.host.var(name)).map_err(no_model))
            .transpose()
    }
}
