//! What could be done about a claim or an effect that relied on something bad. These are only proposals.

use provost_core::{Entry, JobKind, OpState};
use serde::Serialize;

use super::{Node, Run};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Remedy {
    VerifyAgain,
    Rewind { step: u64 },
    Compensate,
    AskAPerson,
}

#[derive(Clone, Debug, Serialize)]
pub struct Repair {
    #[serde(flatten)]
    pub remedy: Remedy,
    pub what: String,
    /// What a person would type. The other remedies are carried out by `--apply`.
    pub command: Option<String>,
}

fn applied(remedy: Remedy, what: impl Into<String>) -> Repair {
    Repair { remedy, what: what.into(), command: None }
}

fn ask(what: &str, command: String) -> Repair {
    Repair { remedy: Remedy::AskAPerson, what: what.into(), command: Some(command) }
}

/// `first_step` is the earliest that relied on it, which is 0 if the run did from its start.
pub(super) fn for_claim(run: &Run, first_step: u64) -> Vec<Repair> {
    let (id, state) = (&run.listing.id, &run.state);
    if let Some(parent) = &run.listing.parent {
        return vec![ask("a child's work is repaired through its parent", format!("provost why {parent}"))];
    } else if run.is_collected {
        return vec![ask(
            "its patch has been collected; review the change where it was merged",
            format!("provost status {id}"),
        )];
    }
    let verify = state.accepted.as_ref().map(|_| {
        applied(Remedy::VerifyAgain, "run the checks on the same tree, with no model and no cached baseline")
    });
    let step =
        first_step.checked_sub(1).filter(|_| !state.terms.hosts_agent && state.kind() != JobKind::Judge);
    let rewind = step.map(|step| {
        applied(Remedy::Rewind { step }, format!("return to step {step}, before the worker relied on it"))
    });
    let person = match state.status.is_final() {
        true => ask("tests cannot show all that it swayed, so read the patch", format!("provost diff {id}")),
        false => {
            ask("the worker still has it in its context; consider a new run", format!("provost cancel {id}"))
        }
    };
    [verify, rewind, Some(person)].into_iter().flatten().collect()
}

/// The repairs that an effect allows, and what has been done about it already.
pub(super) fn for_effect(run: &Run, entry: &Entry) -> (Option<String>, Vec<Repair>) {
    let (id, state) = (&run.listing.id, &run.state);
    let repair = match (entry.state, state.ledger.undo(entry.id)) {
        (OpState::Confirmed, _) if !entry.stands() => return (Some("undone".into()), Vec::new()),
        (OpState::Planned, _) => {
            let deny = state.open_request().map(|request| format!("provost deny {}", request.id));
            ask("it has not been sent, and need not be", deny.unwrap_or(format!("provost cancel {id}")))
        }
        (_, Ok(_)) if run.is_collected => {
            ask("its run has been collected; take it back at the service", format!("provost status {id}"))
        }
        (_, Ok(_)) => applied(Remedy::Compensate, "take it back, as `provost undo` does"),
        (_, Err(why)) => ask(&why.message, format!("provost status {id}")),
    };
    (None, vec![repair])
}

pub(super) fn for_memory(memory: &Node) -> Repair {
    ask("a run that relied on it wrote this note", format!("provost memory retract {}", memory.id))
}

pub(super) fn for_guess(node: &Node) -> Repair {
    ask(
        "only a likeness links it, so nothing is applied",
        format!("provost why {}", node.run.as_ref().map_or(&*node.id, |run| run.as_str())),
    )
}
