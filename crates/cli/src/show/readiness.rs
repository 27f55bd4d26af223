//! What `setup` found: the plan, the counts, each test that is red, and whether a run could start.

use std::{cmp::Reverse, collections::BTreeMap};

use provost::{
    record::{CaseStatus, Ending, TestRun, counted, one_line},
    views::{CheckSummary, Readiness, Source, wording::telling_lines},
};

use super::{Screen, Tone};

const ERROR_WIDTH: usize = 100;
const MAX_SKIP_REASONS: usize = 3;

pub(crate) fn readiness(screen: &Screen, found: &Readiness) {
    let say = |label: &str, tone, text: &str| {
        for (index, line) in text.lines().enumerate() {
            screen.line(&[
                (Tone::Faint, &format!("  {:11}", if index == 0 { label } else { "" })),
                (tone, line),
            ]);
        }
    };
    screen.line(&[if found.ready { (Tone::Good, "Ready") } else { (Tone::Bad, "Not ready") }]);
    say("Toolchains", Tone::Plain, &found.toolchains.join(", "));
    say("Set-up", Tone::Plain, found.setup.as_deref().unwrap_or_default());
    for provided in &found.dependencies {
        let (tone, how) = match provided.source {
            Source::Machine => (Tone::Plain, "this machine has them all"),
            Source::Installed => (Tone::Plain, "installed"),
            Source::Cached => (Tone::Plain, "installed earlier"),
            Source::Failed => (Tone::Warning, "could not be installed"),
        };
        say("Packages", tone, &format!("{}: {how}", provided.what));
        // Where it blocks a run, the obstacle has the installer's words.
        if provided.source == Source::Failed && found.ready {
            say("", Tone::Faint, &format!("The installer {}", provided.detail));
        }
    }
    say("Services", Tone::Plain, &found.services.join(", "));
    for check in &found.checks {
        let place = if check.dir.is_empty() { String::new() } else { format!(" (in {})", check.dir) };
        say("Check", Tone::Strong, &format!("{}{place}", check.command));
        say("", Tone::Plain, &counts(check));
        for (index, (id, error)) in check.red().enumerate() {
            let mut lines = error.lines().filter(|line| !line.trim_start().starts_with("at "));
            let named = lines.rfind(|line| line.contains("Error:") || line.contains("Error ["));
            let error = one_line(named.or(telling_lines(error, 1).pop()).unwrap_or_default(), ERROR_WIDTH);
            say(if index == 0 { "Red" } else { "" }, Tone::Warning, &format!("{id}: {error}"));
        }
        say("Skipped", Tone::Faint, &check.tests.as_ref().map(reasons_for_skips).unwrap_or_default());
    }
    found.lacks.iter().filter(|_| found.ready).for_each(|lack| say("Missing", Tone::Warning, &lack.message));
    if found.ready
        && found.checks.iter().flat_map(|check| &check.tests).all(|run| run.count(CaseStatus::Passed) == 0)
    {
        say(
            "Warning",
            Tone::Warning,
            "No test passes. Unless that is what a run is to mend, the set-up is not whole.",
        );
    }
    if !found.unrun_members.is_empty() {
        let members = found.unrun_members.join(", ");
        say(
            "Not run",
            Tone::Warning,
            &format!("{members}\nA patch to one of these needs review, unless a [[check]] runs its tests."),
        );
    }
    found
        .limits
        .iter()
        .filter(|it| !it.contains("could not be installed"))
        .for_each(|it| say("Note", Tone::Faint, it));
    for proposal in &found.proposals {
        say(
            "Proposed",
            Tone::Plain,
            &format!("For provost.toml, going by {}:\n{}", proposal.because, proposal.toml),
        );
    }
    for obstacle in &found.obstacles {
        say("Blocked", Tone::Bad, &obstacle.message);
        say("", Tone::Plain, &obstacle.hint);
    }
    if let Some(file) = &found.repaired {
        say("Next", Tone::Strong, "read this, and commit it as provost.toml:");
        return screen.line(&[(Tone::Plain, &format!("\n{}", file.trim_end()))]);
    }
    match (found.ready, found.settings_are_uncommitted) {
        (true, true) => say("Next", Tone::Strong, "commit provost.toml, which runs read from their base"),
        (true, false) => {
            say("Next", Tone::Strong, "provost run \"GOAL\", or provost verify to judge your own change")
        }
        (false, _) => {}
    }
}

/// The most common reasons for which tests were skipped, one to a line.
fn reasons_for_skips(run: &TestRun) -> String {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for case in run.cases.values().filter(|case| case.status == CaseStatus::Skipped) {
        *counts.entry(one_line(&case.detail, ERROR_WIDTH)).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts.into_iter().filter(|(reason, _)| !reason.is_empty()));
    counts.sort_by_key(|(_, count)| Reverse(*count));
    let shown = counts.iter().take(MAX_SKIP_REASONS);
    shown.map(|(reason, count)| format!("{}: {reason}\n", counted(*count, "test"))).collect()
}

fn counts(check: &CheckSummary) -> String {
    let Some(run) = &check.tests else {
        return check.exit.map_or("ran out of time".into(), |code| format!("exit code {code}"));
    };
    let (passed, skipped) =
        (run.count(CaseStatus::Passed), run.count(CaseStatus::Skipped) + run.count(CaseStatus::KnownFailure));
    let counts = format!("{passed} passed, {} failed, {skipped} skipped", check.red().count());
    match &run.ending {
        Ending::CutShort(why) => format!("{counts}, and then {why}"),
        Ending::Complete | Ending::Unreadable(_) | Ending::Unavailable(_) => counts,
    }
}
