//! The one message that a context begins with again: after a compaction, or each time that a hosted agent
//! is started. What the journal shows is kept apart from what a model has only said.

use std::fmt::Write;

use provost_core::{Digest, OpState, RunState, Strategy, Verdict, name_some, one_line};
use provost_home::stored::EffectRequest;
use provost_journal::{Error, Journal};

use crate::{
    context::dossier::{Dossier, Step},
    wording::telling_lines,
};

const MAX_NAMED_FILES: usize = 100;
const MAX_NAMED_EFFECTS: usize = 50;
/// How much of an old result, and of the worker's old words, is quoted.
const GIST_CHARS: usize = 120;
const MAX_QUOTED_WORDS: usize = 8;
const SUMMARISED_STEPS: usize = 10;
/// The least that is quoted of anything that is quoted at length.
const MIN_QUOTE_BYTES: usize = 300;

/// What an opening is made from, besides the dossier.
pub struct Facts<'a> {
    pub journal: &'a Journal,
    pub state: &'a RunState,
    /// The files that differ from the base now.
    pub changed: &'a [String],
    pub strategy: Strategy,
    pub target_bytes: usize,
}

impl Dossier {
    /// The task and people's words are whole, whatever the target.
    pub fn opening(&self, facts: &Facts<'_>) -> Result<String, Error> {
        let (journal, target) = (facts.journal, facts.target_bytes);
        let mut known = self.facts(facts)?;
        let latest = self.steps.range(self.steps.len().saturating_sub(self.latest)..);
        known.push_str("\n## The latest observations\n");
        for step in latest {
            let _ = writeln!(
                known,
                "--- {}\n{}",
                step.call,
                quote(journal, step.result, target / 3 / self.latest)?
            );
        }
        known += &self.section(journal, "", &self.news)?;
        known.push_str(next_action(self, facts.state));

        let mut text = self.task_text(journal)?;
        text.push_str("\n# Your earlier context has been compacted\n`recall` fetches any output by its digest, or searches all of it.\n");
        text += &self.hypotheses(facts)?;
        text += &self.older_steps(facts, target.saturating_sub(text.len() + known.len()))?;
        Ok(text + &known)
    }

    /// What a hosted agent is started with.
    pub fn prompt(&self, journal: &Journal, state: &RunState) -> Result<String, Error> {
        let mut text = self.task_text(journal)?;
        if state.usage.model_calls > 0 {
            text.push_str("\n# Earlier work\nYou have worked on this before, and the files are as you left them; `git status` shows them.\n");
            text += &effects(journal, state)?;
            text += &self.section(journal, "\n## Why it was sent back\n", self.rejection.as_slice())?;
            text += &self.section(journal, "", &self.news)?;
        }
        Ok(text)
    }

    fn task_text(&self, journal: &Journal) -> Result<String, Error> {
        let briefing = self.briefing.map(|digest| journal.text(digest)).transpose()?.unwrap_or_default();
        Ok(briefing + &self.section(journal, "\n# What people have said since\n", &self.people)?)
    }

    fn section(&self, journal: &Journal, heading: &str, texts: &[Digest]) -> Result<String, Error> {
        let body: String =
            texts.iter().map(|text| Ok(journal.text(*text)? + "\n")).collect::<Result<_, Error>>()?;
        Ok(if body.is_empty() { body } else { format!("{heading}{body}") })
    }

    fn hypotheses(&self, facts: &Facts<'_>) -> Result<String, Error> {
        let said: String = match (facts.strategy, self.narrative) {
            (Strategy::Handoff, _) => String::new(),
            (Strategy::Summarise, Some(narrative)) => {
                quote(facts.journal, narrative, facts.target_bytes / 4)?
            }
            _ => {
                let spoken =
                    self.steps.iter().rev().map(|step| step.words.as_str()).filter(|words| !words.is_empty());
                spoken.take(MAX_QUOTED_WORDS).fold(String::new(), |later, words| format!("{words}\n{later}"))
            }
        };
        // Quoted line by line, so that nothing in it can pose as one of the sections that follow.
        let quoted: String = said.lines().map(|line| format!("> {line}\n")).collect();
        let heading = "\n## Hypotheses\nA model said this, and nobody has checked it. Where it differs from the facts below, they hold.\n";
        Ok(if quoted.is_empty() { quoted } else { format!("{heading}{quoted}") })
    }

    fn older_steps(&self, facts: &Facts<'_>, room_bytes: usize) -> Result<String, Error> {
        let most = match facts.strategy {
            Strategy::Handoff => 0,
            Strategy::Summarise if self.narrative.is_some() => SUMMARISED_STEPS,
            Strategy::Summarise | Strategy::Trim => usize::MAX,
        };
        let mut lines = String::new();
        for step in self.steps.iter().rev().skip(self.latest).take(most) {
            let line = reference(facts.journal, step)?;
            if lines.len() + line.len() > room_bytes {
                break;
            }
            lines.insert_str(0, &line);
        }
        Ok(if lines.is_empty() { lines } else { format!("\n## Earlier observations, oldest first\n{lines}") })
    }

    fn facts(&self, facts: &Facts<'_>) -> Result<String, Error> {
        let (journal, state, changed) = (facts.journal, facts.state, facts.changed);
        let mut text = String::from("\n## Facts, from the journal\n");
        let more = if changed.len() > MAX_NAMED_FILES { ", and more" } else { "" };
        let _ = match changed {
            [] => writeln!(text, "- No file differs from the base."),
            _ => writeln!(
                text,
                "- Changed files: {}{more}",
                changed[..changed.len().min(MAX_NAMED_FILES)].join(", ")
            ),
        };
        let _ = match &self.test_run {
            None => {
                writeln!(text, "- The tests were not run: no command of yours has looked like a run of them.")
            }
            Some(step) if self.changed_since_test_run => write!(
                text,
                "- The tests were not run on the files as they are now. Your last run, before they changed:\n  {}",
                reference(journal, step)?
            ),
            Some(step) => write!(
                text,
                "- Your last command that looked like a run of tests:\n  {}",
                reference(journal, step)?
            ),
        };
        let _ = match state.verdict.map(|verdict| journal.json::<Verdict>(verdict)).transpose()? {
            None => writeln!(
                text,
                "- Provost's checks have not been run on your patch, and nothing has been accepted."
            ),
            Some(verdict) => writeln!(
                text,
                "- Provost's checks were run on an earlier patch: {}, with {} passed and {} failed. They have not been run since.",
                verdict.outcome.label(),
                verdict.passed,
                verdict.failed
            ),
        };
        if !state.children.is_empty() {
            let children: Vec<_> = state
                .children
                .iter()
                .map(|child| format!("{} ({})", child.run, child.status.name()))
                .collect();
            let _ = writeln!(text, "- Children: {}", name_some(&children));
        }
        text += &effects(journal, state)?;
        if !self.errors.is_empty() {
            text.push_str("\n## Calls that failed, and have not succeeded since\n");
            self.errors
                .iter()
                .try_for_each(|step| reference(journal, step).map(|line| text.push_str(&line)))?;
        }
        if let Some(rejection) = self.rejection {
            let _ = writeln!(
                text,
                "\n## Why your work was last sent back\n{}",
                quote(journal, rejection, facts.target_bytes / 6)?
            );
        }
        Ok(text)
    }
}

fn effects(journal: &Journal, state: &RunState) -> Result<String, Error> {
    let (mut text, entries) = (String::new(), state.ledger.entries());
    let asked_for: Vec<_> = entries.iter().filter(|entry| entry.is_workers() || entry.stands()).collect();
    let older = asked_for.len().saturating_sub(MAX_NAMED_EFFECTS);
    if older > 0 {
        let _ = writeln!(
            text,
            "- {older} older operations outside the sandbox are not listed. A repeat of one is held."
        );
    }
    for entry in &asked_for[older..] {
        let fate = match entry.state {
            OpState::Confirmed if entry.stands() => "is confirmed. Do not send it again",
            OpState::Confirmed => "happened, and was undone",
            OpState::Failed | OpState::Rejected => "did not happen",
            OpState::Planned | OpState::Admitted => "is pending",
            OpState::Attempted | OpState::Unresolved => "has an unknown outcome",
        };
        let request: EffectRequest = journal.json(entry.effect.arguments)?;
        let (number, name, what) =
            (entry.id.0, entry.effect.sink.name(), one_line(&request.describe(), 2 * GIST_CHARS));
        let _ = writeln!(text, "- Operation {number}, `{name}` ({what}), {fate}.");
    }
    for child in state.children.iter().filter(|child| child.count > 0) {
        let own = effects(journal, &journal.load(&child.run)?)?;
        text += &own.replace("- Operation ", &format!("- In the child {}, operation ", child.run));
    }
    Ok(text)
}

fn next_action(dossier: &Dossier, state: &RunState) -> &'static str {
    match (dossier.rejection, &dossier.test_run) {
        (Some(_), _) if state.usage.repair_rounds > 0 => {
            "\n## Next\nMend what your work was sent back for, run the tests, and call finish.\n"
        }
        (_, Some(step)) if !step.failed && !dossier.changed_since_test_run => {
            "\n## Next\nGo on from the latest observations. If the task is done, call finish.\n"
        }
        _ => "\n## Next\nGo on from the latest observations. Run the tests before you call finish.\n",
    }
}

fn reference(journal: &Journal, step: &Step) -> Result<String, Error> {
    let gist = telling_lines(&journal.text(step.result)?, 2).join(" ");
    let outcome = if step.failed { "failed" } else { "gave" };
    Ok(format!("- {} {outcome}: {} [digest {:.12}]\n", step.call, one_line(&gist, GIST_CHARS), step.result))
}

/// The text, or if it is too long its two ends.
fn quote(journal: &Journal, digest: Digest, max_bytes: usize) -> Result<String, Error> {
    let (text, half) = (journal.text(digest)?, max_bytes.max(MIN_QUOTE_BYTES) / 2);
    if text.len() <= 2 * half {
        return Ok(text);
    }
    let (head, tail) =
        (&text[..text.floor_char_boundary(half)], &text[text.ceil_char_boundary(text.len() - half)..]);
    Ok(format!("{head}\n[the middle is left out; its digest is {digest:.12}]\n{tail}"))
}
