//! The loop: decide, commit, then act.

use provost_core::{Event, Input, Moment, Note, Problem, Step, Task};
use provost_journal::{Committed, Lease, Message, now_ms};

use crate::{
    context::Context,
    gate::{Gate, Gatekeeper},
    heartbeat::Heartbeat,
    progress::Progress,
    world::World,
};

/// A step that is on disk, with the lease under which it was written.
pub(crate) struct Taken {
    pub(crate) lease: Lease,
    pub(crate) step: Step,
    pub(crate) next: Option<Committed>,
    /// The newest inbox message that it handled.
    pub(crate) seen: i64,
}

/// Carries a run on from its first step in this process, until it stops.
pub(crate) fn drive(world: &mut World<'_>, gate: &Gate, first: Taken) -> Result<Task, Problem> {
    let (Taken { lease, step, mut next, seen }, journal, halt) =
        (first, &world.provost.journal, world.session.halt.clone());
    announce(world, &step)?;
    let mut task = step.task;
    let _heartbeat = Heartbeat::start(journal.reopen()?, lease.clone(), halt.clone(), seen);
    let mut context = Context::rebuild(journal, &world.run, &task, world.settings.model.as_ref())?;
    while let Some(committed) = next {
        let (mut inputs, mut handled) =
            (vec![world.dispatch(&committed, &lease, &task, context.as_ref())?], Vec::new());
        if halt.is_raised() {
            let (messages, ids) = read_inbox(world, &lease)?;
            halt.set(messages.is_empty());
            inputs.extend(if messages.is_empty() { vec![Input::Interrupt] } else { messages });
            handled = ids;
        }
        let mut step = decide(world, gate, &task, inputs, lease.rival_may_live());
        // A crash from here on leaves either nothing of this step, or an intent that a resume finds.
        next = journal.append(&lease, &mut step, &handled)?;
        for record in &step.records {
            context.as_mut().map(|context| context.absorb(journal, &record.event)).transpose()?;
        }
        announce(world, &step)?;
        task = step.task;
    }
    Ok(task)
}

/// The next step, with all the content that its events name.
pub(crate) fn decide(
    world: &mut World<'_>,
    gate: &Gate,
    task: &Task,
    inputs: Vec<Input>,
    rival_may_live: bool,
) -> Step {
    let now_ms = now_ms() as u64;
    let policy = &Gatekeeper {
        gate,
        provost: world.provost,
        settings: &world.settings,
        pending: &world.artifacts,
        now_ms,
    };
    let mut step = task.decide(inputs, Moment { now_ms, policy, rival_may_live });
    step.artifacts.append(&mut world.artifacts);
    step
}

/// The waiting messages as inputs, and their ids.
pub(crate) fn read_inbox(world: &World<'_>, lease: &Lease) -> Result<(Vec<Input>, Vec<i64>), Problem> {
    let inbox = world.provost.journal.inbox(lease.run())?;
    Ok(inbox.into_iter().map(|(id, Message::Cancel)| (Input::Cancel, id)).unzip())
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
            (Event::Voided { request, lapses }, _) => world.show(Progress::Lapsed { request, lapses }),
            _ => {}
        }
    }
    Ok(())
}
