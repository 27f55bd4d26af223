//! A child as a run of its own: started, taken up again and ended by its parent.

use std::time::Duration;

use provost_core::{
    Artifact, Base, Commission, Event, Input, Job, Observation, Origin, Parentage, Problem, Proposal, RunId,
    Task,
};
use provost_workspace::{Store, remove_tree};

use crate::{
    context::{self, visit_live},
    create::{Draft, title},
    credential::{Credential, Held},
    home::Provost,
    launch::{Refusal, Session},
    settings::Settings,
    world::World,
};

/// All that a parent gives a child.
pub(crate) struct Assignment {
    pub(crate) commission: Commission,
    pub(crate) parent: RunId,
    pub(crate) depth: u32,
    pub(crate) base: Base,
    pub(crate) briefing: String,
    pub(crate) settings: Settings,
    pub(crate) token: Held,
}

impl Provost {
    /// Carries the child on from wherever it is, until it stops. It has `waited` for its turn.
    pub(crate) fn carry_child(
        &self,
        assignment: &Assignment,
        waited: Duration,
        session: &Session<'_>,
    ) -> Result<(), Problem> {
        let (run, mut settings) = (&assignment.commission.run, assignment.settings.clone());
        settings.limits.wall_ms = settings.limits.wall_ms.saturating_sub(waited.as_millis() as u64);
        let credential = Credential::under(assignment.token.clone());
        let carried = match self.journal.end_of(run)? {
            (0, _) => self.begin(run, self.draft_child(assignment, settings)?, credential, session),
            _ if self.journal.load(run)?.status.is_final() => return Ok(()),
            _ => {
                let mut world = World::new(self, session, run.clone(), settings);
                world.credential = credential;
                self.take_up(world, true, |_, _| Ok(Vec::new()))
            }
        };
        carried.map_err(Refusal::into_problem)?;
        if self.journal.load(run)?.stop.is_some_and(|stop| stop.is_end_of_allowance()) {
            let world = self.world(run, session)?;
            self.take_up(world, false, |_, _| Ok(vec![Input::Cancel])).map_err(Refusal::into_problem)?;
        }
        Ok(())
    }

    fn draft_child(&self, assignment: &Assignment, settings: Settings) -> Result<Draft, Problem> {
        let (Commission { run, brief }, base) = (&assignment.commission, assignment.base.clone());
        let checkout = self.checkout_of(&self.run_dir(&assignment.parent), &settings)?;
        // A crash may have left part of it.
        remove_tree(&self.run_dir(run));
        let objects = Store::create_from(&self.run_dir(run), &checkout, &self.run_dir(&assignment.parent))?;
        let (prompt, tools) = context::scaffolding(&settings);
        let reviews = settings.brief.as_ref().is_some_and(|brief| brief.review);
        let origin = Box::new(Origin {
            lock_files: checkout.lock_files(&base.tree, &objects)?,
            base,
            job: Job::Work { prompt: (&prompt).into(), tools: (&tools).into() },
            parent: Some(Parentage {
                run: assignment.parent.clone(),
                brief: *brief,
                depth: assignment.depth,
                reviews,
            }),
        });
        let briefing = Some(Artifact::new(assignment.briefing.as_str()));
        Ok(Draft { title: title(&settings), settings, origin, artifacts: vec![prompt, tools], briefing })
    }

    /// The run that an operator started, from which `run` descends or which it is.
    pub(crate) fn root_of(&self, run: &RunId) -> Result<RunId, Problem> {
        match self.journal.load(run)?.parent() {
            Some(parent) => self.root_of(&parent.run),
            None => Ok(run.clone()),
        }
    }

    /// The descendants that have been started, each ahead of its own.
    pub(crate) fn descendants(&self, task: &Task) -> Result<Vec<(RunId, Task)>, Problem> {
        let mut all = Vec::new();
        for child in &task.children {
            if self.journal.end_of(&child.run)?.0 > 0 {
                let state = self.task(&child.run)?;
                let below = self.descendants(&state)?;
                all.push((child.run.clone(), state));
                all.extend(below);
            }
        }
        Ok(all)
    }

    /// The summary in the worker's latest reply or, if it has none, that reply's text.
    pub(crate) fn last_words(&self, run: &RunId, task: &Task) -> Result<String, Problem> {
        let mut latest = None;
        visit_live(&self.journal, run, task, task.window.from, |entry| {
            if let Event::Observed { observation: Observation::Reply { reply, proposals, .. }, .. } =
                &entry.event
            {
                let summary = |call: &Proposal| {
                    if let Proposal::Finish { summary } = call { Some(*summary) } else { None }
                };
                latest = Some((reply.digest, proposals.iter().find_map(summary)));
            }
            Ok(())
        })?;
        Ok(match latest {
            Some((_, Some(summary))) => self.journal.text(summary)?,
            Some((reply, None)) => self.journal.json::<provost_models::Reply>(reply)?.text(),
            None => String::new(),
        })
    }

    /// For a child that was ended at the end of its allowance, that is the reason.
    pub(crate) fn why_it_ended(&self, run: &RunId, task: &Task) -> Result<String, Problem> {
        let (mut allowance, mut last) = (None, None);
        self.journal.read_from(run, task.window.from, |entry| {
            if let Event::Stopped { stop } = &entry.event {
                *(if stop.is_end_of_allowance() { &mut allowance } else { &mut last }) =
                    Some(stop.why.detail);
            }
            Ok(())
        })?;
        let problem = allowance.or(last).map(|detail| self.journal.json::<Problem>(detail)).transpose()?;
        Ok(problem.map(|problem| problem.message).unwrap_or_default())
    }
}
