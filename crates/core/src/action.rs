//! What can be proposed and done, and how it can end.
//!
//! These shapes are stored. Add members with a default, and never rename or remove one.

use serde::{Deserialize, Serialize};

use crate::{Base, Delivery, Digest, Effect, EffectId, Fault, GitId, Money, Outcome, Survey, Text, Tokens};

/// A call that the model asked for, after validation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Proposal {
    Tool {
        tool: String,
        arguments: Digest,
    },
    /// A call of a tool that the operator has declared. A deliberate repeat names what it repeats.
    Effect {
        effect: Box<Effect>,
        repeat_of: Option<EffectId>,
        /// It changes nothing, so a repeat needs no reason.
        is_harmless: bool,
    },
    Finish {
        summary: Digest,
    },
    Invalid {
        error: Text,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Action {
    /// Run the checks on the base.
    Baseline,
    /// Ask the model, after waiting if this is a retry.
    Model {
        wait_ms: u64,
    },
    Tool {
        tool: String,
        arguments: Digest,
    },
    /// Capture the work as a tree and a patch.
    Snapshot,
    Verify {
        tree: GitId,
    },
    /// Accept a patch whose verdict needs a person.
    Review {
        verdict: Digest,
    },
    /// Look at the state that an effect or an approval depends on, after waiting if this is for a repeat.
    Survey {
        effect: Option<EffectId>,
        wait_ms: u64,
    },
    /// Make the commit, and the words of the pull request.
    Prepare,
    Rebase {
        onto: GitId,
    },
    Send {
        effect: EffectId,
    },
    LookUp {
        effect: EffectId,
        wait_ms: u64,
        /// No earlier holder of the run was alive when it began, so none could send after it had looked.
        alone: bool,
    },
}

/// The most that a model call can cost. It stands as the charge if the real usage is never learnt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reservation {
    pub tokens: u64,
    pub money: Money,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Observation {
    Baseline {
        evidence: Digest,
        environment: Digest,
        /// The worker's first message.
        briefing: Text,
    },
    Reply {
        reply: Text,
        tokens: Option<Tokens>,
        proposals: Vec<Proposal>,
        /// The model had more to say, so an absence of calls is no request to finish.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        unfinished: bool,
    },
    ModelFailed {
        fault: Fault,
        retry: Retry,
        maybe_billed: bool,
    },
    Tool {
        /// Why it failed; absent if it is confirmed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<String>,
        text: Text,
        /// The whole output, where the model got only its head and tail.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        evidence: Option<Digest>,
        /// The workspace afterwards, if any file changed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tree: Option<GitId>,
    },
    Snapshot(Candidate),
    Verdict {
        outcome: Outcome,
        verdict: Digest,
        evidence: Digest,
        tree: GitId,
        environment: Digest,
    },
    Surveyed(Survey),
    /// A push and its pull request.
    Prepared {
        effects: Vec<Effect>,
    },
    /// `tree` is the patch on the new base, with markers where it has `conflicts`.
    Rebased {
        base: Base,
        tree: GitId,
        conflicts: Option<Text>,
    },
    Sent {
        delivery: Delivery,
        account: Text,
    },
    Found {
        matches: Vec<Digest>,
        account: Text,
    },
    /// The action could not be carried out, and nothing of it took effect.
    Unavailable {
        fault: Fault,
    },
    /// The action was begun and its end was not seen.
    Unknown,
}

/// Work that has been captured.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Candidate {
    pub tree: GitId,
    pub patch: Digest,
    /// The list of changed files.
    pub changes: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Retry {
    Never,
    Backoff,
    AfterMs(u64),
    /// Provost itself gave the call up, and the run is about to stop.
    Interrupted,
}
