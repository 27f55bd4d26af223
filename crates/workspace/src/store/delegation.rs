//! Carries trees between the store of a run and those of its children.

use std::path::{Path, PathBuf};

use provost_core::{GitId, Problem};
use provost_sandbox::Error;

use crate::{
    Checkout, Repository, Store,
    disk::{io_problem, link_all},
    git::{Git, joined},
    store::lfs,
};

impl Store {
    /// Creates a store with every object that the parent's has now. The store needs nothing of the parent afterwards.
    pub fn create_from(dir: &Path, checkout: &Checkout, parent_run_dir: &Path) -> Result<PathBuf, Problem> {
        let objects = Self::create(dir, checkout)?;
        take_objects(parent_run_dir, dir)?;
        Repository::of(dir).share(&Repository::of(parent_run_dir))?;
        Ok(objects)
    }

    /// `onto`, with each path that differs between the child's two trees as `child_tree` has it.
    pub fn overlay_changes(
        &self,
        onto: &GitId,
        child_run_dir: &Path,
        child_base: &GitId,
        child_tree: &GitId,
    ) -> Result<GitId, Error> {
        take_objects(child_run_dir, &self.dir)?;
        let changes = self.changes(child_base, child_tree)?;
        let shown = changes.iter().filter(|change| !self.hidden.matches(&change.path));
        self.edit(onto, &shown.map(|change| (change, change.after.clone())).collect::<Vec<_>>())
    }

    /// Changes the workspace from the tree `from` to the tree `to`, and touches no other file.
    pub(crate) fn advance_workspace(&self, from: &GitId, to: &GitId) -> Result<(), Error> {
        let (changes, index, workspace) =
            (self.changes(from, to)?, self.scratch_dir()?.join("index"), self.workspace());
        let git = self.git(Some(&index), Some(&workspace));
        let remove = [
            "--literal-pathspecs",
            "rm",
            "--quiet",
            "--force",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        ];
        let mut filtered = self.filtered(to, "")?;
        filtered.retain(|file| changes.iter().any(|change| change.path_bytes() == file.path));
        let smudged = self.smudge(&filtered, "")?;
        // Removals go first, since a file may take the place of a folder.
        for (tree, stays, command) in [
            (from, false, &remove[..]),
            (to, true, &smudged.with(&["checkout-index", "--force", "-z", "--stdin"])),
        ] {
            let paths = joined(
                changes
                    .iter()
                    .filter(|change| change.after.is_some() == stays)
                    .map(|change| change.path_bytes()),
            );
            if !paths.is_empty() {
                git.run(&["read-tree", tree.as_str()], b"")?;
                git.run(command, &paths)?;
            }
        }
        Ok(())
    }
}

/// A store holds only what its run added to the history, so there is little to take.
fn take_objects(from_run_dir: &Path, to_run_dir: &Path) -> Result<(), Problem> {
    let (from, to) = (lfs::storage(from_run_dir), lfs::storage(to_run_dir));
    link_all(&Store::objects_in(from_run_dir), &Store::objects_in(to_run_dir))
        .and_then(|()| if from.exists() { link_all(&from, &to) } else { Ok(()) })
        .map_err(io_problem(from_run_dir))
}
