//! The ways in which a request to a sandbox can fail.

use provost_core::{ErrorCode, Problem};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The work could not be done, for a reason that a person can mend.
    #[error(transparent)]
    Unavailable(#[from] Problem),
    /// The request may have been carried out in whole, in part or not at all.
    #[error("the sandbox stopped answering: {0}")]
    Lost(String),
    #[error("the work was halted")]
    Halted,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Unavailable(problem) => problem,
            Error::Lost(_) => {
                Self::new(ErrorCode::SandboxLost, error.to_string(), "the machine may be short of memory")
            }
            Error::Halted => Self::new(ErrorCode::Interrupted, error.to_string(), ""),
        }
    }
}
