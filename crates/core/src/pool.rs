//! Limits that several runs draw on: a named budget, or what a parent shares with its children.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    LimitOwner, Limits, Problem, Reservation, RunId, Usage,
    budget::{Charge, shortfall},
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PoolId {
    Named(String),
    /// The limits of a run that an operator started, over itself and all its descendants.
    Root(RunId),
    /// A child's allowance, over itself and all its descendants.
    Child(RunId),
}

impl fmt::Display for PoolId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => f.write_str(name),
            Self::Root(run) | Self::Child(run) => write!(f, "run/{run}"),
        }
    }
}

/// A pool as it stands, while no other run can draw on it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pool {
    pub id: PoolId,
    pub limits: Limits,
    pub used: Usage,
    /// The amount reserved for calls that other runs have in flight. Most of it comes back when they settle.
    pub held: Reservation,
    /// The amount reserved for calls whose run died before it saw the reply. None of it comes back.
    pub lost: Reservation,
}

/// What a budget says to an action.
pub(crate) enum Room {
    Enough,
    /// There may be enough once the calls in flight have settled.
    Later,
    None(Problem),
}

impl Pool {
    pub(crate) fn room(&self, charge: Charge) -> Room {
        let spent = self.used.with_reserved(self.lost);
        match shortfall(&self.limits, &spent, charge, 0) {
            Some(short) => Room::None(match &self.id {
                PoolId::Named(name) => {
                    let hint = format!("provost budget set {name} {}", short.flag());
                    short.problem(LimitOwner::Budget, &format!("in the budget `{name}`, "), hint)
                }
                PoolId::Root(_) => {
                    short.problem(LimitOwner::Run, "of what the children may draw on, ", short.flag())
                }
                PoolId::Child(_) => short.problem(LimitOwner::Parent, "", String::new()),
            }),
            None if shortfall(&self.limits, &spent.with_reserved(self.held), charge, 0).is_some() => {
                Room::Later
            }
            None => Room::Enough,
        }
    }
}
