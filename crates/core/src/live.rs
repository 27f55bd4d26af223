//! A command that is still running, while Provost deals with a request that it made through the proxy.
//!
//! These shapes are stored. Add members with a default, and never rename or remove one.

use serde::{Deserialize, Serialize};

use crate::{Digest, Effect, EffectId, OpId, Text};

/// Traffic from the sandbox, as a proposal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Intercept {
    /// A hosted agent's model call. The bounds are in tokens.
    Model { request: Digest, input_bound: u64, output_cap: u64 },
    /// A write to a guarded service.
    Effect { effect: Box<Effect>, repeat_of: Option<EffectId>, is_harmless: bool },
}

/// What the waiting request is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InterceptReply {
    /// The command has had the provider's own reply.
    Given,
    /// The command is told how this effect ended, or that nobody knows.
    Outcome(EffectId),
    /// The effect needs a person, who is asked once the command has ended.
    Deferred(EffectId),
    /// The request repeats this effect, so nothing was sent.
    Held(EffectId),
    /// The request repeats an effect of another run in the family, so nothing was sent. The text says which.
    HeldByRelative(Text),
    Denied(Text),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Live {
    /// The operation that started the command.
    pub(crate) op: OpId,
    pub(crate) waits_for: WaitsFor,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum WaitsFor {
    Ruling(Intercept),
    Effect(EffectId),
    Nothing,
}
