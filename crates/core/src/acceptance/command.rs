//! The rule for one check of kind `command`, which is known only by its exit code.

use super::{
    Check, CheckResult, Code, CommandRun, Criteria, Evidence, Failure, Findings, Reason, name_some,
    patterns::names_test, ruling::Ruling,
};

pub(super) fn rule(criteria: &Criteria, check: &Check, index: usize, evidence: &Evidence) -> Ruling {
    let first = |tree| {
        evidence.results(tree, index).find_map(|result| match result {
            CheckResult::Command(run) => Some(run),
            CheckResult::Tests(_) | CheckResult::Elsewhere => None,
        })
    };
    let (command, base) = (&check.command, first(&evidence.trees.base));
    let mut findings = Findings::default();
    let reason = match first(&evidence.trees.patched).or(base.filter(|run| run.could_not_start())) {
        Some(CommandRun { exit: Some(0), .. }) => first(&evidence.trees.base_tests)
            .filter(|original| original.exit != Some(0))
            .and_then(|original| {
                let (config, silencers) = (&evidence.edited_config, &evidence.analysis.silencers);
                let edited = config.iter().chain(silencers.iter().filter(|it| !config.contains(it)));
                (findings.allowed_changes, findings.may_change) =
                    edited.cloned().partition(|path| may_change(criteria, path));
                let is_silenced = findings.may_change.iter().any(|path| silencers.contains(path));
                let code = if is_silenced { Code::OracleChanged } else { Code::TestChanged };
                rewritten(code, command, original, &findings.may_change)
            }),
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
    let limit = format!("`{command}` is known only by its exit code");
    Ruling { reasons: reason.into_iter().collect(), findings, not_checked: vec![limit], ..Ruling::default() }
}

/// For a command that passes with the patch, and fails with the base's scripts, configuration and tests. If only
/// tests were edited, it has merely found fault with their old text.
fn rewritten(code: Code, command: &str, original: &CommandRun, edited: &[String]) -> Option<Reason> {
    (!edited.is_empty()).then(|| Reason {
        code,
        message: format!("`{command}` passed only as the patch edited {}", name_some(edited)),
        failures: vec![Failure { name: command.into(), detail: original.tail.clone() }],
    })
}

/// Leave to change every test is not leave for this, so a bare `*` does not give it.
fn may_change(criteria: &Criteria, path: &str) -> bool {
    let mut patterns = criteria.checks.iter().flat_map(|check| &check.may_change);
    patterns.any(|pattern| pattern != "*" && names_test(pattern, path))
}
