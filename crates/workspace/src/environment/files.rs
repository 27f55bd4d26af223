//! A tree of the store, as the ecosystems read one.

use std::{cell::RefCell, collections::BTreeMap, path::PathBuf};

use provost_core::file_name;
use provost_ecosystems::{Tree, is_lock_file};

use crate::{Listing, Store, disk::read_if_small};

/// A tree's files, with the untracked lock files that its copies inherit. Each is read from git once.
pub(super) struct TreeFiles<'a> {
    store: &'a Store,
    pub(super) listing: &'a Listing,
    inherited: &'a BTreeMap<String, PathBuf>,
    paths: Vec<String>,
    read: RefCell<BTreeMap<String, Option<Vec<u8>>>>,
}

impl<'a> TreeFiles<'a> {
    pub(super) fn new(
        store: &'a Store,
        listing: &'a Listing,
        inherited: &'a BTreeMap<String, PathBuf>,
    ) -> Self {
        let locks = inherited.keys().filter(|path| is_lock_file(file_name(path)) && !listing.occupies(path));
        let mut paths: Vec<String> = listing.paths().iter().chain(locks).cloned().collect();
        paths.sort();
        Self { store, listing, inherited, paths, read: RefCell::default() }
    }
}

impl Tree for TreeFiles<'_> {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        let read = || match self.listing.get(path) {
            Some(entry) => self.store.read_file(Some(entry)).ok()?,
            None => self.inherited.get(path).map(|file| read_if_small(file)),
        };
        self.read.borrow_mut().entry(path.into()).or_insert_with(read).clone()
    }
}
