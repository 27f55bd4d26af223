//! The gate's terms: who rules on an action, and the authority that a ruling gives.

use serde::{Deserialize, Serialize};

use crate::{Action, Digest, Ledger, Pool, RunId, RunState};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Allow,
    Ask,
    Deny,
}

impl Decision {
    /// What a policy's decision comes to for `action`.
    pub fn for_action(self, action: &Action) -> Self {
        match (action, self) {
            (_, Self::Deny) => Self::Deny,
            // No policy can stand in for the person whom the acceptance rule asks for.
            (Action::Review { .. }, _) => Self::Ask,
            (
                Action::Tool { .. } | Action::Send { .. } | Action::Agent | Action::Delegate { .. },
                decision,
            ) => decision,
            // Provost's own looking and checking is what a request for approval is made of.
            _ => Self::Allow,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ruling {
    pub decision: Decision,
    pub rule: String,
    /// What the action would act on.
    pub resource: String,
    pub policy: Digest,
}

impl Ruling {
    /// How `rule` begins when the run's credential refuses, whatever policy says.
    pub const BY_CREDENTIAL: &str = "credential: ";
}

/// The policy that is in force.
pub trait Policy {
    fn rule(&self, action: &Action, state: &RunState) -> Ruling;
}

/// What a decision may know besides the run's own state.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    pub now_ms: u64,
    pub policy: &'a dyn Policy,
    /// A process that held the run earlier may still be alive, and so may yet send what it intended.
    pub rival_may_live: bool,
    /// The pools that the run draws on. They must not change until the step is committed.
    pub pools: &'a [Pool],
    /// The effects of the other runs in its family. They too must not change until the step is committed.
    pub relatives: &'a [(RunId, Ledger)],
}

/// Authority to carry out one action. Only the gate makes one, and every sink takes one.
#[derive(Debug)]
pub struct Permit {
    action: Action,
}

impl Permit {
    pub(crate) fn new(action: Action) -> Self {
        Self { action }
    }

    pub fn action(&self) -> &Action {
        &self.action
    }
}
