//! `provost drill`.

use std::{env, io};

use provost::{
    Host,
    record::{ErrorCode, Problem, Status},
};
use provost_drill::{DRILLS, Installation};
use serde_json::json;

use super::{Format, REFUSED, Shell, exit_code};
use crate::{
    show::{self, Screen},
    signals::halt_on_signals,
};

/// The drills' homes are beside the user's, so that they try the same disk.
pub(super) fn drill(shell: &Shell<'_>, names: &[String]) -> Result<u8, Problem> {
    let cannot = |error: io::Error| {
        Problem::new(
            ErrorCode::DrillFailed,
            format!("the drills could not start: {error}"),
            "run `provost doctor`",
        )
    };
    let (program, search_path) =
        (env::current_exe().map_err(cannot)?, Host::new(env::vars_os()).search_path());
    let installation =
        Installation { program: &program, search_path: &search_path, scratch: shell.provost.state_dir() };
    let (halt, mut outcomes) = (halt_on_signals(), Vec::new());
    let progress = if shell.format == Format::Json { Screen::stderr() } else { Screen::stdout() };
    for drill in DRILLS.iter().filter(|drill| names.is_empty() || names.iter().any(|name| name == drill.name))
    {
        let outcome = drill.run(&installation);
        if halt.is_raised() {
            return Ok(exit_code(Status::Interrupted));
        }
        show::drill(&progress, &outcome);
        outcomes.push(outcome);
    }
    show::drills(&progress, &outcomes);
    let held = outcomes.iter().all(|outcome| outcome.held);
    if shell.format == Format::Json {
        shell.out.json(&json!({"held": held, "scripted": true, "drills": outcomes}));
    }
    Ok(if held { 0 } else { REFUSED })
}
