//! Keeps what a base's tests compiled, for later sandboxes and later runs on that base.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use provost_core::Digest;
use provost_ecosystems::names_in;

use crate::disk::remove_tree;

/// How many bases are kept, besides those in use. Each can be as large as a `target/` folder.
const MAX_KEPT: usize = 4;

pub(super) struct Compiled {
    dir: PathBuf,
    /// A shared lock on the folder, which keeps other processes from removing it while it is mounted.
    _in_use: File,
}

impl Compiled {
    /// `key` covers the base and its environment, so that one base's code cannot leave anything for another.
    pub(super) fn open(cache: &Path, key: Digest) -> io::Result<Self> {
        let all = cache.join("compiled");
        let dir = all.join(format!("{key:.32}"));
        fs::create_dir_all(&all)?;
        // Nothing is removed between its being made and its being locked.
        let turn = File::open(&all)?;
        turn.lock()?;
        fs::create_dir_all(&dir)?;
        let in_use = File::open(&dir)?;
        in_use.lock_shared()?;
        in_use.set_modified(SystemTime::now())?;
        evict(&all);
        Ok(Self { dir, _in_use: in_use })
    }

    pub(super) fn layer(&self, name: &str) -> Option<PathBuf> {
        Some(self.dir.join(name)).filter(|layer| layer.exists())
    }

    /// Takes the folder `written`, unless there is a layer of this name. Failing costs only time.
    pub(super) fn keep(&self, name: &str, written: &Path) {
        if self.layer(name).is_none() {
            let _ = fs::rename(written, self.dir.join(name));
        }
    }
}

fn evict(all: &Path) {
    let mut dirs: Vec<PathBuf> = names_in(all).into_iter().map(|name| all.join(name)).collect();
    dirs.sort_by_cached_key(|dir| std::cmp::Reverse(dir.metadata().and_then(|found| found.modified()).ok()));
    for dir in dirs.iter().skip(MAX_KEPT) {
        if File::open(dir).is_ok_and(|unused| unused.try_lock().is_ok()) {
            remove_tree(dir);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_bases_are_removed_unless_they_are_in_use() {
        let cache = tempfile::tempdir().unwrap();
        let open = |number: usize| Compiled::open(cache.path(), Digest::of(number.to_string())).unwrap();
        let (held, released) = (open(0), open(1).dir);
        for dir in [&held.dir, &released] {
            File::open(dir).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        let recent: Vec<PathBuf> = (0..MAX_KEPT).map(|number| open(number + 2).dir).collect();
        assert!(held.dir.exists() && !released.exists() && recent.iter().all(|dir| dir.exists()));
    }
}
