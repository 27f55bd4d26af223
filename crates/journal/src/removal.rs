//! What has been removed on purpose, by collection or redaction.

use provost_core::{Digest, RunId};

use crate::{Entry, Error, HomeChain, HomeEvent, Objects, database::Db, value::values};

/// The folder of objects by which redacted texts are recognised.
pub(crate) const REDACTIONS: &str = "redactions";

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

pub struct Removals<'a> {
    pub(crate) db: &'a Db,
    pub(crate) objects: &'a dyn Objects,
    pub(crate) home: HomeChain<'a>,
}

impl Removals<'_> {
    /// Whether `digest` was ever removed. A later run may have stored the same content again.
    pub fn of(&self, digest: Digest) -> Result<Option<Removal>, Error> {
        let sql = "SELECT seq FROM removals WHERE digest = ?1";
        let seq = match self.db.one::<Option<i64>>(sql, values![digest])? {
            None => return Ok(None),
            Some(None) => return Ok(Some(Removal::Collected)),
            Some(Some(seq)) => seq,
        };
        // The table is not signed, and must not be able to put other content in an artifact's place.
        match self.home.0.read_one(seq as u64)? {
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
        seq.map(|seq: i64| self.home.0.read_one(seq as u64)).transpose()
    }

    /// Keeps a record by which a redacted text can be recognised.
    pub fn keep_fingerprints(&self, record: &[u8]) -> Result<(), Error> {
        self.objects.put(&format!("{REDACTIONS}/{}", Digest::of(record)), record)
    }

    /// Every record that [`Self::keep_fingerprints`] was given, each checked against its name.
    pub fn fingerprints(&self) -> Result<Vec<Vec<u8>>, Error> {
        let read = |digest: Digest| {
            let record = self.objects.get(&format!("{REDACTIONS}/{digest}"))?;
            record.filter(|record| Digest::of(record) == digest).ok_or(Error::BadArtifact(digest))
        };
        let names = self.objects.list(REDACTIONS)?.into_iter();
        names.filter_map(|(name, _)| name.parse().ok()).map(read).collect()
    }

    /// The redacted artifacts that a later run has stored again.
    pub fn redacted_but_stored(&self) -> Result<Vec<Digest>, Error> {
        let sql = "SELECT digest FROM removals WHERE seq IS NOT NULL
            AND (is_back = 1 OR EXISTS (SELECT 1 FROM artifacts WHERE artifacts.digest = removals.digest))";
        let digests = self.db.all::<Vec<u8>>(sql, values![])?;
        Ok(digests.into_iter().filter_map(|digest| hex::encode(digest).parse().ok()).collect())
    }

    /// Changes with each removal, so that a view can tell that it holds what is gone.
    pub fn mark(&self) -> Result<String, Error> {
        let sql = "SELECT count(*), coalesce(max(removed_ms), 0) FROM removals";
        let (count, latest) = self.db.one::<(i64, i64)>(sql, values![])?.unwrap_or_default();
        Ok(format!("{count}:{latest}"))
    }
}
