//! Judges the linters that a test script runs beside its tests. None may find more fault than it does with the base.

use super::FourRuns;
use crate::{
    CommandRun,
    acceptance::{
        Code, Evidence, Failure, Reason,
        command::{MAX_COMPLAINTS_SHOWN, is_no_worse, only_counted, rewritten, worse},
        ruling::Ruling,
    },
};

pub(super) fn judge(runs: &FourRuns<'_>, ruling: &mut Ruling, evidence: &Evidence) {
    let (on_base, command) = (&runs.base.run.failed_linters, &runs.check.command);
    // JSHint and TSLint exit with 2 for findings. The others do so when they could not look.
    let has_crashed =
        |name: &str, run: &CommandRun| run.exit > Some(1) && !["jshint", "tslint"].contains(&name);
    let is_tolerated = |name: &str, run: &CommandRun| {
        on_base.get(name).is_some_and(|base| {
            is_no_worse(run, base) || (has_crashed(name, base) && !has_crashed(name, run))
        })
    };
    let mut is_objected = false;
    for (name, run) in &runs.patched.run.failed_linters {
        is_objected |= !is_tolerated(name, run);
        match on_base.get(name) {
            Some(base) if !is_tolerated(name, run) => ruling.reasons.push(worse(name, run, base)),
            Some(base) if has_crashed(name, base) || base.complaints.is_empty() => {
                ruling.not_checked.push(format!(
                    "`{name}` fails on the base with no findings to compare, so it does not judge the patch"
                ));
            }
            Some(_) => ruling.not_checked.push(only_counted(name)),
            None => ruling.reasons.push(Reason {
                code: Code::CommandFailed,
                message: format!("`{name}`, which `{command}` runs, fails with the patch"),
                failures: vec![Failure { name: name.clone(), detail: errors_of(run) }],
            }),
        }
    }
    let mut with_old_settings = runs.base_tests.run.failed_linters.iter().filter(|_| !is_objected);
    if let Some((name, original)) = with_old_settings.find(|(name, run)| !is_tolerated(name, run)) {
        let checks = std::slice::from_ref(runs.check);
        ruling.reasons.extend(rewritten(name, original, (checks, evidence), &mut ruling.findings));
    }
}

/// The end of a linter's output may hold only warnings, which the base has too.
fn errors_of(run: &CommandRun) -> String {
    let errors = run.complaints.iter().filter(|line| line.contains(" error ")).take(MAX_COMPLAINTS_SHOWN);
    let errors = Vec::from_iter(errors.cloned());
    if errors.is_empty() { run.tail.clone() } else { errors.join("\n") }
}
