//! A run's report: what was proved, and what was not checked, not done or not known.

mod limits;
mod markdown;
mod next;
mod operations;
pub mod wording;

use std::path::PathBuf;

use limits::{HostRoute, Limit};
pub use markdown::markdown;
pub(crate) use markdown::pull_request_text;
use next::next_commands;
pub use next::shell_word;
use operations::Approval;
pub use operations::Operation;
use provost_sandbox::Enforced;

use provost_core::{
    Code, GitId, OpState, Outcome, Problem, Reason, Revision, RunId, Status, Task, Verdict, counted,
    name_some,
};
use provost_sinks::{Courier, HttpTool};
use provost_workspace::{Checkout, Manifest};
use serde::Serialize;

use crate::{
    home::Provost,
    settings::{Settings, Uncommitted},
    site::Changes,
};

pub(crate) const NOT_PUBLISHED: &str = "the pull request is not open";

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
    /// Effects outside the sandbox.
    pub operations: Vec<Operation>,
    /// The open requests.
    pub approvals: Vec<Approval>,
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
    /// The program that is the worker, unless that is Provost's own.
    pub agent: Option<String>,
    pub limits: Vec<Limit>,
    /// The caps and layers of the worker's latest sandbox, as they really were.
    pub sandbox: Vec<Enforced>,
    /// The hosts that were reached or refused.
    pub routes: Vec<HostRoute>,
    pub parent: Option<RunId>,
    /// At every depth. Their usage, operations and requests are part of this report's.
    pub children: Vec<Child>,
    /// Only in a run of `provost agreement`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agreement: Option<crate::agreement::Agreement>,
}

#[derive(Debug, Serialize)]
pub struct Child {
    pub run: RunId,
    pub status: Status,
    pub goal: String,
    pub usage: Usage,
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
    pub workers: u64,
    pub compute_seconds: f64,
}

impl Usage {
    pub(crate) fn of(used: &provost_core::Usage) -> Self {
        Self {
            usd: used.money.dollars(),
            tokens: used.tokens,
            model_calls: used.model_calls,
            tool_calls: used.tool_calls,
            retries: used.retries,
            repair_rounds: used.repair_rounds,
            seconds: used.wall_ms as f64 / 1000.0,
            estimated_calls: used.estimated_calls,
            workers: used.workers,
            compute_seconds: used.compute_ms as f64 / 1000.0,
        }
    }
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
        self.report_of(run, &self.task(run)?)
    }

    pub(crate) fn report_of(&self, run: &RunId, task: &Task) -> Result<Report, Problem> {
        let (settings, journal, descendants) = (self.settings(task)?, &self.journal, self.descendants(task)?);
        let family: Vec<_> =
            [(run, task)].into_iter().chain(descendants.iter().map(|(run, task)| (run, task))).collect();
        let used =
            descendants.iter().fold(task.usage.clone(), |total, (_, child)| total.with_child(&child.usage));
        let mut why = match &task.stop {
            _ if task.status == Status::Queued && task.parent().is_none() => {
                Problem::new("queued", self.whereabouts(run, task)?, "")
            }
            None if task.status.in_progress() && journal.is_shared() => {
                Problem::new("in_progress", self.whereabouts(run, task)?, "")
            }
            Some(stop) => journal.json(stop.why.detail)?,
            None if task.status == Status::Interrupted => {
                Problem::new("crashed", "the process that worked on it has ended", "")
            }
            None => Problem::new("in_progress", "the run is in progress", ""),
        };
        let mut verdict: Option<Verdict> = task.verdict.map(|digest| journal.json(digest)).transpose()?;
        if let Some(verdict) =
            verdict.as_mut().filter(|_| task.accepted.as_ref().is_some_and(|accepted| accepted.reviewed))
        {
            verdict.pass_review();
        }
        let (mut operations, mut approvals) = (Vec::new(), Vec::new());
        for (run, task) in &family {
            operations.extend(self.operations(run, task)?);
            approvals
                .extend(task.open_request().map(|request| self.approval(run, request, task)).transpose()?);
        }
        let mut next = next_commands(&family, &settings, &why, verdict.as_ref());
        let patch = task.candidate.as_ref().map(|candidate| candidate.patch);
        if journal.collection(run)?.is_some()
            || patch
                .map(|patch| journal.removal(patch))
                .transpose()?
                .flatten()
                .is_some_and(|_| patch.is_some_and(|patch| journal.artifact(patch).is_err()))
        {
            next.retain(|command| {
                !["provost diff ", "provost apply "]
                    .iter()
                    .any(|needs_patch| command.starts_with(needs_patch))
            });
        }
        let is_published = (task.ledger.standing_pull_request().zip(task.accepted.as_ref()))
            .is_some_and(|(entry, accepted)| entry.id >= accepted.first_effect);
        if task.status == Status::Completed && !is_published {
            why.message = why.message.replace(", and published", ", and its pull request was undone");
        }
        if task.status == Status::PausedBudget {
            why.hint = "the work is kept; resume with a higher limit".into();
        }
        if let Some(verdict) = verdict.as_mut().filter(|verdict| verdict.outcome != Outcome::CouldNotRun) {
            self.staleness(task, &settings, verdict)?.into_iter().for_each(|reason| verdict.outdate(reason));
        }
        let changes: Changes = task
            .candidate
            .as_ref()
            .map(|candidate| journal.json(candidate.changes))
            .transpose()?
            .unwrap_or_default();
        let (limits, sandbox) = (self.limits(task, &settings)?, self.sandbox(task)?);
        let mut not_done = not_done(run, task, &settings, &operations, used.estimated_calls);
        not_done.extend(limits::gaps(&settings, &limits, &sandbox));
        not_done.extend(self.what_is_gone(run)?);
        let unread = self.waiting_messages(run)?.len();
        if unread > 0 {
            not_done.push(format!("the worker has not been given {}", counted(unread, "message")));
            if matches!(task.status, Status::Completed | Status::Failed) {
                next.push(format!("provost resume {run}"));
            }
        }
        not_done.extend(changes.holds_secret.then(|| {
            "the patch holds a known secret; the journal's copy lacks it, and `diff` and `apply` do not"
                .into()
        }));
        let child = |(run, task): &(RunId, Task)| {
            Ok(Child {
                run: run.clone(),
                status: task.status,
                goal: self.settings(task)?.goal().into(),
                usage: Usage::of(&task.usage),
            })
        };
        Ok(Report {
            run: run.clone(),
            status: task.status,
            reason: why.message,
            code: why.code,
            hint: why.hint,
            verdict,
            usage: Usage::of(&used),
            approvals,
            not_done,
            operations,
            next,
            goal: settings.model.is_some().then(|| settings.goal().into()),
            base: task.base.as_ref().map(|base| base.commit.clone()),
            model: task.terms.model.as_ref().map(|model| Model {
                api: model.api.clone(),
                name: model.name.clone(),
                scripted: model.api == "script",
                priced: model.price.is_some(),
            }),
            changed: changes.files.into_iter().map(|change| change.path).collect(),
            summary: task.summary.map(|digest| journal.text(digest)).transpose()?,
            agent: settings.hosted().map(|worker| worker.name()),
            limits,
            sandbox,
            routes: self.routes(family.iter().map(|(_, task)| *task))?,
            agreement: self.agreement(task)?,
            parent: task.parent().map(|parent| parent.run.clone()),
            children: descendants.iter().map(child).collect::<Result<_, Problem>>()?,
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
        for Revision { url, revision, tool } in &verdict.revisions {
            let Some(tool) = tool.map(|tool| self.journal.json::<HttpTool>(tool)).transpose()? else {
                continue;
            };
            let message = match tool.revision(&Courier::for_reading(&|name| self.host.var(name))) {
                Ok(now) if now == *revision => continue,
                Ok(now) => {
                    format!("{url} now runs {now:.12}, and the verdict ({was}) was for {revision:.12}")
                }
                Err(problem) => format!(
                    "it cannot be seen whether {url} still runs {revision:.12}, as it did for the verdict ({was}): {problem}"
                ),
            };
            return Ok(Some(Reason::new(Code::RevisionChanged, message)));
        }
        // A worker looks at its own environment before it publishes. This machine's says nothing of that.
        if self.hands_over(settings) {
            return Ok(None);
        }
        let changed = self.journal.json::<Manifest>(verdict.environment)?.changed();
        let message = format!(
            "the environment has changed since the verdict ({was}) was given: {}",
            name_some(&changed)
        );
        Ok((!changed.is_empty()).then(|| Reason::new(Code::EnvironmentChanged, message)))
    }
}

fn not_done(
    run: &RunId,
    task: &Task,
    settings: &Settings,
    operations: &[Operation],
    estimated_calls: u64,
) -> Vec<String> {
    let unknown = task.unresolved.len()
        + usize::from(!task.status.in_progress() && task.tool_in_flight() && !task.terms.hosts_agent);
    let estimated = estimated_calls as usize;
    let left_out = if settings.uncommitted.included { &[][..] } else { &settings.uncommitted.paths };
    let may_be_open = |operation: &Operation| {
        operation.kind == "pull_request"
            && !operation.undone
            && matches!(operation.state, OpState::Confirmed | OpState::Unresolved)
    };
    let unsettled = operations
        .iter()
        .filter(|operation| operation.state == OpState::Unresolved)
        .map(|operation| format!("it is not known whether {} happened", operation.id));
    let assumed = task.ledger.entries().iter().filter(|entry| entry.assumed_absent).map(|entry| {
        format!(
            "a lost attempt at {} was assumed, after its settling time, to have had no effect",
            entry.id.in_run(run)
        )
    });
    let was_tried = |name: &String| operations.iter().any(|operation| operation.kind == *name);
    let is_outside = |name: &&String| {
        provost_tools::contracts().iter().all(|contract| contract.name != **name) && !was_tried(name)
    };
    let forbidden = settings
        .said
        .forbid
        .iter()
        .filter(is_outside)
        .map(|name| format!("`{name}` is forbidden, and was not done"));
    let facts = [
        (
            task.accepted.is_none()
                && task
                    .origin
                    .as_ref()
                    .is_some_and(|origin| !matches!(origin.job, provost_core::Job::Opine(_))),
            "no patch has been accepted".to_owned(),
        ),
        (settings.publish.is_some() && !operations.iter().any(may_be_open), NOT_PUBLISHED.into()),
        (
            task.status.is_final() && !task.work_is_captured(),
            format!(
                "the work could not be saved as a patch; it is under runs/{run}/workspace in Provost's state folder"
            ),
        ),
        (
            settings.uncommitted.paths.iter().any(|path| path == "provost.toml"),
            "of the uncommitted provost.toml, only `hide` is in force".into(),
        ),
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
    facts
        .into_iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, fact)| fact)
        .chain(unsettled)
        .chain(assumed)
        .chain(forbidden)
        .collect()
}
