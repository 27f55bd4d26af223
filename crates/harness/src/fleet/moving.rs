//! Moves a home into a fleet: its journal, its artifacts, and its runs' git objects.

use std::sync::Arc;

use provost_core::{Problem, RunId};
use provost_journal::{Journal, Moved, Stores};
use provost_workspace::Host;
use serde::Serialize;

use super::{Saved, absent, connect};
use crate::home::{Provost, folders, principal};

#[derive(Debug, Serialize)]
pub struct Migration {
    #[serde(flatten)]
    pub moved: Moved,
    /// What only this machine still has.
    pub not_done: Vec<String>,
}

impl Provost {
    /// If it is cut off, the home is as it was, and it can be done again.
    pub fn migrate(host: Host) -> Result<Migration, Problem> {
        let (state, config) = folders(&host)?;
        let fleet = connect(&config, &host)?.ok_or_else(|| absent(&config))?;
        if !Journal::is_in(&state) {
            return Err(Problem::new(
                "cannot_move",
                format!("{} has no journal of its own", state.display()),
                "",
            ));
        }
        let stores: Arc<dyn Stores> = fleet.clone();
        let home = Self::with(host, Journal::open(&state, &principal())?, Some(fleet))?;
        home.journal.leave(&stores)?;
        let mut not_done = Vec::new();
        for run in home.journal.all_runs()? {
            match home.send_store(&run.id) {
                Err(problem) if problem.code.starts_with("fleet_") => return Err(problem),
                Err(problem) => {
                    not_done.push(format!("the git objects of run {} stay here: {problem}", run.id))
                }
                Ok(()) => {}
            }
        }
        Ok(Migration { moved: home.journal.move_to(&stores)?, not_done })
    }

    fn send_store(&self, run: &RunId) -> Result<(), Problem> {
        self.save_objects(run, &self.settings(&self.journal.load(run)?)?, &mut Saved::behind())
    }
}
