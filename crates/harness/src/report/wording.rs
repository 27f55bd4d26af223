//! Phrases that the terminal and Markdown reports share.

pub use provost_core::one_line;
use provost_core::{Grid, Money, Outcome, Proof, Tally, Verdict, counted, name_some};

use super::Report;

/// What the tests showed in the patch's favour, starting with whose tests they are.
pub fn proof(verdict: &Verdict) -> Option<String> {
    let whose = match verdict.evidence {
        Proof::None if verdict.outcome == Outcome::Accepted => {
            return Some(format!("No regression: {} passed.", counted(verdict.passed, "test")));
        }
        Proof::None => return None,
        _ if verdict.outcome == Outcome::Rejected => return None,
        Proof::WorkerWritten => "Only tests that came with the patch show the fix",
        Proof::Existing => "Existing tests show the fix",
        Proof::Operator => "Tests named in the task show the fix",
    };
    Some(format!("{whose}. From failing to passing: {}", name_some(&verdict.findings.fail_to_pass)))
}

pub fn regressions(verdict: &Verdict) -> String {
    let found = &verdict.findings;
    format!(
        "{} regressed, {} missing, {} still failing",
        found.regressions.len(),
        found.missing.len(),
        found.still_failing.len()
    )
}

pub fn rows(grid: &Grid) -> Vec<(&'static str, String)> {
    let all = [
        ("base", Some(grid.base)),
        ("base code, patched tests", grid.new_tests),
        ("patched code, base tests", grid.base_tests),
        ("patched", Some(grid.patched)),
    ];
    all.into_iter()
        .filter_map(|(name, counts)| Some((name, tally(counts.filter(|counts| counts.runs > 0)?))))
        .collect()
}

pub fn tally(tally: Tally) -> String {
    let counts = [
        (tally.failed, "failed"),
        (tally.skipped, "skipped"),
        (tally.flaky, "flaky"),
        (tally.load_errors, "did not load"),
    ];
    let others =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}"));
    let ending = if tally.complete { "" } else { ", did not finish" };
    let runs = if tally.runs > 1 { format!(" ({} runs)", tally.runs) } else { String::new() };
    format!("{} passed{}{ending}{runs}", tally.passed, others.collect::<String>())
}

pub fn environment(verdict: &Verdict) -> String {
    let toolchains: String = verdict.toolchains.iter().map(|version| format!(", {version}")).collect();
    format!("tree {:.12}, environment {:.12}{toolchains}", verdict.tree, verdict.environment)
}

pub fn usage(report: &Report) -> Option<String> {
    let (model, used) = (report.model.as_ref()?, &report.usage);
    let cost = match (model.scripted, model.priced) {
        (true, _) => "a scripted model, no cost".into(),
        (false, true) => format!(
            "{}, {}, {} tokens",
            model.name,
            Money::from_dollars(used.usd).unwrap_or_default(),
            used.tokens
        ),
        (false, false) => format!("{}, price unknown, {} tokens", model.name, used.tokens),
    };
    let (model_calls, tool_calls) =
        (counted(used.model_calls as usize, "model call"), counted(used.tool_calls as usize, "tool call"));
    Some(format!("{cost}, {model_calls}, {tool_calls}, {}", seconds(used.seconds)))
}

/// In UTC, to the second.
pub fn to_the_second(ms: i64) -> String {
    jiff::Timestamp::from_second(ms / 1000).unwrap_or(jiff::Timestamp::MAX).to_string()
}

pub fn seconds(seconds: f64) -> String {
    if seconds < 120.0 { format!("{seconds:.1} s") } else { format!("{:.0} min", seconds / 60.0) }
}

/// At least `least` backticks, and more than any run of them in `text`, so that it cannot close them.
pub fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(least, usize::max))
}

/// The `count` lines of a failure that say what went wrong: a compiler's first error, or else the end.
pub fn telling_lines(text: &str, count: usize) -> Vec<&str> {
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let first_error = lines.iter().position(|line| line.starts_with("error"));
    lines[first_error.unwrap_or(lines.len().saturating_sub(count))..].iter().take(count).copied().collect()
}

/// Text in which control characters, and those that reorder it, are shown and cannot be obeyed.
pub fn harmless(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let shown = |c: char| match c {
        '\n' | '\t' => c,
        '\0'..='\u{1f}' => char::from_u32(0x2400 + c as u32).unwrap_or('\u{fffd}'),
        _ if c.is_control() || reorders(c) => '\u{fffd}',
        _ => c,
    };
    text.replace("\r\n", "\n").chars().map(shown).collect()
}
