//! Content addressed by its SHA-256 digest.

use std::collections::HashMap;

use provost_core::{Artifact, Digest};

use crate::{Error, Objects, Scope, database::Db, now_ms, value::values};

pub(crate) const FOLDER: &str = "artifacts";
/// Content up to this many bytes rides in its event's transaction.
const MAX_INLINE_BYTES: usize = 256 * 1024;

/// Where content is kept: the small in the database, and the large as objects.
pub struct Artifacts<'a> {
    pub(crate) db: &'a Db,
    pub(crate) objects: &'a dyn Objects,
}

impl Artifacts<'_> {
    /// What is stored under `digest`, unchecked.
    pub(crate) fn get(&self, digest: Digest) -> Result<Option<Vec<u8>>, Error> {
        match self.db.one("SELECT bytes FROM artifacts WHERE digest = ?1", values![digest])? {
            None => self.objects.get(&object_name(digest)),
            inline => Ok(inline),
        }
    }

    /// All the content that is stored, with its size in bytes.
    pub fn inventory(&self) -> Result<HashMap<Digest, u64>, Error> {
        let inline =
            self.db.all::<(Vec<u8>, i64)>("SELECT digest, length(bytes) FROM artifacts", values![])?;
        let inline = inline.into_iter().map(|(digest, bytes)| (hex::encode(digest), bytes as u64));
        let all = inline.chain(self.objects.list(FOLDER)?);
        Ok(all.filter_map(|(name, bytes)| Some((name.parse().ok()?, bytes))).collect())
    }

    /// Stores content ahead of the event that will name it, so that it need not be held in memory.
    pub fn store(&self, artifact: &Artifact) -> Result<(), Error> {
        self.store_large([artifact])?;
        self.db.write(Scope::Shared, || {
            self.store_within([artifact])?;
            self.db.put(
                "INSERT INTO arrivals VALUES (?1, ?2) ON CONFLICT (digest) DO UPDATE SET stored_ms = ?2",
                values![artifact.digest(), now_ms()],
            )
        })
    }

    /// Writes the large ones, which are stored before any event names them. A step does so itself, but may by
    /// then be keeping other runs waiting.
    pub fn store_large<'a>(&self, artifacts: impl IntoIterator<Item = &'a Artifact>) -> Result<(), Error> {
        for artifact in artifacts.into_iter().filter(|artifact| artifact.bytes().len() > MAX_INLINE_BYTES) {
            let name = object_name(artifact.digest());
            if !self.objects.has(&name)? {
                self.objects.put(&name, artifact.bytes())?;
            }
        }
        Ok(())
    }

    /// Writes the small ones, within the caller's transaction. A collection may have taken a large one
    /// since it was written, or be about to, so that is made sure of again.
    pub(crate) fn store_within<'a>(
        &self,
        artifacts: impl IntoIterator<Item = &'a Artifact>,
    ) -> Result<(), Error> {
        // In one order, so that two runs that store the same content do not each wait for the other.
        let mut artifacts: Vec<_> = artifacts.into_iter().collect();
        artifacts.sort_by_key(|artifact| artifact.digest());
        for artifact in artifacts {
            let digest = artifact.digest();
            if artifact.bytes().len() <= MAX_INLINE_BYTES {
                let sql = "INSERT INTO artifacts VALUES (?1, ?2) ON CONFLICT DO NOTHING";
                self.db.put(sql, values![digest, artifact.bytes()])?;
            } else {
                // Asked first, so that the transaction has surely begun when the object is looked for.
                self.db.any("UPDATE removals SET is_back = 1 WHERE digest = ?1", values![digest])?;
                self.store_large([artifact])?;
            }
        }
        Ok(())
    }
}

pub(crate) fn object_name(digest: Digest) -> String {
    format!("{FOLDER}/{digest}")
}
