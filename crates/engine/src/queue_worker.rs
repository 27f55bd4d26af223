//! A fleet worker's side of a run that has a queue.

use provost_core::{ErrorCode, Problem, RunId, Status};
use provost_home::home::Home;

use crate::{
    active_run::ActiveRun,
    lifecycle::resume_under_lease,
    queue::is_due,
    session::{Refusal, Session},
};

/// For a worker: carries the run on if it is due, and returns where it stands. It may be asked for any run at
/// any time, so one that waits for a person is left as it is.
pub fn work_on(run: &RunId, session: &Session<'_>) -> Result<Status, Refusal> {
    work_if_due(run, session).inspect_err(|refusal| {
        let (Refusal::BadInput(problem) | Refusal::Broken(_, problem)) = refusal;
        // The worker's own log has it too, should this fail.
        if problem.code != ErrorCode::RunHeld {
            let _ = session.home.journal.leases().note_failure(run, &problem.message);
        }
    })
}

fn work_if_due(run: &RunId, session: &Session<'_>) -> Result<Status, Refusal> {
    let home = session.home;
    if home.journal.end_of(run)?.0 == 0 {
        return Err(
            Problem::new(ErrorCode::NoRun, format!("this fleet's journal has no run {run}"), "").into()
        );
    }
    let seen = home.journal.load(run)?;
    if seen.terms.queue.is_none() {
        return Err(Problem::new(ErrorCode::NoRun, format!("run {run} was not given to a queue"), "").into());
    } else if is_due(&seen) && !home.is_draining() {
        let settings = home.settings(&seen)?;
        let principal = settings.submitter.clone().unwrap_or(home.principal.clone());
        let theirs = Home { journal: home.journal.reopen_as(&principal)?, principal, ..home.reopen()? };
        let session = Session { home: &theirs, halt: session.halt.clone(), ..*session };
        let active = ActiveRun::new(&session, run.clone(), settings);
        resume_under_lease(active, true, |_, state| match is_due(state) && state.terms == seen.terms {
            true => Ok(Vec::new()),
            false => Err(Problem::new(ErrorCode::RunHeld, "someone else has changed the run meanwhile", "")),
        })?;
    }
    // Whoever has it now was given it by another attempt, which Temporal may have given up on.
    home.journal
        .load(run)
        .map(|state| if is_due(&state) { Status::Queued } else { state.status })
        .map_err(Into::into)
}
