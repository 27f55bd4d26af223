//! Moves a home into a fleet: its journal, its artifacts, and its runs' git objects.

use std::sync::Arc;

use provost_core::{ErrorCode, Problem, RunId};
use provost_journal::{Journal, Moved, Stores, move_journal, prepare_move};
use provost_workspace::Host;
use serde::Serialize;

use crate::{
    fleet::{absent, connect},
    home::{Home, folders, principal},
    snapshots::{Saved, save_objects},
};

#[derive(Debug, Serialize)]
pub struct Migration {
    #[serde(flatten)]
    pub moved: Moved,
    /// What only this machine still has.
    pub not_done: Vec<String>,
}

/// Moves a home into its fleet. If that is cut off, the home is as it was, and the move can be made again.
pub fn migrate(host: Host) -> Result<Migration, Problem> {
    let (state, config) = folders(&host)?;
    let fleet = connect(&config, &host)?.ok_or_else(|| absent(&config))?;
    if !Journal::is_in(&state) {
        return Err(Problem::new(
            ErrorCode::CannotMove,
            format!("{} has no journal of its own", state.display()),
            "",
        ));
    }
    let stores: Arc<dyn Stores> = fleet.clone();
    let home = Home::with(host, Journal::open(&state, &principal())?, Some(fleet))?;
    prepare_move(&home.journal, &stores)?;
    let mut not_done = Vec::new();
    for run in home.journal.index().all_runs()? {
        match send_store(&home, &run.id) {
            Err(problem) if matches!(problem.code, ErrorCode::FleetUnreachable | ErrorCode::FleetRefused) => {
                return Err(problem);
            }
            Err(problem) => not_done.push(format!("the git objects of run {} stay here: {problem}", run.id)),
            Ok(()) => {}
        }
    }
    Ok(Migration { moved: move_journal(home.journal, &stores)?, not_done })
}

fn send_store(home: &Home, run: &RunId) -> Result<(), Problem> {
    save_objects(home, run, &home.settings(&home.journal.load(run)?)?, &mut Saved::behind())
}
