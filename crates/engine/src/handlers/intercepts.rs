//! A command on a thread of its own, so that the requests which it makes can be ruled on while it waits.

use std::{
    sync::mpsc::{self, Receiver, Sender},
    thread::{self, JoinHandle},
};

use provost_broker::{InterceptHandler, Intercepted, Kind, Replier};
use provost_core::{ErrorCode, Footprint, InterceptReply, Observation, OpState, Problem, RunState};
use provost_models::Relayed;
use provost_sandbox::{Error, Sandbox};
use provost_sinks::Reply;
use serde_json::json;

use crate::{
    active_run::ActiveRun,
    handlers::{
        commands::{CommandHandler, Done},
        effect_requests::intercept_write,
        model::ModelHandler,
    },
};

/// The broker bounds how many requests can wait here. `None` says that the command has ended.
pub(super) struct InterceptQueue(Sender<Option<Intercepted>>, Receiver<Option<Intercepted>>);

impl Default for InterceptQueue {
    fn default() -> Self {
        let (sender, receiver) = mpsc::channel();
        Self(sender, receiver)
    }
}

impl InterceptQueue {
    pub(super) fn interceptor(&self) -> InterceptHandler {
        let sender = self.0.clone();
        InterceptHandler::new(move |request| _ = sender.send(Some(request)))
    }
}

pub(super) struct Running {
    thread: JoinHandle<(Sandbox, Result<Done, Error>)>,
    /// The request that is being ruled on.
    pub(super) waiting: Option<Replier>,
    pub(super) for_model: Option<Relayed>,
    /// What the service answered to it.
    pub(super) reply: Option<Reply>,
}

/// Rings however the thread ends.
struct EndSignal(Sender<Option<Intercepted>>);

impl Drop for EndSignal {
    fn drop(&mut self) {
        let _ = self.0.send(None);
    }
}

impl Running {
    pub(super) fn start(
        queue: &InterceptQueue,
        mut sandbox: Sandbox,
        command: impl FnOnce(&mut Sandbox) -> Result<Done, Error> + Send + 'static,
    ) -> Self {
        let signal = EndSignal(queue.0.clone());
        let thread = thread::spawn(move || {
            let (_signal, done) = (signal, command(&mut sandbox));
            (sandbox, done)
        });
        Self { thread, waiting: None, for_model: None, reply: None }
    }
}

impl CommandHandler {
    /// Waits for the command's end, or for the next request of its that needs a ruling.
    pub(super) fn listen(&mut self, active: &mut ActiveRun<'_>) -> Observation {
        while let Ok(Some(request)) = self.queue.1.recv() {
            let proposed = match request.kind {
                _ if request.reply.is_abandoned() => None,
                Kind::Model => self
                    .agent
                    .intercept_model_call(active, request)
                    .map(|(it, replier, call)| (it, replier, Some(call))),
                Kind::Write => match intercept_write(active, request) {
                    Ok((intercept, replier)) => Some((intercept, replier, None)),
                    Err(refused) => {
                        self.refused.extend((self.refused.len() < MAX_REFUSALS).then_some(refused));
                        None
                    }
                },
            };
            if let Some(((request, replier, for_model), running)) = proposed.zip(self.running.as_mut()) {
                (running.waiting, running.for_model) = (Some(replier), for_model);
                // An agent may be stopped before it exits, and its traffic must be on record by then.
                let footprint = if active.settings.hosted().is_some() {
                    self.footprint(active).0
                } else {
                    Footprint::default()
                };
                return Observation::Intercepted { request, footprint };
            }
        }
        match self.running.take().and_then(|running| running.thread.join().ok()) {
            Some((sandbox, done)) => self.conclude(active, sandbox, done),
            None => Observation::Unknown,
        }
    }

    pub(super) fn proceed(
        &mut self,
        active: &mut ActiveRun<'_>,
        answer: InterceptReply,
        state: &RunState,
    ) -> Result<Observation, Problem> {
        let Some(running) = &mut self.running else { return Ok(Observation::Unknown) };
        let (waiting, served, journal) = (running.waiting.take(), running.reply.take(), &active.home.journal);
        let entry = |effect| state.ledger.get(effect).expect("an answer names an effect that is planned");
        let reply = match answer {
            InterceptReply::Given => None,
            InterceptReply::Denied(text) => Some(refusal(403, &journal.text(text.digest)?)),
            InterceptReply::HeldByRelative(text) => Some(refusal(409, &journal.text(text.digest)?)),
            InterceptReply::Deferred(effect) => Some(refusal(
                403,
                &format!(
                    "Not sent yet: this write needs a person's approval. It is kept as operation {}, and is sent if they give it, \
                     once this command has ended. Do not send it again.",
                    effect.0
                ),
            )),
            InterceptReply::Held(effect) if entry(effect).stands() => Some(refusal(
                409,
                &format!(
                    "Held: this very request was already confirmed as operation {0}, so nothing was sent. To make it happen \
                     a second time, add the header `Provost-Repeat-Of: {0}`.",
                    effect.0
                ),
            )),
            InterceptReply::Held(effect) => Some(refusal(
                409,
                &format!("Held: this very request is operation {}, which is not settled yet.", effect.0),
            )),
            InterceptReply::Outcome(effect) => {
                let account = entry(effect).account.map(|text| journal.text(text.digest)).transpose()?;
                let account = account.unwrap_or("Nothing was sent.".into());
                Some(match (entry(effect).state, served) {
                    (OpState::Unresolved, _) => refusal(
                        502,
                        &format!(
                            "{account} Its outcome is unknown, and is looked into once this command has ended. Do not send it again."
                        ),
                    ),
                    (_, Some(served)) => served,
                    (_, None) => refusal(502, &account),
                })
            }
        };
        if let Some((waiting, reply)) = waiting.zip(reply) {
            waiting.whole(reply.status, reply.headers, reply.body);
        }
        Ok(self.listen(active))
    }

    /// Passes the waiting request of a hosted agent on to the model.
    pub(super) fn relay(
        &mut self,
        active: &mut ActiveRun<'_>,
        model: &mut ModelHandler,
        state: &RunState,
    ) -> Result<Observation, Problem> {
        let waiting =
            self.running.as_mut().and_then(|running| running.waiting.take().zip(running.for_model.take()));
        let (replier, request) =
            waiting.ok_or_else(|| Problem::new(ErrorCode::AgentFailed, "the agent is gone", ""))?;
        self.agent.relay(active, model, replier, &request, state)
    }

    /// Keeps a service's reply for the command that made the request.
    pub(super) fn keep_reply(&mut self, reply: Option<Reply>) {
        if let Some(running) = &mut self.running {
            running.reply = reply;
        }
    }

    /// Ends the command that is running, if one is, with its sandbox.
    pub(crate) fn end_command(&mut self) {
        let Some(Running { thread, .. }) = self.running.take() else { return };
        let (halt, was_raised) = (&self.halt, self.halt.is_raised());
        halt.set(true);
        drop(thread.join());
        halt.set(was_raised);
        (self.worker, self.queue) = Default::default();
    }
}

impl Drop for CommandHandler {
    fn drop(&mut self) {
        self.end_command();
    }
}

/// Provost's own answer, in place of a service's.
pub(super) fn refusal(status: u16, message: &str) -> Reply {
    let body = json!({"error": {"type": "provost", "message": message}}).to_string() + "\n";
    Reply { status, headers: vec![("content-type".into(), "application/json".into())], body }
}

/// How many refused writes of one command are recorded.
const MAX_REFUSALS: usize = 100;
