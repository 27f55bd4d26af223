//! Takes up a run that has stopped, with further settings or a message. A resume that is refused changes nothing.

use std::path::Path;

use provost_core::{Entry, Input, Problem, RunId, Task};
use provost_journal::Message;
use provost_workspace::Checkout;

use crate::{
    fleet::is_due,
    gate::Gate,
    home::Provost,
    launch::{Refusal, Session},
    progress::Progress,
    settings::{Flags, Layer, Settings, expand, resolve_model},
    steer::can_hear,
    world::World,
};

impl Provost {
    /// Takes up a run that has stopped, with `flags` laid over its settings. One that has ended goes on if a
    /// message waits, and otherwise only looks again for effects whose outcome it does not know.
    pub fn resume(&self, run: &RunId, flags: &Flags, session: &Session<'_>) -> Result<RunId, Refusal> {
        self.follow_up(run, None, flags, session)
    }

    /// As [`Self::resume`], and gives the worker `message` if there is one. A child goes on only under its parent.
    pub fn follow_up(
        &self,
        run: &RunId,
        message: Option<&str>,
        flags: &Flags,
        session: &Session<'_>,
    ) -> Result<RunId, Refusal> {
        let mut messages = Vec::new();
        if let Some(text) = message {
            messages.push((run.clone(), self.checked_message(run, text)?));
        }
        let (mut run, mut task) = (run.clone(), self.journal.load(run)?);
        while let Some(parent) = task.parent().filter(|_| !task.status.is_final()) {
            run = parent.run.clone();
            task = self.journal.load(&run)?;
        }
        let old = self.settings(&task)?;
        let said = self.said_again(&old, flags, session.cwd)?;
        let has_message =
            messages.iter().any(|(to, _)| *to == run) || !self.waiting_messages(&run)?.is_empty();
        if task.status.is_final() && !(has_message && can_hear(&task)) {
            if said != old.said || message.is_some() {
                return Err(has_ended(&run, &task).into());
            }
            return self.revisit(&run, &task, session);
        } else if self.hands_over(&old) && is_due(&task) && said == old.said {
            self.post_all(messages)?;
            return self.rejoin(&run, task, &old, session);
        }
        let settings = self.settings_again(&run, &old, said)?;
        let is_new = |constraint: &&String| task.has_worker() && !old.said.constraints.contains(constraint);
        for constraint in settings.said.constraints.iter().filter(is_new) {
            messages.push((
                run.clone(),
                self.checked_message(&run, &format!("A further constraint: {constraint}"))?,
            ));
        }
        if task.status.is_final() && self.journal.was_applied(&run)? {
            (session.progress)(Progress::Note(
                "this run's patch has been applied. The next starts from the same base, and may not apply on top of it; to build on the checkout, start a new run",
            ));
        }
        self.take_up(World::new(self, session, run, settings), true, |world, task| {
            // This process holds the lease now, and that was the last thing that could have been refused.
            self.post_all(messages)?;
            let again = || vec![Input::Continue, Input::Resume { terms: world.settings.terms().0 }];
            Ok(if task.status.is_final() { again() } else { Vec::new() })
        })
    }

    /// Does what is left to do for a run that has ended.
    fn revisit(&self, run: &RunId, task: &Task, session: &Session<'_>) -> Result<RunId, Refusal> {
        if task.ledger.entries().iter().any(Entry::can_be_looked_up) {
            let look_up = vec![Input::Undo { effects: Vec::new() }];
            return self.take_up(self.world(run, session)?, false, |_, _| Ok(look_up));
        }
        self.end_children(task, session)?;
        self.tidy(run, task);
        Ok(run.clone())
    }

    fn post_all(&self, messages: Vec<(RunId, String)>) -> Result<(), Problem> {
        messages
            .into_iter()
            .try_for_each(|(run, text)| Ok(self.journal.post(&run, &Message::Steer { text })?))
    }

    /// What the run's settings say once `flags` are laid over them. A change that could have no effect is refused.
    fn said_again(&self, old: &Settings, flags: &Flags, cwd: &Path) -> Result<Layer, Problem> {
        if let Some(flag) = flags.only_for_a_model().filter(|_| old.model.is_none()) {
            let message = format!("this run only verifies a patch, so {flag} would have no effect");
            return Err(Problem::new("bad_usage", message, "leave it out"));
        }
        let mut said = flags.over(self.task_file(flags)?.over(old.said.clone()), cwd)?;
        // Stored settings have these paths expanded, and another spelling of the same path is no change.
        said.policy = said.policy.map(|path| expand(&path, &self.host));
        said.mcp.iter_mut().for_each(|mcp| mcp.config = expand(&mcp.config, &self.host));
        let is_same =
            |repo: &Path| Checkout::discover(repo, &self.host).is_ok_and(|it| it.root() == old.repo);
        if said.repo != old.said.repo && said.repo.as_deref().is_some_and(is_same) {
            said.repo.clone_from(&old.said.repo);
        }
        said.keeps_the_start_of(&old.said).map(|()| said)
    }

    fn settings_again(&self, run: &RunId, old: &Settings, said: Layer) -> Result<Settings, Problem> {
        let model = match old.model.clone() {
            Some(_) if said.model != old.said.model => Some(resolve_model(&said, &self.host)?),
            unchanged => unchanged,
        };
        let mut settings = Settings::resolve(said, &old.repo, model, old.uncommitted.clone(), &self.host)?;
        settings.command_line = old.command_line.clone();
        (settings.shipment, settings.submitter) = (old.shipment.clone(), old.submitter.clone());
        if settings.model.is_some() {
            settings.resolve_effects(|| self.checkout_of(&self.run_dir(run), old), Some(old), &self.host)?;
            settings.check_forbid(&old.said.forbid)?;
            self.check_budget(&settings)?;
        }
        if settings.offers("delegate") && !old.offers("delegate") {
            return Err(Problem::new(
                "bad_settings",
                "a resume cannot allow children, because the worker began without the `delegate` tool",
                "start a new run, or leave `workers` and `depth` as they were",
            ));
        }
        Gate::default().refresh(self, &settings)?;
        Ok(settings)
    }
}

fn has_ended(run: &RunId, task: &Task) -> Problem {
    let message = format!("run {run} has ended as {}, so this would have no effect", task.status.name());
    let hint = if can_hear(task) {
        "add --message to have the worker go on, or start a new run"
    } else {
        "start a new run"
    };
    Problem::new("run_ended", message, hint)
}
