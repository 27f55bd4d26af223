//! Finds the repositories and commits of a checkout's submodules.

use std::{
    fs,
    path::{Path, PathBuf},
};

use provost_core::{GitId, Problem};
use provost_ecosystems::names_in;

use crate::{Checkout, Listing, disk::io_problem, git::Git, store::history};

pub(crate) const MAX_SUBMODULES: usize = 256;
/// How deep below `.git` a submodule's repository is looked for, in folders.
const MAX_DEPTH: usize = 24;

pub(crate) struct Submodule {
    /// The path from the root of the outermost repository.
    pub(crate) path: String,
    pub(crate) commit: GitId,
    /// `None` if the checkout lacks the commit.
    pub(crate) listing: Option<Listing>,
}

/// The object folders of the checkout's submodules, nested ones too. It runs no git in them.
pub(crate) fn object_dirs(checkout: &Checkout) -> Vec<PathBuf> {
    let mut folders = vec![(checkout.git_dir.join("modules"), 0), (checkout.common_dir.join("modules"), 0)];
    // One that was cloned in place and then added keeps its repository in its own folder.
    let mut roots = vec![checkout.root().to_owned()];
    while let Some(root) = roots.pop().filter(|_| folders.len() < MAX_SUBMODULES) {
        let declared = fs::read_to_string(root.join(".gitmodules")).unwrap_or_default();
        let paths =
            declared.lines().filter_map(|line| line.split_once('=')).filter(|(key, _)| key.trim() == "path");
        let places =
            paths.filter_map(|(_, path)| root.join(path.trim().trim_matches('"')).canonicalize().ok());
        for place in places.filter(|place| place.starts_with(&root) && *place != root) {
            folders.push((place.join(".git"), 0));
            roots.push(place);
        }
    }
    let mut found = Vec::new();
    while let Some((dir, depth)) = folders.pop() {
        if depth > MAX_DEPTH || !dir.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            continue;
        } else if dir.join("HEAD").is_file() && dir.join("objects").is_dir() {
            found.push(dir.join("objects"));
            folders.push((dir.join("modules"), depth + 1));
        } else {
            folders.extend(names_in(&dir).into_iter().map(|name| (dir.join(name), depth + 1)));
        }
    }
    found.sort();
    found.dedup();
    found.truncate(MAX_SUBMODULES);
    found
}

/// A repository in the empty folder `dir` that reads all of the object folders `dirs`. It has none of their
/// configuration, so it fetches nothing.
pub(crate) fn as_one_repository(
    checkout: &Checkout,
    dirs: Vec<PathBuf>,
    dir: &Path,
) -> Result<Checkout, Problem> {
    let git_dir = dir.join(".git");
    let shallow: Vec<u8> =
        dirs.iter().flat_map(|dir| fs::read(dir.with_file_name("shallow"))).flatten().collect();
    history::write_git_dir(&git_dir, checkout, "")
        .and_then(|()| if shallow.is_empty() { Ok(()) } else { fs::write(git_dir.join("shallow"), shallow) })
        .map_err(io_problem(dir))?;
    Ok(Checkout::discover(dir, &checkout.host)?.also_reading(dirs))
}

/// The commits that `listing` names and all below them, as far as `git` has them.
pub(crate) fn commits(listing: &Listing, git: &impl Git) -> Vec<GitId> {
    let named = |listing: &Listing| Vec::from_iter(listing.submodules().map(|(_, commit)| commit.clone()));
    let (mut unseen, mut found) = (named(listing), Vec::new());
    while let Some(commit) = unseen.pop().filter(|_| found.len() < MAX_SUBMODULES) {
        if let Ok(listing) = git.list(&commit) {
            unseen.extend(named(&listing));
            found.push(commit);
        }
    }
    found
}
