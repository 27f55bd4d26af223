//! What can go wrong with the journal.

use std::{io, path::PathBuf};

use provost_core::{Digest, Problem, RunId};

/// The code of [`Error::RolledBack`] as a problem.
pub const ROLLED_BACK: &str = "rolled_back";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the disk that holds Provost's state is full")]
    DiskFull,
    #[error("the journal could not be used: {0}")]
    Database(String),
    #[error("{service} cannot be reached: {why}")]
    Unreachable { service: &'static str, why: String },
    #[error("{service} refused: {why}")]
    Refused { service: &'static str, why: String },
    /// Nothing of the transaction was committed, and it may be tried again.
    #[error("the database broke off a transaction: {0}")]
    RolledBack(String),
    #[error("this home cannot be moved: {why}")]
    CannotMove { why: String, hint: &'static str },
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
    #[error("run {run} is being worked on by {by}")]
    Held { run: RunId, by: String },
    #[error("another process has taken over run {0}")]
    Fenced(RunId),
}

impl Error {
    pub fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |source| match source.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull,
            _ => Self::File { path: path.into(), source },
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
            Error::Unreachable { .. } => (
                "fleet_unreachable",
                "check that it is up, and its address in fleet.toml; all that was recorded is kept".into(),
            ),
            Error::Refused { .. } => {
                ("fleet_refused", "check fleet.toml, and the credentials in the environment".into())
            }
            Error::RolledBack(_) => (ROLLED_BACK, "nothing of it was kept; try again".into()),
            Error::CannotMove { hint, .. } => ("cannot_move", (*hint).into()),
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
