//! Stored text, and the faults and stops that carry it.

use serde::{Deserialize, Serialize};

use crate::{Artifact, Digest, ErrorCode, Problem, Status};

/// An artifact that enters the model's context, with its size so that the next call can be bounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Text {
    pub digest: Digest,
    pub bytes: u64,
}

impl From<&Artifact> for Text {
    fn from(artifact: &Artifact) -> Self {
        Self { digest: artifact.digest(), bytes: artifact.bytes().len() as u64 }
    }
}

/// A [`Problem`] as an event names it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub code: ErrorCode,
    pub detail: Digest,
}

impl Fault {
    pub fn of(problem: &Problem) -> (Self, Artifact) {
        let artifact = Artifact::json(problem);
        (Self { code: problem.code.clone(), detail: artifact.digest() }, artifact)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stop {
    pub status: Status,
    pub why: Fault,
}
