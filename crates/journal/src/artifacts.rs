//! Content addressed by its SHA-256 digest.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use provost_core::{Artifact, Digest};
use rusqlite::{OptionalExtension, Transaction};
use serde::de::DeserializeOwned;

use crate::{Error, Journal, Removal, create_private_dir, now_ms};

/// Content up to this many bytes rides in its event's transaction.
const MAX_INLINE_BYTES: usize = 256 * 1024;

impl Journal {
    /// The content of `digest`, checked against it.
    pub fn artifact(&self, digest: Digest) -> Result<Vec<u8>, Error> {
        let mut select = self.db.prepare_cached("SELECT bytes FROM artifacts WHERE digest = ?")?;
        let inline: Option<Vec<u8>> = select.query_row([digest.as_bytes()], |row| row.get(0)).optional()?;
        let Some(bytes) = inline.or_else(|| fs::read(self.artifact_path(digest)).ok()) else {
            return Err(match self.removal(digest)? {
                Some(Removal::Collected) => {
                    Error::Removed { digest, how: "collected by `provost gc`".into() }
                }
                Some(Removal::Redacted { reason, .. }) => {
                    Error::Removed { digest, how: format!("redacted: {reason}") }
                }
                None => Error::BadArtifact(digest),
            });
        };
        Some(bytes).filter(|bytes| Digest::of(bytes) == digest).ok_or(Error::BadArtifact(digest))
    }

    /// The content of `digest` or, once that is redacted, of its stand-in.
    pub fn readable(&self, digest: Digest) -> Result<Vec<u8>, Error> {
        match self.artifact(digest) {
            Err(gone @ Error::Removed { .. }) => match self.removal(digest)? {
                Some(Removal::Redacted { stand_in: Some(stand_in), .. }) => self.readable(stand_in),
                _ => Err(gone),
            },
            read => read,
        }
    }

    /// Content that was removed on purpose reads as a note that says so.
    pub fn text(&self, digest: Digest) -> Result<String, Error> {
        match self.readable(digest) {
            Err(gone @ Error::Removed { .. }) => Ok(format!("[{gone}]")),
            read => Ok(String::from_utf8_lossy(&read?).into_owned()),
        }
    }

    pub fn json<T: DeserializeOwned>(&self, digest: Digest) -> Result<T, Error> {
        serde_json::from_slice(&self.readable(digest)?).map_err(|_| Error::BadArtifact(digest))
    }

    /// All the content that is stored, with its size in bytes.
    pub fn inventory(&self) -> Result<HashMap<Digest, u64>, Error> {
        let mut select = self.db.prepare("SELECT hex(digest), length(bytes) FROM artifacts")?;
        let inline =
            select.query_map((), |row| Ok((row.get::<_, String>(0)?, row.get::<_, i64>(1)? as u64)))?;
        let files = fs::read_dir(self.dir.join("artifacts")).into_iter().flatten().flatten();
        let files = files
            .filter_map(|file| Some(Ok((file.file_name().into_string().ok()?, file.metadata().ok()?.len()))));
        let all = inline.chain(files).collect::<Result<Vec<_>, _>>()?;
        Ok(all.into_iter().filter_map(|(name, bytes)| Some((name.parse().ok()?, bytes))).collect())
    }

    /// Stores content ahead of the event that will name it, so that it need not be held in memory.
    pub fn store(&self, artifact: &Artifact) -> Result<(), Error> {
        self.store_files([artifact].into_iter())?;
        let own = self.db.is_autocommit().then(|| self.write()).transpose()?;
        self.store_within([artifact].into_iter())?;
        self.db.execute(
            "INSERT OR REPLACE INTO arrivals VALUES (?, ?)",
            (artifact.digest().as_bytes(), now_ms()),
        )?;
        Ok(own.map_or(Ok(()), Transaction::commit)?)
    }

    /// Writes the large ones. They are on disk before any event names them.
    pub(crate) fn store_files<'a>(&self, artifacts: impl Iterator<Item = &'a Artifact>) -> Result<(), Error> {
        for artifact in artifacts.filter(|artifact| artifact.bytes().len() > MAX_INLINE_BYTES) {
            let path = self.artifact_path(artifact.digest());
            if !path.exists() {
                create_private_dir(&self.dir.join("artifacts"))?;
                write_durably(&path, artifact.bytes())?;
            }
        }
        Ok(())
    }

    /// Writes the small ones, within the caller's transaction. A collection may have taken a large one
    /// since it was written, or be about to, so that is made sure of again.
    pub(crate) fn store_within<'a>(
        &self,
        artifacts: impl Iterator<Item = &'a Artifact>,
    ) -> Result<(), Error> {
        let mut insert = self.db.prepare_cached("INSERT OR IGNORE INTO artifacts VALUES (?, ?)")?;
        for artifact in artifacts {
            let digest = artifact.digest();
            if artifact.bytes().len() <= MAX_INLINE_BYTES {
                insert.execute((digest.as_bytes(), artifact.bytes()))?;
            } else {
                self.store_files([artifact].into_iter())?;
                self.db.execute("UPDATE removals SET is_back = 1 WHERE digest = ?", [digest.as_bytes()])?;
            }
        }
        Ok(())
    }

    pub(crate) fn artifact_path(&self, digest: Digest) -> PathBuf {
        self.dir.join("artifacts").join(digest.to_string())
    }
}

/// Creates a private file that appears whole or not at all, and survives a power cut. One that is
/// already there is left alone.
pub(crate) fn write_durably(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let dir = path.parent().unwrap_or(path);
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(path) {
            Err(error) if error.error.kind() != io::ErrorKind::AlreadyExists => Err(error.error),
            _ => File::open(dir)?.sync_all(),
        }
    };
    write().map_err(Error::file(path))
}
