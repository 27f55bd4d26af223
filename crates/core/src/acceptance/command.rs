//! The rule for one check of kind `command`, which is known by its exit code, and a linter by its complaints too.

use std::collections::BTreeMap;

use super::{
    Check, CheckResult, Code, Criteria, Evidence, Failure, Findings, Reason, name_some, patterns::names_test,
    ruling::Ruling,
};
use crate::CommandRun;

pub(super) const MAX_COMPLAINTS_SHOWN: usize = 20;

pub(super) fn rule(criteria: &Criteria, check: &Check, index: usize, evidence: &Evidence) -> Ruling {
    let first = |tree| {
        evidence.results(tree, index).find_map(|result| match result {
            CheckResult::Command(run) => Some(run),
            CheckResult::Tests(_) | CheckResult::Elsewhere => None,
        })
    };
    let (command, base) = (&check.command, first(&evidence.trees.base));
    let mut findings = Findings::default();
    if check.is_linter && base.is_none_or(|run| run.could_not_start() || run.exit.is_none()) {
        let limit = format!("`{command}` could not run on the base, and was left out");
        return Ruling { not_checked: vec![limit], ..Ruling::default() };
    }
    let tolerated = base.filter(|run| check.is_linter && run.exit != Some(0));
    let passes =
        |run: &CommandRun| run.exit == Some(0) || tolerated.is_some_and(|base| is_no_worse(run, base));
    let patched = first(&evidence.trees.patched);
    let reason = match patched.or(base.filter(|run| run.could_not_start())) {
        Some(run) if passes(run) => first(&evidence.trees.base_tests)
            .filter(|original| !passes(original))
            .and_then(|original| rewritten(command, original, (&criteria.checks, evidence), &mut findings)),
        Some(run) if run.could_not_start() && base.is_none_or(CommandRun::could_not_start) => {
            Some(Reason::new(Code::CouldNotRun, format!("`{command}` could not run: {}", run.tail.trim())))
        }
        Some(run) if let Some(base) = tolerated => Some(worse(command, run, base)),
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
    let limit = match tolerated.and(patched).filter(|run| run.exit != Some(0)) {
        Some(_) => Some(only_counted(command)),
        None => (!check.is_linter).then(|| format!("`{command}` is known only by its exit code")),
    };
    let (reasons, not_checked) = (reason.into_iter().collect(), limit.into_iter().collect());
    Ruling { reasons, findings, not_checked, ..Ruling::default() }
}

/// Whether a linter that fails on the `base` too ends in the same way in `run`, with no more complaints of any kind.
pub(super) fn is_no_worse(run: &CommandRun, base: &CommandRun) -> bool {
    run.exit == base.exit && surplus(run, base, kind_of).is_empty()
}

/// What a complaint says after its place, less the names that it quotes, so that moved and renamed code keeps its kinds.
/// Lines that name no place, such as quoted source, are all of one kind.
fn kind_of(complaint: &str) -> String {
    let mut words = complaint.split_whitespace();
    // JSHint writes `a.js: line 3, col 5,`.
    words.find(|word| is_place(word) || *word == "col");
    let said = Vec::from_iter(words).concat();
    said.split(['`', '"', '\'']).step_by(2).flat_map(str::chars).filter(|it| it.is_alphabetic()).collect()
}

/// Whether `word` is like `3:1`, `a.py:3:` or `a.ts(3,1):`.
fn is_place(word: &str) -> bool {
    let is_number = |text: &str| text.parse::<u32>().is_ok();
    let mut parts = word.split([':', '(', ',', ')']);
    let (first, line) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    word.contains(':') && (first.contains('.') || is_number(first)) && is_number(line)
}

/// The complaints of `run` that are left once each of the `base` has been paired with one that has the same `key`.
fn surplus<'a>(run: &'a CommandRun, base: &CommandRun, key: fn(&str) -> String) -> Vec<&'a str> {
    let mut unpaired = BTreeMap::<String, usize>::new();
    base.complaints.iter().for_each(|line| *unpaired.entry(key(line)).or_default() += 1);
    let is_left = |line: &&str| {
        unpaired.get_mut(&key(line)).filter(|count| **count > 0).map(|count| *count -= 1).is_none()
    };
    run.complaints.iter().map(String::as_str).filter(is_left).collect()
}

pub(super) fn only_counted(linter: &str) -> String {
    format!(
        "`{linter}` fails on the base too, so only the kinds and the number of its complaints were compared"
    )
}

pub(super) fn worse(linter: &str, run: &CommandRun, base: &CommandRun) -> Reason {
    Reason {
        code: Code::CommandFailed,
        message: format!("`{linter}` finds more fault with the patch than with the base"),
        failures: vec![Failure { name: linter.into(), detail: new_complaints(run, base) }],
    }
}

/// The complaints that `base` lacks, apart from their line numbers and padding. Without any, the end of what `run` printed.
fn new_complaints(run: &CommandRun, base: &CommandRun) -> String {
    let mut new = surplus(run, base, |line| line.replace(|it: char| it.is_ascii_digit() || it == ' ', ""));
    new.truncate(MAX_COMPLAINTS_SHOWN);
    if new.is_empty() { run.tail.clone() } else { new.join("\n") }
}

/// For a command that passes with the patch, and fails with the base's scripts, configuration and tests. If only
/// tests were edited, it has merely found fault with their old text.
pub(super) fn rewritten(
    command: &str,
    original: &CommandRun,
    (checks, evidence): (&[Check], &Evidence),
    findings: &mut Findings,
) -> Option<Reason> {
    let (config, silencers) = (&evidence.edited_config, &evidence.analysis.silencers);
    let all = config.iter().chain(silencers.iter().filter(|it| !config.contains(it)));
    let (allowed, edited): (Vec<_>, Vec<_>) = all.cloned().partition(|path| may_change(checks, path));
    let is_silenced = edited.iter().any(|path| silencers.contains(path));
    let code = if is_silenced { Code::OracleChanged } else { Code::TestChanged };
    findings.allowed_changes.extend(allowed);
    findings.may_change.extend_from_slice(&edited);
    (!edited.is_empty()).then(|| Reason {
        code,
        message: format!("`{command}` passed only as the patch edited {}", name_some(&edited)),
        failures: vec![Failure { name: command.into(), detail: original.tail.clone() }],
    })
}

/// Leave to change every test is not leave for this, so a bare `*` does not give it.
fn may_change(checks: &[Check], path: &str) -> bool {
    let mut patterns = checks.iter().flat_map(|check| &check.may_change);
    patterns.any(|pattern| pattern != "*" && names_test(pattern, path))
}

#[cfg(test)]
mod tests {
    use super::{CommandRun, is_no_worse};

    #[test]
    fn a_complaint_may_move_and_be_renamed_but_not_give_way_to_another_kind() {
        let run =
            |line: &str| CommandRun { exit: Some(1), tail: String::new(), complaints: vec![line.into()] };
        for (base, same, other) in [
            (
                "a.py:1:8: F841 `x` is never used",
                "b.py:70:2: F841 `y` is never used",
                "a.py:1:8: F821 Undefined name `x`",
            ),
            (
                "a.ts(4,2): error TS6133: 'x' is never read",
                "a.ts(9,2): error TS6133: 'y' is never read",
                "a.ts(4,2): error TS2304: Cannot find name 'x'",
            ),
            (
                "a.js: line 3, col 5, Missing semicolon.",
                "b.js: line 4, col 1, Missing semicolon.",
                "a.js: line 3, col 5, 'x' is not defined.",
            ),
            (
                "ERROR: a.ts:3:5 - Missing semicolon",
                "ERROR: b.ts:4:1 - Missing semicolon",
                "ERROR: a.ts:3:5 - Forbidden 'var' keyword",
            ),
            ("     items.map(1) + one", "     items.map(2) + more", "3:1 error Unexpected var no-var"),
        ] {
            assert!(is_no_worse(&run(same), &run(base)), "{same}");
            assert!(!is_no_worse(&run(other), &run(base)), "{other}");
        }
    }
}
