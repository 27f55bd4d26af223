//! What a long-lived front end reads: a run's state, stretches of its events, and what has changed.

use std::ops::Range;

use provost_audit::{
    bundle::{self, Checked},
    content::family,
};
use provost_core::{Digest, Event, Problem, RunId, Task, Verdict};
use provost_journal::{Entry, Error, Mark, RunListing};
use provost_workspace::io_problem;

use crate::{fleet::Role, home::Provost};

/// What the front ends use.
pub mod api {
    pub use provost_journal::{Entry, Mark, create_private_dir, now_ms, random};
}

impl Provost {
    /// Another connection to this home. What is done through it is recorded in `person`'s name, and has the
    /// authority of the account that runs Provost.
    pub fn acting_for(&self, person: &str) -> Result<Self, Problem> {
        // A server answers at once, so it follows no run that it has handed to a fleet's workers.
        Ok(Self { journal: self.journal.reopen_for(person)?, ..self.in_role(Role::Submits)? })
    }

    pub fn account(&self) -> &str {
        &self.principal
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        self.host.var(name)
    }

    pub fn mark(&self) -> Result<Mark, Problem> {
        Ok(self.journal.mark()?)
    }

    pub fn grown_since(&self, mark: Mark) -> Result<Vec<RunId>, Problem> {
        Ok(self.journal.grown_since(mark)?)
    }

    /// It changes whenever content is collected or redacted.
    pub fn removal_mark(&self) -> Result<String, Problem> {
        Ok(self.journal.removal_mark()?)
    }

    /// Children too. Oldest first.
    pub fn listings(&self) -> Result<Vec<RunListing>, Problem> {
        Ok(self.journal.all_runs()?)
    }

    pub fn listing(&self, run: &RunId) -> Result<Option<RunListing>, Problem> {
        Ok(self.journal.listing(run)?)
    }

    /// A process is working on the run, or has yet to let go of it.
    pub fn is_held(&self, run: &RunId) -> Result<bool, Problem> {
        Ok(self.journal.holder(run)?.is_some())
    }

    /// How many events the run has, and the hash of the last.
    pub fn end_of(&self, run: &RunId) -> Result<(u64, Option<Digest>), Problem> {
        Ok(self.journal.end_of(run)?)
    }

    pub fn stretch(&self, run: &RunId, places: Range<u64>) -> Result<Vec<Entry<Event>>, Problem> {
        Ok(self.journal.stretch(run, places)?)
    }

    /// Brings `task` up to date, and shows `visit` each new event with the state after it. Neither is of any
    /// use unless this returns `Ok`.
    pub fn catch_up(
        &self,
        run: &RunId,
        task: &mut Task,
        mut visit: impl FnMut(&Entry<Event>, &Task),
    ) -> Result<(), Problem> {
        Ok(self.journal.read_from(run, task.seq, |entry| {
            let damaged = |what| Error::Damaged { chain: run.to_string(), line: entry.seq + 1, what };
            task.apply(&entry.event).map_err(|error| damaged(error.to_string()))?;
            visit(entry, task);
            Ok(())
        })?)
    }

    /// The number of events that the run's graph is made from, and a digest that changes when the graph does.
    pub fn graph_stamp(&self, run: &RunId) -> Result<(u64, Digest), Problem> {
        let mut events = 0;
        for run in family(&self.journal, &self.root_of(run)?)? {
            events += self.journal.end_of(&run)?.0;
        }
        let notes: String = self.journal.memories(None)?.iter().map(|note| note.status.name()).collect();
        Ok((events, Digest::of(format!("{events} {} {notes}", self.removal_mark()?))))
    }

    /// The patch as the journal has it or would, which unlike `diff` lacks every known secret.
    pub fn shown_patch(&self, run: &RunId) -> Result<Vec<u8>, Problem> {
        let task = self.task(run)?;
        if !task.work_is_captured() {
            return Ok(self.work_so_far(run, &task)?.patch.bytes().into());
        }
        let patch = task.candidate.map(|candidate| self.journal.readable(candidate.patch));
        Ok(patch.transpose()?.unwrap_or_default())
    }

    /// The PNG with this digest, if it is one of the latest verdict's screenshots.
    pub fn screenshot(&self, run: &RunId, digest: Digest) -> Result<Option<Vec<u8>>, Problem> {
        let verdict =
            self.task(run)?.verdict.map(|digest| self.journal.json::<Verdict>(digest)).transpose()?;
        let is_its =
            verdict.is_some_and(|verdict| verdict.screenshots.iter().any(|shot| shot.digest == digest));
        Ok(is_its.then(|| self.journal.artifact(digest)).transpose()?)
    }

    pub fn is_collected(&self, run: &RunId) -> Result<bool, Problem> {
        Ok(self.journal.collection(run)?.is_some())
    }

    /// Exports the run, and checks the bundle as a reader who trusts this home's key, and its fleet's, would.
    pub fn check_receipts(&self, run: &RunId) -> Result<Checked, Problem> {
        let cache = self.cache_dir();
        let dir =
            tempfile::Builder::new().prefix("bundle-").tempdir_in(&cache).map_err(io_problem(&cache))?;
        let written = self.export_receipts(run, dir.path())?;
        Ok(bundle::check(dir.path(), &[&[written.key], &written.other_keys[..]].concat(), &[], None))
    }
}
