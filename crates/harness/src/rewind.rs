//! Returns a run's workspace and context to an earlier step. Nothing is erased, and nothing outside changes.

use provost_core::{
    Action, Artifact, Base, Event, GitId, Input, Observation, Problem, RunId, Status, Task, Window,
};

use crate::{
    home::Provost,
    launch::{Refusal, Session},
};

/// The state just before a model call, when every call of the steps so far had its answer.
struct Mark {
    steps: u64,
    seq: u64,
    base: Base,
    tree: GitId,
    window: Window,
}

impl Provost {
    /// `step` is the number that progress shows beside a call. 0 is the start.
    pub fn rewind(&self, run: &RunId, step: u64, session: &Session<'_>) -> Result<RunId, Refusal> {
        self.take_up(self.world(run, session)?, false, |world, task| {
            let refuse = |message: String, hint: &str| Err(Problem::new("cannot_rewind", message, hint));
            if task.status == Status::Cancelled || task.judges_only() {
                return refuse(format!("run {run} was cancelled, or has no worker"), "start a new run");
            } else if let Some(entry) = task.ledger.entries().iter().find(|entry| entry.is_unsettled()) {
                return refuse(format!("the outcome of {} is not settled", entry.id.in_run(run)), "resume the run, or resolve that first");
            } else if task.parent().is_some() || task.terms.hosts_agent {
                return refuse(format!("run {run} is a child, or its context is a hosted agent's own"), "rewind its parent, or start a new run");
            } else if self.descendants(task)?.iter().any(|(_, child)| !child.status.is_final()) {
                return refuse("a child has not ended".into(), "resume the run, or cancel that child first");
            } else if task.errand.is_some() {
                return refuse("an undo has not finished".into(), "resume or cancel that first");
            }
            self.expect_store(run)?;
            let marks = self.marks(run)?;
            let Some(Mark { seq, base, tree, window, .. }) = marks.iter().find(|mark| mark.steps == step) else {
                let steps: Vec<_> = marks.iter().rev().map(|mark| mark.steps.to_string()).collect();
                return refuse(format!("run {run} cannot return to step {step}"), &format!("it can return to {}", provost_core::name_some(&steps)));
            };
            let mut note = String::from("A person rewound the run to this point. The files are as they were then, and the sandbox is new.");
            for entry in task.ledger.entries().iter().filter(|entry| entry.stands() && entry.effect.undoes.is_none()) {
                let account = entry.account.map(|text| self.journal.text(text.digest)).transpose()?.unwrap_or_default();
                note += &format!("\nOperation {} (`{}`) has happened, and stays: {account:.500}", entry.id.0, entry.effect.sink.name());
            }
            Ok(vec![Input::Rewind { seq: *seq, base: base.clone(), tree: tree.clone(), window: Box::new(window.clone()), note: world.keep(Artifact::new(note)) }])
        })
    }

    fn marks(&self, run: &RunId) -> Result<Vec<Mark>, Problem> {
        let (mut task, mut marks, mut tree) = (Task::default(), Vec::<Mark>::new(), None);
        self.visit_events(run, |entry| {
            tree = tree_after(&entry.event).cloned().or(tree.take());
            match &entry.event {
                Event::Rewound { seq, .. } => marks.retain(|mark| mark.seq <= *seq),
                Event::Decided { action: Action::Model { .. }, .. }
                    if marks.last().is_none_or(|last| last.steps < task.usage.model_calls) =>
                {
                    let state = task.base.clone().zip(tree.clone());
                    marks.extend(state.map(|(base, tree)| Mark {
                        steps: task.usage.model_calls,
                        seq: entry.seq,
                        base,
                        tree,
                        window: task.window.clone(),
                    }));
                }
                _ => {}
            }
            task.apply(&entry.event).expect("the journal has just applied this event");
        })?;
        Ok(marks)
    }
}

/// What the workspace holds after `event`, if that says.
pub(crate) fn tree_after(event: &Event) -> Option<&GitId> {
    match event {
        Event::Started { origin, .. } => Some(&origin.base.tree),
        Event::Observed { observation, .. } => match observation {
            Observation::Tool { tree, .. } | Observation::Delegated { tree, .. } => tree.as_ref(),
            Observation::Rebased { tree, .. } => Some(tree),
            Observation::Snapshot(candidate) => Some(&candidate.tree),
            _ => None,
        },
        Event::Rewound { tree, .. } => Some(tree),
        _ => None,
    }
}
