//! The commands by which a person decides something: approve, undo and policy.

use std::io::{self, IsTerminal};

use provost::record::{OpState, Problem, Status};

use super::{Format, REFUSED, Shell, exit_code};
use crate::{
    args::PolicyCommand,
    keyboard,
    show::{self, Screen, Tone},
};

pub(super) fn approve(shell: &Shell<'_>, request: &str, without_asking: bool) -> Result<u8, Problem> {
    let screen = Screen::stderr();
    if !without_asking && io::stdin().is_terminal() && io::stderr().is_terminal() {
        let run = shell.provost.runs().with_request(request)?;
        show::patch(&screen, &shell.provost.get(&run).diff()?);
        show::report(&screen, &shell.provost.get(&run).report()?);
        keyboard::discard();
        screen.part(&[(Tone::Strong, &format!("\nApprove {request}? [y/N] "))]);
        let mut answer = String::new();
        if io::stdin().read_line(&mut answer).is_err()
            || !["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
        {
            screen.line(&[(Tone::Plain, "Nothing was decided.")]);
            if shell.format == Format::Json {
                shell.report(&run)?;
            }
            return Ok(exit_code(Status::WaitingForApproval));
        }
    }
    shell.work(shell.cwd, |session| session.approve(request))
}

pub(super) fn undo(shell: &Shell<'_>, operations: &[String]) -> Result<u8, Problem> {
    let mut planned = Vec::new();
    let undo = shell.carry(shell.cwd, |session| {
        let (run, compensations) = session.undo(operations)?;
        planned = compensations;
        Ok(run)
    });
    let report = match undo? {
        Ok(report) => report,
        Err(code) => return Ok(code),
    };
    let states: Vec<OpState> = report
        .operations
        .iter()
        .filter(|operation| planned.contains(&operation.id))
        .map(|operation| operation.state)
        .collect();
    Ok(match states {
        _ if states.iter().all(|state| *state == OpState::Confirmed) => 0,
        _ if states.iter().any(|state| matches!(state, OpState::Planned | OpState::Unresolved))
            && !report.status.is_final() =>
        {
            exit_code(report.status)
        }
        _ => REFUSED,
    })
}

pub(super) fn policy(shell: &Shell<'_>, command: PolicyCommand) -> Result<u8, Problem> {
    match command {
        PolicyCommand::Check { file, examples } => {
            let check = shell.provost.policies().check(file.as_deref(), examples.as_deref())?;
            shell.print(&check, show::policy_check);
            Ok(if check.examples.iter().all(|example| example.got == example.expected) { 0 } else { REFUSED })
        }
        PolicyCommand::Diff { file, run } => {
            let run = run.map(|run| shell.provost.runs().find(Some(&run), shell.cwd)).transpose()?;
            shell.print(&shell.provost.policies().diff(&file, run)?, show::policy_diff);
            Ok(0)
        }
    }
}
