//! The commands that give evidence to others, and the views over the journal.

use clap::Subcommand;
use provost::frontend::Provost;
use provost_core::Problem;
use serde_json::Value;

#[derive(Subcommand)]
pub(crate) enum Command {}

/// No home has been opened yet.
pub(crate) fn run(command: Command, _json: bool) -> Result<u8, Problem> {
    match command {}
}

/// Shows what relied on a memory or, if there is a `json` report, adds that to it.
pub(crate) fn after_retraction(
    _provost: &Provost,
    _memory: &str,
    _json: Option<&mut Value>,
) -> Result<(), Problem> {
    Ok(())
}
