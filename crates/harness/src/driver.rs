//! The loop: decide, commit, then act.

use provost_core::{Event, Input, Job, Note, Origin, Problem, Step, Task};
use provost_journal::{Committed, Lease, Message};

use crate::{context::Context, heartbeat::Heartbeat, progress::Progress, world::World};

/// Carries a run on from a step that has just been committed, until it stops. `seen` is the newest
/// inbox message that has been handled.
pub(crate) fn drive(
    world: &mut World<'_>,
    lease: &Lease,
    mut task: Task,
    mut next: Option<Committed>,
    seen: i64,
) -> Result<Task, Problem> {
    let (journal, halt) = (&world.provost.journal, world.session.halt.clone());
    let _heartbeat = Heartbeat::start(journal.reopen()?, lease.clone(), halt.clone(), seen);
    let mut context = rebuild_context(world, lease, &task)?;
    while let Some(committed) = next {
        let (mut inputs, mut handled) =
            (vec![world.dispatch(&committed, &task, context.as_ref())?], Vec::new());
        if halt.is_raised() {
            let (messages, ids) = read_inbox(world, lease)?;
            halt.set(messages.is_empty());
            inputs.extend(if messages.is_empty() { vec![Input::Interrupt] } else { messages });
            handled = ids;
        }
        let mut step = task.decide(inputs);
        step.artifacts.append(&mut world.artifacts);
        // A crash from here on leaves either nothing of this step, or an intent that a resume finds.
        next = journal.append(lease, &mut step, &handled)?;
        for record in &step.records {
            context.as_mut().map(|context| context.absorb(journal, &record.event)).transpose()?;
        }
        announce(world, &step)?;
        task = step.task;
    }
    Ok(task)
}

/// The waiting messages as inputs, and their ids.
pub(crate) fn read_inbox(world: &World<'_>, lease: &Lease) -> Result<(Vec<Input>, Vec<i64>), Problem> {
    let inbox = world.provost.journal.inbox(lease.run())?;
    Ok(inbox.into_iter().map(|(id, Message::Cancel)| (Input::Cancel, id)).unzip())
}

fn rebuild_context(world: &World<'_>, lease: &Lease, task: &Task) -> Result<Option<Context>, Problem> {
    let (Some(Origin { job: Job::Work { prompt, tools }, .. }), Some(model)) =
        (&task.origin, &world.settings.model)
    else {
        return Ok(None);
    };
    let journal = &world.provost.journal;
    let mut context = Context::new(journal, model, *prompt, *tools)?;
    journal.replay(lease.run(), |entry| context.absorb(journal, &entry.event))?;
    Ok(Some(context))
}

/// Shows what the state machine did by itself.
pub(crate) fn announce(world: &World<'_>, step: &Step) -> Result<(), Problem> {
    let (journal, task) = (&world.provost.journal, &step.task);
    for record in &step.records {
        match (&record.event, task.verdict) {
            (
                Event::Answered { note: Note::Repair, .. } | Event::Told { note: Note::Repair, .. },
                Some(verdict),
            ) => {
                world.show(Progress::Returned { verdict: &journal.json(verdict)?, task });
            }
            (Event::Answered { text, .. }, _) => {
                world.show(Progress::CallFailed(&journal.text(text.digest)?))
            }
            _ => {}
        }
    }
    Ok(())
}
