//! A run's place on disk: its store, its environment and its workspace.

use std::{path::Path, rc::Rc};

use provost_core::{Artifact, Candidate, GitId, Origin, RunId, Task};
use provost_sandbox::{Error, Halt, Launcher};
use provost_workspace::{Base, Change, Checkout, Environment, Store, remove_tree};
use serde::{Deserialize, Serialize};

use crate::{home::Provost, settings::Settings};

pub(crate) struct Site {
    pub(crate) store: Store,
    pub(crate) environment: Environment,
}

/// What a candidate's `changes` artifact holds.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Changes {
    pub(crate) files: Vec<Change>,
    /// Repositories nested in the workspace, which the patch leaves out.
    pub(crate) nested: Vec<String>,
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

    pub(crate) fn open_site(
        &self,
        dir: &Path,
        origin: &Origin,
        settings: &Settings,
        halt: Halt,
    ) -> Result<Site, Error> {
        let checkout = Checkout::discover(&settings.repo, &self.host)?;
        let base = Base { commit: origin.base_commit.clone(), tree: origin.base_tree.clone() };
        let store = Store::open(dir, checkout, base, &settings.sandbox.hide, Rc::new(self.launcher(halt)))?;
        let environment = Environment::prepare(&store, &settings.sandbox, &self.cache_dir())?;
        Ok(Site { store, environment })
    }

    /// Frees the disk of a run that has ended. Its trees stay, and so does a workspace whose latest
    /// work was never captured.
    pub(crate) fn tidy(&self, run: &RunId, task: &Task) {
        if task.status.is_final() && task.work_is_captured() {
            let parts =
                ["workspace.index", "workspace", "overlays", "compiled", "history", "scratch", "empty"];
            for part in parts.map(|part| self.run_dir(run).join(part)) {
                std::fs::remove_file(&part).unwrap_or_else(|_| remove_tree(&part));
            }
        }
    }
}

impl Site {
    /// The patch to `tree` or, without one, to the workspace as it is now.
    pub(crate) fn capture(&self, tree: Option<&GitId>) -> Result<Captured, Error> {
        let (tree, nested) = match tree {
            Some(tree) => (tree.clone(), Vec::new()),
            None => {
                self.environment.snapshot(&self.store).map(|snapshot| (snapshot.tree, snapshot.nested))?
            }
        };
        let base = &self.store.base().tree;
        let changes = Changes { files: self.store.changes(base, &tree)?, nested };
        let patch = Artifact::new(self.store.patch(base, &tree)?);
        let candidate = Candidate { tree, patch: patch.digest(), changes: Artifact::json(&changes).digest() };
        Ok(Captured { candidate, patch, changes })
    }
}
