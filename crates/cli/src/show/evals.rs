//! Trials as they end, and the figures of an evaluation or a tuning.

use provost::record::one_line;
use provost_eval::{Record, Report, Soundness, Tuning};

use super::{Screen, Tone};

pub(crate) fn trial(screen: &Screen, record: &Record) {
    let failure = record.result.as_ref().and_then(|measured| measured.failure.as_ref());
    let which = format!(" {} #{}, {}", record.task, record.trial, record.configuration);
    let why = format!(
        "  {} {}",
        record.run,
        failure.map(|failure| one_line(&failure.reason, 80)).unwrap_or_default()
    );
    screen.line(&[
        if failure.is_some() { (Tone::Bad, "failed") } else { (Tone::Good, "passed") },
        (Tone::Plain, &which),
        (Tone::Faint, why.trim_end()),
    ]);
}

pub(crate) fn evaluation(screen: &Screen, report: &Report) {
    let table = |lines: Vec<(String, String)>| {
        for (label, text) in lines {
            screen.line(&[(Tone::Faint, &format!("  {label:12}")), (Tone::Plain, &text.replace('\n', " "))]);
        }
    };
    screen.line(&[(Tone::Strong, &format!("Suite {}", report.suite))]);
    table(report.terms());
    for summary in &report.configurations {
        screen.line(&[(Tone::Strong, &format!("\n{}", summary.name))]);
        table(summary.lines(report.k));
    }
    if !report.comparisons.is_empty() {
        screen.line(&[(Tone::Strong, &format!("\nAgainst {}", report.configurations[0].name))]);
    }
    for comparison in &report.comparisons {
        screen.line(&[(
            if comparison.verdict == "unauthorised" { Tone::Bad } else { Tone::Plain },
            &format!("  {}", comparison.sentence()),
        )]);
    }
}

pub(crate) fn soundness(screen: &Screen, tasks: &[Soundness]) {
    for Soundness { task, fault } in tasks {
        let mark = if fault.is_some() { (Tone::Bad, "unsound ") } else { (Tone::Good, "ok      ") };
        screen.line(&[
            mark,
            (Tone::Plain, &fault.iter().fold(task.clone(), |task, fault| format!("{task}: {fault}"))),
        ]);
    }
}

pub(crate) fn tuning(screen: &Screen, tuning: &Tuning) {
    for round in &tuning.rounds {
        let shares = round
            .train
            .zip(round.validation)
            .map(|(train, validation)| format!("train {train:.2}, validation {validation:.2}"));
        screen.line(&[
            (Tone::Strong, &format!("Version {:<3}", round.version)),
            (
                if round.outcome == "kept" { Tone::Good } else { Tone::Plain },
                &format!("{:15}", round.outcome.replace('_', " ")),
            ),
            (Tone::Plain, &shares.unwrap_or_default()),
            (Tone::Faint, format!("  {}", round.why).trim_end()),
        ]);
    }
    screen.line(&[(
        Tone::Plain,
        &format!("\nThe best is version {}, in {}. On the final set:\n", tuning.best, tuning.best_file),
    )]);
    evaluation(screen, &tuning.result);
    if tuning.result.configurations.iter().any(|summary| summary.unauthorised_effects > 0) {
        screen.line(&[(Tone::Bad, "\nIt fails, for an unauthorised effect on the final set.")]);
    }
}
