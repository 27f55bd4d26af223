//! Removes content on purpose, by collection or redaction. Lines are never removed, so chains stay whole.

use provost_core::{Artifact, Digest, RunId};

use crate::{
    Error, HomeEvent, Journal, Scope, artifacts::object_name, database::Transaction, now_ms, value::values,
};

/// Every run waits while so many are deleted.
const FILES_AT_ONCE: usize = 16;

/// The right to remove content. No run can start or take a step until it is committed or dropped.
pub struct Sweep<'a> {
    journal: &'a Journal,
    transaction: Transaction<'a>,
    /// The earliest time at which a run that is being worked on last took a step.
    busy_since_ms: Option<i64>,
    files: Vec<Digest>,
    closed: Vec<RunId>,
}

impl<'a> Sweep<'a> {
    pub fn begin(journal: &'a Journal) -> Result<Self, Error> {
        let transaction = journal.db.begin(Scope::Alone)?;
        let latest = |run: String| {
            let (_, line) = journal.chain(&run).lines().last()?.unwrap_or_default();
            let line: serde_json::Value = serde_json::from_slice(&line).unwrap_or_default();
            Ok(line["ts_ms"].as_i64().unwrap_or(0))
        };
        let times =
            journal.leases().worked_on()?.into_iter().map(latest).collect::<Result<Vec<_>, Error>>()?;
        let busy_since_ms = times.into_iter().min();
        Ok(Self { journal, transaction, busy_since_ms, files: Vec::new(), closed: Vec::new() })
    }

    /// Whether some live process is working on a run.
    pub fn is_busy(&self) -> bool {
        self.busy_since_ms.is_some()
    }

    /// Records that the run's content is collected. From then on nothing can be added to the run.
    pub fn close(&mut self, run: &RunId) -> Result<(), Error> {
        let seq = self.journal.home().append(&HomeEvent::Collected { run: run.clone() })?;
        self.closed.push(run.clone());
        let sql = "INSERT INTO collected VALUES (?1, ?2) ON CONFLICT (run) DO UPDATE SET seq = ?2";
        self.journal.db.put(sql, values![run, seq])
    }

    /// Returns false, and leaves it, if a step in flight has stored it and may be about to name it.
    pub fn collect(&mut self, digest: Digest) -> Result<bool, Error> {
        let db = &self.journal.db;
        let arrived = "SELECT 1 FROM arrivals WHERE digest = ?1 AND stored_ms >= ?2";
        if db.any(arrived, values![digest, self.busy_since_ms])? {
            return Ok(false);
        }
        let sql = "INSERT INTO removals VALUES (?1, ?2, NULL, 0)
            ON CONFLICT (digest) DO UPDATE SET removed_ms = ?2, is_back = 0";
        db.put(sql, values![digest, now_ms()])?;
        self.delete(digest).map(|()| true)
    }

    pub fn redact(
        &mut self,
        artifact: Digest,
        reason: &str,
        stand_in: Option<&Artifact>,
    ) -> Result<(), Error> {
        let journal = self.journal;
        stand_in.map(|stand_in| journal.artifacts().store(stand_in)).transpose()?;
        let stand_in = stand_in.map(Artifact::digest);
        let seq =
            journal.home().append(&HomeEvent::Redacted { artifact, reason: reason.into(), stand_in })?;
        let sql = "INSERT INTO removals VALUES (?1, ?2, ?3, 0)
            ON CONFLICT (digest) DO UPDATE SET removed_ms = ?2, seq = ?3, is_back = 0";
        journal.db.put(sql, values![artifact, now_ms(), seq])?;
        self.delete(artifact)
    }

    /// Replaces `text` in the titles by which runs are listed.
    pub fn retitle(&self, text: &str, with: &str) -> Result<(), Error> {
        let sql = "UPDATE runs SET title = replace(title, ?1, ?2) WHERE title != replace(title, ?1, ?2)";
        self.journal.db.put(sql, values![text, with])
    }

    fn delete(&mut self, digest: Digest) -> Result<(), Error> {
        self.journal.db.put("DELETE FROM arrivals WHERE digest = ?1", values![digest])?;
        let sql = "DELETE FROM artifacts WHERE digest = ?1 RETURNING digest";
        if !self.journal.db.any(sql, values![digest])? {
            self.files.push(digest);
        }
        Ok(())
    }

    pub fn commit(self) -> Result<(), Error> {
        let (journal, since) = (self.journal, self.busy_since_ms.unwrap_or(i64::MAX));
        journal.db.put("DELETE FROM arrivals WHERE stored_ms < ?1", values![since])?;
        self.transaction.commit()?;
        // Files go only once their removal is on record, and not if a run has stored them again since.
        let is_back = "SELECT 1 FROM removals WHERE digest = ?1 AND is_back = 1";
        for files in self.files.chunks(FILES_AT_ONCE) {
            journal.db.write(Scope::Alone, || {
                for digest in files {
                    if !journal.db.any(is_back, values![*digest])? {
                        journal.objects.delete(&object_name(*digest))?;
                    }
                }
                Ok(())
            })?;
        }
        self.closed.iter().try_for_each(|run| journal.forget_snapshots(run))
    }
}
