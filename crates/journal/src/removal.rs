//! Removes content on purpose, by collection or redaction. Lines are never removed, so chains stay whole.

use provost_core::{Artifact, Digest, RunId};

use crate::{
    Entry, Error, HomeEvent, Journal, Scope,
    artifacts::{Removal, object_name},
    database::Transaction,
    lease::Holder,
    now_ms,
    value::values,
};

/// Every run waits while so many are deleted.
const FILES_AT_ONCE: usize = 16;
/// The folder of objects by which redacted texts are recognised.
pub(crate) const REDACTIONS: &str = "redactions";

/// The right to remove content. No run can start or take a step until it is committed or dropped.
pub struct Sweep<'a> {
    journal: &'a Journal,
    transaction: Transaction<'a>,
    /// The earliest time at which a run that is being worked on last took a step.
    busy_since_ms: Option<i64>,
    files: Vec<Digest>,
    closed: Vec<RunId>,
}

impl Journal {
    /// Whether `digest` was ever removed. A later run may have stored the same content again.
    pub fn removal(&self, digest: Digest) -> Result<Option<Removal>, Error> {
        let seq = match self
            .db
            .one::<Option<i64>>("SELECT seq FROM removals WHERE digest = ?1", values![digest])?
        {
            None => return Ok(None),
            Some(None) => return Ok(Some(Removal::Collected)),
            Some(Some(seq)) => seq,
        };
        // The table is not signed, and must not be able to put other content in an artifact's place.
        match self.home_line(seq)? {
            Entry { event: HomeEvent::Redacted { artifact, reason, stand_in }, line, ts_ms, .. }
                if artifact == digest =>
            {
                Ok(Some(Removal::Redacted { reason, stand_in, line, at_ms: ts_ms }))
            }
            _ => Err(Error::BadArtifact(digest)),
        }
    }

    /// The line that records the collection of a run's content, if it was collected.
    pub fn collection(&self, run: &RunId) -> Result<Option<Entry<HomeEvent>>, Error> {
        let seq = self.db.one("SELECT seq FROM collected WHERE run = ?1", values![run])?;
        seq.map(|seq| self.home_line(seq)).transpose()
    }

    /// Keeps a record by which a redacted text can be recognised.
    pub fn keep_fingerprints(&self, record: &[u8]) -> Result<(), Error> {
        self.objects.put(&format!("{REDACTIONS}/{}", Digest::of(record)), record)
    }

    /// Every record that [`Journal::keep_fingerprints`] was given, each checked against its name.
    pub fn fingerprints(&self) -> Result<Vec<Vec<u8>>, Error> {
        let read = |digest: Digest| {
            let record = self.objects.get(&format!("{REDACTIONS}/{digest}"))?;
            record.filter(|record| Digest::of(record) == digest).ok_or(Error::BadArtifact(digest))
        };
        self.objects
            .list(REDACTIONS)?
            .into_iter()
            .filter_map(|(name, _)| name.parse().ok())
            .map(read)
            .collect()
    }

    /// The redacted artifacts that a later run has stored again.
    pub fn redacted_but_stored(&self) -> Result<Vec<Digest>, Error> {
        let sql = "SELECT digest FROM removals WHERE seq IS NOT NULL
            AND (is_back = 1 OR EXISTS (SELECT 1 FROM artifacts WHERE artifacts.digest = removals.digest))";
        let digests = self.db.all::<Vec<u8>>(sql, values![])?;
        Ok(digests.into_iter().filter_map(|digest| hex::encode(digest).parse().ok()).collect())
    }

    /// Changes with each removal, so that a view can tell that it holds what is gone.
    pub fn removal_mark(&self) -> Result<String, Error> {
        let sql = "SELECT count(*), coalesce(max(removed_ms), 0) FROM removals";
        let (count, latest) = self.db.one::<(i64, i64)>(sql, values![])?.unwrap_or_default();
        Ok(format!("{count}:{latest}"))
    }

    /// Whether some live process is working on a run.
    pub fn is_busy(&self) -> Result<bool, Error> {
        Ok(!self.worked_on()?.is_empty())
    }

    /// A holder whose lease has run out counts too, since it can go on if nobody has taken over.
    fn worked_on(&self) -> Result<Vec<String>, Error> {
        let rows = self
            .db
            .all::<(String, String)>("SELECT run, holder FROM leases WHERE holder IS NOT NULL", values![])?;
        let lives = |holder: &str| Holder::living(holder, self.is_shared()).is_some();
        Ok(rows.into_iter().filter(|(_, holder)| lives(holder)).map(|(run, _)| run).collect())
    }

    pub fn sweep(&self) -> Result<Sweep<'_>, Error> {
        let transaction = self.db.begin(Scope::Alone)?;
        let latest = |run: String| {
            let sql = "SELECT line FROM lines WHERE chain = ?1 ORDER BY seq DESC LIMIT 1";
            let line = self.db.one::<Vec<u8>>(sql, values![run])?.unwrap_or_default();
            Ok(serde_json::from_slice::<serde_json::Value>(&line)
                .ok()
                .and_then(|line| line["ts_ms"].as_i64())
                .unwrap_or(0))
        };
        let times = self.worked_on()?.into_iter().map(latest).collect::<Result<Vec<_>, Error>>()?;
        let busy_since_ms = times.into_iter().min();
        Ok(Sweep { journal: self, transaction, busy_since_ms, files: Vec::new(), closed: Vec::new() })
    }

    /// Gives back the database's free space, and empties its log, in which removed content lingers. Returns
    /// false if other processes keep the log from being emptied, and always in a fleet.
    pub fn compact(&self) -> Result<bool, Error> {
        self.db.0.compact(!self.is_busy()?)
    }

    /// Gives back the space that the database's log takes, unless other processes are reading it.
    pub fn empty_log(&self) -> Result<(), Error> {
        self.db.0.compact(false).map(drop)
    }
}

impl Sweep<'_> {
    /// Whether some live process is working on a run.
    pub fn is_busy(&self) -> bool {
        self.busy_since_ms.is_some()
    }

    /// Records that the run's content is collected. From then on nothing can be added to the run.
    pub fn close(&mut self, run: &RunId) -> Result<(), Error> {
        let seq = self.journal.append_home(&HomeEvent::Collected { run: run.clone() })?;
        self.closed.push(run.clone());
        let sql = "INSERT INTO collected VALUES (?1, ?2) ON CONFLICT (run) DO UPDATE SET seq = ?2";
        self.journal.db.put(sql, values![run, seq])
    }

    /// Returns false, and leaves it, if a step in flight has stored it and may be about to name it.
    pub fn collect(&mut self, digest: Digest) -> Result<bool, Error> {
        let db = &self.journal.db;
        if db.any(
            "SELECT 1 FROM arrivals WHERE digest = ?1 AND stored_ms >= ?2",
            values![digest, self.busy_since_ms],
        )? {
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
        stand_in.map(|stand_in| journal.store(stand_in)).transpose()?;
        let stand_in = stand_in.map(Artifact::digest);
        let seq = journal.append_home(&HomeEvent::Redacted { artifact, reason: reason.into(), stand_in })?;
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
        if !self
            .journal
            .db
            .any("DELETE FROM artifacts WHERE digest = ?1 RETURNING digest", values![digest])?
        {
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
