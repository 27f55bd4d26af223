//! Turns what the operator asked for into all that a run starts from. Bad input is refused here,
//! before anything is recorded.

use std::path::Path;

use provost_core::{Artifact, Base, GitId, Job, Origin, Problem, RunId};
use provost_sandbox::Halt;
use provost_workspace::{Checkout, Start, Store};

use crate::{
    context,
    home::Provost,
    launch::Subject,
    settings::{Flags, Settings, Uncommitted},
};

/// The most uncommitted paths that a run records.
const MAX_UNCOMMITTED_PATHS: usize = 1000;

pub(crate) struct Draft {
    pub(crate) settings: Settings,
    pub(crate) origin: Box<Origin>,
    pub(crate) title: String,
    pub(crate) artifacts: Vec<Artifact>,
    /// A child's first message.
    pub(crate) briefing: Option<Artifact>,
}

impl Provost {
    pub(crate) fn draft(
        &self,
        run: &RunId,
        subject: &Subject<'_>,
        flags: &Flags,
        cwd: &Path,
    ) -> Result<Draft, Problem> {
        let (task_file, user) = (self.task_file(flags)?, self.user_settings()?);
        let beside_task =
            || Checkout::discover(std::path::absolute(flags.task.as_ref()?).ok()?.parent()?, &self.host).ok();
        let checkout = match &task_file.repo {
            Some(repo) => Checkout::discover(repo, &self.host)?,
            None => beside_task().map_or_else(|| Checkout::discover(cwd, &self.host), Ok)?,
        };
        let named_base = [&flags.base, &task_file.base, &user.base]
            .into_iter()
            .find_map(Clone::clone)
            .unwrap_or("HEAD".into());
        let named_head = if let Subject::Patch { head, .. } = subject { *head } else { None };
        let (mut base, head) =
            (checkout.resolve(&named_base)?, checkout.resolve(named_head.unwrap_or("HEAD"))?);
        if matches!(subject, Subject::Patch { .. }) {
            base = checkout.resolve(checkout.merge_base(&base.commit, &head.commit)?.as_str())?;
        }
        let repository = self.repository_file(&checkout, &base.commit, &user)?;
        let chooses_model =
            repository.model.name.is_some() && flags.model.is_none() && task_file.model.name.is_none();
        let mut said = flags.over(task_file.over(repository).over(user), cwd)?;
        if let Some(issue) = &flags.issue {
            said.goal = Some(self.goal_with_issue(&said, &checkout, issue)?);
        }
        if flags.prefers_working_tree && said.publish.is_none() && base.commit == head.commit {
            said.include_uncommitted.get_or_insert(true);
        }
        self.own.add_checks(&mut said)?;

        let paths = checkout.uncommitted()?.into_iter().take(MAX_UNCOMMITTED_PATHS).collect();
        let Subject::Patch { command_line, .. } = subject else {
            let mut settings =
                self.settle_work(said, &checkout, base.commit == head.commit, paths, chooses_model)?;
            let objects = Store::create(&self.run_dir(run), &checkout)?;
            base.tree = if settings.uncommitted.included { checkout.capture(&objects)? } else { base.tree };
            self.take_repository(run, &base, &base.tree, &settings)?;
            if settings.said.queue.is_some() {
                settings.shipment = Some(self.ship(&checkout, &base, &objects)?);
                settings.submitter = Some(self.principal.clone());
            }
            let start = Start::at(base.clone());
            settings.own_tools = self.own.declare(&settings)?;
            let site = || self.open_site(&self.run_dir(run), start.clone(), &settings, Halt::default());

            settings.mcp.tools = self.discover_tools(&settings, &site)?;
            let (prompt, tools) = context::scaffolding(&settings);
            let origin = origin(
                &checkout,
                base,
                Job::Work { prompt: (&prompt).into(), tools: (&tools).into() },
                &objects,
            )?;
            return Ok(Draft {
                title: title(&settings),
                settings,
                origin,
                artifacts: vec![prompt, tools],
                briefing: None,
            });
        };
        let uncommitted = Uncommitted { paths, included: named_head.is_none() };
        let mut settings = Settings::resolve(said, checkout.root(), None, uncommitted, &self.host)?;
        settings.command_line = (*command_line).into();
        let objects = Store::create(&self.run_dir(run), &checkout)?;
        let tree = if settings.uncommitted.included { checkout.capture(&objects)? } else { head.tree };
        self.take_repository(run, &base, &tree, &settings)?;
        let title = format!("verify {} against {named_base}", named_head.unwrap_or("the working tree"));
        Ok(Draft {
            settings,
            origin: origin(&checkout, base, Job::Judge { tree }, &objects)?,
            title,
            artifacts: Vec::new(),
            briefing: None,
        })
    }

    /// Gives the run all that it needs of the checkout, and refuses if `base` or `tree` has a filter that it could
    /// not honour.
    fn take_repository(
        &self,
        run: &RunId,
        base: &Base,
        tree: &GitId,
        settings: &Settings,
    ) -> Result<(), Problem> {
        let start = Start { trees: vec![tree.clone()], ..Start::at(base.clone()) };
        let store = self.open_store(&self.run_dir(run), start, settings, Halt::default())?;
        if let Some(name) = store.filter_names(tree)?.first().filter(|_| settings.said.queue.is_some()) {
            return Err(Problem::new(
                "no_filter",
                format!(
                    "files of this repository have git's filter `{name}`, which a queued run cannot take along"
                ),
                "run it on this machine, or name those files in `hide` under [sandbox]",
            ));
        }
        Ok([&base.tree, tree].into_iter().try_for_each(|tree| store.admit_filters(tree))?)
    }
}

pub(crate) fn title(settings: &Settings) -> String {
    format!("{:.200}", settings.goal().lines().next().unwrap_or_default())
}

fn origin(checkout: &Checkout, base: Base, job: Job, objects: &Path) -> Result<Box<Origin>, Problem> {
    Ok(Box::new(Origin { lock_files: checkout.lock_files(&base.tree, objects)?, base, job, parent: None }))
}
