//! An entry of the cache that sandboxes mount: what a base's tests compiled, or an installation.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use provost_core::Digest;
use provost_ecosystems::names_in;

use crate::disk::remove_tree;

/// A folder of the cache, with how many entries it keeps besides those in use.
#[derive(Clone, Copy)]
pub(super) struct Section(&'static str, usize);

const MAX_COMPILED: usize = 4;
const MAX_INSTALLATIONS: usize = 32;
/// Each entry can be as large as a `target/` folder. Its key covers the base and its environment, so that one base's
/// code cannot leave anything for another.
pub(super) const COMPILED: Section = Section("compiled", MAX_COMPILED);
pub(super) const INSTALLATIONS: Section = Section("setup", MAX_INSTALLATIONS);

pub(super) struct CacheEntry {
    pub(super) dir: PathBuf,
    /// A shared lock on the folder, which keeps other processes from removing it while it is mounted.
    _in_use: File,
}

impl CacheEntry {
    pub(super) fn place(cache: &Path, section: Section, key: Digest) -> PathBuf {
        cache.join(section.0).join(format!("{key:.32}"))
    }

    pub(super) fn open(cache: &Path, section: Section, key: Digest) -> io::Result<Self> {
        let (all, dir) = (cache.join(section.0), Self::place(cache, section, key));
        fs::create_dir_all(&all)?;
        // Nothing is removed between its being made and its being locked.
        let turn = File::open(&all)?;
        turn.lock()?;
        fs::create_dir_all(&dir)?;
        let in_use = File::open(&dir)?;
        in_use.lock_shared()?;
        in_use.set_modified(SystemTime::now())?;
        evict(&all, section.1);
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

fn evict(all: &Path, most: usize) {
    let mut dirs: Vec<PathBuf> = names_in(all).into_iter().map(|name| all.join(name)).collect();
    dirs.sort_by_cached_key(|dir| std::cmp::Reverse(dir.metadata().and_then(|found| found.modified()).ok()));
    for dir in dirs.iter().skip(most) {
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
        let open =
            |number: usize| CacheEntry::open(cache.path(), COMPILED, Digest::of(number.to_string())).unwrap();
        let (held, released) = (open(0), open(1).dir);
        for dir in [&held.dir, &released] {
            File::open(dir).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        let recent: Vec<PathBuf> = (0..MAX_COMPILED).map(|number| open(number + 2).dir).collect();
        assert!(held.dir.exists() && !released.exists() && recent.iter().all(|dir| dir.exists()));
    }
}
