//! What held in each drill, and what it cannot show.

use provost::record::counted;
use provost_drill::Outcome;

use super::{Screen, Tone};

pub(crate) fn drill(screen: &Screen, outcome: &Outcome) {
    let mark = match (outcome.held, &outcome.error) {
        (true, _) => (Tone::Good, "held    "),
        (false, Some(_)) if outcome.checks.iter().all(|check| check.held) => (Tone::Bad, "not run "),
        (false, _) => (Tone::Bad, "FAILED  "),
    };
    let aside = format!("  ({}, {:.1} s)", outcome.name, outcome.seconds);
    screen.line(&[mark, (Tone::Strong, outcome.title), (Tone::Faint, &aside)]);
    for check in &outcome.checks {
        let mark = if check.held { (Tone::Good, "        yes ") } else { (Tone::Bad, "        NO  ") };
        screen.line(&[mark, (Tone::Plain, &check.claim)]);
    }
    if let Some(error) = &outcome.error {
        screen.line(&[(Tone::Bad, "        error: "), (Tone::Plain, error)]);
    }
    screen.line(&[(Tone::Faint, &format!("        It cannot show {}.\n", outcome.cannot_show))]);
}

pub(crate) fn drills(screen: &Screen, outcomes: &[Outcome]) {
    let held = outcomes.iter().filter(|outcome| outcome.held).count();
    let tone = if held == outcomes.len() { Tone::Good } else { Tone::Bad };
    screen.line(&[(tone, &format!("{held} of {} held.", counted(outcomes.len(), "drill")))]);
    let limits = "The worker was a script and the services were stand-ins. Your own settings, policy and runs took no part.";
    screen.line(&[(Tone::Faint, limits)]);
    if outcomes.iter().any(|outcome| outcome.error.is_some()) {
        screen.next("provost doctor");
    }
}
