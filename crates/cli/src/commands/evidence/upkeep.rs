//! Retention and privacy: gc and redact.

use std::io::{self, IsTerminal};

use provost::{
    evidence::{Retention, Target},
    record::{Problem, RunId, counted, decode_text, name_some, read_within},
    settings::{Size, Span},
};

use crate::{
    commands::{Shell, evidence::say},
    show::Tone,
};

const MAX_TEXT_BYTES: usize = 1 << 20;
/// The most kept runs that are named.
const MAX_KEPT: usize = 10;

pub(super) fn gc(
    shell: &Shell<'_>,
    runs: &[String],
    older_than: Option<Span>,
    max_size: Option<Size>,
    dry_run: bool,
) -> Result<u8, Problem> {
    let runs =
        runs.iter().map(|run| shell.provost.runs().find(Some(run), shell.cwd)).collect::<Result<_, _>>()?;
    shell.print(&shell.provost.upkeep().gc(&Retention { older_than, max_size, runs, dry_run })?, |screen, done| {
        let (verb, size) =
            if dry_run { ("Would collect", "would take about") } else { ("Collected", "now takes") };
        if done.collected.len() + done.pruned.len() + done.artifacts + done.folders == 0 {
            say(screen, Tone::Plain, &format!("Nothing is due. The home takes {}.", bytes(done.bytes_after)));
        } else {
            let what = format!(
                "{}, {} and {}",
                counted(done.collected.len(), "run"),
                counted(done.artifacts, "artifact"),
                counted(done.folders, "cached item")
            );
            say(
                screen,
                Tone::Plain,
                &format!(
                    "{verb} {what}. The home took {}, and {size} {}.",
                    bytes(done.bytes_before),
                    bytes(done.bytes_after)
                ),
            );
        }
        if !done.collected.is_empty() {
            say(
                screen,
                Tone::Faint,
                &format!(
                    "These keep their records and reports, but cannot be undone or rewound: {}",
                    named(&done.collected)
                ),
            );
        }
        if !done.pruned.is_empty() {
            let fact = "These keep their transcripts and patches, but without their git objects cannot be resumed or rewound";
            say(screen, Tone::Faint, &format!("{fact}: {}", named(&done.pruned)));
        }
        done.kept
            .iter()
            .take(MAX_KEPT)
            .for_each(|kept| say(screen, Tone::Plain, &format!("Kept {}: {}.", kept.run, kept.why)));
        if done.kept.len() > MAX_KEPT {
            say(
                screen,
                Tone::Plain,
                &format!("Kept {} more, which --json lists.", done.kept.len() - MAX_KEPT),
            );
        }
        if done.over_size {
            say(
                screen,
                Tone::Warning,
                "That is over --max-size. The rest is records, reports, and what unfinished runs need.",
            );
        }
    });
    Ok(0)
}

pub(super) fn redact(
    shell: &Shell<'_>,
    digests: &[String],
    by_text: bool,
    reason: &str,
    dry_run: bool,
) -> Result<u8, Problem> {
    let mut text = String::new();
    if by_text {
        if io::stdin().is_terminal() {
            say(&crate::show::Screen::stderr(), Tone::Faint, "Type the text, then Enter and Ctrl-D:");
        }
        let bytes = read_within("standard input", Ok(io::stdin()), MAX_TEXT_BYTES)?;
        // Its line ends must stay as they are, to be found.
        text = match str::from_utf8(&bytes) {
            Ok(exact) if !exact.contains('\0') => exact.trim_start_matches('\u{feff}').into(),
            _ => decode_text("standard input", &bytes)?,
        };
    }
    let target =
        if by_text { Target::Text(text.trim_end_matches(['\r', '\n'])) } else { Target::Artifacts(digests) };
    shell.print(&shell.provost.upkeep().redact(&target, reason, dry_run)?, |screen, done| {
        let (verb, count) =
            (if dry_run { "Would redact" } else { "Redacted" }, counted(done.artifacts.len(), "artifact"));
        match (&done.artifacts[..], &done.runs[..]) {
            ([], _) => say(screen, Tone::Plain, "No artifact holds that text."),
            (_, []) => say(screen, Tone::Plain, &format!("{verb} {count}.")),
            (_, runs) => say(screen, Tone::Plain, &format!("{verb} {count} of {}.", named(runs))),
        }
        done.not_done.iter().for_each(|fact| say(screen, Tone::Warning, &format!("  - {fact}")));
    });
    Ok(0)
}

fn named(runs: &[RunId]) -> String {
    name_some(&runs.iter().map(RunId::as_str).collect::<Vec<_>>())
}

fn bytes(count: u64) -> String {
    let power = (count.max(1).ilog2() / 10).clamp(1, 4);
    format!("{:.1}{}", count as f64 / 1024_f64.powi(power as i32), ["K", "M", "G", "T"][power as usize - 1])
}
