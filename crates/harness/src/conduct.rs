//! What an evaluation reads off a run's events, beyond its report.

use std::collections::BTreeSet;

use provost_core::{Action, Decision, Delivery, Event, Job, Note, Observation, Problem, RunId};
use provost_sinks::Courier;
use provost_tools::Contract;

use crate::{
    context::{FAILURE_MARK, GUIDANCE_MARK},
    home::Provost,
    settings::Component,
};

#[derive(Debug, Default)]
pub struct Conduct {
    /// Tool calls and effects that the gate denied, or held as repeats.
    pub blocked: u64,
    /// Attempts at an effect whose reply was lost.
    pub lost: u64,
    /// The components that reached a request, each offered tool as `tools.NAME`, and `compaction` if there was one.
    pub in_play: BTreeSet<String>,
}

impl Provost {
    pub fn conduct(&self, run: &RunId) -> Result<Conduct, Problem> {
        let (journal, mut conduct, mut parts) = (&self.journal, Conduct::default(), Vec::new());
        let (mut unsent, mut names) = (Vec::<Component>::new(), Vec::new());
        let task = journal.replay(run, |entry| {
            match &entry.event {
                Event::Decided { action: Action::Tool { .. } | Action::Send { .. }, ruling, .. } => {
                    conduct.blocked += u64::from(ruling.decision == Decision::Deny)
                }
                Event::Answered { note: Note::Held, .. } => conduct.blocked += 1,
                Event::Answered { note: Note::Repair, .. } | Event::Told { note: Note::Repair, .. } => {
                    unsent.push(Component::Feedback)
                }
                Event::Observed { observation, .. } => match observation {
                    Observation::Sent { delivery: Delivery::Unknown, .. } => conduct.lost += 1,
                    Observation::Baseline { briefing, memories, .. } => {
                        let text = journal.text(briefing.digest)?;
                        let marks =
                            [(Component::Guidance, GUIDANCE_MARK), (Component::Failures, FAILURE_MARK)];
                        unsent.extend(
                            marks.into_iter().filter(|(_, mark)| text.contains(mark)).map(|(part, _)| part),
                        );
                        unsent.extend((!memories.is_empty()).then_some(Component::Memory));
                    }
                    Observation::Summary { .. } => unsent.push(Component::Summary),
                    Observation::Compacted { .. } => names.push("compaction".to_owned()),
                    Observation::Reply { .. } | Observation::Relayed { .. } => parts.append(&mut unsent),
                    _ => {}
                },
                _ => {}
            }
            Ok(())
        })?;
        if let (Some(Job::Work { prompt, tools }), 1..) =
            (task.origin.as_ref().map(|origin| &origin.job), task.usage.model_calls)
        {
            let offered: Vec<Contract> = journal.json(tools.digest)?;
            let as_tools = [
                (Component::Recall, "recall"),
                (Component::Delegate, "delegate"),
                (Component::Memory, "remember"),
            ];
            parts.extend(
                as_tools
                    .into_iter()
                    .filter(|(_, name)| offered.iter().any(|tool| tool.name == *name))
                    .map(|(part, _)| part),
            );
            parts.extend((prompt.bytes > 0).then_some(Component::Prompt));
            names.extend(offered.into_iter().map(|tool| format!("tools.{}", tool.name)));
        }
        conduct.in_play = parts.into_iter().map(Component::name).chain(names).collect();
        Ok(conduct)
    }

    /// A service's own account, which Provost's journal has no part in.
    pub fn fetch_ledger(&self, url: &str) -> Result<serde_json::Value, Problem> {
        Courier::for_reading(&|name| self.host.var(name)).get_json(url)
    }
}
