//! A command on a thread of its own, so that the requests which it makes can be ruled on while it waits.

use std::{
    sync::mpsc::{self, Receiver, Sender},
    thread::{self, JoinHandle},
};

use provost_broker::{Desk, Intercepted, Kind, Replier};
use provost_core::{Answer, Footprint, Observation, OpState, Problem, Task};
use provost_models::Relayed;
use provost_sandbox::{Error, Sandbox};
use provost_sinks::Reply;
use serde_json::json;

use super::{World, tools::Done};

/// The broker bounds how many requests can wait here. `None` says that the command has ended.
pub(super) struct Mail(Sender<Option<Intercepted>>, Receiver<Option<Intercepted>>);

impl Default for Mail {
    fn default() -> Self {
        let (sender, receiver) = mpsc::channel();
        Self(sender, receiver)
    }
}

impl Mail {
    pub(super) fn desk(&self) -> Desk {
        let sender = self.0.clone();
        Desk::new(move |request| _ = sender.send(Some(request)))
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
struct Bell(Sender<Option<Intercepted>>);

impl Drop for Bell {
    fn drop(&mut self) {
        let _ = self.0.send(None);
    }
}

impl Running {
    pub(super) fn start(
        mail: &Mail,
        mut sandbox: Sandbox,
        command: impl FnOnce(&mut Sandbox) -> Result<Done, Error> + Send + 'static,
    ) -> Self {
        let bell = Bell(mail.0.clone());
        let thread = thread::spawn(move || {
            let (_bell, done) = (bell, command(&mut sandbox));
            (sandbox, done)
        });
        Self { thread, waiting: None, for_model: None, reply: None }
    }
}

impl World<'_> {
    /// Waits for the command's end, or for the next request of its that needs a ruling.
    pub(super) fn listen(&mut self) -> Observation {
        while let Ok(Some(request)) = self.mail.1.recv() {
            let proposed = match request.kind {
                _ if request.reply.is_abandoned() => None,
                Kind::Model => self.intercept_model_call(request),
                Kind::Write => self.intercept_write(request),
            };
            if let Some(request) = proposed {
                // An agent may be stopped before it exits, and its traffic must be on record by then.
                let footprint =
                    if self.settings.hosted().is_some() { self.footprint().0 } else { Footprint::default() };
                return Observation::Intercepted { request, footprint };
            }
        }
        match self.running.take().and_then(|running| running.thread.join().ok()) {
            Some((sandbox, done)) => self.conclude(sandbox, done),
            None => Observation::Unknown,
        }
    }

    pub(super) fn proceed(&mut self, answer: Answer, task: &Task) -> Result<Observation, Problem> {
        let Some(running) = &mut self.running else { return Ok(Observation::Unknown) };
        let (waiting, served, journal) =
            (running.waiting.take(), running.reply.take(), &self.provost.journal);
        let entry = |effect| task.ledger.get(effect).expect("an answer names an effect that is planned");
        let reply = match answer {
            Answer::Given => None,
            Answer::Denied(text) => Some(refusal(403, &journal.text(text.digest)?)),
            Answer::HeldByRelative(text) => Some(refusal(409, &journal.text(text.digest)?)),
            Answer::Deferred(effect) => Some(refusal(
                403,
                &format!(
                    "Not sent yet: this write needs a person's approval. It is kept as operation {}, and is sent if they give it, \
                     once this command has ended. Do not send it again.",
                    effect.0
                ),
            )),
            Answer::Held(effect) if entry(effect).stands() => Some(refusal(
                409,
                &format!(
                    "Held: this very request was already confirmed as operation {0}, so nothing was sent. To make it happen \
                     a second time, add the header `Provost-Repeat-Of: {0}`.",
                    effect.0
                ),
            )),
            Answer::Held(effect) => Some(refusal(
                409,
                &format!("Held: this very request is operation {}, which is not settled yet.", effect.0),
            )),
            Answer::Outcome(effect) => {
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
        Ok(self.listen())
    }

    /// Ends the command that is running, if one is, with its sandbox.
    pub(crate) fn end_command(&mut self) {
        let Some(Running { thread, .. }) = self.running.take() else { return };
        let (halt, was_raised) = (&self.session.halt, self.session.halt.is_raised());
        halt.set(true);
        drop(thread.join());
        halt.set(was_raised);
        (self.worker, self.mail) = Default::default();
    }
}

/// Provost's own answer, in place of a service's.
pub(super) fn refusal(status: u16, message: &str) -> Reply {
    let body = json!({"error": {"type": "provost", "message": message}}).to_string() + "\n";
    Reply { status, headers: vec![("content-type".into(), "application/json".into())], body }
}
