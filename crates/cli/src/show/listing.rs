//! The short outputs: a list of runs, a patch, the doctor's findings and an error.

use jiff::{Timestamp, tz::TimeZone};
use provost::{
    record::{Problem, RunListing, RunState, one_line},
    views::{Finding, Health, Listed},
};
use serde_json::json;

use super::{Screen, Tone, tones};

pub(crate) fn problem(screen: &Screen, problem: &Problem) {
    screen.line(&[(Tone::Bad, "error: "), (Tone::Plain, &problem.message)]);
    if !problem.hint.is_empty() {
        screen.line(&[(Tone::Strong, "hint: "), (Tone::Plain, &problem.hint)]);
    }
}

pub(crate) fn list(screen: &Screen, runs: &[Listed], as_json: bool) {
    let created = |run: &RunListing| Timestamp::from_millisecond(run.created_ms).unwrap_or_default();
    let status =
        |state: &Result<RunState, Problem>| state.as_ref().map_or("damaged", |state| state.status.name());
    if as_json {
        let row = |(run, state): &Listed| {
            let usd = state.as_ref().ok().map(|state| state.total_usage().money.dollars());
            json!({"run": run.id, "status": status(state), "created": created(run).to_string(), "repo": run.repo.to_string_lossy(), "title": run.title, "usd": usd})
        };
        return screen.json(&runs.iter().map(row).collect::<Vec<_>>());
    } else if runs.is_empty() {
        return Screen::stderr().line(&[(
            Tone::Faint,
            "No runs here yet. Start one with `provost run \"GOAL\"`, or try `provost list --all`.",
        )]);
    }
    let (zone, width) =
        (TimeZone::system(), runs.iter().map(|(_, state)| status(state).len()).max().unwrap_or_default());
    let several_repos = runs.iter().any(|(run, _)| run.repo != runs[0].0.repo);
    for (run, state) in runs {
        let tone = state.as_ref().map_or(Tone::Bad, |state| tones::status_tone(state.status));
        let when = created(run).to_zoned(zone.clone()).strftime("  %Y-%m-%d %H:%M  ").to_string();
        let repo = if several_repos { format!("  {}", run.repo.display()) } else { String::new() };
        let (status, title) = (format!("  {:width$}", status(state)), one_line(&run.title, 70));
        screen.line(&[
            (Tone::Strong, run.id.as_str()),
            (tone, &status),
            (Tone::Faint, &when),
            (Tone::Plain, &title),
            (Tone::Faint, &repo),
        ]);
    }
}

/// Byte for byte into a pipe or file, and as coloured text on a terminal.
pub(crate) fn patch(screen: &Screen, patch: &[u8]) {
    if !screen.is_terminal {
        return screen.bytes(patch);
    }
    for line in String::from_utf8_lossy(patch).lines() {
        let tone = match line.as_bytes() {
            [b'd', ..] | [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => Tone::Strong,
            [b'+', ..] => Tone::Good,
            [b'-', ..] => Tone::Bad,
            [b' ', ..] => Tone::Plain,
            _ => Tone::Faint,
        };
        screen.line(&[(tone, line)]);
    }
}

pub(crate) fn findings(screen: &Screen, findings: &[Finding]) {
    for finding in findings {
        let mark = match finding.health {
            Health::Ok => (Tone::Good, "ok      "),
            Health::Warning => (Tone::Warning, "warning "),
            Health::Broken => (Tone::Bad, "broken  "),
        };
        screen.line(&[mark, (Tone::Strong, &format!("{:9}", finding.name)), (Tone::Plain, &finding.message)]);
        if !finding.hint.is_empty() {
            screen.line(&[(Tone::Faint, &format!("{:17}hint: ", "")), (Tone::Plain, &finding.hint)]);
        }
    }
}
