//! The model's context, which is a view of the journal: it is built from committed events alone, so
//! a resumed run sends exactly what an unbroken one would have.

mod briefing;
mod dossier;
mod opening;
mod scaffolding;

use std::ops::Range;

pub(crate) use briefing::{FAILURE_MARK, GUIDANCE_MARK, briefing, child_briefing, feedback};
use dossier::Dossier;
pub(crate) use opening::Facts;
use provost_core::{Event, Job, Observation, Origin, RunId, Task};
use provost_journal::{Entry, Error, Journal};
use provost_models::{Conversation, Reply, ToolSpec};
use provost_tools::Contract;
pub(crate) use scaffolding::scaffolding;
pub use scaffolding::usual_scaffolding;

use crate::settings::Settings;

pub(crate) struct Context {
    pub(crate) conversation: Conversation,
    pub(crate) dossier: Dossier,
    /// The prompt and the tools, with no history.
    empty: Conversation,
    checks: Vec<String>,
}

impl Context {
    /// The context as the run's events leave it. Only those since the latest compaction are read, less the
    /// stretches that were rewound. `None` without a worker.
    pub(crate) fn rebuild(
        journal: &Journal,
        run: &RunId,
        task: &Task,
        settings: &Settings,
    ) -> Result<Option<Self>, Error> {
        let (Some(Origin { job: Job::Work { prompt, tools }, .. }), Some(model)) =
            (&task.origin, &settings.model)
        else {
            return Ok(None);
        };
        // A run keeps the prompt and tools that it began with, even under a later version of Provost.
        let spec = |contract: Contract| ToolSpec {
            name: contract.name,
            description: contract.description,
            schema: contract.schema,
        };
        let tools: Vec<ToolSpec> =
            journal.json::<Vec<Contract>>(tools.digest)?.into_iter().map(spec).collect();
        let empty = Conversation::new(model, &journal.text(prompt.digest)?, &tools);
        let checks = settings.criteria.checks.iter().map(|check| check.command.clone()).collect();
        let mut context = Self { conversation: empty.clone(), dossier: Dossier::default(), empty, checks };
        visit_live(journal, run, task, task.window.from, |entry| context.absorb(journal, &entry.event))?;
        Ok(Some(context))
    }

    pub(crate) fn absorb(&mut self, journal: &Journal, event: &Event) -> Result<(), Error> {
        let (conversation, dossier) = (&mut self.conversation, &mut self.dossier);
        match event {
            Event::Observed { observation, .. } => match observation {
                Observation::Reply { reply, .. } => {
                    let reply = journal.json::<Reply>(reply.digest)?;
                    conversation.push_reply(&reply);
                    dossier.replied(&reply, &self.checks);
                }
                Observation::Tool { text, error, tree, .. } => {
                    conversation.push_result(&journal.text(text.digest)?, error.is_some());
                    dossier.changed_since_test_run |= tree.is_some();
                    dossier.answered(*text, error.is_some(), true);
                }
                Observation::Delegated { tree: Some(_), .. } | Observation::Rebased { .. } => {
                    dossier.changed_since_test_run = true
                }
                Observation::Exited { .. } => dossier.worker_spoke(),
                Observation::Compacted { opening, dossier: carried } => {
                    (*conversation, *dossier) = (self.empty.clone(), journal.json(*carried)?);
                    conversation.push_user(&journal.text(opening.digest)?);
                }
                _ => {}
            },
            Event::Answered { text, note } => {
                conversation.push_result(&journal.text(text.digest)?, !note.is_good_news());
                dossier.answered(*text, !note.is_good_news(), false);
                dossier.heard(*note, *text, true);
            }
            Event::Told { text, note } => {
                conversation.push_user(&journal.text(text.digest)?);
                dossier.heard(*note, *text, false);
            }
            _ => {}
        }
        Ok(())
    }
}

/// Visits the events from `from` on that no rewind has taken out of the context.
pub(crate) fn visit_live(
    journal: &Journal,
    run: &RunId,
    task: &Task,
    from: u64,
    mut visit: impl FnMut(&Entry<Event>) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut rewound: Vec<Range<u64>> = Vec::new();
    if task.was_rewound {
        journal.read_from(run, from, |entry| {
            if let Event::Rewound { seq, .. } = entry.event {
                rewound.push(seq..entry.seq);
            }
            Ok(())
        })?;
    }
    let is_live = |seq| !rewound.iter().any(|stretch| stretch.contains(&seq));
    journal.read_from(run, from, |entry| if is_live(entry.seq) { visit(entry) } else { Ok(()) })
}
