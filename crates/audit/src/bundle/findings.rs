//! What a check found. This is what `--json` prints: members may be added, and never renamed or removed.

use provost_core::{Digest, GitId, OpState, Outcome, RunId, Status};
use provost_journal::{Handover, PublicKey};
use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Valid,
    /// The bundle agrees with itself, and no key was given to trust.
    Untrusted,
    #[default]
    Refused,
}

#[derive(Debug, Default, Serialize)]
pub struct Checked {
    pub outcome: Standing,
    /// The first thing that is wrong. If there is one, the rest says only how far the check got.
    pub flaw: Option<Flaw>,
    pub run: Option<RunId>,
    /// Absent if the record ends while the run is in progress.
    pub status: Option<Status>,
    pub children: Vec<RunId>,
    pub records: u64,
    pub artifacts: u64,
    /// The keys that signed a record, in order.
    pub keys: Vec<PublicKey>,
    pub handovers: Vec<Handover>,
    /// Where a run passed from one home of a fleet to another.
    pub transfers: Vec<Transfer>,
    pub verdict: Option<Claim>,
    pub effects: Vec<EffectSummary>,
    /// The outside heads that the record contains.
    pub heads: Vec<Commitment>,
    /// The artifacts that the signer has redacted, and how many more it has collected.
    pub redacted: Vec<Digest>,
    pub collected: u64,
    pub warnings: Vec<String>,
    pub cannot_know: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Flaw {
    pub code: &'static str,
    /// Within the bundle.
    pub file: String,
    pub line: Option<u64>,
    /// The id of the step that belongs on that line.
    pub record: Option<String>,
    pub message: String,
}

impl Flaw {
    pub(super) fn new(code: &'static str, file: &str, message: impl Into<String>) -> Self {
        Self { code, file: file.into(), line: None, record: None, message: message.into() }
    }
}

/// `record` is the first that `to` signed. It links to the last that `from` did.
#[derive(Debug, Serialize)]
pub struct Transfer {
    pub record: String,
    pub from: PublicKey,
    pub to: PublicKey,
}

/// The latest verdict on the run's patch.
#[derive(Clone, Debug, Serialize)]
pub struct Claim {
    pub outcome: Outcome,
    pub tree: GitId,
    pub record: String,
    /// True if the run was accepted on this verdict, by the rule or after a person's review.
    pub accepted: bool,
    pub reviewed: bool,
    /// The commit that the patch applies to.
    pub base: Option<GitId>,
    /// Absent if the verdict's artifact is.
    pub passed: Option<usize>,
    pub failed: Option<usize>,
}

#[derive(Debug, Serialize)]
pub struct EffectSummary {
    pub operation: String,
    pub kind: String,
    pub state: OpState,
    /// The policy's rule under which it was sent, and the account that approved it if one had to.
    pub rule: String,
    pub approved_by: Option<String>,
    /// The commit of a push or a pull request.
    pub commit: Option<GitId>,
    pub tree: Option<GitId>,
}

#[derive(Debug, Serialize)]
pub struct Commitment {
    pub run: RunId,
    /// How many of the run's records it covers, of how many.
    pub count: u64,
    pub of: u64,
}
