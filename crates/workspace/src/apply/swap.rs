//! Replaces files in the user's checkout, all of them or none.
//!
//! The new files are written to a folder beside the checkout's first, and then a plan. After that there are only
//! renames, which need no space. While the plan exists the swap is unfinished, and whoever finds it rolls it back.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    fs::{self, File, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use provost_core::{ErrorCode, Problem};
use serde::{Deserialize, Serialize};

use crate::{
    Checkout,
    disk::{io_problem, remove_tree},
};

/// Paths are from the checkout's root.
#[derive(Serialize, Deserialize)]
enum Step {
    TakeOut(OsString),
    MakeFolder(OsString),
    PutIn(OsString, Stamp),
}

/// Tells a file from any that replaces it, and from itself once it is edited.
#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp(u64, u64, i64, i64);

impl Stamp {
    fn of(file: &Metadata) -> Self {
        Self(file.ino(), file.len(), file.mtime(), file.mtime_nsec())
    }
}

/// The sole right to change a checkout's files.
pub(crate) struct Swap {
    root: PathBuf,
    dir: PathBuf,
    _lock: File,
}

/// Puts back the files of an `apply` that was cut short, and says whether there was one.
pub fn roll_back_apply(checkout: &Checkout) -> Result<bool, Problem> {
    Ok(Swap::begin(checkout)?.1)
}

impl Swap {
    /// Waits for any other process's swap, and rolls back one that was cut short. Says whether there was one.
    pub(crate) fn begin(checkout: &Checkout) -> Result<(Self, bool), Problem> {
        let begin = || {
            let lock = File::open(&checkout.git_dir)?;
            lock.lock()?;
            // A rename cannot leave its file system, and a linked worktree may be on another than its git folder.
            let dir = if lock.metadata()?.dev() == checkout.root().metadata()?.dev() {
                checkout.git_dir.join("provost-apply")
            } else {
                checkout.root().join(".provost-apply")
            };
            Ok(Self { root: checkout.root().into(), dir, _lock: lock })
        };
        let swap = begin().map_err(io_problem(&checkout.git_dir))?;
        let was_cut_short = swap.roll_back()?;
        Ok((swap, was_cut_short))
    }

    /// Where the new files are to be written, each at its own path.
    pub(crate) fn new_files(&self) -> PathBuf {
        self.dir.join("new")
    }

    /// Removes `old`, which names each folder after what it holds, and then moves `new` in.
    pub(crate) fn commit(&self, old: &[&Path], new: &[&Path]) -> Result<(), Problem> {
        let steps = self.plan(old, new).map_err(io_problem(&self.dir))?;
        for (number, step) in steps.iter().enumerate() {
            let (Step::TakeOut(path) | Step::MakeFolder(path) | Step::PutIn(path, _)) = step;
            let place = self.root.join(path);
            let done = match step {
                Step::TakeOut(_) => fs::rename(&place, self.kept(number)),
                Step::MakeFolder(_) => fs::create_dir(&place),
                Step::PutIn(..) => fs::rename(self.new_files().join(path), &place),
            };
            done.map_err(io_problem(&place))?;
        }
        fs::remove_file(self.dir.join("plan")).map_err(io_problem(&self.dir))?;
        let here = std::env::current_dir().unwrap_or_default();
        for path in old {
            let folders = folders_of(path).map(|folder| self.root.join(folder));
            folders.take_while(|folder| *folder != here && fs::remove_dir(folder).is_ok()).for_each(drop);
        }
        Ok(())
    }

    fn plan(&self, old: &[&Path], new: &[&Path]) -> io::Result<Vec<Step>> {
        let leaving: BTreeSet<&Path> = old.iter().copied().collect();
        let is_missing = |folder: &&Path| {
            folder.ancestors().any(|above| leaving.contains(above)) || !self.root.join(folder).is_dir()
        };
        let folders: BTreeSet<&Path> =
            new.iter().flat_map(|path| folders_of(path)).filter(is_missing).collect();
        let mut steps: Vec<Step> = old.iter().map(|path| Step::TakeOut(path.into())).collect();
        steps.extend(folders.into_iter().map(|folder| Step::MakeFolder(folder.into())));
        for path in new {
            steps.push(Step::PutIn(path.into(), Stamp::of(&self.new_files().join(path).symlink_metadata()?)));
        }
        fs::create_dir_all(self.dir.join("old"))?;
        fs::write(self.dir.join("draft"), serde_json::to_vec(&steps)?)?;
        fs::rename(self.dir.join("draft"), self.dir.join("plan"))?;
        Ok(steps)
    }

    fn kept(&self, step: usize) -> PathBuf {
        self.dir.join("old").join(step.to_string())
    }

    /// Undoes the steps that were taken, if a plan is there. It can itself be cut short and done again. A file that
    /// the user has written since stays as it is.
    pub(crate) fn roll_back(&self) -> Result<bool, Problem> {
        let plan = self.dir.join("plan");
        let is_unfinished = plan.exists();
        let undo = || {
            let steps: Vec<Step> = serde_json::from_slice(&fs::read(&plan)?)?;
            steps.iter().enumerate().rev().try_for_each(|(number, step)| self.undo(number, step))?;
            fs::remove_file(&plan)
        };
        if is_unfinished {
            undo().map_err(|error| {
                Problem::new(
                    ErrorCode::HalfApplied,
                    format!(
                        "a patch is half applied in {}, and cannot be undone: {error}",
                        self.root.display()
                    ),
                    format!("the next command tries again; the old files are in {}", self.dir.display()),
                )
            })?;
        }
        remove_tree(&self.dir);
        Ok(is_unfinished)
    }

    fn undo(&self, number: usize, step: &Step) -> io::Result<()> {
        let found = |path: &OsStr| self.root.join(path).symlink_metadata().ok();
        match step {
            Step::PutIn(path, stamp) if found(path).is_some_and(|file| Stamp::of(&file) == *stamp) => {
                fs::remove_file(self.root.join(path))
            }
            Step::MakeFolder(path) => {
                let _ = fs::remove_dir(self.root.join(path));
                Ok(())
            }
            Step::TakeOut(path) if found(path).is_none() && self.kept(number).symlink_metadata().is_ok() => {
                let place = self.root.join(path);
                place.parent().map(fs::create_dir_all).transpose()?;
                fs::rename(self.kept(number), place)
            }
            Step::PutIn(..) | Step::TakeOut(_) => Ok(()),
        }
    }
}

impl Drop for Swap {
    fn drop(&mut self) {
        if !self.dir.join("plan").exists() {
            remove_tree(&self.dir);
        }
    }
}

/// The folders that hold `path`, the innermost first.
pub(crate) fn folders_of(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).filter(|folder| folder.file_name().is_some())
}
