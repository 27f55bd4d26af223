//! The loop: decide, commit, then act.

use provost_core::{Event, Input, Ledger, Moment, Note, Observation, Pool, Problem, RunId, Step, Task};
use provost_journal::{Committed, Lease, Message, ROLLED_BACK, now_ms, until_kept};

use crate::{context::Context, heartbeat::Heartbeat, progress::Progress, world::World};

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
pub(crate) fn drive(world: &mut World<'_>, first: Taken) -> Result<Task, Problem> {
    let (Taken { lease, step, mut next, seen }, journal, halt) =
        (first, &world.provost.journal, world.session.halt.clone());
    announce(world, &step)?;
    let mut task = step.task;
    if !task.status.in_progress() {
        return Ok(task);
    }
    let _heartbeat = Heartbeat::start(journal.reopen()?, lease.clone(), halt.clone(), seen);
    world.provost.claim_workspace(&lease)?;
    let mut context = Context::rebuild(journal, &world.run, &task, &world.settings)?;
    while task.status.in_progress() {
        let (mut inputs, mut handled) = (Vec::new(), Vec::new());
        match &next {
            Some(committed) => inputs.push(world.dispatch(committed, &lease, &task, context.as_ref())?),
            None => world.pause(POOL_POLL_MS),
        }
        if halt.is_raised() {
            world.end_command();
            let (messages, ids) = read_inbox(world, &lease)?;
            halt.set(messages.is_empty());
            let stop = if world.provost.is_draining() { Input::Queue } else { Input::Interrupt };
            inputs.extend(if messages.is_empty() { vec![stop] } else { messages });
            handled = ids;
        } else if world.provost.is_draining() && !has_command_waiting(&task, &inputs) {
            inputs.push(Input::Queue);
        }
        // A crash from here on leaves either nothing of this step, or an intent that a resume finds.
        let step;
        (step, next) = commit(world, &lease, &task, inputs, &handled)?;
        for record in &step.records {
            context.as_mut().map(|context| context.absorb(journal, &record.event)).transpose()?;
        }
        announce(world, &step)?;
        task = step.task;
    }
    Ok(task)
}

/// A command that has made a request through the proxy lives in this process, and cannot be handed to another.
fn has_command_waiting(task: &Task, inputs: &[Input]) -> bool {
    match inputs.first() {
        Some(Input::Observed { observation: Observation::Intercepted { .. }, .. }) => true,
        Some(Input::Observed {
            observation: Observation::Tool { .. } | Observation::Exited { .. }, ..
        }) => false,
        _ => task.live.is_some(),
    }
}

/// Decides the next step and records it, while no other run can draw on this one's pools.
pub(crate) fn commit(
    world: &mut World<'_>,
    lease: &Lease,
    task: &Task,
    inputs: Vec<Input>,
    handled: &[i64],
) -> Result<(Step, Option<Committed>), Problem> {
    let provost = world.provost;
    recording(world, |world| {
        world.credential.refresh(provost, &world.run, &world.settings, Some(lease))?;
        let turn = provost.journal.turn(&world.run, &world.settings.pools)?;
        let (ids, texts): (Vec<_>, Vec<_>) = provost.waiting_messages(&world.run)?.into_iter().unzip();
        let messages = texts.into_iter().map(|text| Input::Steer { text: world.secrets().scrub_text(text) });
        let inputs = inputs.iter().cloned().chain(messages).collect();
        let mut step = decide(world, task, inputs, &turn.pools, lease.rival_may_live())?;
        let handled = &[handled, if step.steered { &ids } else { &[] }].concat();
        let is_idle = step.records.is_empty() && handled.is_empty();
        let next = if is_idle { Ok(None) } else { turn.append(lease, &mut step, handled) };
        let next = next.inspect_err(|_| world.artifacts.append(&mut step.artifacts))?;
        Ok((step, next))
    })
}

/// Stores what is slow to store, before any other run is kept waiting. Then `decide_and_append` is repeated for as
/// long as the database breaks off its transaction, so that an outage loses nothing that was observed.
pub(crate) fn recording<'w, T>(
    world: &mut World<'w>,
    mut decide_and_append: impl FnMut(&mut World<'w>) -> Result<T, Problem>,
) -> Result<T, Problem> {
    world.provost.save_objects(&world.run, &world.settings, &mut world.saved)?;
    world.provost.journal.store_large(&world.artifacts)?;
    until_kept(|| decide_and_append(world), |problem| problem.code == ROLLED_BACK)
}

/// The next step, with all the content that its events name. The caller holds the turn on `pools`.
pub(crate) fn decide(
    world: &mut World<'_>,
    task: &Task,
    inputs: Vec<Input>,
    pools: &[Pool],
    rival_may_live: bool,
) -> Result<Step, Problem> {
    let keeper = world.gatekeeper(now_ms() as u64);
    let moment = Moment { now_ms: keeper.now_ms, policy: &keeper, rival_may_live, pools, relatives: &[] };
    let mut step = task.decide(inputs.clone(), moment);
    // Relatives are read only for the rare step that plans an effect. Every child draws on its root's pool, and a
    // parent waits while its children work, so none of them can plan the same effect during this turn.
    let has_family = task.parent().is_some() || !task.children.is_empty();
    if has_family && step.records.iter().any(|record| matches!(record.event, Event::Planned { .. })) {
        step = task.decide(inputs, Moment { relatives: &relatives(world)?, ..moment });
    }
    step.artifacts.append(&mut world.artifacts);
    Ok(step)
}

/// The effects of every other run in the family.
fn relatives(world: &World<'_>) -> Result<Vec<(RunId, Ledger)>, Problem> {
    let root = world.provost.root_of(&world.run)?;
    let task = world.provost.journal.load(&root)?;
    let family = world.provost.descendants(&task)?.into_iter().chain([(root, task)]);
    Ok(family.filter(|(run, _)| *run != world.run).map(|(run, task)| (run, task.ledger)).collect())
}

/// The waiting requests to cancel as inputs, and their ids.
pub(crate) fn read_inbox(world: &World<'_>, lease: &Lease) -> Result<(Vec<Input>, Vec<i64>), Problem> {
    let inbox = world.provost.journal.inbox(lease.run())?;
    Ok(inbox
        .into_iter()
        .filter(|(_, message)| *message == Message::Cancel)
        .map(|(id, _)| (Input::Cancel, id))
        .unzip())
}

/// Shows what the state machine did by itself.
fn announce(world: &World<'_>, step: &Step) -> Result<(), Problem> {
    let (journal, task) = (&world.provost.journal, &step.task);
    for record in &step.records {
        match (&record.event, task.verdict) {
            (
                Event::Answered { note: Note::Repair, .. } | Event::Told { note: Note::Repair, .. },
                Some(verdict),
            ) => {
                world.show(Progress::Returned { verdict: &journal.json(verdict)?, task });
            }
            (Event::Answered { note: Note::Unknown, .. }, _) => {
                world.show(Progress::CallFailed("cut off; its outcome is unknown"))
            }
            (
                Event::Answered { note: Note::Invalid | Note::Denied | Note::Held | Note::Conflict, text },
                _,
            ) => {
                world.show(Progress::CallFailed(&journal.text(text.digest)?));
            }
            (Event::Told { note: Note::FalseEnd, text }, _) if task.status.in_progress() => {
                world.show(Progress::CallFailed(&journal.text(text.digest)?))
            }
            (Event::Told { note: Note::Steer, .. }, _) => {
                world.show(Progress::Note("the worker has been given your message"))
            }
            (Event::Voided { request, lapses }, _) => world.show(Progress::Lapsed { request, lapses }),
            _ => {}
        }
    }
    Ok(())
}
