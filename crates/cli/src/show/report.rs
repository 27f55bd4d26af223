//! A run's report in the terminal.

use provost::{
    Report,
    record::{CheckKind, Failure, OpState, Outcome, Verdict, counted, name_some, one_line},
    views::{Agreement, Child, Operation, Round, Route, Strength, usage, wording},
};

use super::{Screen, Tone, tones};

const LABEL_WIDTH: usize = 13;
const FAILURE_LINES: usize = 6;
const FAILURES_SHOWN: usize = 3;

pub(crate) fn report(screen: &Screen, report: &Report) {
    let repeats_reason = report
        .verdict
        .iter()
        .flat_map(|verdict| &verdict.reasons)
        .any(|reason| reason.message == report.reason);
    let reason = if repeats_reason { String::new() } else { format!(": {}", report.reason) };
    let status = report.status.name().replace('_', " ");
    screen.line(&[
        (Tone::Strong, &format!("Run {} ", report.run)),
        (tones::status_tone(report.status), &status),
        (Tone::Plain, &reason),
    ]);
    let page = Page(screen);
    page.field("Hint", Tone::Plain, Some(&report.hint).filter(|hint| !hint.is_empty()));
    page.field("Goal", Tone::Plain, report.goal.as_ref().map(|goal| one_line(goal, 200)));
    if let Some(verdict) = &report.verdict {
        page.verdict(verdict);
    }
    let patch = format!("{}: {}", counted(report.changed.len(), "file"), name_some(&report.changed));
    page.field("Patch", Tone::Plain, Some(patch).filter(|_| !report.changed.is_empty()));
    let judged_nothing = report.goal.is_none() && report.verdict.is_some() && report.changed.is_empty();
    page.field("Patch", Tone::Warning, judged_nothing.then_some("empty: no file differs from the base"));
    for (index, operation) in report.operations.iter().enumerate() {
        page.operation(if index == 0 { "Operations" } else { "" }, operation);
    }
    let round = |round: &Round| {
        let pushed = round.commit.as_ref().map_or("no commit".into(), |commit| format!("{commit:.12}"));
        let cause = format!("{:?}", round.cause).to_lowercase();
        format!(
            "{}  {cause}  {pushed}  {}",
            round.number,
            one_line(round.summary.as_deref().unwrap_or_default(), 60)
        )
    };
    page.field("Rounds", Tone::Plain, report.rounds.iter().filter(|_| report.rounds.len() > 1).map(round));
    let child = |child: &Child| {
        format!("{}  {}  {}", child.run, child.status.name().replace('_', " "), one_line(&child.goal, 60))
    };
    page.field("Agreement", Tone::Plain, report.agreement.iter().flat_map(agreement));
    page.field("Attempts", Tone::Plain, report.comparison.iter().flat_map(|comparison| comparison.lines()));
    let attempts = || report.comparison.iter().flat_map(|comparison| &comparison.attempts);
    let others = report.children.iter().filter(|child| attempts().all(|attempt| attempt.run != child.run));
    page.field("Children", Tone::Plain, others.map(child));
    page.field("Network", Tone::Plain, routes(report));
    page.field("Not checked", Tone::Warning, report.verdict.iter().flat_map(|verdict| &verdict.not_checked));
    page.field("Not done", Tone::Warning, &report.not_done);
    match report.verdict.as_ref().and_then(|verdict| verdict.answer.as_ref()) {
        Some(answer) if report.summary.as_ref() == Some(&answer.text) => {
            page.field("Answer", Tone::Plain, [&answer.text])
        }
        _ => page.field(
            "Worker says",
            Tone::Faint,
            report.summary.as_ref().map(|summary| format!("{summary:.2000}")),
        ),
    }
    page.field("Used", Tone::Plain, usage(report));
    page.field("Limits", Tone::Faint, limits(report));
    for approval in &report.approvals {
        page.field("To approve", Tone::Strong, [&approval.action]);
        page.field("", Tone::Faint, [format!("request {}, until {}", approval.id, approval.expires)]);
    }
    page.field("Question", Tone::Strong, &report.question);
    page.field("Next", Tone::Strong, &report.next);
}

fn kind(kind: CheckKind) -> &'static str {
    match kind {
        CheckKind::Tests => "Tests",
        CheckKind::Command => "Command",
        CheckKind::Http => "HTTP",
        CheckKind::Browser => "Browser",
        CheckKind::Judge => "Opinion",
        CheckKind::Custom => "Check",
        CheckKind::Person => "Sign-off",
    }
}

fn agreement(found: &Agreement) -> Vec<String> {
    let (share, (least, most)) = (found.agreement * 100.0, found.interval);
    let kappa = found.kappa.map(|kappa| format!(", kappa {kappa:.2}")).unwrap_or_default();
    let whose = if found.scripted { "a scripted model" } else { &found.model };
    let head = format!(
        "{share:.0}% of {} for {whose} (95% interval {:.0} to {:.0}){kappa}",
        counted(found.examples, "example"),
        least * 100.0,
        most * 100.0
    );
    let misses =
        [("wrongly yes", &found.false_yes), ("wrongly no", &found.false_no), ("unclear", &found.unclear)];
    let line = |(what, lines): (&str, &Vec<usize>)| {
        let lines: Vec<_> = lines.iter().map(|line| format!("line {line}")).collect();
        (!lines.is_empty()).then(|| format!("{what}: {}", name_some(&lines)))
    };
    [head].into_iter().chain(misses.into_iter().filter_map(line)).collect()
}

fn routes(report: &Report) -> Vec<String> {
    let hosts = |route| {
        report.routes.iter().filter(move |known| known.route == route).map(|known| known.host.as_str())
    };
    let kinds = [(Route::Brokered, "brokered"), (Route::Tunnelled, "tunnelled"), (Route::Refused, "refused")];
    let used = kinds
        .into_iter()
        .map(|(route, name)| (name, hosts(route).collect::<Vec<_>>()))
        .filter(|(_, hosts)| !hosts.is_empty());
    let rules: Vec<&String> = report.routes.iter().flat_map(|route| &route.allowed_by).collect();
    let advice =
        (!rules.is_empty()).then(|| format!("to allow those, add allow_hosts = {rules:?} under [sandbox]"));
    used.map(|(name, hosts)| format!("{name}: {}", name_some(&hosts))).chain(advice).collect()
}

/// `--json` says why each is as it is.
fn limits(report: &Report) -> Vec<String> {
    let own = report.limits.iter().map(|limit| (limit.name, limit.strength));
    let all: Vec<_> = own.chain(report.sandbox.iter().map(|cap| (cap.name.as_str(), cap.strength))).collect();
    let line = |(strength, label)| {
        let mut names = Vec::new();
        for (name, _) in all.iter().filter(|(_, found)| *found == strength) {
            names.extend(Some(*name).filter(|name| !names.contains(name)));
        }
        (!names.is_empty()).then(|| format!("{label}: {}", names.join(", ")))
    };
    let kinds =
        [(Strength::Hard, "hard"), (Strength::BestEffort, "best-effort"), (Strength::Absent, "not in force")];
    kinds.into_iter().filter_map(line).collect()
}

struct Page<'a>(&'a Screen);

impl Page<'_> {
    /// Lines under a label, which is left out if there are none.
    fn field(&self, mut label: &str, tone: Tone, texts: impl IntoIterator<Item = impl AsRef<str>>) {
        for text in texts {
            for line in text.as_ref().lines() {
                self.0.line(&[(Tone::Faint, &format!("  {label:LABEL_WIDTH$}")), (tone, line)]);
                label = "";
            }
        }
    }

    fn verdict(&self, verdict: &Verdict) {
        self.field("Verdict", tones::outcome_tone(verdict.outcome), [verdict.outcome.label()]);
        for (index, reason) in verdict.reasons.iter().enumerate() {
            self.field(if index == 0 { "Because" } else { "" }, Tone::Plain, [&reason.message]);
            self.failures(&reason.failures);
        }
        if verdict.outcome == Outcome::CouldNotRun {
            return;
        }
        if let Some(proof) = wording::proof(verdict) {
            self.field("Evidence", Tone::Plain, [proof]);
            if let Some(first) = verdict.findings.original_failures.get(..1) {
                self.field("", Tone::Faint, ["On the base:"]);
                self.failures(first);
            }
        }
        self.field("Coverage", Tone::Plain, wording::coverage(verdict));
        for check in &verdict.checks {
            let Some(grid) = &check.grid else {
                self.field(
                    kind(check.kind),
                    Tone::Plain,
                    [format!("{} ({})", check.command, check.outcome.label())],
                );
                continue;
            };
            self.field(kind(check.kind), Tone::Plain, [&check.command]);
            let rows = wording::rows(grid);
            let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or_default();
            self.field(
                "",
                Tone::Plain,
                rows.iter().map(|(name, counts)| format!("  {name:width$}  {counts}")),
            );
        }
        self.field(
            "",
            Tone::Plain,
            verdict.checks.iter().any(|check| check.grid.is_some()).then(|| wording::regressions(verdict)),
        );
        self.field(
            "Edited tests",
            Tone::Warning,
            (!verdict.edited_tests.is_empty()).then(|| name_some(&verdict.edited_tests)),
        );
        self.field(
            "Probe",
            Tone::Plain,
            verdict
                .unnoticed_hunks
                .as_ref()
                .filter(|hunks| hunks.is_empty())
                .map(|_| "some test notices every hunk"),
        );
        let has_survivors = verdict.surviving_mutants.as_ref().is_none_or(|mutants| !mutants.is_empty());
        self.field("Mutants", Tone::Plain, (!has_survivors).then_some("none survived"));
        self.field("Bound to", Tone::Plain, [wording::environment(verdict)]);
        self.field(
            "",
            Tone::Plain,
            verdict.revisions.iter().map(|seen| format!("revision {:.12} at {}", seen.revision, seen.url)),
        );
        let count = verdict.screenshots.len();
        self.field(
            "Screenshots",
            Tone::Plain,
            (count > 0).then(|| format!("{count}; `provost screenshots --out DIR` saves them")),
        );
    }

    fn operation(&self, label: &str, operation: &Operation) {
        let what =
            operation.undoes.as_ref().map_or(operation.kind.clone(), |undone| format!("undo of {undone}"));
        let state = if operation.undone { "confirmed, then undone" } else { operation.state.name() };
        let made: String = operation
            .resource
            .iter()
            .chain(&operation.duplicates)
            .map(|resource| format!("  {resource}"))
            .collect();
        let is_well = matches!(operation.state, OpState::Confirmed | OpState::Planned)
            && operation.duplicates.is_empty();
        self.field(
            label,
            if is_well { Tone::Plain } else { Tone::Warning },
            [format!("{}  {what}: {state}{made}", operation.id)],
        );
        let account = operation.account.as_ref().filter(|_| operation.state != OpState::Confirmed);
        self.field("", Tone::Faint, account.map(|account| format!("  {account:.400}")));
    }

    fn failures(&self, failures: &[Failure]) {
        for failure in failures.iter().filter(|failure| !failure.detail.is_empty()).take(FAILURES_SHOWN) {
            let lines = wording::telling_lines(&failure.detail, FAILURE_LINES);
            self.field("", Tone::Faint, [format!("  {}", failure.name)]);
            self.field("", Tone::Faint, lines.iter().map(|line| format!("  | {line:.160}")));
        }
    }
}
