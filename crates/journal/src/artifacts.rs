//! Content addressed by its SHA-256 digest.

use std::collections::HashMap;

use miniz_oxide::{deflate::compress_to_vec, inflate::decompress_to_vec_with_limit};
use provost_core::{Artifact, Digest};

use crate::{Error, Objects, Scope, database::Db, now_ms, value::values};

pub(crate) const FOLDER: &str = "artifacts";
/// Content up to this many bytes rides in its event's transaction.
const MAX_INLINE_BYTES: usize = 256 * 1024;
/// Compressing less than this would save little, and most steps store nothing larger.
const MIN_DEFLATED_BYTES: usize = 1024;
/// Higher levels take several times as long for a tenth less.
const DEFLATE_LEVEL: u8 = 2;
/// How many digests are listed at once.
const PAGE_ROWS: u64 = 10_000;

/// Where content is kept: the small in the database, and the large as objects.
pub struct Artifacts<'a> {
    pub(crate) db: &'a Db,
    pub(crate) objects: &'a dyn Objects,
}

impl Artifacts<'_> {
    /// What is stored under `digest`, unchecked.
    pub(crate) fn get(&self, digest: Digest) -> Result<Option<Vec<u8>>, Error> {
        let flag = if self.db.is_shared { "CAST(0 AS BIGINT)" } else { "is_deflated" };
        let sql = format!("SELECT bytes, {flag} FROM artifacts WHERE digest = ?1");
        match self.db.one::<(Vec<u8>, i64)>(&sql, values![digest])? {
            None => self.objects.get(&object_name(digest)),
            Some((bytes, 0)) => Ok(Some(bytes)),
            Some((bytes, _)) => decompress_to_vec_with_limit(&bytes, MAX_INLINE_BYTES)
                .map(Some)
                .map_err(|_| Error::BadArtifact(digest)),
        }
    }

    /// Visits all the content that is stored, with the bytes that it takes up.
    pub fn each_stored<E: From<Error>>(
        &self,
        mut visit: impl FnMut(Digest, u64) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut visit =
            |(name, bytes): (String, u64)| name.parse().map_or(Ok(()), |digest| visit(digest, bytes));
        let sql = "SELECT digest, length(bytes) FROM artifacts WHERE digest > ?1 ORDER BY digest LIMIT ?2";
        let mut after = Vec::new();
        loop {
            let page = self.db.all::<(Vec<u8>, i64)>(sql, values![&after[..], PAGE_ROWS])?;
            let Some((last, _)) = page.last() else { break };
            after.clone_from(last);
            page.into_iter().try_for_each(|(digest, bytes)| visit((hex::encode(digest), bytes as u64)))?;
        }
        self.objects.list(FOLDER)?.into_iter().try_for_each(visit)
    }

    /// All the content that is stored, with the bytes that it takes up.
    pub fn inventory(&self) -> Result<HashMap<Digest, u64>, Error> {
        let mut all = HashMap::new();
        self.each_stored::<Error>(|digest, bytes| {
            all.insert(digest, bytes);
            Ok(())
        })?;
        Ok(all)
    }

    /// Stores content ahead of the event that will name it, so that it need not be held in memory.
    pub fn store(&self, artifact: &Artifact) -> Result<(), Error> {
        self.put_if_large(artifact)?;
        self.db.write(Scope::Shared, || {
            self.put_within(artifact)?;
            self.db.put(
                "INSERT INTO arrivals VALUES (?1, ?2) ON CONFLICT (digest) DO UPDATE SET stored_ms = ?2",
                values![artifact.digest(), now_ms()],
            )
        })
    }

    /// Stores the large ones ahead, so that their step need not ask the object store while other runs wait.
    pub fn store_large<'a>(&self, artifacts: impl IntoIterator<Item = &'a Artifact>) -> Result<(), Error> {
        artifacts
            .into_iter()
            .filter(|artifact| is_large(artifact))
            .try_for_each(|artifact| self.store(artifact))
    }

    /// The large ones that have not been stored ahead. Whatever removes content removes the note of its arrival too.
    pub(crate) fn awaited<'a>(&self, artifacts: &'a [Artifact]) -> Result<Vec<&'a Artifact>, Error> {
        let mut awaited = Vec::new();
        for artifact in artifacts.iter().filter(|artifact| is_large(artifact)) {
            if !self.db.any("SELECT 1 FROM arrivals WHERE digest = ?1", values![artifact.digest()])? {
                awaited.push(artifact);
            }
        }
        Ok(awaited)
    }

    /// Writes what has not been stored ahead, within the caller's transaction.
    pub(crate) fn store_within(&self, artifacts: &[Artifact]) -> Result<(), Error> {
        let mut left = self.awaited(artifacts)?;
        left.extend(artifacts.iter().filter(|artifact| !is_large(artifact)));
        // In one order, so that two runs that store the same content do not each wait for the other.
        left.sort_by_key(|artifact| artifact.digest());
        left.into_iter().try_for_each(|artifact| self.put_within(artifact))
    }

    /// A collection may have taken a large artifact since it was written, or be about to, so that is made sure of again.
    fn put_within(&self, artifact: &Artifact) -> Result<(), Error> {
        if !is_large(artifact) {
            return self.put_inline(artifact);
        }
        // Asked first, so that the transaction has surely begun when the object is looked for.
        self.db.any("UPDATE removals SET is_back = 1 WHERE digest = ?1", values![artifact.digest()])?;
        self.put_if_large(artifact)
    }

    /// A home's own database is given content compressed. PostgreSQL compresses it by itself.
    fn put_inline(&self, artifact: &Artifact) -> Result<(), Error> {
        let (digest, bytes) = (artifact.digest(), artifact.bytes());
        let is_worthwhile = !self.db.is_shared && bytes.len() >= MIN_DEFLATED_BYTES;
        match is_worthwhile.then(|| compress_to_vec(bytes, DEFLATE_LEVEL)).filter(|it| it.len() < bytes.len())
        {
            Some(deflated) => {
                let sql = "INSERT INTO artifacts VALUES (?1, ?2, 1) ON CONFLICT DO NOTHING";
                self.db.put(sql, values![digest, &deflated[..]])
            }
            None => {
                let sql = "INSERT INTO artifacts (digest, bytes) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
                self.db.put(sql, values![digest, bytes])
            }
        }
    }

    fn put_if_large(&self, artifact: &Artifact) -> Result<(), Error> {
        let name = object_name(artifact.digest());
        if is_large(artifact) && !self.objects.has(&name)? {
            self.objects.put(&name, artifact.bytes())?;
        }
        Ok(())
    }
}

fn is_large(artifact: &Artifact) -> bool {
    artifact.bytes().len() > MAX_INLINE_BYTES
}

pub(crate) fn object_name(digest: Digest) -> String {
    format!("{FOLDER}/{digest}")
}
