//! The parts of a report about what left the sandbox, and about the request that waits for a person.

use provost_core::{Action, Entry, OpState, Problem, Request, RunId, Task, counted};
use provost_sinks::Resource;
use serde::Serialize;

use crate::{home::Provost, world::Order};

#[derive(Debug, Serialize)]
pub struct Operation {
    pub id: String,
    /// `push`, `pull_request`, a declared tool's name, or `undo`.
    pub kind: String,
    pub state: OpState,
    /// The address of what it made, or else that thing's id.
    pub resource: Option<String>,
    pub destination: String,
    /// What its latest attempt or look-up said.
    pub account: Option<String>,
    pub undoes: Option<String>,
    pub undone: bool,
    /// Further things that it made and that still exist.
    pub duplicates: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Approval {
    pub request: String,
    pub expires: String,
    /// What approving it would do.
    pub action: String,
}

impl Provost {
    /// A plan that was given up before anything was sent is left out.
    pub(crate) fn operations(&self, run: &RunId, task: &Task) -> Result<Vec<Operation>, Problem> {
        let counts = |entry: &&Entry| {
            entry.ever_sent || entry.state != OpState::Rejected || entry.effect.undoes.is_some()
        };
        task.ledger.entries().iter().filter(counts).map(|entry| self.operation(run, entry, task)).collect()
    }

    fn operation(&self, run: &RunId, entry: &Entry, task: &Task) -> Result<Operation, Problem> {
        let name = |digest| {
            self.journal.json::<Resource>(digest).map(|resource| resource.url.unwrap_or(resource.id))
        };
        let was_cut_off = entry.state == OpState::Attempted && !task.status.in_progress();
        Ok(Operation {
            id: entry.id.in_run(run),
            kind: if entry.effect.undoes.is_some() { "undo" } else { entry.effect.sink.name() }.into(),
            state: if was_cut_off { OpState::Unresolved } else { entry.state },
            resource: entry.resources.first().copied().map(name).transpose()?.filter(|name| !name.is_empty()),
            destination: self.journal.json::<Order>(entry.effect.arguments)?.destination(),
            account: entry.account.map(|text| self.journal.text(text.digest)).transpose()?,
            undoes: entry.effect.undoes.map(|undoing| undoing.effect.in_run(run)),
            undone: entry.state == OpState::Confirmed && !entry.stands(),
            duplicates: entry.duplicates().map(name).collect::<Result<_, _>>()?,
        })
    }

    pub(super) fn approval(&self, run: &RunId, request: &Request, task: &Task) -> Result<Approval, Problem> {
        let entry = task.ledger.sent_by(&request.action);
        let mut action = match (&request.action, entry.map(|entry| &entry.effect)) {
            (_, Some(effect)) => match (effect.undoes, self.journal.json::<Order>(effect.arguments)?) {
                (Some(undoing), order) => {
                    let made = self.journal.json::<Resource>(undoing.resource)?;
                    format!(
                        "undo {}, which {} made at {}",
                        made.url.unwrap_or(made.id),
                        undoing.effect.in_run(run),
                        order.destination()
                    )
                }
                (None, Order::Publication(publication)) => {
                    let ci =
                        if publication.changes_ci { "\nThe patch changes CI configuration." } else { "" };
                    let earlier = task.ledger.standing_pull_request().map(|entry| {
                        format!("\nThis run has opened one already, as {}.", entry.id.in_run(run))
                    });
                    format!(
                        "{}{ci}{}",
                        Order::Publication(publication).describe(),
                        earlier.unwrap_or_default()
                    )
                }
                (None, order) => order.describe(),
            },
            (Action::Tool { tool, arguments }, _) => format!("{tool} {}", self.journal.text(*arguments)?),
            (Action::Agent, _) => "start the agent in its sandbox".into(),
            (Action::Delegate { children }, _) => {
                let briefs = children
                    .iter()
                    .map(|child| Ok(format!("delegate {}\n", self.journal.text(child.brief)?)));
                briefs.collect::<Result<_, Problem>>()?
            }
            _ => "accept the patch, with what its verdict names for review".into(),
        };
        if let unread @ 1.. = self.waiting_messages(run)?.len() {
            action += &format!(
                "\nApproving goes ahead without {} that the worker has not read.",
                counted(unread, "message")
            );
        }
        Ok(Approval {
            request: request.id.clone(),
            expires: super::wording::to_the_second(request.expires_ms as i64),
            action,
        })
    }
}
