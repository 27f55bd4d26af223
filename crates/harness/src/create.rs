//! Turns what the operator asked for into a run's first step. Bad input is refused here, before
//! anything is recorded.

use std::path::Path;

use provost_core::{Artifact, GitId, Input, Job, Origin, Problem, RunId, Task};
use provost_journal::NewRun;
use provost_models::Client;
use provost_workspace::{Checkout, Store};

use crate::{
    context,
    home::Provost,
    launch::{Subject, Taken},
    settings::{Flags, Layer, Settings, Uncommitted, expand, resolve_model},
};

/// The most uncommitted paths that a run records.
const MAX_UNCOMMITTED_PATHS: usize = 1000;

impl Provost {
    /// A task file that a repository tracks is the repository's word, until the operator trusts it.
    pub(crate) fn task_file(&self, flags: &Flags) -> Result<Layer, Problem> {
        let Some(path) = &flags.task else { return Ok(Layer::default()) };
        let (mut layer, digest) = Layer::task(path)?;
        let real = path.canonicalize().ok().filter(|real| real.is_file());
        let around = real.as_ref().and_then(|real| Checkout::discover(real.parent()?, &self.host).ok());
        let asks = layer.authority();
        let is_tracked =
            || around.as_ref().zip(real.as_ref()).is_some_and(|(checkout, real)| checkout.tracks(real));
        if !asks.is_empty() && is_tracked() && !self.journal.trusts(digest)? {
            let message =
                format!("{} is tracked in a repository, and sets {}", path.display(), asks.join(", "));
            return Err(Problem::new(
                "untrusted_task",
                message,
                format!(
                    "read it, then run `provost trust {}`",
                    crate::report::shell_word(&path.to_string_lossy())
                ),
            ));
        }
        layer.repo = layer.repo.map(|repo| expand(&repo, &self.host));
        Ok(layer)
    }

    pub(crate) fn create(
        &self,
        run: &RunId,
        subject: &Subject<'_>,
        flags: &Flags,
        cwd: &Path,
    ) -> Result<(Settings, Option<Client>, Taken), Problem> {
        let (task_file, user) = (self.task_file(flags)?, self.user_settings()?);
        let beside_task =
            || Checkout::discover(std::path::absolute(flags.task.as_ref()?).ok()?.parent()?, &self.host).ok();
        let checkout = match &task_file.repo {
            Some(repo) => Checkout::discover(repo, &self.host)?,
            None => beside_task().map_or_else(|| Checkout::discover(cwd, &self.host), Ok)?,
        };
        let named_base = [&flags.base, &task_file.base, &user.base].into_iter().find_map(Clone::clone);
        let named_base = named_base.as_deref();
        let (mut base_commit, mut base_tree) = checkout.resolve(named_base.unwrap_or("HEAD"))?;
        let (head_commit, head_tree) = checkout
            .resolve(if let Subject::Patch { head: Some(head), .. } = subject { head } else { "HEAD" })?;
        if matches!(subject, Subject::Patch { .. }) {
            (base_commit, base_tree) =
                checkout.resolve(checkout.merge_base(&base_commit, &head_commit)?.as_str())?;
        }
        let repository = Layer::repository(&checkout, &base_commit, &user)?;
        let said = flags.over(task_file.over(repository).over(user), cwd)?;

        let (model, included) = match subject {
            Subject::Goal if said.goal.as_ref().is_none_or(|goal| goal.trim().is_empty()) => {
                return Err(Problem::new(
                    "no_goal",
                    "the task has no goal",
                    "say what is wrong: goal = \"the cache evicts the newest entry\"",
                ));
            }
            Subject::Goal if said.include_uncommitted == Some(true) && base_commit != head_commit => {
                return Err(Problem::new(
                    "bad_usage",
                    "uncommitted changes can be included only when the base is HEAD",
                    "drop one of the two",
                ));
            }
            Subject::Goal => {
                (Some(resolve_model(&said, &self.host)?), said.include_uncommitted == Some(true))
            }
            Subject::Patch { head, .. } => (None, head.is_none()),
        };
        let paths = checkout.uncommitted()?.into_iter().take(MAX_UNCOMMITTED_PATHS).collect();
        let mut settings =
            Settings::resolve(said, checkout.root(), model, Uncommitted { paths, included }, &self.host)?;
        if let Subject::Patch { command_line, .. } = subject {
            settings.command_line = (*command_line).into();
        }
        let client = self.client(&settings)?;

        let objects = Store::create(&self.run_dir(run), &checkout)?;
        let working_tree: Option<GitId> = included.then(|| checkout.capture(&objects)).transpose()?;
        let ((terms, stored), mut artifacts) = (settings.terms(), Vec::<Artifact>::new());
        let (job, title) = match subject {
            Subject::Goal => {
                base_tree = working_tree.unwrap_or(base_tree);
                let (prompt, tools) = context::scaffolding(&settings.said.forbid);
                let job = Job::Work { prompt: (&prompt).into(), tools: (&tools).into() };
                artifacts.extend([prompt, tools]);
                (job, format!("{:.200}", settings.goal().lines().next().unwrap_or_default()))
            }
            Subject::Patch { head, .. } => {
                let title = format!(
                    "verify {} against {}",
                    head.unwrap_or("the working tree"),
                    named_base.unwrap_or("HEAD")
                );
                (Job::Judge { tree: working_tree.unwrap_or(head_tree) }, title)
            }
        };
        let origin = Box::new(Origin {
            lock_files: checkout.lock_files(&base_tree, &objects)?,
            base_commit,
            base_tree,
            job,
        });
        let mut step = Task::default().decide([Input::Start { origin, terms }]);
        step.artifacts.extend(artifacts.into_iter().chain([stored]));
        let new =
            NewRun { id: run, repo: checkout.root(), title: &title, lease_period: settings.lease_period() };
        let (lease, next) = self.journal.create(&new, &mut step)?;
        Ok((settings, client, Taken { lease, step, next, seen: 0 }))
    }
}
