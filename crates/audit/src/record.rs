//! The members of a line, as a reader sees them.

use provost_core::Digest;
use provost_journal::Entry;
use serde::{Deserialize, de::IgnoredAny};

#[derive(Default, Deserialize)]
pub(crate) struct Record<E> {
    pub(crate) step_id: String,
    pub(crate) action_id: String,
    pub(crate) params: Params<E>,
    pub(crate) success: bool,
    pub(crate) seq: u64,
    pub(crate) actor: Actor,
    pub(crate) prev_hash: Option<Digest>,
}

#[derive(Default, Deserialize)]
pub(crate) struct Params<E> {
    pub(crate) event: E,
    pub(crate) run: Option<String>,
    pub(crate) trace: String,
    pub(crate) span: String,
    pub(crate) used: Vec<String>,
}

#[derive(Default, Deserialize)]
pub(crate) struct Actor {
    pub(crate) user: String,
}

impl Record<IgnoredAny> {
    /// All of a journal's line but its event.
    pub(crate) fn of<E>(entry: &Entry<E>) -> Self {
        serde_json::from_slice(&entry.line).unwrap_or_default()
    }
}

/// The run and the place in its chain that a step's id names.
pub(crate) fn place(step: &str) -> Option<(&str, u64)> {
    step.rsplit_once('-').and_then(|(run, seq)| Some((run, seq.parse().ok()?)))
}
