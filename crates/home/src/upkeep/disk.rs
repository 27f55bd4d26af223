//! The folders in a home that hold no record: how large and how old they are, and their removal.

use std::{
    fs,
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use provost_workspace::remove_tree;
use rustix::fs::{FallocateFlags, fallocate, statvfs};

use crate::home::{Home, new_id};

/// All of a home that is state. Its folder may hold the user's configuration too.
const PARTS: [&str; 7] =
    ["journal.sqlite", "journal.sqlite-wal", "artifacts", "runs", "cache", "demo", "index"];
const BIN: &str = "runs/.removed";
/// A file that holds space for `gc`, which has to write a record before it may delete anything.
const RESERVE: &str = "reserve";
const RESERVE_BYTES: u64 = 512 << 10;

pub struct Leftover {
    pub path: PathBuf,
    pub changed_ms: i64,
}

/// What is directly in `dir`.
pub fn entries(dir: &Path) -> Vec<Leftover> {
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
pub(crate) fn bytes_in(path: &Path) -> u64 {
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

pub(crate) fn state_bytes(home: &Home) -> u64 {
    PARTS.iter().map(|part| bytes_in(&home.state.join(part))).sum()
}

/// The space that is left on the home's disk. One that does not say is taken to have plenty.
pub(crate) fn free_bytes(home: &Home) -> u64 {
    let disk = statvfs(&home.state).ok().filter(|disk| disk.f_blocks > 0);
    disk.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Sets space aside for a collection on a full disk, if there is some to spare.
pub fn keep_reserve(home: &Home) {
    let path = home.state.join(RESERVE);
    if !home.journal.is_shared() && bytes_in(&path) < RESERVE_BYTES && free_bytes(home) > 2 * RESERVE_BYTES {
        let file = fs::File::options().append(true).create(true).mode(0o600).open(path);
        // Without a reserve, `gc` says what it had no room for.
        let _ = file.map(|file| fallocate(file, FallocateFlags::empty(), 0, RESERVE_BYTES));
    }
}

pub(crate) fn release_reserve(home: &Home) {
    let _ = fs::remove_file(home.state.join(RESERVE));
}

/// Takes a file or folder out of use at once, for [`Provost::empty_bin`] to remove at leisure.
pub(crate) fn set_aside(home: &Home, path: &Path) {
    let bin = home.state.join(BIN);
    // A full disk may have no room even for a new name.
    if fs::create_dir_all(&bin).and_then(|()| fs::rename(path, bin.join(new_id().as_str()))).is_err() {
        fs::remove_file(path).unwrap_or_else(|_| remove_tree(path));
    }
}

pub(crate) fn empty_bin(home: &Home) {
    remove_tree(&home.state.join(BIN));
}

pub(crate) fn baselines_dir(home: &Home) -> PathBuf {
    home.cache_dir().join("baselines")
}

/// Removes the cached runs of a base whose content `is_suspect`.
pub fn forget_baselines(home: &Home, is_suspect: impl Fn(&[u8]) -> bool) {
    for Leftover { path, .. } in entries(&baselines_dir(home)) {
        if fs::read(&path).is_ok_and(|entry| is_suspect(&entry)) {
            // One that cannot be removed cannot be replaced either, and the run that uses it says that it did.
            let _ = fs::remove_file(path);
        }
    }
}

/// The index would still say which words removed content held.
pub(crate) fn forget_index(home: &Home) {
    remove_tree(&home.state.join("index"));
}
