//! Content addressed by its SHA-256 digest.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use provost_core::{Artifact, Digest};
use rusqlite::OptionalExtension;
use serde::de::DeserializeOwned;

use crate::{Error, Journal, create_private_dir};

/// Content up to this many bytes rides in its event's transaction.
const MAX_INLINE_BYTES: usize = 256 * 1024;

impl Journal {
    /// The content of `digest`, checked against it.
    pub fn artifact(&self, digest: Digest) -> Result<Vec<u8>, Error> {
        let mut select = self.db.prepare_cached("SELECT bytes FROM artifacts WHERE digest = ?")?;
        let inline: Option<Vec<u8>> = select.query_row([digest.as_bytes()], |row| row.get(0)).optional()?;
        let bytes = inline.or_else(|| fs::read(self.artifact_path(digest)).ok());
        bytes.filter(|bytes| Digest::of(bytes) == digest).ok_or(Error::BadArtifact(digest))
    }

    pub fn text(&self, digest: Digest) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&self.artifact(digest)?).into_owned())
    }

    pub fn json<T: DeserializeOwned>(&self, digest: Digest) -> Result<T, Error> {
        serde_json::from_slice(&self.artifact(digest)?).map_err(|_| Error::BadArtifact(digest))
    }

    /// Stores content ahead of the event that will name it, so that it need not be held in memory.
    pub fn store(&self, artifact: &Artifact) -> Result<(), Error> {
        self.store_files([artifact].into_iter())?;
        self.store_inline([artifact].into_iter())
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

    /// Writes the small ones, within the caller's transaction.
    pub(crate) fn store_inline<'a>(
        &self,
        artifacts: impl Iterator<Item = &'a Artifact>,
    ) -> Result<(), Error> {
        let mut insert = self.db.prepare_cached("INSERT OR IGNORE INTO artifacts VALUES (?, ?)")?;
        for artifact in artifacts.filter(|artifact| artifact.bytes().len() <= MAX_INLINE_BYTES) {
            insert.execute((artifact.digest().as_bytes(), artifact.bytes()))?;
        }
        Ok(())
    }

    fn artifact_path(&self, digest: Digest) -> PathBuf {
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
