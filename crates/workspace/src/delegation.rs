//! Carries trees between the store of a run and those of its children.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use provost_core::{GitId, Problem};
use provost_sandbox::Error;

use crate::{
    Checkout, Store,
    disk::{io_problem, names_in},
    git::{Git, joined},
};

impl Store {
    /// As [`Store::create`], with every object that the parent's store has now. It needs nothing of the
    /// parent afterwards.
    pub fn create_from(dir: &Path, checkout: &Checkout, parent_run_dir: &Path) -> Result<PathBuf, Problem> {
        let objects = Self::create(dir, checkout)?;
        take_objects(&Self::objects_in(parent_run_dir), &objects)?;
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
        take_objects(&Self::objects_in(child_run_dir), &Self::objects_in(&self.dir))?;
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
        // Removals go first, since a file may take the place of a folder.
        for (tree, stays, command) in
            [(from, false, &remove[..]), (to, true, &["checkout-index", "--force", "-z", "--stdin"])]
        {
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

/// A store holds only what its run added to the checkout's objects, so there is little to take.
fn take_objects(from: &Path, to: &Path) -> Result<(), Problem> {
    fs::metadata(from).map_err(io_problem(from))?;
    for folder in names_in(from).into_iter().filter(|name| name.len() == 2 || name == "pack") {
        let (from, to) = (from.join(&folder), to.join(&folder));
        let take_all = || {
            fs::create_dir_all(&to)?;
            // In reverse, a pack comes before the index that announces it.
            let names = names_in(&from).into_iter().rev().filter(|name| !name.starts_with("tmp_"));
            for name in names.filter(|name| !to.join(name).exists()) {
                fs::hard_link(from.join(&name), to.join(&name))
                    .or_else(|_| copy_whole(&from.join(&name), &to.join(&name)))?;
            }
            fs::File::open(&to)?.sync_all()
        };
        take_all().map_err(io_problem(&to))?;
    }
    Ok(())
}

fn copy_whole(from: &Path, to: &Path) -> io::Result<()> {
    let mut draft = tempfile::Builder::new().prefix("tmp_").tempfile_in(to.parent().unwrap_or(to))?;
    io::copy(&mut fs::File::open(from)?, &mut draft)?;
    draft.as_file().sync_all()?;
    draft.persist(to).map(drop).map_err(|error| error.error)
}
