//! A run's events, and the content that each one names.

use provost_core::{Action, Criteria, Event, Evidence, Observation, Problem, RunId, Trial};
use provost_journal::{Entry, Error};
use provost_models::Reply;

use crate::{
    home::Provost,
    world::{Order, RelayedReply},
};

impl Provost {
    /// Visits a run's events in order.
    pub fn log(&self, run: &RunId, visit: impl FnMut(&Entry<Event>)) -> Result<(), Problem> {
        // A damaged chain is found out before any of it is shown.
        self.journal.replay(run, |_| Ok(()))?;
        self.visit_events(run, visit)
    }

    /// In one pass, so what `visit` gathers may be relied on only after `Ok`.
    pub(crate) fn visit_events(
        &self,
        run: &RunId,
        mut visit: impl FnMut(&Entry<Event>),
    ) -> Result<(), Problem> {
        let visit = |entry: &Entry<Event>| {
            visit(entry);
            Ok(())
        };
        Ok(self.journal.replay(run, visit).map(drop)?)
    }

    /// What was said or printed in an event, for a person to read.
    pub fn content(&self, event: &Event) -> String {
        self.read_content(event).unwrap_or_else(|error| format!("[{error}]"))
    }

    fn read_content(&self, event: &Event) -> Result<String, Error> {
        let journal = &self.journal;
        let problem = |fault: &provost_core::Fault| {
            journal.json::<Problem>(fault.detail).map(|problem| problem.message)
        };
        match event {
            Event::Decided { action: Action::Tool { arguments, .. }, .. } => journal.text(*arguments),
            Event::Answered { text, .. } | Event::Told { text, .. } => journal.text(text.digest),
            Event::Stopped { stop } => problem(&stop.why),
            Event::Observed { observation, .. } => match observation {
                Observation::Baseline { evidence, .. } => {
                    journal.text(journal.json::<(Criteria, Trial)>(*evidence)?.1.output)
                }
                Observation::Reply { reply, .. } => Ok(journal.json::<Reply>(reply.digest)?.text()),
                Observation::Tool { text, evidence, .. } => journal.text(evidence.unwrap_or(text.digest)),
                Observation::ModelFailed { fault, .. } | Observation::Unavailable { fault } => problem(fault),
                Observation::Verdict { evidence, .. } => {
                    let output = |trial: &Trial| {
                        Ok(format!("On tree {:.12}:\n{}", trial.tree, journal.text(trial.output)?))
                    };
                    journal.json::<Evidence>(*evidence)?.trials.iter().map(output).collect()
                }
                Observation::Sent { account, .. } | Observation::Found { account, .. } => {
                    journal.text(account.digest)
                }
                Observation::Relayed { reply, .. } => {
                    let RelayedReply { text, calls } = journal.json(*reply)?;
                    Ok(calls
                        .iter()
                        .fold(text, |text, (tool, arguments)| format!("{text}\n{tool} {arguments}")))
                }
                Observation::Exited { output: text, .. }
                | Observation::Summary { text, .. }
                | Observation::Opinion { text, .. } => journal.text(*text),
                Observation::Compacted { opening, .. } => journal.text(opening.digest),
                Observation::Intercepted { .. }
                | Observation::Delegated { .. }
                | Observation::HandedIn { .. }
                | Observation::Snapshot(_)
                | Observation::Surveyed(_)
                | Observation::Prepared { .. }
                | Observation::Rebased { .. }
                | Observation::Unknown => Ok(String::new()),
            },
            Event::Planned { effect, .. } if effect.undoes.is_none() => {
                Ok(journal.json::<Order>(effect.arguments)?.describe())
            }
            _ => Ok(String::new()),
        }
    }
}
