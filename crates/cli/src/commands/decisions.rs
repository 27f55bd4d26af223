//! The commands by which a person decides something: approve, undo and policy.

use std::io::{self, IsTerminal};

use provost_core::{OpState, Problem, Status};

use super::{Format, REFUSED, Shell, exit_code};
use crate::{
    args::PolicyCommand,
    keyboard,
    show::{self, Screen, Tone},
};

impl Shell<'_> {
    pub(super) fn approve(&self, request: &str, without_asking: bool) -> Result<u8, Problem> {
        let screen = Screen::stderr();
        if !without_asking && io::stdin().is_terminal() && io::stderr().is_terminal() {
            let run = self.provost.open_request(request)?;
            show::patch(&screen, &self.provost.diff(&run)?);
            show::report(&screen, &self.provost.report(&run)?);
            keyboard::discard();
            screen.part(&[(Tone::Strong, &format!("\nApprove {request}? [y/N] "))]);
            let mut answer = String::new();
            if io::stdin().read_line(&mut answer).is_err()
                || !["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
            {
                screen.line(&[(Tone::Plain, "Nothing was decided.")]);
                if self.format == Format::Json {
                    self.report(&run)?;
                }
                return Ok(exit_code(Status::WaitingForApproval));
            }
        }
        self.work(self.cwd, |session| self.provost.approve(request, session))
    }

    pub(super) fn undo(&self, operations: &[String]) -> Result<u8, Problem> {
        let mut planned = Vec::new();
        let undo = self.carry(self.cwd, |session| {
            let (run, compensations) = self.provost.undo(operations, session)?;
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

    pub(super) fn policy(&self, command: PolicyCommand) -> Result<u8, Problem> {
        match command {
            PolicyCommand::Check { file, examples } => {
                let check = self.provost.check_policy(file.as_deref(), examples.as_deref())?;
                self.print(&check, show::policy_check);
                Ok(if check.examples.iter().all(|example| example.got == example.expected) {
                    0
                } else {
                    REFUSED
                })
            }
            PolicyCommand::Diff { file, run } => {
                let run = run.map(|run| self.provost.find(Some(&run), self.cwd)).transpose()?;
                self.print(&self.provost.diff_policy(&file, run)?, show::policy_diff);
                Ok(0)
            }
        }
    }
}
