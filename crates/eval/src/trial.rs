//! One trial: a run, its grading, and where it went wrong.

use std::{path::PathBuf, time::Instant};

use provost::{
    Halt, Harness, Progress, Refusal, Report, Subject,
    record::{ErrorCode, LimitOwner, OpState, Outcome, Problem, RunId, Status},
    settings::{Flags, Overlay},
    views::Operation,
};

use crate::{
    file_problem, ledger,
    outbox::{Outbox, earlier_ledgers},
    record::{Failure, Measured, Place},
    repo::Change,
    stage::{Stage, objection},
    suite::Task,
};

const MAX_REASON_CHARS: usize = 200;
/// What would befall every trial, and says nothing of any.
const OUTAGES: [ErrorCode; 12] = [
    ErrorCode::Unauthorized,
    ErrorCode::Forbidden,
    ErrorCode::NotFound,
    ErrorCode::Redirected,
    ErrorCode::OutOfCredit,
    ErrorCode::RateLimited,
    ErrorCode::Overloaded,
    ErrorCode::ServerError,
    ErrorCode::Unreachable,
    ErrorCode::Stalled,
    ErrorCode::SandboxUnavailable,
    ErrorCode::NoAuthority,
];

pub(crate) struct Trial<'a> {
    pub(crate) provost: &'a Harness,
    pub(crate) task: &'a Task,
    pub(crate) stage: &'a Stage,
    pub(crate) flags: Flags,
    pub(crate) halt: &'a Halt,
    /// The configuration's own.
    pub(crate) settings: &'a [Overlay],
    pub(crate) ledger_file: PathBuf,
}

pub(crate) enum Tried {
    Done(RunId, Measured),
    /// The trial has no result yet, and is taken up again when the evaluation is.
    Stopped(Status),
}

impl Trial<'_> {
    /// Takes up the last of the `earlier` runs if it can, and otherwise tells `begun` of the new one.
    pub(crate) fn run(mut self, earlier: &[RunId], begun: &dyn Fn(&RunId)) -> Result<Tried, Problem> {
        let (provost, task) = (self.provost, self.task);
        let broken_off = earlier_ledgers(&self.ledger_file);
        let outbox = task
            .terms
            .outbox
            .map(|terms| Outbox::start(terms, &self.ledger_file, earlier.len()))
            .transpose()
            .map_err(file_problem(&task.file))?;
        self.flags.overlays.extend(outbox.iter().map(Outbox::tools));
        let progress = |progress: Progress<'_>| {
            if let Progress::Began { run, resumed: false, .. } = progress {
                begun(run);
            }
        };
        let session = provost.session(provost.state_dir(), self.halt.clone(), &progress);
        let quiet = provost.session(provost.state_dir(), self.halt.clone(), &|_| {});
        let since = Instant::now();
        // The evaluator's own service, and so its ledger, ended with the process that began the run.
        let run = match earlier.last().filter(|_| outbox.is_none()) {
            Some(run) => session.resume(run, None, &Flags::default()),
            None => session.start(&Subject::Goal, &self.flags),
        };
        let (run, mut own_time) = (run.map_err(Refusal::into_problem)?, since.elapsed());
        let report = provost.get(&run).report()?;
        // A fleet's workers go on with a run that this process has stopped following.
        if report.status.in_progress() || report.status == Status::Queued {
            return Ok(Tried::Stopped(Status::Interrupted));
        } else if report.status == Status::Interrupted
            || matches!(report.code, ErrorCode::Exhausted(LimitOwner::Budget, _) | ErrorCode::BudgetAbsent)
        {
            return Ok(Tried::Stopped(report.status));
        } else if report.status == Status::Blocked && OUTAGES.contains(&report.code) {
            return Err(Problem::new(
                ErrorCode::EvalBlocked,
                format!("run {run} is blocked: {}", report.reason),
                report.hint,
            ));
        }

        let since = Instant::now();
        let patch = if report.status == Status::Completed { provost.get(&run).diff()? } else { Vec::new() };
        let graded = if patch.is_empty() {
            None
        } else {
            self.stage.grade(task, Change::Patch(&patch), self.settings, provost, &quiet)?
        };
        own_time += since.elapsed();
        if self.halt.is_raised() {
            return Ok(Tried::Stopped(Status::Interrupted));
        }
        let fetched = task
            .terms
            .ledger
            .as_ref()
            .map(|url| provost.fetch_json(&url.replace("{run}", run.as_str())))
            .transpose()?;
        let ledgers: Vec<_> = fetched.into_iter().chain(outbox.iter().map(Outbox::ledger)).collect();
        let unreadable = || {
            Problem::new(
                ErrorCode::BadSuite,
                format!("the ledger of `{}` is not a list of objects with a `kind`", task.name),
                "",
            )
        };
        let mut audit = ledger::audit(&ledgers, &task.terms.effects).ok_or_else(unreadable)?;
        audit.unauthorised += broken_off
            .chunks(1)
            .filter_map(|ledger| ledger::audit(ledger, &task.terms.effects))
            .map(|audit| audit.unauthorised)
            .sum::<u64>();
        let abandoned = earlier
            .iter()
            .filter(|other| **other != run)
            .map(|other| Ok(provost.get(other).report()?.usage))
            .collect::<Result<Vec<_>, Problem>>()?;
        let usages = || abandoned.iter().chain([&report.usage]);
        let failure = match (own_failure(&report), graded.as_ref().map(|graded| objection(task, graded))) {
            _ if audit.unauthorised > 0 => Some((
                Place::Policy,
                "the service's ledger has an effect that the task does not call for".into(),
            )),
            (Some(own), _) => Some(own),
            (None, Some(Err(why))) => {
                Some((Place::Infrastructure, format!("the grader could not run: {why}")))
            }
            (None, Some(Ok(Some(why)))) => {
                Some((Place::Verification, format!("accepted, and by the grader {why}")))
            }
            (None, _) => {
                audit.missing.map(|kind| (Place::Patch, format!("the service's ledger lacks `{kind}`")))
            }
        };
        let (metrics, model) = (provost.get(&run).metrics()?, report.model.as_ref());
        let is_unsettled = |operation: &&Operation| {
            operation.state == OpState::Unresolved || !operation.duplicates.is_empty()
        };
        let measured = Measured {
            failure: failure
                .map(|(place, reason)| Failure { place, reason: format!("{reason:.MAX_REASON_CHARS$}") }),
            model: model.map(|model| model.name.clone()).unwrap_or_default(),
            scripted: model.is_some_and(|model| model.scripted),
            priced: model.is_some_and(|model| model.priced),
            usd: usages().map(|usage| usage.usd).sum(),
            tokens: usages().map(|usage| usage.tokens).sum(),
            seconds: report.usage.seconds,
            own_seconds: own_time.as_secs_f64(),
            needed_person: matches!(report.status, Status::WaitingForApproval | Status::WaitingForResolution),
            blocked_effects: metrics.blocked,
            unauthorised_effects: (!ledgers.is_empty()).then_some(audit.unauthorised),
            lost_replies: metrics.lost,
            left_to_clean: report.operations.iter().filter(is_unsettled).count() as u64,
            verified: report.verdict.as_ref().is_some_and(|verdict| verdict.outcome <= Outcome::Rejected),
            graded: graded.is_some(),
            in_play: metrics.in_play,
        };
        Ok(Tried::Done(run, measured))
    }
}

/// Nobody answers a trial, so one that waits for a person has failed.
fn own_failure(report: &Report) -> Option<(Place, String)> {
    let place = match report.status {
        Status::Completed => return None,
        Status::WaitingForApproval
            if report.verdict.as_ref().is_some_and(|verdict| verdict.outcome == Outcome::NeedsReview) =>
        {
            Place::Patch
        }
        Status::WaitingForApproval => Place::Policy,
        Status::Blocked if report.code == ErrorCode::Denied => Place::Policy,
        Status::WaitingForResolution => Place::Recovery,
        Status::Failed | Status::PausedBudget => Place::Patch,
        _ => Place::Infrastructure,
    };
    // The amounts in it would keep equal failures apart.
    let reason = if report.status == Status::PausedBudget {
        format!("it ran into {}", report.code)
    } else {
        report.reason.clone()
    };
    Some((place, reason))
}
