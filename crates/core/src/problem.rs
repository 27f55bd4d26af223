//! The error that Provost shows to people and stores with a stopped run.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ErrorCode;

/// What went wrong, or why a run stopped, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub code: ErrorCode,
    pub message: String,
    /// Empty if there is nothing to add.
    pub hint: String,
}

impl Problem {
    pub fn new(code: ErrorCode, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: hint.into() }
    }

    /// The code as the command's JSON writes it, such as `no_run`.
    pub fn code(&self) -> &str {
        self.code.as_str()
    }

    /// What to do about the problem, or an empty string.
    pub fn hint(&self) -> &str {
        &self.hint
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}
