//! A run's place on disk: its store, its environment and its workspace.

use std::{path::Path, rc::Rc};

use provost_broker::Broker;
use provost_core::{Artifact, Candidate, GitId, Job, Problem, RunId, Seed, Task};
use provost_sandbox::{Error, Halt, Launcher};
use provost_workspace::{Change, Environment, Reach, Start, Store, remove_tree};
use serde::{Deserialize, Serialize};

use crate::{home::Provost, network::refusals, settings::Settings};

pub(crate) struct Site {
    pub(crate) store: Store,
    pub(crate) environment: Environment,
    pub(crate) broker: Broker,
}

/// What a candidate's `changes` artifact holds.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Changes {
    pub(crate) files: Vec<Change>,
    /// What the worker made or changed that is ignored, carried, generated or a repository of its own.
    pub(crate) left_out: Vec<String>,
    /// The patch holds a known secret, which its artifact lacks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) holds_secret: bool,
    /// The patch points to LFS content, which its artifact lacks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) needs_lfs_objects: bool,
}

pub(crate) struct Captured {
    pub(crate) candidate: Candidate,
    pub(crate) patch: Artifact,
    pub(crate) changes: Changes,
}

impl Provost {
    pub(crate) fn launcher(&self, halt: Halt) -> Launcher {
        Launcher::new(&self.host.search_path(), &[&self.state, &self.config], halt)
    }

    pub(crate) fn site_of(
        &self,
        run: &RunId,
        task: &Task,
        settings: &Settings,
        halt: Halt,
    ) -> Result<Site, Error> {
        self.open_site(&self.run_dir(run), self.start_of(run, task, settings)?, settings, halt)
    }

    /// For a process that needs only the run's trees.
    pub(crate) fn store_to_read(&self, run: &RunId, task: &Task) -> Result<Store, Error> {
        let settings = self.settings(task)?;
        Ok(self.open_store(
            &self.run_dir(run),
            self.start_of(run, task, &settings)?,
            &settings,
            Halt::default(),
        )?)
    }

    /// In a shared home, this also fetches the run's objects.
    fn start_of(&self, run: &RunId, task: &Task, settings: &Settings) -> Result<Start, Problem> {
        let (origin, base) =
            task.origin.as_ref().zip(task.base.clone()).expect("a run that has a site has started");
        let judged = if let Job::Judge { tree } = &origin.job { Some(tree) } else { None };
        let trees =
            judged.into_iter().chain(task.candidate.as_ref().map(|it| &it.tree)).chain([&origin.base.tree]);
        let mut start = Start {
            base,
            origin: origin.base.commit.clone(),
            seed: task.seed.clone(),
            trees: trees.cloned().collect(),
        };
        if self.journal.is_shared() {
            self.fetch_objects(run, settings)?;
            // A workspace that this machine has is kept. One that it lacks starts where the last machine left off.
            let seq = task.seed.as_ref().map_or(0, |seed| seed.seq);
            start.seed = self.latest_tree(run)?.map(|tree| Seed { seq, tree });
        }
        Ok(start)
    }

    /// For a process that does not hold the run. A machine that only reads another's work need not set up for it.
    pub(crate) fn site_to_read(&self, run: &RunId, task: &Task) -> Result<Site, Error> {
        let mut settings = self.settings(task)?;
        if !self.has_workspace(run)? {
            settings.sandbox.setup = None;
        }
        self.site_of(run, task, &settings, Halt::default())
    }

    /// From the workspace or, if another machine has that, from its latest snapshot.
    pub(crate) fn work_so_far(&self, run: &RunId, task: &Task) -> Result<Captured, Error> {
        let tree = if self.has_workspace(run)? { None } else { self.latest_tree(run)? };
        self.site_to_read(run, task)?.capture(tree.as_ref())
    }

    pub(crate) fn open_site(
        &self,
        dir: &Path,
        start: Start,
        settings: &Settings,
        halt: Halt,
    ) -> Result<Site, Error> {
        let broker = self.broker(settings)?;
        self.site_with(broker.clone(), dir, start, settings, halt).map_err(|error| match error {
            Error::Unavailable(problem) => {
                Problem { message: problem.message + &refusals(&broker.take_traffic()), ..problem }.into()
            }
            other => other,
        })
    }

    pub(crate) fn site_with(
        &self,
        broker: Broker,
        dir: &Path,
        start: Start,
        settings: &Settings,
        halt: Halt,
    ) -> Result<Site, Error> {
        let store = self.open_store(dir, start, settings, halt)?;
        let reach = Reach {
            network: Some(broker.network(None)),
            secrets: self.known_secrets(settings)?,
            base_is_uncommitted: settings.uncommitted.included,
        };
        let environment = Environment::prepare(&store, &settings.sandbox, &self.cache_dir(), reach)?;
        Ok(Site { store, environment, broker })
    }

    pub(crate) fn open_store(
        &self,
        dir: &Path,
        start: Start,
        settings: &Settings,
        halt: Halt,
    ) -> Result<Store, Problem> {
        let (checkout, launcher) = (self.checkout_of(dir, settings)?, Rc::new(self.launcher(halt)));
        Store::open(dir, checkout, start, &settings.sandbox.hide, &self.cache_dir(), launcher)
    }

    /// Frees the disk of a run that has ended. Its trees stay, and so does a workspace whose latest
    /// work was never captured.
    pub(crate) fn tidy(&self, run: &RunId, task: &Task) {
        self.sweep_drafts();
        match task.terms.queue {
            _ if !task.status.is_final() || !task.work_is_captured() => {}
            // The object store has its trees, and a worker's disk must not fill.
            Some(_) => remove_tree(&self.run_dir(run)),
            None => self.remove_workspace(run),
        }
    }

    pub(crate) fn remove_workspace(&self, run: &RunId) {
        let parts = std::fs::read_dir(self.run_dir(run)).into_iter().flatten().flatten();
        for part in parts
            .filter(|part| part.file_name() != "store" && part.file_name() != "repository")
            .map(|part| part.path())
        {
            std::fs::remove_file(&part).unwrap_or_else(|_| remove_tree(&part));
        }
    }
}

impl Site {
    /// The patch to `tree` or, without one, to the workspace as it is now.
    pub(crate) fn capture(&self, tree: Option<&GitId>) -> Result<Captured, Error> {
        let (tree, left_out) = match tree {
            Some(tree) => (tree.clone(), Vec::new()),
            None => {
                (self.environment.snapshot(&self.store)?, self.environment.left_out_of_snapshot(&self.store)?)
            }
        };
        let base = &self.store.base().tree;
        let (patch, secrets) = (self.store.patch(base, &tree)?, self.environment.secrets());
        let files = self.store.changes(base, &tree)?;
        let changes = Changes {
            needs_lfs_objects: self.store.holds_lfs_objects_of(&files)?,
            files,
            left_out,
            holds_secret: secrets.are_in(&patch),
        };
        let patch = Artifact::new(secrets.scrub(&patch));
        let candidate = Candidate { tree, patch: patch.digest(), changes: Artifact::json(&changes).digest() };
        Ok(Captured { candidate, patch, changes })
    }
}
