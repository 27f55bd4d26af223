//! Writes a tree into a folder, with its submodules and a `.git`. A change in a submodule is never part of a patch.

use std::{
    fs,
    path::{Path, PathBuf},
};

use provost_core::GitId;
use provost_ecosystems::names_in;
use provost_sandbox::Error;

use crate::{
    Listing, Store,
    disk::io_problem,
    git::{Git, joined, lossy, records},
    store::{
        history::{self, History},
        submodules::{MAX_SUBMODULES, Submodule},
    },
};

impl Store {
    /// Writes `tree` into `dir`, over what is there, with a `.git` of its own. Returns its index.
    pub(crate) fn check_out(&self, tree: &GitId, dir: &Path) -> Result<PathBuf, Error> {
        fs::create_dir_all(dir).map_err(io_problem(dir))?;
        let index = self.write_files(tree, dir, "")?;
        self.fill_submodules(tree, dir)?;
        History::of(self)?.install(&dir.join(".git"), &self.checkout).map_err(io_problem(dir))?;
        Ok(index)
    }

    /// Writes what is shown of `tree` into `dir`, which is at `prefix` in the repository. Returns its index.
    fn write_files(&self, tree: &GitId, dir: &Path, prefix: &str) -> Result<PathBuf, Error> {
        let index = self.scratch_dir()?.join("index");
        let git = self.git(Some(&index), Some(dir));
        let smudged = self.smudge(&self.attributes().filtered(tree, prefix)?, prefix)?;
        if self.hidden.is_empty() {
            git.run(&smudged.with(&["read-tree", "--reset", "-u", tree.as_str()]), b"")?;
        } else {
            git.run(&["read-tree", tree.as_str()], b"")?;
            let all = git.run(&["ls-files", "-z"], b"")?;
            let shown =
                joined(records(&all).filter(|path| !self.hidden.matches(format!("{prefix}{}", lossy(path)))));
            git.run(&smudged.with(&["checkout-index", "--force", "-u", "-z", "--stdin"]), &shown)?;
        }
        Ok(index.clone())
    }

    fn has_submodules(&self) -> bool {
        self.repository.submodule_objects().join("pack").exists()
    }

    /// The submodules that `listing` names and all below them, each after the one that holds it.
    pub(crate) fn submodules(&self, listing: &Listing) -> Result<Vec<Submodule>, Error> {
        let named = |prefix: &str, listing: &Listing| -> Vec<Submodule> {
            let new = |path, commit| Submodule { path, commit, listing: None };
            let all =
                listing.submodules().map(|(path, commit)| new(format!("{prefix}{path}"), commit.clone()));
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
    fn fill_submodules(&self, tree: &GitId, dir: &Path) -> Result<(), Error> {
        for (submodule, place) in self.filled_submodules(tree, dir)? {
            let prefix = format!("{}/", submodule.path);
            self.lfs().take(&self.attributes().filtered(&submodule.commit, &prefix)?)?;
            let index = self.write_files(&submodule.commit, &place, &prefix)?;
            // With anything hidden, it gets no history to find that in.
            if self.hidden.is_empty() {
                let git_dir = place.join(".git");
                let alternates = git_dir.join("objects/info/alternates");
                history::write_git_dir(&git_dir, &self.checkout, "")
                    .and_then(|()| fs::write(git_dir.join("HEAD"), format!("{}\n", submodule.commit)))
                    .and_then(|()| fs::write(alternates, history::SUBMODULE_OBJECTS))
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
            let differing = ["ls-files", "-z", "--modified", "--others", "--directory", "--exclude-standard"];
            let listed = git.run(&differing, b"")?;
            // This index has no file times, so every LFS file seems edited.
            let filtered = self.attributes().filtered(&submodule.commit, &format!("{}/", submodule.path))?;
            let intact = self.lfs().intact_files(&filtered, &place)?;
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
