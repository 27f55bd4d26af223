//! Reads content, or says why it is gone.

use provost_core::{Digest, RunId};
use serde::de::DeserializeOwned;

use crate::{Error, Journal, Removal};

impl Journal {
    /// The content of `digest`, checked against it.
    pub fn artifact(&self, digest: Digest) -> Result<Vec<u8>, Error> {
        let Some(bytes) = self.artifacts().get(digest)? else {
            return Err(match self.removals().of(digest)? {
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
            Err(gone @ Error::Removed { .. }) => match self.removals().of(digest)? {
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

    /// The folder of the object store that holds a run's git objects.
    pub fn snapshot_folder(run: &RunId) -> String {
        format!("runs/{run}")
    }

    pub fn forget_snapshots(&self, run: &RunId) -> Result<(), Error> {
        let folder = Self::snapshot_folder(run);
        let packs = if self.db.is_shared { self.objects.list(&folder)? } else { Vec::new() };
        packs.iter().try_for_each(|(name, _)| self.objects.delete(&format!("{folder}/{name}")))
    }
}
