//! Evidence for others, and the views over the journal.

use provost_core::{RunId, Task};

use crate::{home::Provost, launch::Session, settings::Settings};

/// What the front ends use.
pub mod api {}

impl Provost {
    /// Called each time that a run has stopped, once its lease is released.
    pub(crate) fn run_stopped(
        &self,
        _run: &RunId,
        _task: &Task,
        _settings: &Settings,
        _session: &Session<'_>,
    ) {
    }
}
