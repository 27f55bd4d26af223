//! The folders in a home that hold no record: how large and how old they are, and their removal.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use provost_workspace::remove_tree;

use crate::home::Provost;

/// All of a home that is state. Its folder may hold the user's configuration too.
const PARTS: [&str; 7] =
    ["journal.sqlite", "journal.sqlite-wal", "artifacts", "runs", "cache", "demo", "index"];

pub(super) struct Leftover {
    pub(super) path: PathBuf,
    pub(super) changed_ms: i64,
}

/// What is directly in `dir`.
pub(super) fn entries(dir: &Path) -> Vec<Leftover> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let leftover = |entry: fs::DirEntry| {
        let facts = entry.metadata().ok()?;
        Some(Leftover {
            path: entry.path(),
            changed_ms: facts.mtime() * 1000 + facts.mtime_nsec() / 1_000_000,
        })
    };
    entries.filter_map(leftover).collect()
}

/// No link is followed.
pub(super) fn bytes_in(path: &Path) -> u64 {
    let (mut bytes, mut next) = (0, vec![path.to_owned()]);
    while let Some(path) = next.pop() {
        let Ok(facts) = path.symlink_metadata() else { continue };
        bytes += facts.blocks() * 512;
        if facts.is_dir() {
            next.extend(fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
    bytes
}

impl Provost {
    pub(super) fn state_bytes(&self) -> u64 {
        PARTS.iter().map(|part| bytes_in(&self.state.join(part))).sum()
    }

    pub(super) fn baselines_dir(&self) -> PathBuf {
        self.cache_dir().join("baselines")
    }

    /// Removes the cached runs of a base whose content `is_suspect`.
    pub(super) fn forget_baselines(&self, is_suspect: impl Fn(&[u8]) -> bool) {
        for Leftover { path, .. } in entries(&self.baselines_dir()) {
            if fs::read(&path).is_ok_and(|entry| is_suspect(&entry)) {
                // One that cannot be removed cannot be replaced either, and the run that uses it says that it did.
                let _ = fs::remove_file(path);
            }
        }
    }

    /// The index would still say which words removed content held.
    pub(super) fn forget_index(&self) {
        remove_tree(&self.state.join("index"));
    }
}
