//! A person's decisions: approving, denying, settling an unknown outcome, and undoing.

use provost_core::{Artifact, EffectId, Entry, Event, Input, Lapse, OpState, Problem, RunId, Sink, Task};

use crate::{
    gate::Gate,
    home::Provost,
    launch::{Refusal, Session},
    world::Order,
};

impl Provost {
    /// The run that made `request`, if that is still open.
    pub fn open_request(&self, request: &str) -> Result<RunId, Problem> {
        let unknown = || {
            Problem::new(
                "no_request",
                format!("no run has made the request `{request}`"),
                "`provost status` shows a run's open request",
            )
        };
        let run = self.journal.asker(request)?.ok_or_else(unknown)?;
        self.expect_open(&run, &self.journal.load(&run)?, request).map(|()| run)
    }

    pub fn approve(&self, request: &str, session: &Session<'_>) -> Result<RunId, Refusal> {
        let world = self.world(&self.open_request(request)?, session)?;
        // A broken policy would void the approval.
        Gate::default().refresh(self, &world.settings)?;
        self.tell(world, |world, task| {
            self.expect_open(&world.run, task, request).map(|()| Input::Approve { request: request.into() })
        })
    }

    pub fn deny(
        &self,
        request: &str,
        message: Option<&str>,
        session: &Session<'_>,
    ) -> Result<RunId, Refusal> {
        self.tell(self.world(&self.open_request(request)?, session)?, |world, task| {
            self.expect_open(&world.run, task, request)?;
            let message = message.map(|message| self.message_for(task, message)).transpose()?;
            let told = |message| {
                Artifact::new(format!("A person denied this, and nothing was done. They say: {message}"))
            };
            Ok(Input::Deny {
                request: request.into(),
                message: message.map(|message| world.keep(told(message))),
            })
        })
    }

    pub fn resolve(&self, operation: &str, happened: bool, session: &Session<'_>) -> Result<RunId, Refusal> {
        let (run, effect) = self.find_operation(operation)?;
        self.tell(self.world(&run, session)?, |_, task| match entry(task, effect, operation)? {
            entry if entry.state == OpState::Confirmed && !happened => {
                Err(settled(operation, "it is confirmed"))
            }
            entry if entry.is_unsettled() => Ok(Input::Resolve { effect, happened }),
            entry => Err(settled(operation, &format!("it is {}", entry.state.name()))),
        })
    }

    /// Returns the run, and the compensations that were planned.
    pub fn undo(
        &self,
        operations: &[String],
        session: &Session<'_>,
    ) -> Result<(RunId, Vec<String>), Refusal> {
        let named = operations
            .iter()
            .map(|operation| self.find_operation(operation))
            .collect::<Result<Vec<_>, _>>()?;
        let Some((run, _)) = named.first().filter(|(run, _)| named.iter().all(|(other, _)| other == run))
        else {
            return Err(Problem::new(
                "bad_usage",
                "the operations must belong to one run",
                "undo each run's in turn",
            )
            .into());
        };
        let mut first = EffectId(0);
        self.take_up(self.world(run, session)?, false, |_, task| {
            if task.errand.is_some() {
                return Err(Problem::new(
                    "undo_unfinished",
                    "an earlier undo has not finished",
                    format!("see `provost status {run}`"),
                ));
            }
            let mut effects = Vec::new();
            for ((_, effect), operation) in named.iter().zip(operations) {
                let entry = entry(task, *effect, operation)?;
                task.ledger.undo(*effect).map_err(|problem| Problem {
                    message: format!("{operation}: {}", problem.message),
                    ..problem
                })?;
                // A pull request depends on its branch, so it goes first.
                let branch = |entry: &Entry| {
                    self.journal
                        .json::<Order>(entry.effect.arguments)
                        .map(|order| order.branch().map(str::to_owned))
                };
                let may_depend = |other: &&Entry| {
                    entry.effect.sink == Sink::Push
                        && other.publishes()
                        && other.effect.sink == Sink::PullRequest
                        && (other.stands() || other.is_unsettled())
                };
                for dependent in task.ledger.entries().iter().filter(may_depend) {
                    if branch(dependent)? == branch(entry)? {
                        task.ledger.undo(dependent.id)?;
                        effects.push(dependent.id);
                    }
                }
                effects.push(*effect);
            }
            first = task.ledger.next_id();
            Ok(vec![Input::Undo { effects }])
        })?;
        let ledger = self.journal.load(run)?.ledger;
        Ok((
            run.clone(),
            ledger
                .entries()
                .iter()
                .filter(|entry| entry.id >= first)
                .map(|entry| entry.id.in_run(run))
                .collect(),
        ))
    }

    fn find_operation(&self, operation: &str) -> Result<(RunId, EffectId), Problem> {
        let parts = operation.rsplit_once("-op").and_then(|(run, number)| Some((run, number.parse().ok()?)));
        let (run, number) = parts.ok_or_else(|| no_operation(operation))?;
        Ok((self.find(Some(run), std::path::Path::new("/"))?, EffectId(number)))
    }

    /// A request that is no longer open is refused with what became of it.
    fn expect_open(&self, run: &RunId, task: &Task, id: &str) -> Result<(), Problem> {
        if task.open_request().is_some_and(|open| open.id == id) {
            return Ok(());
        }
        let mut fate = if task.errand.is_some() {
            "an undo must finish first"
        } else {
            "the run has gone on without it"
        }
        .to_owned();
        self.visit_events(run, |entry| match &entry.event {
            Event::Approved { request } if request == id => {
                fate = "it has been approved already, and an approval is used once".into()
            }
            Event::Refused { request, .. } if request == id => fate = "it was denied".into(),
            Event::Voided { request, lapses } if request == id => fate = Lapse::explain(lapses),
            _ => {}
        })?;
        Err(Problem::new(
            "request_closed",
            format!("request {id} is not open: {fate}"),
            format!("see `provost status {run}`"),
        ))
    }
}

fn entry<'t>(task: &'t Task, effect: EffectId, operation: &str) -> Result<&'t Entry, Problem> {
    task.ledger.get(effect).ok_or_else(|| no_operation(operation))
}

fn no_operation(operation: &str) -> Problem {
    Problem::new(
        "no_operation",
        format!("there is no operation `{operation}`"),
        "`provost status` shows a run's operations, as RUN-opN",
    )
}

fn settled(operation: &str, how: &str) -> Problem {
    Problem::new("already_settled", format!("the outcome of {operation} is not unknown: {how}"), "")
}
