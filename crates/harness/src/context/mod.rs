//! The model's context, which is a view of the journal: it is built from committed events alone, so
//! a resumed run sends exactly what an unbroken one would have.

mod briefing;

pub(crate) use briefing::{briefing, feedback};
use provost_core::{Artifact, Event, Job, Note, Observation, Origin, RunId, Task, Text};
use provost_journal::{Error, Journal};
use provost_models::{Conversation, Model, Reply, ToolSpec};
use provost_sinks::{EffectClass, HttpTool};
use provost_tools::Contract;
use serde_json::json;

use crate::settings::Settings;

const SYSTEM_PROMPT: &str = include_str!("system_prompt.md");

/// The system prompt and the tools' contracts, as a new run records them.
pub(crate) fn scaffolding(settings: &Settings) -> (Artifact, Artifact) {
    let (mut contracts, forbid) = (provost_tools::contracts(), &settings.said.forbid);
    contracts.extend(settings.tools.iter().map(|declared| contract(&declared.tool)));
    contracts.retain(|contract| contract.name == "finish" || !forbid.contains(&contract.name));
    (Artifact::new(SYSTEM_PROMPT), Artifact::json(&contracts))
}

fn contract(tool: &HttpTool) -> Contract {
    let (mut schema, recovery) = (tool.schema.clone(), tool.recovery());
    if tool.effect != EffectClass::None {
        let about = "Only to make a confirmed request happen again on purpose: that operation's number.";
        schema["properties"]["repeat_of"] = json!({"type": "integer", "description": about});
    }
    let description =
        format!("{} This acts outside the sandbox, and may wait for a person's approval.", tool.description);
    let recovery = if recovery.key_lifetime_ms.is_some() {
        "keyed"
    } else if recovery.lookup.is_some() {
        "lookup"
    } else {
        "opaque"
    };
    Contract {
        name: tool.name.clone(),
        description: description.trim().into(),
        schema,
        effect: tool.effect.name().into(),
        recovery: recovery.into(),
    }
}

pub(crate) struct Context(Conversation);

impl Context {
    /// The context as the run's events leave it, less the stretches that were rewound. `None` without a worker.
    pub(crate) fn rebuild(
        journal: &Journal,
        run: &RunId,
        task: &Task,
        model: Option<&Model>,
    ) -> Result<Option<Self>, Error> {
        let (Some(Origin { job: Job::Work { prompt, tools }, .. }), Some(model)) = (&task.origin, model)
        else {
            return Ok(None);
        };
        let mut rewound = Vec::new();
        if task.seed.is_some() {
            journal.replay(run, |entry| {
                if let Event::Rewound { seq, .. } = entry.event {
                    rewound.push(seq..entry.seq);
                }
                Ok(())
            })?;
        }
        let mut context = Self::new(journal, model, *prompt, *tools)?;
        let is_live = |seq| !rewound.iter().any(|stretch| stretch.contains(&seq));
        journal.replay(run, |entry| {
            if is_live(entry.seq) { context.absorb(journal, &entry.event) } else { Ok(()) }
        })?;
        Ok(Some(context))
    }

    /// A run keeps the prompt and tools that it began with, even under a later version of Provost.
    fn new(journal: &Journal, model: &Model, prompt: Text, tools: Text) -> Result<Self, Error> {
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
            Event::Answered { text, note } => {
                self.0.push_result(&journal.text(text.digest)?, *note != Note::Confirmed)
            }
            Event::Told { text, .. } => self.0.push_user(&journal.text(text.digest)?),
            _ => {}
        }
        Ok(())
    }

    pub(crate) fn conversation(&self) -> &Conversation {
        &self.0
    }
}
