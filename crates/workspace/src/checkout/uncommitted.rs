//! Reads what a checkout has beyond its last commit, in the working tree and in the index. Git works on a copy of the index.

use std::{
    io,
    path::{Path, PathBuf},
};

use provost_core::{ErrorCode, GitId, Problem, file_name};
use tempfile::TempDir;

use super::{Checkout, scratch_objects};
use crate::{
    disk,
    git::{Change, Git, as_path, joined, lossy, records, staging},
    inherit,
};

impl Checkout {
    /// The paths that differ from HEAD, and the new files that are not ignored.
    pub fn uncommitted(&self) -> Result<Vec<String>, Problem> {
        status(self, |_| true)
    }

    /// The paths that differ from what is staged, and the new files that are not ignored.
    pub fn unstaged(&self) -> Result<Vec<String>, Problem> {
        status(&self.clone().setting("GIT_INDEX_FILE", index_to_commit(self)), |in_tree| in_tree != b' ')
    }

    /// The working tree with its untracked files, as a tree whose new objects go to the folder `objects`. Edits that git
    /// was told to overlook are left out, since they are often private settings, and submodules are as they are staged.
    pub fn capture(&self, objects: &Path) -> Result<GitId, Problem> {
        let (git, _scratch) = with_copy_of_index(self, &self.git_dir.join("index"), objects)?;
        stage(self, &git)
    }

    /// As [`Self::capture`], with those edits, and with each submodule at the commit that it has checked out.
    pub fn capture_whole(&self, objects: &Path) -> Result<GitId, Problem> {
        let (git, _scratch) = with_copy_of_index(self, &self.git_dir.join("index"), objects)?;
        unmark_overlooked(&git)?;
        stage_submodules(&git)?;
        stage(self, &git)
    }

    /// The tree that `git commit` would make, whose new objects go to the folder `objects`.
    pub fn capture_staged(&self, objects: &Path) -> Result<GitId, Problem> {
        let (git, _scratch) = with_copy_of_index(self, &index_to_commit(self), objects)?;
        if !git.run(&["ls-files", "-z", "--unmerged"], b"")?.is_empty() {
            let message = "the index has unresolved conflicts, so no commit can be made of it";
            return Err(Problem::new(ErrorCode::Conflict, message, "resolve them, and `git add` the files"));
        }
        Ok(git.id(&["write-tree"], b"")?)
    }

    /// The id that [`Self::capture_whole`] would give.
    pub fn working_tree(&self) -> Result<GitId, Problem> {
        self.capture_whole(scratch_objects()?.path())
    }

    /// The id that [`Self::capture_staged`] would give.
    pub fn staged_tree(&self) -> Result<GitId, Problem> {
        self.capture_staged(scratch_objects()?.path())
    }

    /// The paths in which two trees differ. Their objects may be in the folder `objects`.
    pub fn differing_paths(&self, [one, other]: [&GitId; 2], objects: &Path) -> Result<Vec<String>, Problem> {
        Ok(self.with_objects(objects).changes(one, other)?.into_iter().map(|change| change.path).collect())
    }
}

/// The paths that `git status` lists, less tools' litter. `is_wanted` gets the letter for the state in the working tree.
fn status(checkout: &Checkout, is_wanted: fn(u8) -> bool) -> Result<Vec<String>, Problem> {
    let status = [
        "status",
        "--porcelain",
        "-z",
        "--no-renames",
        "--untracked-files=normal",
        "--ignore-submodules=all",
    ];
    let output = checkout.run(&status, b"")?;
    let is_work = |record: &&[u8]| {
        let path = lossy(&record[3..]);
        !record.starts_with(b"??")
            || !(staging::is_litter(file_name(&path)) || inherit::is_generated_folder(&checkout.root, &path))
    };
    let listed = records(&output).filter(|record| record.len() > 3 && is_wanted(record[1]));
    Ok(listed.filter(is_work).map(|record| lossy(&record[3..])).collect())
}

/// `git commit -a` and `git commit PATH` make an index of their own, and name it to their hooks.
fn index_to_commit(checkout: &Checkout) -> PathBuf {
    let is_of_another_repository = |index: &PathBuf| {
        let folder = index.parent().filter(|folder| folder.join("HEAD").is_file());
        folder.is_some_and(|folder| folder.canonicalize().ok() != checkout.git_dir.canonicalize().ok())
    };
    let named = checkout.host.var("GIT_INDEX_FILE").map(|index| checkout.root.join(index));
    named.filter(|index| !is_of_another_repository(index)).unwrap_or_else(|| checkout.git_dir.join("index"))
}

/// A git that writes to a copy of `index`, which lasts as long as the folder that is returned, and to `objects`.
fn with_copy_of_index(
    checkout: &Checkout,
    index: &Path,
    objects: &Path,
) -> Result<(Checkout, TempDir), Problem> {
    let scratch = tempfile::tempdir_in(objects).map_err(disk::io_problem(objects))?;
    let copy = scratch.path().join("index");
    match disk::copy_index(index, &copy) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(disk::io_problem(&copy)(error)),
        _ => Ok((checkout.with_objects(objects).setting("GIT_INDEX_FILE", &copy), scratch)),
    }
}

fn stage(checkout: &Checkout, git: &Checkout) -> Result<GitId, Problem> {
    let mut folders = inherit::untracked_roots(checkout)?;
    folders.retain(|path| inherit::is_generated_folder(&checkout.root, path));
    let generated = |path: &str| folders.iter().any(|folder| Path::new(path).starts_with(folder));
    Ok(staging::stage(git, &generated, &|_| Ok(Default::default()))?)
}

/// Takes the assume-unchanged and skip-worktree marks off. An absent file keeps the latter, as in a sparse checkout.
fn unmark_overlooked(git: &Checkout) -> Result<(), Problem> {
    let listed = git.run(&["ls-files", "-z", "-v"], b"")?;
    let tagged = || records(&listed).filter_map(|record| Some((*record.first()?, record.get(2..)?)));
    let is_present = |path: &[u8]| git.root.join(as_path(path)).symlink_metadata().is_ok();
    let assumed = tagged().filter(|(tag, _)| b"hs".contains(tag));
    let skipped = tagged().filter(|(tag, path)| b"Ss".contains(tag) && is_present(path));
    for (option, paths) in [
        ("--no-assume-unchanged", joined(assumed.map(|(_, path)| path))),
        ("--no-skip-worktree", joined(skipped.map(|(_, path)| path))),
    ] {
        if !paths.is_empty() {
            git.run(&["update-index", option, "-z", "--stdin"], &paths)?;
        }
    }
    Ok(())
}

/// Stages each submodule that has moved or is gone. These commands read a submodule's HEAD, and start no git in it.
fn stage_submodules(git: &Checkout) -> Result<(), Problem> {
    let listed = git.run(&["diff-files", "--raw", "-z", "--no-renames", "--ignore-submodules=dirty"], b"")?;
    let mut moved = Change::parse_all(&listed);
    moved.retain(|change| change.before.as_ref().is_some_and(|entry| entry.is_submodule()));
    if !moved.is_empty() {
        let paths = joined(moved.iter().map(Change::path_bytes));
        git.run(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], &paths)?;
    }
    Ok(())
}
