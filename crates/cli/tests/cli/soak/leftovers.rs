//! What is still there once every run has ended.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

fn entries(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

/// All in this namespace but its first process and the test.
pub(super) fn processes() -> Vec<String> {
    let is_other =
        |path: &PathBuf| name(path).parse().is_ok_and(|pid: u32| pid != 1 && pid != std::process::id());
    let others = entries("/proc".as_ref()).into_iter().filter(is_other);
    others.filter_map(|path| fs::read_to_string(path.join("stat")).ok()).collect()
}

/// The cgroups that one of `pids` made.
pub(super) fn cgroups(pids: &BTreeSet<u32>) -> Vec<String> {
    let (mut next, mut found) = (vec![PathBuf::from("/sys/fs/cgroup")], Vec::new());
    while let Some(dir) = next.pop() {
        let maker =
            name(&dir).strip_prefix("provost-sandbox-").and_then(|rest| rest.split('-').next()?.parse().ok());
        found.extend(maker.filter(|pid| pids.contains(pid)).map(|_| dir.display().to_string()));
        next.extend(entries(&dir).into_iter().filter(|path| path.is_dir() && !path.is_symlink()));
    }
    found
}

/// An ended run keeps its git store and its base's history, and nothing else.
pub(super) fn files(state: &Path, temporary: &Path, runs: usize) -> Vec<String> {
    let folders = entries(&state.join("runs"));
    assert_eq!(folders.len(), runs);
    let is_kept = |part: &PathBuf| ["store", "repository"].contains(&name(part));
    let in_runs = folders.iter().flat_map(|run| entries(run)).filter(|part| !is_kept(part));
    let drafts =
        ["", "artifacts", "cache", "cache/baselines"].into_iter().flat_map(|dir| entries(&state.join(dir)));
    let drafts = drafts.filter(|path| name(path).starts_with(".tmp"));
    let all = in_runs.chain(drafts).chain(entries(&state.join("drafts"))).chain(entries(temporary));
    all.map(|path| path.display().to_string()).collect()
}
