//! What can go wrong with the journal.

use std::{io, path::PathBuf};

use provost_core::{Digest, ErrorCode, Problem, RunId};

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
                (ErrorCode::DiskFull, "free some space and resume; all that was recorded is kept".into())
            }
            Error::Database(_) | Error::File { .. } => (
                ErrorCode::StateUnusable,
                "check that the folder is yours and has space, or set PROVOST_HOME to another".into(),
            ),
            Error::Unreachable { .. } => (
                ErrorCode::FleetUnreachable,
                "check that it is up, and its address in fleet.toml; all that was recorded is kept".into(),
            ),
            Error::Refused { .. } => {
                (ErrorCode::FleetRefused, "check fleet.toml, and the credentials in the environment".into())
            }
            Error::RolledBack(_) => (ErrorCode::RolledBack, "nothing of it was kept; try again".into()),
            Error::CannotMove { hint, .. } => (ErrorCode::CannotMove, (*hint).into()),
            Error::NewerFormat { .. } => (ErrorCode::NewerFormat, "upgrade Provost".into()),
            Error::BadKey(_) | Error::Damaged { .. } | Error::BadArtifact(_) => {
                (ErrorCode::StateDamaged, "restore Provost's state folder from a backup".into())
            }
            Error::Removed { .. } => {
                (ErrorCode::ContentRemoved, "only a backup or an earlier export still has it".into())
            }
            Error::Collected(_) => {
                (ErrorCode::ContentRemoved, "start a new run, or take an effect back at its service".into())
            }
            Error::Held { run, .. } | Error::Fenced(run) => (
                ErrorCode::RunHeld,
                format!("follow it with `provost status {run}`, or end it with `provost cancel {run}`"),
            ),
        };
        Self::new(code, error.to_string(), hint)
    }
}
