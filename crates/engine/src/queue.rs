//! A run that has a queue is worked on only by that queue's workers. Anyone else records a person's word, and
//! hands the run over.

use std::{thread, time::Duration};

use provost_config::Settings;
use provost_core::{Action, Event, Problem, RunId, RunState, Status};
use provost_home::{events::catch_up, fleet::Role, home::Home};
use provost_journal::Summons;
use provost_tools::Call;
use provost_views::report::whereabouts;

use crate::{
    progress::Progress,
    session::{Refusal, Session},
};

/// How often a follower reads the journal.
const FOLLOW_POLL: Duration = Duration::from_millis(250);

/// A worker has the run, or should have.
pub(crate) fn is_due(state: &RunState) -> bool {
    state.status == Status::Queued || state.status.in_progress()
}

/// Passes on the summonses of `queue` that have waited for `age`.
pub fn deliver_overdue(home: &Home, queue: &str, age: Duration) -> Result<(), Problem> {
    home.journal.summonses().overdue(queue, age)?.iter().try_for_each(|summons| pass_on(home, summons))
}

fn pass_on(home: &Home, summons: &Summons) -> Result<(), Problem> {
    home.fleet()?.deliver(summons)?;
    Ok(home.journal.summonses().delivered(summons)?)
}

/// Tells the queue of a run that is recorded as due, and then follows the run if that is this process's role.
pub(crate) fn hand_over(run: &RunId, state: RunState, session: &Session<'_>) -> Result<(), Problem> {
    let home = session.home;
    if let Some(Err(problem)) = home.journal.summonses().of(run)?.map(|summons| pass_on(home, &summons)) {
        let note =
            format!("the run is recorded, and a worker will pass it to the queue when it can: {problem}");
        (session.progress)(Progress::Note(&note));
    }
    if matches!(home.role, Role::Follows) { follow(run, state, session) } else { Ok(()) }
}

/// Announces a run that is due already. Temporal may have lost it, and hearing of it twice does no harm.
pub(crate) fn rejoin(
    run: &RunId,
    state: RunState,
    settings: &Settings,
    session: &Session<'_>,
) -> Result<RunId, Refusal> {
    session.home.journal.summonses().summon(run, &state, settings.lease_period())?;
    let uncommitted = &settings.uncommitted;
    (session.progress)(Progress::Began { run, state: &state, uncommitted, resumed: true });
    hand_over(run, state, session)?;
    Ok(run.clone())
}

fn follow(run: &RunId, mut state: RunState, session: &Session<'_>) -> Result<(), Problem> {
    let home = session.home;
    let (show, mut shown) = (session.progress, String::new());
    while !session.halt.is_raised() {
        let mut calls = Vec::new();
        catch_up(home, run, &mut state, |entry, state| {
            if let Event::Decided { action: Action::Tool { tool, arguments }, .. } = &entry.event {
                calls.push((tool.clone(), *arguments, state.clone()));
            }
        })?;
        let window = state.terms.model.as_ref().and_then(|model| model.context_tokens);
        for (tool, arguments, state) in &calls {
            let call = Call::parse(tool, &home.journal.text(*arguments)?);
            show(Progress::Calling { tool, subject: call.as_ref().map_or("", Call::subject), state, window });
        }
        // The next command may need the lease, so the worker must have let go.
        if !is_due(&state) && home.journal.leases().holder(run)?.is_none() {
            return Ok(());
        }
        let now = whereabouts(home, run, &state)?;
        if is_due(&state) && now != shown {
            show(Progress::Note(&now));
            shown = now;
        }
        thread::sleep(FOLLOW_POLL);
    }
    show(Progress::Note(&format!("the run goes on without this process; `provost cancel {run}` ends it")));
    Ok(())
}
