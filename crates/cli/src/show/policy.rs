//! What `policy check` and `policy diff` found.

use provost::{
    record::{counted, one_line},
    views::{PolicyCheck, PolicyDiff},
};

use super::{Screen, Tone};

pub(crate) fn policy_check(screen: &Screen, check: &PolicyCheck) {
    let what = check
        .files
        .first()
        .map_or("Only the built-in rules are in force".into(), |file| format!("{file} is valid"));
    screen.line(&[(Tone::Good, &what), (Tone::Faint, &format!(" ({:.12})", check.digest))]);
    check
        .warnings
        .iter()
        .for_each(|warning| screen.line(&[(Tone::Warning, "warning "), (Tone::Plain, warning)]));
    for example in &check.examples {
        let (mark, expected) = match example.got == example.expected {
            true => ((Tone::Good, "ok      "), String::new()),
            false => ((Tone::Bad, "wrong   "), format!(", where {} was expected", example.expected.name())),
        };
        screen.line(&[
            mark,
            (Tone::Plain, &format!("{}: {} by {}{expected}", example.name, example.got.name(), example.rule)),
        ]);
    }
    if check.examples.is_empty() {
        screen.line(&[(
            Tone::Faint,
            "No examples were run, so nothing shows that it decides as you mean it to.",
        )]);
    }
}

pub(crate) fn policy_diff(screen: &Screen, diff: &PolicyDiff) {
    for change in &diff.changes {
        let about = if change.arguments.is_null() {
            change.resource.clone()
        } else {
            one_line(&change.arguments.to_string(), 80)
        };
        screen.line(&[
            (Tone::Faint, &format!("{}-{} ", change.run, change.seq)),
            (Tone::Warning, &format!("{} -> {}", change.was.name(), change.would_be.name())),
            (Tone::Plain, &format!(" {} {about}", change.name)),
            (Tone::Faint, &format!(" ({})", change.rule)),
        ]);
    }
    let total = counted(diff.decisions as usize, "recorded decision");
    screen.line(&[(Tone::Strong, &format!("{} of {total} would change.", diff.changes.len()))]);
}
