//! The events of a home's own chain.

use provost_core::{Digest, GitId, Limits, RunId};
use serde::{Deserialize, Serialize};

use crate::Handover;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum HomeEvent {
    KeyCreated {
        public_key: String,
    },
    /// `chain_id` is the hash of the run's first line.
    RunCreated {
        run: RunId,
        chain_id: Option<Digest>,
    },
    RunEnded {
        run: RunId,
        count: u64,
        head_hash: Option<Digest>,
    },
    PatchApplied {
        run: RunId,
        tree: GitId,
        accepted: bool,
    },
    /// The operator admits the task file with this content.
    Trusted {
        file: Digest,
    },
    /// With `reset`, what it had used no longer counts.
    BudgetSet {
        name: String,
        limits: Limits,
        reset: bool,
    },
    /// `source` is the id of the step that proposed it, unless a person did.
    MemoryProposed {
        memory: String,
        note: Digest,
        source: Option<String>,
        expires_ms: u64,
    },
    /// A note was promoted by the policy's `rule`, or else by the line's `actor.user`.
    MemoryPromoted {
        memory: String,
        rule: Option<String>,
    },
    MemoryRetracted {
        memory: String,
    },
    /// `token` is the id by which it can be revoked.
    TokenIssued {
        run: RunId,
        token: String,
        expires_ms: u64,
    },
    TokensRevoked {
        run: RunId,
        tokens: Vec<String>,
    },
    /// Whether new tokens are barred, for one run or for all.
    IssuanceBarred {
        run: Option<RunId>,
        barred: bool,
    },
    /// The definition of an MCP server's tool that the operator has seen. `tool` is a digest of where it is from.
    ToolPinned {
        tool: Digest,
        definition: Digest,
    },
    /// The last line that the old key signs.
    KeyRotated {
        handover: Box<Handover>,
    },
    /// The run's transcript, outputs and patches are removed, unless another run needs them.
    Collected {
        run: RunId,
    },
    /// `stand_in` is read in its place, in this home alone.
    Redacted {
        artifact: Digest,
        reason: String,
        stand_in: Option<Digest>,
    },
}
