//! The events of a run. They hold only integers, names and digests; content is in artifacts.
//!
//! These shapes are stored. Add members with a default, and never rename or remove one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Artifact, Digest, GitId, Limits, Money, OpId, Outcome, Price, Problem, Status, Tokens};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Started {
        origin: Box<Origin>,
        terms: Box<Terms>,
    },
    Resumed {
        terms: Box<Terms>,
    },
    /// The gate's ruling on a planned operation.
    Decided {
        op: OpId,
        action: Action,
        allowed: bool,
        rule: String,
    },
    /// The intent to act, committed before anything is done.
    Attempted {
        op: OpId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reserved: Option<Reservation>,
    },
    Observed {
        op: OpId,
        millis: u64,
        observation: Observation,
    },
    /// Provost itself answers the model's oldest open call.
    Answered {
        note: Note,
        text: Text,
    },
    /// Provost speaks to the model.
    Told {
        note: Note,
        text: Text,
    },
    /// The run will stop for good once its work is saved.
    Closing {
        stop: Stop,
    },
    Stopped {
        stop: Stop,
    },
}

/// What a run began from. None of it changes afterwards.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub base_commit: GitId,
    /// The tree that the patch applies to: the base commit's, with any uncommitted changes included.
    pub base_tree: GitId,
    pub lock_files: BTreeMap<String, Digest>,
    pub job: Job,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Job {
    /// A model makes the patch. The digests are the versions of its prompt and its tools' schemas.
    Work { prompt: Text, tools: Text },
    /// The patch exists and is only judged.
    Judge { tree: GitId },
}

/// What the operator allows. A resume may change it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    /// The version of Provost that worked under these terms.
    pub provost: String,
    /// All of the resolved settings, of which the rest here is what the rules need.
    pub settings: Option<Digest>,
    pub model: Option<ModelTerms>,
    pub limits: Limits,
    pub forbid: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelTerms {
    pub api: String,
    pub name: String,
    pub price: Option<Price>,
    pub max_output_tokens: u64,
    /// How often one request may be tried again.
    pub retries: u32,
}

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
}

/// The most that a model call can cost. It stands as the charge if the real usage is never learnt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reservation {
    pub tokens: u64,
    pub money: Money,
}

/// A call that the model asked for, after validation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Proposal {
    Tool { tool: String, arguments: Digest },
    Finish { summary: Digest },
    Invalid { error: Text },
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
    },
    Snapshot(Candidate),
    Verdict {
        outcome: Outcome,
        verdict: Digest,
        evidence: Digest,
        tree: GitId,
        environment: Digest,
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

/// A [`Problem`] as an event names it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub code: String,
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

/// Why Provost said something to the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    Briefing,
    Invalid,
    Denied,
    Unknown,
    NotStarted,
    /// A rejection, which spends a repair round.
    Repair,
    Repeating,
    GoOn,
    Restarted,
}

impl Event {
    /// The receipt's `action_id`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Started { .. } => "provost.run.started",
            Self::Resumed { .. } => "provost.run.resumed",
            Self::Decided { .. } => "provost.decision",
            Self::Attempted { .. } => "provost.attempt",
            Self::Observed { observation: Observation::Verdict { .. }, .. } => "provost.verification",
            Self::Observed { .. } => "provost.observation",
            Self::Answered { .. } => "provost.context.answered",
            Self::Told { .. } => "provost.context.told",
            Self::Closing { .. } => "provost.run.closing",
            Self::Stopped { .. } => "provost.run.stopped",
        }
    }

    /// The receipt's `success`. It cannot say "unknown", so the event is the authority.
    pub fn success(&self) -> bool {
        match self {
            Self::Decided { allowed, .. } => *allowed,
            Self::Observed { observation, .. } => match observation {
                Observation::Verdict { outcome, .. } => *outcome == Outcome::Accepted,
                other => other.state() == crate::OpState::Confirmed,
            },
            Self::Closing { stop } | Self::Stopped { stop } => stop.status == Status::Completed,
            Self::Answered { .. } => false,
            Self::Started { .. } | Self::Resumed { .. } | Self::Attempted { .. } | Self::Told { .. } => true,
        }
    }

    pub fn op(&self) -> Option<OpId> {
        match self {
            Self::Decided { op, .. } | Self::Attempted { op, .. } | Self::Observed { op, .. } => Some(*op),
            _ => None,
        }
    }
}
