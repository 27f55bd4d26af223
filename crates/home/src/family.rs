//! A run's ancestors and descendants.

use provost_core::{Problem, RunId, RunState};

use crate::home::Home;

/// The run that an operator started, from which `run` descends or which it is.
pub fn root_of(home: &Home, run: &RunId) -> Result<RunId, Problem> {
    match home.journal.load(run)?.parent() {
        Some(parent) => root_of(home, &parent.run),
        None => Ok(run.clone()),
    }
}

/// The descendants that have been started, each ahead of its own.
pub fn descendants(home: &Home, state: &RunState) -> Result<Vec<(RunId, RunState)>, Problem> {
    let mut all = Vec::new();
    for child in &state.children {
        if home.journal.end_of(&child.run)?.0 > 0 {
            let below_state = home.run_state(&child.run)?;
            let below = descendants(home, &below_state)?;
            all.push((child.run.clone(), below_state));
            all.extend(below);
        }
    }
    Ok(all)
}
