//! Fills a copy's submodules from the objects that the run took from the checkout. A change in one is never part of a patch.

use std::{
    fs,
    path::{Path, PathBuf},
};

use provost_core::{GitId, Problem};
use provost_ecosystems::names_in;
use provost_sandbox::Error;

use crate::{
    Checkout, Listing, Store,
    disk::io_problem,
    git::{Git, lossy, records},
    store::history,
};

const MAX_SUBMODULES: usize = 256;
/// How deep below `.git` a submodule's repository is looked for, in folders.
const MAX_DEPTH: usize = 24;

pub(crate) struct Submodule {
    /// The path from the root of the outermost repository.
    pub(crate) path: String,
    commit: GitId,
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
    let named = |listing: &Listing| -> Vec<GitId> {
        listing.iter().filter(|(_, entry)| entry.is_submodule()).map(|(_, entry)| entry.id.clone()).collect()
    };
    let (mut unseen, mut found) = (named(listing), Vec::new());
    while let Some(commit) = unseen.pop().filter(|_| found.len() < MAX_SUBMODULES) {
        if let Ok(listing) = git.list(&commit) {
            unseen.extend(named(&listing));
            found.push(commit);
        }
    }
    found
}

impl Store {
    fn has_submodules(&self) -> bool {
        self.repository.submodule_objects().join("pack").exists()
    }

    /// The submodules that `listing` names and all below them, each after the one that holds it.
    pub(crate) fn submodules(&self, listing: &Listing) -> Result<Vec<Submodule>, Error> {
        let named = |prefix: &str, listing: &Listing| -> Vec<Submodule> {
            let links = listing.iter().filter(|(_, entry)| entry.is_submodule());
            let all = links.map(|(path, entry)| Submodule {
                path: format!("{prefix}{path}"),
                commit: entry.id.clone(),
                listing: None,
            });
            all.filter(|it| !self.hidden.matches(&it.path)).collect()
        };
        let (mut all, mut next) = (named("", listing), 0);
        while next < all.len().min(MAX_SUBMODULES) && self.has_submodules() {
            match self.git(None, None).list(&all[next].commit) {
                Ok(listing) => {
                    all.extend(named(&format!("{}/", all[next].path), &listing));
                    all[next].listing = Some(listing);
                }
                Err(Error::Unavailable(_)) => {}
                Err(other) => return Err(other),
            }
            next += 1;
        }
        Ok(all)
    }

    /// `dir` holds a new copy of `tree`.
    pub(crate) fn fill_submodules(&self, tree: &GitId, dir: &Path) -> Result<(), Error> {
        for (submodule, place) in self.filled_submodules(tree, dir)? {
            let prefix = format!("{}/", submodule.path);
            self.own_lfs_objects(&self.filtered(&submodule.commit, &prefix)?)?;
            let index = self.write_files(&submodule.commit, &place, &prefix)?;
            // With anything hidden, it gets no history to find that in.
            if self.hidden.is_empty() {
                let git_dir = place.join(".git");
                history::write_git_dir(&git_dir, &self.checkout, "")
                    .and_then(|()| fs::write(git_dir.join("HEAD"), format!("{}\n", submodule.commit)))
                    .and_then(|()| {
                        fs::write(git_dir.join("objects/info/alternates"), history::SUBMODULE_OBJECTS)
                    })
                    .and_then(|()| fs::rename(index, git_dir.join("index")))
                    .map_err(io_problem(&place))?;
            }
        }
        Ok(())
    }

    /// The files that differ from their commits in the submodules of `dir`, a copy of `tree`. A submodule that is gone,
    /// or that was empty and is no longer, is itself named.
    pub(crate) fn changed_in_submodules(&self, tree: &GitId, dir: &Path) -> Result<Vec<String>, Error> {
        let mut changed = Vec::new();
        for Submodule { path, listing, .. } in self.submodules(&self.list(tree)?)? {
            let place = dir.join(&path);
            let is_filled = || listing.is_none() && names_in(&place).iter().any(|name| name != ".git");
            if place.symlink_metadata().map_or(true, |found| found.is_dir() && is_filled()) {
                changed.push(path);
            }
        }
        for (submodule, place) in self.filled_submodules(tree, dir)? {
            let index = self.scratch_dir()?.join("index");
            let git = self.git(Some(&index), Some(&place));
            git.run(&["read-tree", submodule.commit.as_str()], b"")?;
            let listed = git.run(
                &["ls-files", "-z", "--modified", "--others", "--directory", "--exclude-standard"],
                b"",
            )?;
            // This index has no file times, so every LFS file seems edited.
            let filtered = self.filtered(&submodule.commit, &format!("{}/", submodule.path))?;
            let intact = self.intact_lfs_files(&filtered, &place)?;
            changed.extend(
                records(&listed)
                    .filter(|path| !intact.iter().any(|file| file == path))
                    .map(|path| format!("{}/{}", submodule.path, lossy(path).trim_end_matches('/'))),
            );
        }
        Ok(changed)
    }

    /// The filled submodules, each with its place in `dir`. A place is looked at only when its turn comes, and is
    /// reached through no link.
    fn filled_submodules(
        &self,
        tree: &GitId,
        dir: &Path,
    ) -> Result<impl Iterator<Item = (Submodule, PathBuf)>, Error> {
        let all = if self.has_submodules() { self.submodules(&self.list(tree)?)? } else { Vec::new() };
        Ok(all.into_iter().filter(|submodule| submodule.listing.is_some()).filter_map(move |submodule| {
            let place = dir.join(&submodule.path);
            let is_plain = place.canonicalize().ok()? == dir.canonicalize().ok()?.join(&submodule.path);
            (is_plain && place.is_dir()).then_some((submodule, place))
        }))
    }
}
