//! A tool that is a function of the embedding program.

use provost_config::ToolDeclaration;
use provost_sinks::EffectClass;
use serde_json::Value;

type Act = dyn Fn(&Call<'_>) -> Result<String, ToolError> + Send + Sync;

/// A function that the worker may ask for. It runs in your process, outside the sandbox, so each call is an
/// effect: ruled on by policy, approved by a person, recorded before it starts, and never repeated by a crash.
pub struct Tool {
    pub(crate) declaration: ToolDeclaration,
    pub(crate) act: Box<Act>,
}

/// One call of a [`Tool`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Call<'a> {
    /// The call's input, which fits the tool's schema. A model wrote it, so trust it no further.
    pub input: &'a Value,
    /// The operation's id, which suits an idempotency key.
    pub operation: &'a str,
}

/// Why a call has no result. Each holds what the model or a person is told.
#[derive(Debug)]
#[non_exhaustive]
pub enum ToolError {
    /// Nothing happened.
    Failed(String),
    /// The effect may have happened, so the run waits for `Harness::resolve`. A panic counts as this.
    Unknown(String),
}

impl Tool {
    /// `schema` is the JSON Schema of an object. What `act` returns goes to the model.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        schema: Value,
        act: impl Fn(&Call<'_>) -> Result<String, ToolError> + Send + Sync + 'static,
    ) -> Self {
        let (name, description) = (name.into(), description.into());
        Self {
            declaration: ToolDeclaration {
                name,
                description,
                schema,
                effect: EffectClass::Irreversible,
                auto: false,
            },
            act: Box::new(act),
        }
    }

    /// Needs no approval, unless policy asks for one.
    #[must_use]
    pub fn auto(mut self) -> Self {
        self.declaration.auto = true;
        self
    }

    /// Changes nothing, so it needs no approval and may be repeated.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.declaration.effect = EffectClass::None;
        self.auto()
    }
}
