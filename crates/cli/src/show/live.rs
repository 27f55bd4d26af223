//! Progress while a run goes on: plain lines that scroll, the same in a terminal and in a log.

use std::cell::Cell;

use provost::{
    Progress,
    record::{
        CaseStatus, CheckResult, Ending, JobKind, Lapse, RunId, RunState, Tally, Trial, counted, name_some,
        one_line,
    },
    settings::Uncommitted,
    views::{
        Stage,
        wording::{seconds, tally},
    },
};

use super::{Screen, Tone};

const INDENT: &str = "      ";
const SUBJECT_WIDTH: usize = 64;

pub(crate) struct Live {
    screen: Screen,
    /// A line has been begun and not ended.
    open: Cell<bool>,
    shown: Cell<bool>,
}

impl Live {
    pub(crate) fn new(screen: Screen) -> Self {
        Self { screen, open: Cell::new(false), shown: Cell::new(false) }
    }

    pub(crate) fn show(&self, progress: Progress<'_>) {
        self.shown.set(true);
        match progress {
            Progress::Began { run, state, uncommitted, resumed } => {
                self.began(run, state, uncommitted, resumed)
            }
            Progress::SettingUp(command) => self.line(&[(Tone::Faint, "setup "), (Tone::Plain, command)]),
            Progress::Checking { stage, again } => {
                let what = match stage {
                    Stage::Base => "base".into(),
                    Stage::BaseTests => "patched code, base tests".into(),
                    Stage::NewTests => "base code, patched tests".into(),
                    Stage::Patched => "patched".into(),
                    Stage::Probe(hunk) => format!("without {hunk}"),
                    Stage::Mutant(mutant) => mutant.to_string(),
                    Stage::Comparison(what) => what.into(),
                };
                self.close();
                self.screen.part(&[
                    (Tone::Faint, "check "),
                    (Tone::Plain, &what),
                    (Tone::Faint, if again { ", again: " } else { ": " }),
                ]);
                self.open.set(true);
            }
            Progress::Checked(trial) => {
                let took = if trial.cached { "cached".into() } else { seconds(trial.millis as f64 / 1000.0) };
                let is_partial =
                    |it: &CheckResult| matches!(it, CheckResult::Tests(run) if run.selection.is_some());
                let scope = if trial.results.iter().any(is_partial) { "partial, " } else { "" };
                self.screen
                    .line(&[(Tone::Plain, &results(trial)), (Tone::Faint, &format!(" ({scope}{took})"))]);
                self.open.set(false);
            }
            Progress::Text(text) => {
                for piece in text.split_inclusive('\n') {
                    self.screen.part(&[
                        (Tone::Plain, if self.open.get() { "" } else { INDENT }),
                        (Tone::Faint, piece),
                    ]);
                    self.open.set(!piece.ends_with('\n'));
                }
            }
            Progress::Answered(None) => self.close(),
            Progress::Answered(Some(problem)) => {
                self.line(&[(Tone::Warning, "model "), (Tone::Plain, &one_line(&problem.message, 200))])
            }
            Progress::Calling { tool, subject, state, window } => {
                let (step, call) =
                    (format!("{:>5} ", state.usage.model_calls), one_line(subject, SUBJECT_WIDTH));
                self.line(&[
                    (Tone::Faint, &step),
                    (Tone::Strong, tool),
                    (Tone::Plain, &format!(" {call}")),
                    (Tone::Faint, &meter(state, window)),
                ]);
            }
            Progress::CallFailed(text) => {
                self.line(&[(Tone::Plain, INDENT), (Tone::Warning, &one_line(text, 100))])
            }
            Progress::Sending { verb, sink, destination } => self.line(&[
                (Tone::Faint, &format!("{verb:6}")),
                (Tone::Strong, sink),
                (Tone::Plain, &format!(" {destination}")),
            ]),
            Progress::Sent { confirmed, account } => self.line(&[
                (Tone::Plain, INDENT),
                (if confirmed { Tone::Good } else { Tone::Warning }, &one_line(account, 200)),
            ]),
            Progress::BaseMoved { branch, from, to } => {
                let moved = format!(
                    "{branch} is at {to:.7} and not at {from:.7}; the patch is reapplied and verified again"
                );
                self.line(&[(Tone::Warning, "note  "), (Tone::Plain, &moved)]);
            }
            Progress::Lapsed { request, lapses } => {
                self.line(&[
                    (Tone::Warning, "note  "),
                    (
                        Tone::Plain,
                        &format!("approval {request} no longer applies: {}", Lapse::explain(lapses)),
                    ),
                ]);
            }
            Progress::Note(note) => {
                self.line(&[(Tone::Warning, "note  "), (Tone::Plain, &one_line(note, 300))])
            }
            Progress::Child { run, line } => self.line(&[
                (Tone::Faint, &format!("{INDENT}{run} ")),
                (Tone::Plain, &one_line(line, SUBJECT_WIDTH)),
            ]),
            Progress::Returned { verdict, state } => {
                let round = format!(
                    " (repair round {} of {})",
                    state.usage.repair_rounds, state.terms.limits.repair_rounds
                );
                self.line(&[(Tone::Bad, "refused"), (Tone::Faint, &round)]);
                verdict.reasons.iter().for_each(|reason| {
                    self.line(&[(Tone::Plain, INDENT), (Tone::Plain, &one_line(&reason.message, 300))])
                });
            }
        }
    }

    /// Sets the progress off from what follows.
    pub(crate) fn end(&self) {
        if self.shown.take() {
            self.line(&[]);
        }
    }

    fn began(&self, run: &RunId, state: &RunState, uncommitted: &Uncommitted, resumed: bool) {
        let mut facts: Vec<String> =
            state.base.iter().map(|base| format!("base {:.7}", base.commit)).collect();
        facts.extend(
            state.terms.model.iter().map(|model| {
                if model.api == "script" { "a scripted model".into() } else { model.name.clone() }
            }),
        );
        facts.extend(state.terms.limits.money.map(|limit| format!("at most {limit}")));
        let verb = if resumed { "Taking up run " } else { "Run " };
        self.line(&[
            (Tone::Plain, verb),
            (Tone::Strong, run.as_str()),
            (Tone::Plain, &format!(": {}", facts.join(", "))),
        ]);
        for note in if resumed { Vec::new() } else { opening_notes(state, uncommitted) } {
            self.line(&[(Tone::Warning, "note  "), (Tone::Plain, &note)]);
        }
    }

    fn line(&self, parts: &[(Tone, &str)]) {
        self.close();
        self.screen.line(parts);
    }

    fn close(&self) {
        if self.open.replace(false) {
            self.screen.line(&[]);
        }
    }
}

/// The cost so far, and how full the context is.
fn meter(state: &RunState, window: Option<u64>) -> String {
    let priced = state.terms.model.as_ref().is_some_and(|model| model.price.is_some());
    let context = state.context_tokens.map(|used| match window {
        Some(window) => format!("context {}%", used.saturating_mul(100) / window.max(1)),
        None => format!("context {used} tokens"),
    });
    let parts: Vec<String> =
        priced.then(|| state.usage.money.to_string()).into_iter().chain(context).collect();
    if parts.is_empty() { String::new() } else { format!("  [{}]", parts.join(", ")) }
}

fn results(trial: &Trial) -> String {
    let describe = |result: &CheckResult| match result {
        CheckResult::Tests(run) => match &run.ending {
            Ending::Unavailable(_) => "could not run".into(),
            Ending::Unreadable(_) => "no readable results".into(),
            Ending::Complete if run.cases.is_empty() && run.load_errors.is_empty() => "no tests".into(),
            ending => tally(Tally {
                passed: run.count(CaseStatus::Passed),
                failed: run.count(CaseStatus::Failed) + run.count(CaseStatus::CutOff),
                skipped: run.count(CaseStatus::Skipped) + run.count(CaseStatus::KnownFailure),
                load_errors: run.load_errors.len(),
                complete: *ending == Ending::Complete,
                ..Tally::default()
            }),
        },
        CheckResult::Elsewhere => String::new(),
        CheckResult::Command(run) => {
            run.exit.map_or("out of time".into(), |code| format!("exit code {code}"))
        }
    };
    trial
        .results
        .iter()
        .map(describe)
        .filter(|result: &String| !result.is_empty())
        .collect::<Vec<_>>()
        .join("; ")
}

/// What a person may wrongly take to be part of a run that has just begun.
fn opening_notes(state: &RunState, uncommitted: &Uncommitted) -> Vec<String> {
    let mut notes = Vec::new();
    if !uncommitted.paths.is_empty() {
        let kind = if uncommitted.only_staged { "unstaged change" } else { "uncommitted change" };
        let (changes, paths) = (counted(uncommitted.paths.len(), kind), name_some(&uncommitted.paths));
        let fate = if uncommitted.included { "includes" } else { "does not include" };
        let advice = if uncommitted.included || state.kind() == JobKind::Judge {
            ""
        } else {
            " They stay as they are; --include-uncommitted starts from them."
        };
        notes.push(format!("This run {fate} your {changes} ({paths}).{advice}"));
    }
    if uncommitted.has_unused_settings {
        let note = "The provost.toml in your working tree is not being used, apart from `hide`: settings come from the base \
                    commit. To use it now, pass `--task provost.toml`.";
        notes.push(note.into());
    }
    if state.base.as_ref().is_some_and(|base| state.given_tree() == Some(&base.tree)) {
        let advice = match uncommitted.only_staged {
            true => "`git add` stages a change",
            false => "to judge commits, name an earlier base, as in `--base main`",
        };
        notes.push(format!("The patch is empty, so only the base is tested; {advice}."));
    }
    notes
}
