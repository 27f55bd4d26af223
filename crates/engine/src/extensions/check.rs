//! A check that is a function of the embedding program.

use std::cell::Cell;

use provost_workspace::{Listing, Store};

type Judge = dyn Fn(&Patch<'_>) -> Result<(), String> + Send + Sync;

/// A rule of your own. It can reject a patch, and cannot stand in for tests.
///
/// It runs in your process, outside the sandbox, so it should read the patch and never run any of it.
pub struct Check {
    pub(crate) name: String,
    pub(crate) judge: Box<Judge>,
}

impl Check {
    /// The worker is told `name` at the start, and any error from `judge` when its patch is sent back.
    pub fn new(
        name: impl Into<String>,
        judge: impl Fn(&Patch<'_>) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), judge: Box::new(judge) }
    }
}

/// The very tree that is being verified.
pub struct Patch<'a> {
    pub(crate) diff: String,
    pub(crate) paths: &'a [String],
    pub(crate) files: Listing,
    pub(crate) store: &'a Store,
    pub(crate) trouble: Cell<Option<provost_sandbox::Error>>,
}

impl Patch<'_> {
    /// The patch's difference from the base, as `git diff` writes it.
    pub fn diff(&self) -> &str {
        &self.diff
    }

    /// The paths that it adds, changes or removes.
    pub fn paths(&self) -> &[String] {
        self.paths
    }

    /// Any file of the patched tree. `None` if it is absent or hidden, or is a link or a submodule.
    pub fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.store.read_file(self.files.get(path)).map_err(|error| self.trouble.set(Some(error))).ok()?
    }
}
