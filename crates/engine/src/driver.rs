//! The loop: decide, commit, then act.

use provost_core::{
    ErrorCode, Event, Input, Ledger, Moment, Note, Observation, Pool, Problem, RunId, RunState, Step,
};
use provost_home::{
    family::{descendants, root_of},
    inbox::waiting_messages,
    snapshots::{claim_workspace, save_objects},
};
use provost_journal::{Committed, Lease, Message, Turn, now_ms, until_kept};
use provost_views::context::Context;

use crate::{active_run::ActiveRun, handlers::Dispatch, heartbeat::Heartbeat, progress::Progress};

/// How long a run waits before it asks again whether other runs' calls have left it room.
const POOL_POLL_MS: u64 = 40;

/// A step that is on disk, with the lease under which it was written.
pub(crate) struct Taken {
    pub(crate) lease: Lease,
    pub(crate) step: Step,
    pub(crate) next: Option<Committed>,
    /// The newest inbox message that it handled.
    pub(crate) seen: i64,
}

/// Carries a run on from its first step in this process, until it stops.
pub(crate) fn drive(
    active: &mut ActiveRun<'_>,
    mut executor: impl Dispatch,
    first: Taken,
) -> Result<RunState, Problem> {
    let (Taken { lease, step, mut next, seen }, journal, halt) =
        (first, &active.home.journal, active.session.halt.clone());
    announce(active, &step)?;
    let mut state = step.state;
    if !state.status.in_progress() {
        return Ok(state);
    }
    let _heartbeat = Heartbeat::start(journal.reopen()?, lease.clone(), halt.clone(), seen);
    claim_workspace(active.home, &lease)?;
    let mut context = Context::rebuild(journal, &active.id, &state, &active.settings)?;
    while state.status.in_progress() {
        let (mut inputs, mut handled) = (Vec::new(), Vec::new());
        match &next {
            Some(committed) => {
                inputs.push(executor.dispatch(active, committed, &lease, &state, context.as_ref())?)
            }
            None => active.pause(POOL_POLL_MS),
        }
        if halt.is_raised() {
            executor.end_command();
            let (messages, ids) = read_inbox(active, &lease)?;
            halt.set(messages.is_empty());
            let stop = if active.home.is_draining() { Input::Queue } else { Input::Interrupt };
            inputs.extend(if messages.is_empty() { vec![stop] } else { messages });
            handled = ids;
        } else if active.home.is_draining() && !has_command_waiting(&state, &inputs) {
            inputs.push(Input::Queue);
        }
        // A crash from here on leaves either nothing of this step, or an intent that a resume finds.
        let step;
        (step, next) = commit(active, &lease, &state, inputs, &handled)?;
        for record in &step.records {
            context.as_mut().map(|context| context.absorb(journal, &record.event)).transpose()?;
        }
        announce(active, &step)?;
        state = step.state;
    }
    tracing::info!(run = %active.id, status = state.status.name(), "the run has stopped");
    Ok(state)
}

/// A command that has made a request through the proxy lives in this process, and cannot be handed to another.
fn has_command_waiting(state: &RunState, inputs: &[Input]) -> bool {
    match inputs.first() {
        Some(Input::Observed { observation: Observation::Intercepted { .. }, .. }) => true,
        Some(Input::Observed {
            observation: Observation::Tool { .. } | Observation::Exited { .. }, ..
        }) => false,
        _ => state.live.is_some(),
    }
}

/// Decides the next step and records it, while no other run can draw on this one's pools.
pub(crate) fn commit(
    active: &mut ActiveRun<'_>,
    lease: &Lease,
    state: &RunState,
    inputs: Vec<Input>,
    handled: &[i64],
) -> Result<(Step, Option<Committed>), Problem> {
    let _span = tracing::debug_span!("commit", run = %active.id, after = state.seq).entered();
    let home = active.home;
    recording(active, |active| {
        active.credential.refresh(home, &active.id, &active.settings, Some(lease))?;
        let turn = Turn::begin(&home.journal, &active.id, &active.settings.pools)?;
        let (ids, texts): (Vec<_>, Vec<_>) = waiting_messages(home, &active.id)?.into_iter().unzip();
        let messages = texts.into_iter().map(|text| Input::Steer { text: active.secrets().scrub_text(text) });
        let inputs = inputs.iter().cloned().chain(messages).collect();
        let mut step = decide(active, state, inputs, &turn.pools, lease.rival_may_live())?;
        let handled = &[handled, if step.steered { &ids } else { &[] }].concat();
        let is_idle = step.records.is_empty() && handled.is_empty();
        let next = if is_idle { Ok(None) } else { turn.append(lease, &mut step, handled) };
        let next = next.inspect_err(|_| active.artifacts.append(&mut step.artifacts))?;
        Ok((step, next))
    })
}

/// Stores what is slow to store, before any other run is kept waiting. Then `decide_and_append` is repeated for as
/// long as the database breaks off its transaction, so that an outage loses nothing that was observed.
pub(crate) fn recording<'w, T>(
    active: &mut ActiveRun<'w>,
    mut decide_and_append: impl FnMut(&mut ActiveRun<'w>) -> Result<T, Problem>,
) -> Result<T, Problem> {
    save_objects(active.home, &active.id, &active.settings, &mut active.saved)?;
    active.home.journal.artifacts().store_large(&active.artifacts)?;
    until_kept(|| decide_and_append(active), |problem| problem.code == ErrorCode::RolledBack)
}

/// The next step, with all the content that its events name. The caller holds the turn on `pools`.
pub(crate) fn decide(
    active: &mut ActiveRun<'_>,
    state: &RunState,
    inputs: Vec<Input>,
    pools: &[Pool],
    rival_may_live: bool,
) -> Result<Step, Problem> {
    let keeper = active.gatekeeper(now_ms() as u64);
    let moment = Moment { now_ms: keeper.now_ms, policy: &keeper, rival_may_live, pools, relatives: &[] };
    let mut step = state.decide(inputs.clone(), moment);
    // Relatives are read only for the rare step that plans an effect. Every child draws on its root's pool, and a
    // parent waits while its children work, so none of them can plan the same effect during this turn.
    let has_family = state.parent().is_some() || !state.children.is_empty();
    if has_family && step.records.iter().any(|record| matches!(record.event, Event::Planned { .. })) {
        step = state.decide(inputs, Moment { relatives: &relatives(active)?, ..moment });
    }
    step.artifacts.append(&mut active.artifacts);
    Ok(step)
}

/// The effects of every other run in the family.
fn relatives(active: &ActiveRun<'_>) -> Result<Vec<(RunId, Ledger)>, Problem> {
    let root = root_of(active.home, &active.id)?;
    let state = active.home.journal.load(&root)?;
    let family = descendants(active.home, &state)?.into_iter().chain([(root, state)]);
    Ok(family.filter(|(run, _)| *run != active.id).map(|(run, state)| (run, state.ledger)).collect())
}

/// The waiting requests to cancel as inputs, and their ids.
pub(crate) fn read_inbox(active: &ActiveRun<'_>, lease: &Lease) -> Result<(Vec<Input>, Vec<i64>), Problem> {
    let inbox = active.home.journal.inbox().waiting(lease.run())?;
    Ok(inbox
        .into_iter()
        .filter(|(_, message)| *message == Message::Cancel)
        .map(|(id, _)| (Input::Cancel, id))
        .unzip())
}

/// Shows what the state machine did by itself.
fn announce(active: &ActiveRun<'_>, step: &Step) -> Result<(), Problem> {
    let (journal, state) = (&active.home.journal, &step.state);
    for record in &step.records {
        match (&record.event, state.verdict) {
            (
                Event::Answered { note: Note::Repair, .. } | Event::Told { note: Note::Repair, .. },
                Some(verdict),
            ) => {
                active.show(Progress::Returned { verdict: &journal.json(verdict)?, state });
            }
            (Event::Answered { note: Note::Unknown, .. }, _) => {
                active.show(Progress::CallFailed("cut off; its outcome is unknown"))
            }
            (
                Event::Answered { note: Note::Invalid | Note::Denied | Note::Held | Note::Conflict, text },
                _,
            ) => {
                active.show(Progress::CallFailed(&journal.text(text.digest)?));
            }
            (Event::Told { note: Note::FalseEnd, text }, _) if state.status.in_progress() => {
                active.show(Progress::CallFailed(&journal.text(text.digest)?))
            }
            (Event::Told { note: Note::Steer, .. }, _) => {
                active.show(Progress::Note("the worker has been given your message"))
            }
            (Event::Voided { request, lapses }, _) => active.show(Progress::Lapsed { request, lapses }),
            _ => {}
        }
    }
    Ok(())
}
