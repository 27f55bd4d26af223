//! Puts a patch in the user's checkout: the one place that writes to it.

use std::{
    ffi::OsStr,
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use provost_core::{Problem, name_some};
use tempfile::TempDir;

use crate::{
    Change, Checkout,
    checkout::scratch_objects,
    disk::{copy_entry, io_problem},
    git::Git,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Applied {
    Now,
    Already,
}

impl Checkout {
    /// Applies all of `patch` or none of it. A file with local edits that the run did not start from
    /// is never touched.
    pub fn apply(&self, patch: &[u8], changes: &[Change]) -> Result<Applied, Problem> {
        let scratch = scratch_objects()?;
        let tree = self.capture(scratch.path())?;
        let (now, committed) =
            (self.with_objects(scratch.path()).list(&tree)?, self.list(&self.resolve("HEAD")?.tree)?);
        if changes.iter().all(|change| now.get(&change.path) == change.after.as_ref()) {
            return Ok(Applied::Already);
        }
        let is_edited = |change: &&Change| {
            let found = now.get(&change.path);
            found != change.before.as_ref() && found != committed.get(&change.path)
        };
        let edited: Vec<_> = changes.iter().filter(is_edited).map(|change| &change.path).collect();
        if !edited.is_empty() {
            let message = format!("the patch would overwrite local edits to {}", name_some(&edited));
            return Err(Problem::new("local_edits", message, "commit or stash them, then apply again"));
        }
        let checked = self.run(&["apply", "--whitespace=nowarn", "--check", "-"], patch);
        checked.map_err(|error| Problem { code: "does_not_apply".into(), ..error.into() })?;

        // Git removes every file that it will change before it writes any, and does not put them back.
        let paths: Vec<&Path> =
            changes.iter().map(|change| Path::new(OsStr::from_bytes(change.path_bytes()))).collect();
        let backup = Backup::of(self, &paths).map_err(io_problem(&self.git_dir))?;
        match self.run(&["apply", "--whitespace=nowarn", "-"], patch) {
            Ok(_) => Ok(Applied::Now),
            Err(error) => Err(Problem { hint: backup.restore(&paths), ..error.into() }),
        }
    }
}

struct Backup {
    root: PathBuf,
    dir: TempDir,
}

impl Backup {
    fn of(checkout: &Checkout, paths: &[&Path]) -> io::Result<Self> {
        let dir = tempfile::Builder::new().prefix("provost-backup-").tempdir_in(&checkout.git_dir)?;
        let backup = Self { root: checkout.root().into(), dir };
        for path in paths.iter().filter(|path| backup.is_plainly_there(path)) {
            let (from, to) = (backup.root.join(path), backup.dir.path().join(path));
            to.parent().map(fs::create_dir_all).transpose()?;
            fs::hard_link(&from, &to).or_else(|_| copy_entry(&from, &to))?;
        }
        Ok(backup)
    }

    /// A file or link, and not one that is reached through a link.
    fn is_plainly_there(&self, path: &Path) -> bool {
        let is_direct = path.ancestors().skip(1).all(|folder| !self.root.join(folder).is_symlink());
        is_direct && self.root.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir())
    }

    /// Returns what to tell the user.
    fn restore(self, paths: &[&Path]) -> String {
        let is_kept =
            |path: &Path| self.dir.path().join(path).symlink_metadata().is_ok_and(|found| !found.is_dir());
        for new in paths.iter().filter(|path| !is_kept(path) && self.is_plainly_there(path)) {
            let _ = fs::remove_file(self.root.join(new));
            new.ancestors()
                .skip(1)
                .take_while(|folder| folder.file_name().is_some())
                .for_each(|folder| _ = fs::remove_dir(self.root.join(folder)));
        }
        let put_back = |path: &&&Path| {
            let (kept, place) = (self.dir.path().join(path), self.root.join(path));
            let is_unchanged =
                || fs::read(&kept).is_ok_and(|was| fs::read(&place).is_ok_and(|now| now == was));
            place.parent().map(fs::create_dir_all);
            fs::rename(&kept, &place).is_ok()
                || is_unchanged()
                || (fs::remove_file(&place).ok(), copy_entry(&kept, &place)).1.is_ok()
        };
        if paths.iter().filter(|path| is_kept(path)).filter(|path| !put_back(path)).count() == 0 {
            return "your files are as they were; check their permissions and the free space, then apply again".into();
        }
        format!("some files could not be put back; they are in {}", self.dir.keep().display())
    }
}
