//! Shows what relied on something bad, and carries out one of the repairs by the command that it stands for.

use provost::{
    Harness,
    evidence::graph::{Finding, Impact, Remedy, words},
    record::{ErrorCode, OpState, Problem, counted, name_some},
    views::Operation,
};
use serde_json::{Value, json};

use crate::{
    args::RepairKind,
    commands::{
        REFUSED, Shell,
        evidence::{say, views::unreadable},
        exit_code,
    },
    show::{Screen, Tone},
};

pub(super) fn impact(
    shell: &Shell<'_>,
    bad: Option<&str>,
    apply: Option<&str>,
    kind: Option<RepairKind>,
) -> Result<u8, Problem> {
    let (names, impact) = shell.provost.runs().impact(bad)?;
    match apply {
        Some(id) => repair(shell, &impact, id, kind),
        None => {
            shell.print(&report(&names, &impact), |screen, _| show(screen, &names, bad.is_some(), &impact));
            Ok(0)
        }
    }
}

/// Shows what relied on a memory or, if there is a `json` report, adds that to it.
pub(crate) fn after_retraction(
    provost: &Harness,
    memory: &str,
    json: Option<&mut Value>,
) -> Result<(), Problem> {
    let (names, impact) = provost.runs().impact(Some(memory))?;
    match json {
        Some(json) => json["impact"] = report(&names, &impact),
        None => show(&Screen::stdout(), &names, true, &impact),
    }
    Ok(())
}

fn report(names: &[String], impact: &Impact) -> Value {
    let mut report = json!(impact);
    report["bad"] = json!(names);
    report
}

fn kind_of(remedy: Remedy) -> Option<RepairKind> {
    match remedy {
        Remedy::VerifyAgain => Some(RepairKind::VerifyAgain),
        Remedy::Rewind { .. } => Some(RepairKind::Rewind),
        Remedy::Compensate => Some(RepairKind::Compensate),
        Remedy::AskAPerson => None,
    }
}

fn show(screen: &Screen, names: &[String], was_named: bool, impact: &Impact) {
    let names: Vec<String> = names.iter().map(|name| format!("{name:.16}")).collect();
    let Some(first) = names.first() else {
        return say(
            screen,
            Tone::Plain,
            "No memory has been retracted. Name a memory, an artifact or a record to see what relied on it.",
        );
    };
    let (relied, examined) = (impact.runs.len(), counted(impact.runs_examined, "run"));
    say(screen, Tone::Strong, &format!("{relied} of {examined} relied on {}.", name_some(&names)));
    if relied > 0 && impact.findings.is_empty() {
        say(screen, Tone::Plain, "No claim or effect that did so still stands.");
    }
    let command = if was_named { format!("provost impact {first}") } else { "provost impact".into() };
    impact.findings.iter().for_each(|found| finding(screen, found, &command));
    if !impact.possible.is_empty() {
        say(
            screen,
            Tone::Warning,
            "\nThese start from a tree that one of those runs made, so they may hold its work:",
        );
        impact.possible.iter().for_each(|found| finding(screen, found, &command));
    }
    unreadable(&impact.unreadable);
}

fn finding(screen: &Screen, finding: &Finding, impact: &str) {
    screen.line(&[
        (Tone::Strong, &format!("\n{} {}", words(finding.kind), finding.id)),
        (Tone::Plain, &format!("  {}", finding.label)),
    ]);
    finding.repaired.iter().for_each(|repaired| say(screen, Tone::Plain, &format!("  already {repaired}")));
    for (place, repair) in finding.repairs.iter().enumerate() {
        let name = words(&json!(repair)["kind"]);
        let choice = if place == 0 { String::new() } else { format!(" --repair {}", name.replace(' ', "-")) };
        say(screen, Tone::Plain, &format!("  {name}: {}", repair.what));
        say(
            screen,
            Tone::Faint,
            &format!(
                "    {}",
                repair.command.clone().unwrap_or(format!("{impact} --apply {}{choice}", finding.id))
            ),
        );
    }
}

fn repair(shell: &Shell<'_>, impact: &Impact, id: &str, kind: Option<RepairKind>) -> Result<u8, Problem> {
    let refuse = |why: &str, hint: &str| Problem::new(ErrorCode::NoRepair, format!("{id} {why}"), hint);
    let Some(finding) = impact.findings.iter().find(|finding| finding.id == id) else {
        return Err(match impact.possible.iter().any(|finding| finding.id == id) {
            true => refuse(
                "is linked only by an inferred edge, which never triggers a repair",
                "judge it yourself, and use `provost undo` or `provost rewind`",
            ),
            false => refuse("is not among what relied on that", "leave out --apply to see what is"),
        });
    };
    let repair = finding.repairs.iter().find(|repair| kind.is_none() || kind_of(repair.remedy) == kind);
    let repair = repair
        .ok_or_else(|| refuse("has no such repair to apply", "leave out --apply to see those that it has"))?;
    let cwd = shell.cwd;
    match (repair.remedy, &finding.run) {
        (Remedy::VerifyAgain, Some(run)) => shell.work(cwd, |session| session.verify_again(run)),
        (Remedy::Rewind { step }, Some(run)) => {
            Ok(shell.carry(cwd, |session| session.rewind(run, step))?.err().unwrap_or(0))
        }
        (Remedy::Compensate, _) => {
            let undone = shell.carry(cwd, |session| session.undo(&[id.into()]).map(|(run, _)| run))?;
            Ok(undone.map_or_else(
                |code| code,
                |report| {
                    let has_undone = |undo: &Operation| {
                        undo.undoes.as_deref() == Some(id) && undo.state == OpState::Confirmed
                    };
                    match report.operations.iter().any(has_undone) {
                        true => 0,
                        false if report.status.is_final() => REFUSED,
                        false => exit_code(report.status),
                    }
                },
            ))
        }
        (Remedy::AskAPerson, _) | (_, None) => Err(refuse(
            &format!("needs a person: {}", repair.what),
            &repair.command.as_ref().map(|command| format!("see `{command}`")).unwrap_or_default(),
        )),
    }
}
