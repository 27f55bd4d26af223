//! Removes content on purpose, by collection or redaction. Lines are never removed, so chains stay whole.

use std::{fs, io, time::Duration};

use provost_core::{Artifact, Digest, RunId};
use rusqlite::{OptionalExtension, Transaction};

use crate::{Entry, Error, HomeEvent, Journal, lease::Holder, now_ms, store::BUSY_TIMEOUT};

/// How long emptying the log waits for readers. Every run waits with it.
const READERS_PATIENCE: Duration = Duration::from_secs(2);

/// Why some content is not there.
#[derive(Debug)]
pub enum Removal {
    Collected,
    Redacted {
        reason: String,
        /// What is read in its place, in this home alone.
        stand_in: Option<Digest>,
        /// The signed line that records it.
        line: Vec<u8>,
        at_ms: i64,
    },
}

/// The right to remove content. No run can start or take a step until it is committed or dropped.
pub struct Sweep<'a> {
    journal: &'a Journal,
    transaction: Transaction<'a>,
    /// The earliest time at which a run that is being worked on last took a step.
    busy_since_ms: Option<i64>,
    files: Vec<Digest>,
}

impl Journal {
    /// Whether `digest` was ever removed. A later run may have stored the same content again.
    pub fn removal(&self, digest: Digest) -> Result<Option<Removal>, Error> {
        let mut select = self.db.prepare_cached("SELECT seq FROM removals WHERE digest = ?")?;
        let seq =
            match select.query_row([digest.as_bytes()], |row| row.get::<_, Option<i64>>(0)).optional()? {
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
        let mut select = self.db.prepare_cached("SELECT seq FROM collected WHERE run = ?")?;
        select
            .query_row([run.as_str()], |row| row.get(0))
            .optional()?
            .map(|seq| self.home_line(seq))
            .transpose()
    }

    /// Changes with each removal, so that a view can tell that it holds what is gone.
    pub fn removal_mark(&self) -> Result<String, Error> {
        let sql = "SELECT count(*) || ':' || coalesce(max(removed_ms), 0) FROM removals";
        Ok(self.db.query_row(sql, (), |row| row.get(0))?)
    }

    /// Whether some live process is working on a run.
    pub fn is_busy(&self) -> Result<bool, Error> {
        Ok(!self.worked_on()?.is_empty())
    }

    /// A holder whose lease has run out counts too, since it can go on if nobody has taken over.
    fn worked_on(&self) -> Result<Vec<String>, Error> {
        let mut select = self.db.prepare("SELECT run, holder FROM leases WHERE holder IS NOT NULL")?;
        let rows = select.query_map((), |row| Ok((row.get(0)?, row.get::<_, String>(1)?)))?;
        let lives =
            |holder: &str| !serde_json::from_str::<Holder>(holder).is_ok_and(|holder| holder.is_dead());
        let rows = rows.collect::<Result<Vec<_>, _>>()?;
        Ok(rows.into_iter().filter(|(_, holder)| lives(holder)).map(|(run, _)| run).collect())
    }

    pub fn sweep(&self) -> Result<Sweep<'_>, Error> {
        self.db.execute_batch("PRAGMA secure_delete = ON")?;
        let transaction = self.write()?;
        let sql =
            "SELECT CAST(line AS TEXT) ->> 'ts_ms' FROM lines WHERE chain = ? ORDER BY seq DESC LIMIT 1";
        let latest = |run| self.db.query_row(sql, [run], |row| row.get::<_, i64>(0)).unwrap_or(0);
        let busy_since_ms = self.worked_on()?.into_iter().map(latest).min();
        Ok(Sweep { journal: self, transaction, busy_since_ms, files: Vec::new() })
    }

    /// Gives the database's free pages back to the file system, and empties its log, in which removed
    /// content lingers. Returns false if other processes keep the log from being emptied.
    pub fn compact(&self) -> Result<bool, Error> {
        // It would hold up every run, and a disk that is too full for it loses nothing but the space.
        if !self.is_busy()? {
            let _ = self.db.execute_batch("VACUUM");
        }
        self.db.busy_timeout(READERS_PATIENCE)?;
        let is_blocked =
            self.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", (), |row| row.get::<_, bool>(0));
        self.db.busy_timeout(BUSY_TIMEOUT)?;
        Ok(!is_blocked?)
    }
}

impl Sweep<'_> {
    /// Whether some live process is working on a run.
    pub fn is_busy(&self) -> bool {
        self.busy_since_ms.is_some()
    }

    /// Records that the run's content is collected. From then on nothing can be added to the run.
    pub fn close(&self, run: &RunId) -> Result<(), Error> {
        let seq = self.journal.append_home(&HomeEvent::Collected { run: run.clone() })?;
        self.transaction
            .execute("INSERT OR REPLACE INTO collected VALUES (?, ?)", (run.as_str(), seq as i64))?;
        Ok(())
    }

    /// Returns false, and leaves it, if a step in flight has stored it and may be about to name it.
    pub fn collect(&mut self, digest: Digest) -> Result<bool, Error> {
        let sql = "SELECT 1 FROM arrivals WHERE digest = ? AND stored_ms >= ?";
        if self.transaction.prepare_cached(sql)?.exists((digest.as_bytes(), self.busy_since_ms))? {
            return Ok(false);
        }
        let mut insert = self.transaction.prepare_cached("INSERT INTO removals VALUES (?1, ?2, NULL, 0) ON CONFLICT DO UPDATE SET removed_ms = ?2, is_back = 0")?;
        insert.execute((digest.as_bytes(), now_ms()))?;
        drop(insert);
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
        let row = (artifact.as_bytes(), now_ms(), seq as i64);
        self.transaction.execute("INSERT OR REPLACE INTO removals VALUES (?, ?, ?, 0)", row)?;
        self.delete(artifact)
    }

    /// Replaces `text` in the titles by which runs are listed.
    pub fn retitle(&self, text: &str, with: &str) -> Result<(), Error> {
        let sql = "UPDATE runs SET title = replace(title, ?1, ?2) WHERE instr(title, ?1)";
        Ok(self.transaction.execute(sql, (text, with)).map(drop)?)
    }

    fn delete(&mut self, digest: Digest) -> Result<(), Error> {
        if self
            .transaction
            .prepare_cached("DELETE FROM artifacts WHERE digest = ?")?
            .execute([digest.as_bytes()])?
            == 0
        {
            self.files.push(digest);
        }
        Ok(())
    }

    pub fn commit(self) -> Result<(), Error> {
        let (journal, since) = (self.journal, self.busy_since_ms.unwrap_or(i64::MAX));
        self.transaction.execute("DELETE FROM arrivals WHERE stored_ms < ?", [since])?;
        self.transaction.commit()?;
        // Files go only once their removal is on record, and not if a run has stored them again since.
        let _turn = journal.write()?;
        let mut is_wanted = journal.db.prepare("SELECT 1 FROM removals WHERE digest = ? AND is_back")?;
        for digest in self.files {
            let path = journal.artifact_path(digest);
            match if is_wanted.exists([digest.as_bytes()])? { Ok(()) } else { fs::remove_file(&path) } {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    return Err(Error::file(path)(error));
                }
                _ => {}
            }
        }
        Ok(())
    }
}
