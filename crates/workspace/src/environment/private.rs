//! Keeps files whose content git does not hold in the clear from entering a patch, under their own paths or others.

use std::{collections::BTreeSet, fs, path::Path};

use provost_core::PathGlobs;
use provost_sandbox::{Command, Error};

use super::Environment;
use crate::{
    Change, Store,
    store::telling_lines::{Lines, letters_of},
};

/// Fewer letters and digits can be shared by chance, as a few stock settings are.
const MIN_COPIED_BYTES: usize = 40;

impl Environment {
    pub(super) fn is_carried(&self, path: &str) -> bool {
        self.sandboxes.inheritance.files.contains_key(path) || self.carried_earlier.contains_key(path)
    }

    /// Whether `path` is hidden or carried, and so is a place where secrets belong.
    pub fn is_private(&self, store: &Store, path: &str) -> bool {
        store.hidden.matches(path) || self.is_carried(path)
    }

    /// The paths of those `changes` that add, in the clear, most of a private file or a long part of one. A file is
    /// private if `carry` names it or git encrypts it.
    pub fn private_copies(&self, store: &Store, changes: &[Change]) -> Result<Vec<String>, Error> {
        let carry = PathGlobs::new(&self.sandboxes.settings.carry).unwrap_or_default();
        let mut carried: Vec<_> =
            self.sandboxes.inheritance.files.iter().chain(&self.carried_earlier).collect();
        carried.retain(|(path, _)| carry.matches(path));
        let unlocked = store.unlocked_files(&store.base.tree, |_| true)?;
        if carried.is_empty() && unlocked.is_empty() {
            return Ok(Vec::new());
        }
        let mut added = Vec::new();
        for change in changes.iter().filter(|change| !self.is_private(store, &change.path)) {
            added.push((&change.path, Lines::added_by(store, change)?));
        }
        let mut copies = BTreeSet::new();
        let mut compare = |content: &[u8], stored: &str| {
            let all = Lines::of(content);
            for (path, added) in &added {
                let mut shared = all.shared_with(added);
                let is_most = shared.bytes() * 2 > all.bytes();
                if is_most || shared.bytes() >= MIN_COPIED_BYTES {
                    // A filter that only formats a file hides none of it.
                    shared.drop_within(stored);
                    shared.drop_those_of(store, &[&store.base.tree]);
                    if shared.is_telling() && (is_most || shared.bytes() >= MIN_COPIED_BYTES) {
                        copies.insert(path.to_string());
                    }
                }
            }
        };
        carried.iter().for_each(|(_, file)| compare(&content_of(file), ""));
        for (path, content) in &unlocked {
            compare(content, &letters_of(&store.read_file(self.base.get(path))?.unwrap_or_default()));
        }
        Ok(copies.into_iter().collect())
    }
}

/// Empty for a link, and for a file that is too large to be read from a patch.
fn content_of(file: &Path) -> Vec<u8> {
    let is_fit =
        file.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() <= Command::MAX_PARSED_BYTES as u64);
    if is_fit { fs::read(file).unwrap_or_default() } else { Vec::new() }
}
