//! A store for work that belongs to no run.

use std::path::Path;

use provost_core::Problem;
use provost_home::home::Home;
use provost_workspace::{Checkout, Store, io_problem, remove_tree};

/// A folder in the home's state that holds a new store, and is removed when this is dropped.
pub(crate) struct TemporaryStore(tempfile::TempDir);

impl TemporaryStore {
    pub(crate) fn create(home: &Home, checkout: &Checkout) -> Result<Self, Problem> {
        let store = Self(tempfile::tempdir_in(&home.state).map_err(io_problem(&home.state))?);
        Store::create(store.path(), checkout)?;
        Ok(store)
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for TemporaryStore {
    /// An installer may have left read-only folders, which a `TempDir` could not remove.
    fn drop(&mut self) {
        remove_tree(self.path());
    }
}
