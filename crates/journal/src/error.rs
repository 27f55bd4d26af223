//! What can go wrong with the journal.

use std::{io, path::PathBuf};

use provost_core::{Digest, Problem, RunId};
use rusqlite::ErrorCode;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the disk that holds Provost's state is full")]
    DiskFull,
    #[error("the journal could not be used: {0}")]
    Database(rusqlite::Error),
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("the journal has format {found}, and this version of Provost reads up to {known}")]
    NewerFormat { found: u32, known: u32 },
    #[error("the signing key {} is missing or damaged", .0.display())]
    BadKey(PathBuf),
    #[error("the record of {chain} is damaged at line {line}: {what}")]
    Damaged { chain: String, line: u64, what: String },
    #[error("artifact {0} is missing or damaged")]
    BadArtifact(Digest),
    #[error("artifact {digest:.12} was {how}")]
    Removed { digest: Digest, how: String },
    #[error("the content of run {0} was collected by `provost gc`, so the run can no longer be changed")]
    Collected(RunId),
    #[error("run {run} is being worked on by process {pid}")]
    Held { run: RunId, pid: u32 },
    #[error("another process has taken over run {0}")]
    Fenced(RunId),
}

impl Error {
    pub(crate) fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |source| match source.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull,
            _ => Self::File { path: path.into(), source },
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error() {
            // SQLite has a code of its own for a shared-memory file that cannot grow.
            Some(cause)
                if cause.code == ErrorCode::DiskFull
                    || cause.extended_code.get() == rusqlite::ffi::SQLITE_IOERR_SHMSIZE =>
            {
                Self::DiskFull
            }
            _ => Self::Database(error),
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (code, hint) = match &error {
            Error::DiskFull => {
                ("disk_full", "free some space and resume; all that was recorded is kept".into())
            }
            Error::Database(_) | Error::File { .. } => (
                "state_unusable",
                "check that the folder is yours and has space, or set PROVOST_HOME to another".into(),
            ),
            Error::NewerFormat { .. } => ("newer_format", "upgrade Provost".into()),
            Error::BadKey(_) | Error::Damaged { .. } | Error::BadArtifact(_) => {
                ("state_damaged", "restore Provost's state folder from a backup".into())
            }
            Error::Removed { .. } => {
                ("content_removed", "only a backup or an earlier export still has it".into())
            }
            Error::Collected(_) => {
                ("content_removed", "start a new run, or take an effect back at its service".into())
            }
            Error::Held { run, .. } | Error::Fenced(run) => (
                "run_held",
                format!("follow it with `provost status {run}`, or end it with `provost cancel {run}`"),
            ),
        };
        Self::new(code, error.to_string(), hint)
    }
}
