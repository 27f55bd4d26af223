//! The gate that every action passes. Work inside a sandbox and calls to the run's model are allowed,
//! unless the task forbids the tool; no other kind of action exists.

use crate::{Action, OpId, Terms};

/// Authority to carry out one action. Only the gate makes one, and every sink takes one.
#[derive(Debug)]
pub struct Permit {
    op: OpId,
    action: Action,
}

impl Permit {
    pub fn op(&self) -> OpId {
        self.op
    }

    pub fn action(&self) -> &Action {
        &self.action
    }
}

pub(crate) struct Ruling {
    pub(crate) rule: &'static str,
    pub(crate) permit: Option<Permit>,
}

pub(crate) fn authorise(terms: &Terms, op: OpId, action: &Action) -> Ruling {
    let (allowed, rule) = match action {
        Action::Tool { tool, .. } if terms.forbid.contains(tool) => (false, "forbid"),
        Action::Tool { .. } | Action::Baseline | Action::Snapshot | Action::Verify { .. } => {
            (true, "sandboxed")
        }
        Action::Model { .. } => (true, "task_model"),
    };
    Ruling { rule, permit: allowed.then(|| Permit { op, action: action.clone() }) }
}
