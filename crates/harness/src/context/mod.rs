//! The model's context, which is a view of the journal: it is built from committed events alone, so
//! a resumed run sends exactly what an unbroken one would have.

mod briefing;

pub(crate) use briefing::{briefing, feedback};
use provost_core::{Artifact, Event, Observation, Text};
use provost_journal::{Error, Journal};
use provost_models::{Conversation, Model, Reply, ToolSpec};
use provost_tools::Contract;

const SYSTEM_PROMPT: &str = include_str!("system_prompt.md");

/// The system prompt and the tools' contracts, as a new run records them.
pub(crate) fn scaffolding(forbid: &[String]) -> (Artifact, Artifact) {
    let mut contracts = provost_tools::contracts();
    contracts.retain(|contract| contract.name == "finish" || !forbid.contains(&contract.name));
    (Artifact::new(SYSTEM_PROMPT), Artifact::json(&contracts))
}

pub(crate) struct Context(Conversation);

impl Context {
    /// A run keeps the prompt and tools that it began with, even under a later version of Provost.
    pub(crate) fn new(journal: &Journal, model: &Model, prompt: Text, tools: Text) -> Result<Self, Error> {
        let contracts: Vec<Contract> = journal.json(tools.digest)?;
        let spec = |contract: Contract| ToolSpec {
            name: contract.name,
            description: contract.description,
            schema: contract.schema,
        };
        let tools: Vec<ToolSpec> = contracts.into_iter().map(spec).collect();
        Ok(Self(Conversation::new(model, &journal.text(prompt.digest)?, &tools)))
    }

    pub(crate) fn absorb(&mut self, journal: &Journal, event: &Event) -> Result<(), Error> {
        match event {
            Event::Observed { observation: Observation::Reply { reply, .. }, .. } => {
                self.0.push_reply(&journal.json::<Reply>(reply.digest)?);
            }
            Event::Observed { observation: Observation::Tool { text, error, .. }, .. } => {
                self.0.push_result(&journal.text(text.digest)?, error.is_some());
            }
            Event::Answered { text, .. } => self.0.push_result(&journal.text(text.digest)?, true),
            Event::Told { text, .. } => self.0.push_user(&journal.text(text.digest)?),
            _ => {}
        }
        Ok(())
    }

    pub(crate) fn conversation(&self) -> &Conversation {
        &self.0
    }
}
