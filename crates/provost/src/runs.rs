//! All the runs of a home.

use std::path::Path;

use provost_engine::operator_actions;
use provost_home::{home::Home, lookup};
use provost_views::{provenance, transcript};

use crate::{
    Error, RunId,
    evidence::{graph::Impact, search::Found},
    record::{Event, Mark, RunListing},
    views::Listed,
};

/// Finds, lists and searches a home's runs. [`Harness::runs`](crate::Harness::runs) makes one.
pub struct Runs<'a>(pub(crate) &'a Home);

impl Runs<'_> {
    /// The run whose id starts with `prefix` or, without one, the latest in the repository around `cwd`.
    pub fn find(&self, prefix: Option<&str>, cwd: &Path) -> Result<RunId, Error> {
        lookup::find(self.0, prefix, cwd)
    }

    /// The latest run in the repository around `cwd` that had a worker.
    pub fn latest_work(&self, cwd: &Path) -> Result<RunId, Error> {
        lookup::latest_work(self.0, cwd)
    }

    /// The run that made `request`, or an error that says why the request is not open.
    pub fn with_request(&self, request: &str) -> Result<RunId, Error> {
        operator_actions::open_request(self.0, request)
    }

    /// The newest runs in the repository around `cwd`, or everywhere if there is none or `all` is set.
    pub fn list(&self, cwd: &Path, all: bool, limit: u32) -> Result<Vec<Listed>, Error> {
        lookup::list(self.0, cwd, all, limit)
    }

    /// Every run, children too, oldest first.
    pub fn listings(&self) -> Result<Vec<RunListing>, Error> {
        Ok(self.0.journal.index().all_runs()?)
    }

    /// Searches the content of the runs that [`list`](Self::list) would cover.
    pub fn search(&self, terms: &[String], cwd: &Path, all: bool, limit: u32) -> Result<Found, Error> {
        provenance::search_runs(self.0, terms, cwd, all, limit)
    }

    /// What relied on `bad`, which names a memory, an artifact or a record, or else on any retracted memory. Returns
    /// their full names too.
    pub fn impact(&self, bad: Option<&str>) -> Result<(Vec<String>, Impact), Error> {
        provenance::impact_of(self.0, bad)
    }

    /// What was said or printed in an event, for a person to read.
    pub fn content(&self, event: &Event) -> String {
        transcript::content_of(self.0, event)
    }

    /// The journal's present position, for [`grown_since`](Self::grown_since).
    pub fn mark(&self) -> Result<Mark, Error> {
        Ok(self.0.journal.index().mark()?)
    }

    /// The runs that have gained events since `mark`.
    pub fn grown_since(&self, mark: Mark) -> Result<Vec<RunId>, Error> {
        Ok(self.0.journal.index().grown_since(mark)?)
    }

    /// A value that changes whenever content is collected or redacted.
    pub fn removal_mark(&self) -> Result<String, Error> {
        Ok(self.0.journal.removals().mark()?)
    }

    /// Tells a fleet's workers again of the runs that have waited in `queue` for `age`.
    pub fn deliver_overdue(&self, queue: &str, age: std::time::Duration) -> Result<(), Error> {
        provost_engine::queue::deliver_overdue(self.0, queue, age)
    }
}
