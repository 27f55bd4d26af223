//! A run's report: what was proved, and what was not checked, not done or not known.

use std::path::PathBuf;

use provost_core::{Code, GitId, Outcome, Problem, Reason, RunId, Status, Task, Verdict, counted, name_some};
use provost_workspace::{Checkout, Manifest};
use serde::Serialize;

use crate::{
    home::Provost,
    settings::{Settings, Uncommitted},
    site::Changes,
};

/// What `--json` prints. Members may be added, and never renamed or removed.
#[derive(Debug, Serialize)]
pub struct Report {
    pub run: RunId,
    pub status: Status,
    pub reason: String,
    pub code: String,
    pub hint: String,
    pub verdict: Option<Verdict>,
    pub usage: Usage,
    /// Effects outside the sandbox. No tool has any.
    pub operations: [(); 0],
    pub approvals: [(); 0],
    pub not_done: Vec<String>,
    /// The commands to type next.
    pub next: Vec<String>,
    pub goal: Option<String>,
    pub repo: PathBuf,
    pub base: Option<GitId>,
    pub model: Option<Model>,
    pub uncommitted: Uncommitted,
    /// The files in the patch as it was last captured.
    pub changed: Vec<String>,
    /// The worker's own words, which prove nothing.
    pub summary: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Usage {
    pub usd: f64,
    pub tokens: u64,
    pub model_calls: u64,
    pub tool_calls: u64,
    pub retries: u64,
    pub repair_rounds: u32,
    pub seconds: f64,
    /// Model calls that are charged at the most that they could have cost.
    pub estimated_calls: u64,
}

#[derive(Debug, Serialize)]
pub struct Model {
    pub api: String,
    pub name: String,
    pub scripted: bool,
    /// If not, `usage.usd` is 0 whatever was spent.
    pub priced: bool,
}

impl Provost {
    pub fn report(&self, run: &RunId) -> Result<Report, Problem> {
        let task = self.task(run)?;
        let (settings, journal, used) = (self.settings(&task)?, &self.journal, &task.usage);
        let mut why = match &task.stop {
            Some(stop) => journal.json(stop.why.detail)?,
            None if task.status == Status::Interrupted => {
                Problem::new("crashed", "the process that worked on it has ended", "")
            }
            None => Problem::new("in_progress", "the run is in progress", ""),
        };
        let mut verdict: Option<Verdict> = task.verdict.map(|digest| journal.json(digest)).transpose()?;
        let next = next_commands(run, &task, &settings, &why, verdict.as_ref());
        if task.status == Status::PausedBudget {
            why.hint = "the work is kept; resume with a higher limit".into();
        }
        if let Some(verdict) = verdict.as_mut().filter(|verdict| verdict.outcome != Outcome::CouldNotRun) {
            self.staleness(&task, &settings, verdict)?.into_iter().for_each(|reason| verdict.outdate(reason));
        }
        let changes: Option<Changes> =
            task.candidate.as_ref().map(|candidate| journal.json(candidate.changes)).transpose()?;
        Ok(Report {
            run: run.clone(),
            status: task.status,
            reason: why.message,
            code: why.code,
            hint: why.hint,
            verdict,
            usage: Usage {
                usd: used.money.dollars(),
                tokens: used.tokens,
                model_calls: used.model_calls,
                tool_calls: used.tool_calls,
                retries: used.retries,
                repair_rounds: used.repair_rounds,
                seconds: used.wall_ms as f64 / 1000.0,
                estimated_calls: used.estimated_calls,
            },
            operations: [],
            approvals: [],
            not_done: not_done(&task, &settings),
            next,
            goal: settings.model.is_some().then(|| settings.goal().into()),
            base: task.origin.as_ref().map(|origin| origin.base_commit.clone()),
            model: task.terms.model.as_ref().map(|model| Model {
                api: model.api.clone(),
                name: model.name.clone(),
                scripted: model.api == "script",
                priced: model.price.is_some(),
            }),
            changed: changes.unwrap_or_default().files.into_iter().map(|change| change.path).collect(),
            summary: task.summary.map(|digest| journal.text(digest)).transpose()?,
            repo: settings.repo,
            uncommitted: settings.uncommitted,
        })
    }

    /// A verdict is for one tree in one environment.
    fn staleness(
        &self,
        task: &Task,
        settings: &Settings,
        verdict: &Verdict,
    ) -> Result<Option<Reason>, Problem> {
        let was = verdict.outcome.label();
        let judged_working_tree = task.judges_only() && settings.uncommitted.included;
        let working_tree =
            || Checkout::discover(&settings.repo, &self.host).and_then(|checkout| checkout.working_tree());
        let moved = match &task.candidate {
            Some(candidate) if task.work_is_captured() => candidate.tree != verdict.tree,
            _ => !task.work_is_captured(),
        };
        if moved || (judged_working_tree && working_tree().is_ok_and(|tree| tree != verdict.tree)) {
            return Ok(Some(Reason::new(
                Code::TreeChanged,
                format!("the files may have changed since the verdict ({was}) was given"),
            )));
        }
        let changed = self.journal.json::<Manifest>(verdict.environment)?.changed();
        let message = format!(
            "the environment has changed since the verdict ({was}) was given: {}",
            name_some(&changed)
        );
        Ok((!changed.is_empty()).then(|| Reason::new(Code::EnvironmentChanged, message)))
    }
}

fn not_done(task: &Task, settings: &Settings) -> Vec<String> {
    let unknown =
        task.unresolved.len() + usize::from(task.status == Status::Interrupted && task.tool_in_flight());
    let estimated = task.usage.estimated_calls as usize;
    let left_out = if settings.uncommitted.included { &[][..] } else { &settings.uncommitted.paths };
    let facts = [
        (task.status != Status::Completed, "no patch has been accepted".to_owned()),
        (!task.work_is_captured(), "the latest work has not been checked".into()),
        (
            unknown > 0,
            format!(
                "{} in the sandbox got cut off, with unknown outcome, and did not run again",
                counted(unknown, "call")
            ),
        ),
        (
            estimated > 0,
            format!(
                "the usage of {} is unknown, and is counted at its upper bound",
                counted(estimated, "model call")
            ),
        ),
        (
            !left_out.is_empty(),
            format!("your uncommitted changes were not part of the run: {}", name_some(left_out)),
        ),
    ];
    facts.into_iter().filter(|(holds, _)| *holds).map(|(_, fact)| fact).collect()
}

fn next_commands(
    run: &RunId,
    task: &Task,
    settings: &Settings,
    why: &Problem,
    verdict: Option<&Verdict>,
) -> Vec<String> {
    let command = |name: &str| format!("provost {name} {run}");
    let leave = verdict
        .filter(|verdict| verdict.outcome == Outcome::NeedsReview)
        .map(|verdict| may_change(&verdict.findings.may_change));
    let has_patch = task
        .candidate
        .as_ref()
        .zip(task.origin.as_ref())
        .is_some_and(|(candidate, origin)| candidate.tree != origin.base_tree);
    match (task.status, leave) {
        (Status::Failed, Some(leave)) => {
            vec![command("diff"), settings.command_line.clone() + &leave]
        }
        (Status::Completed | Status::Failed, _) if task.judges_only() => {
            vec![format!("{} --markdown", command("status"))]
        }
        (Status::Completed, _) => vec![command("diff"), command("apply")],
        (Status::Failed | Status::Cancelled, _) if has_patch => vec![command("diff"), command("log")],
        (Status::Failed | Status::Cancelled, _) => vec![command("log")],
        (Status::WaitingForApproval, leave) => {
            vec![command("diff"), command("resume") + &leave.unwrap_or_default(), command("cancel")]
        }
        (Status::PausedBudget, _) => vec![format!("{} {}", command("resume"), why.hint)],
        (Status::Blocked | Status::Interrupted, _) => vec![command("resume")],
        (Status::Running | Status::WaitingForTool | Status::Verifying, _) => {
            vec![command("diff"), command("cancel")]
        }
    }
}

/// The flags that allow these changes, quoted for a shell.
fn may_change(ids: &[String]) -> String {
    ids.iter().map(|id| format!(" --may-change {}", shell_word(id))).collect()
}

/// `word` as a shell would have to be given it.
pub fn shell_word(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:=@,+".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
