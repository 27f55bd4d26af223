//! Ends a run, and its descendants, for good.

use std::{
    thread,
    time::{Duration, Instant},
};

use provost_core::{ErrorCode, Problem, RunId, RunState};
use provost_home::family::descendants;
use provost_journal::Message;
use provost_sandbox::Halt;

use crate::{
    active_run::ActiveRun,
    lifecycle::launch::resume_under_lease,
    session::{Refusal, Session},
};

/// How long `cancel` waits for the process that holds a run to end it.
const CANCEL_PATIENCE: Duration = Duration::from_secs(120);

/// Ends a run for good, through the process that holds it if one does.
pub fn cancel(run: &RunId, session: &Session<'_>) -> Result<RunId, Refusal> {
    let home = session.home;
    let (since, mut posted) = (Instant::now(), false);
    loop {
        let state = home.journal.load(run)?;
        match home.journal.leases().holder(run)? {
            None if state.status.is_final() => {
                return end_children(&state, session).map(|()| run.clone());
            }
            _ if !posted && !state.status.is_final() => home.journal.inbox().post(run, &Message::Cancel)?,
            None => match resume_under_lease(ActiveRun::load(session, run)?, true, |_, _| Ok(Vec::new())) {
                // Whoever took the lease first finds the request.
                Err(Refusal::BadInput(problem)) if problem.code == ErrorCode::RunHeld => {}
                ended => return ended,
            },
            Some(pid) if since.elapsed() > CANCEL_PATIENCE || session.halt.is_raised() => {
                let message = format!("process {pid} has not yet ended the run");
                return Err(Problem::new(
                    ErrorCode::RunHeld,
                    message,
                    "the request stands, and the run will not go on",
                )
                .into());
            }
            Some(_) => thread::sleep(Duration::from_millis(20)),
        }
        posted = true;
    }
}

/// No child outlives its parent.
pub(crate) fn end_children(state: &RunState, session: &Session<'_>) -> Result<(), Refusal> {
    let quiet = Session { halt: Halt::default(), progress: &|_| {}, ..*session };
    let mut open =
        descendants(session.home, state)?.into_iter().filter(|(_, child)| !child.status.is_final());
    open.try_for_each(|(child, _)| cancel(&child, &quiet).map(drop))
}
