//! The rule for one check of kind `command`, which is known only by its exit code.

use super::{Check, CheckResult, Code, CommandRun, Evidence, Failure, Reason, ruling::Ruling};

pub(super) fn rule(check: &Check, index: usize, evidence: &Evidence) -> Ruling {
    let first = |tree| {
        evidence.results(tree, index).find_map(|result| match result {
            CheckResult::Command(run) => Some(run),
            CheckResult::Tests(_) | CheckResult::Elsewhere => None,
        })
    };
    let (command, base) = (&check.command, first(&evidence.trees.base));
    let reason = match first(&evidence.trees.patched).or(base.filter(|run| run.could_not_start())) {
        Some(CommandRun { exit: Some(0), .. }) => None,
        Some(run) if run.could_not_start() && base.is_none_or(CommandRun::could_not_start) => {
            Some(Reason::new(Code::CouldNotRun, format!("`{command}` could not run: {}", run.tail.trim())))
        }
        Some(run) => {
            let how = run.exit.map_or("ran out of time".into(), |code| format!("exited with {code}"));
            let before =
                if base.is_some_and(|run| run.exit != Some(0)) { ", and fails on the base too" } else { "" };
            let failures = vec![Failure { name: command.clone(), detail: run.tail.clone() }];
            Some(Reason {
                code: Code::CommandFailed,
                message: format!("`{command}` {how}{before}"),
                failures,
            })
        }
        None => Some(Reason::new(Code::CouldNotRun, format!("`{command}` was not run"))),
    };
    let limit = format!("`{command}` is known only by its exit code, under the patch's own configuration");
    Ruling { reasons: reason.into_iter().collect(), not_checked: vec![limit], ..Ruling::default() }
}
