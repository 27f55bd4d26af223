//! Hosts another agent's program as the worker, and meters its calls of the model.

use std::time::Duration;

use provost_broker::Intercepted;
use provost_core::{Artifact, Digest, FalseEnd, Footprint, Intercept, Observation, Problem, Task};
use provost_models::Relayed;
use provost_sandbox::{Command, Error, Finished};
use serde::{Deserialize, Serialize};

use super::{World, pace::Paced, tools::Done};
use crate::{agents, context::Context, progress::Progress};

/// Of the agent's own output, which is kept for people to read.
const MAX_OUTPUT_BYTES: usize = 8 << 20;
const MAX_QUOTED_BYTES: usize = 1_500;
/// The run's own limit always comes sooner.
const NO_TIMEOUT: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// A hosted agent's request, with each message stored once. Stored as an artifact: add members with a
/// default, and never remove one.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RelayedRequest {
    /// All of the request but its messages.
    pub(crate) envelope: Digest,
    /// An earlier request, and how many of its messages this one begins with.
    pub(crate) continues: Option<(Digest, usize)>,
    pub(crate) messages: Vec<Digest>,
    /// The provider's own tools that it asked for and may use, and those that were taken out.
    pub(crate) provider_tools: Vec<String>,
    pub(crate) removed_tools: Vec<String>,
}

/// Stored as an artifact: add members with a default, and never remove one.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RelayedReply {
    pub(crate) text: String,
    /// Each tool's name and arguments. The agent runs them itself.
    pub(crate) calls: Vec<(String, String)>,
}

/// What is known of the agent that is running.
#[derive(Default)]
pub(super) struct Guest {
    /// Its latest request, and that request's messages.
    latest: Option<(Digest, Vec<Digest>)>,
    last_words: String,
    /// Why the latest reply that it got was no finish, if it was none.
    false_end: Option<FalseEnd>,
    removed_tools: Vec<String>,
}

impl World<'_> {
    pub(super) fn start_agent(&mut self, context: &Context, task: &Task) -> Result<Observation, Error> {
        let (provost, settings) = (self.provost, self.settings.clone());
        let prompt = context.dossier.prompt(&provost.journal, task).map_err(Problem::from)?;
        let broker = &self.site(task)?.broker;
        let endpoint = agents::Endpoint { url: broker.model_url(), key: broker.model_key() };
        let (argv, extras) = agents::launch(&settings, &provost.host, &endpoint, &prompt)?;
        self.show(Progress::Calling { tool: "agent", subject: &argv[0], task, window: None });
        self.guest = Guest::default();
        let sandbox = self.sandbox(task, extras)?;
        // The shell finds the program as the agent's own user would, by a path or on PATH.
        let argv =
            ["bash", "-c", "exec \"$@\"", "agent"].map(str::to_owned).into_iter().chain(argv).collect();
        let command = Command { argv, ..Command::shell("", NO_TIMEOUT, MAX_OUTPUT_BYTES) };
        Ok(self.run_command(sandbox, |sandbox| sandbox.run(command).map(Done::Agent)))
    }

    /// An agent that fails before it has asked the model anything has not worked, so it costs no repair round.
    pub(super) fn exited(&mut self, finished: &Finished, footprint: Footprint) -> Observation {
        let (guest, output) = (std::mem::take(&mut self.guest), self.say(finished.output.text()).digest);
        let is_out_of_compute = finished.exceeded.is_some_and(|cap| cap.key() == "compute");
        let problem = match (finished.exit, finished.exceeded) {
            _ if is_out_of_compute => None,
            (_, Some(cap)) => Some((
                format!("the agent was ended: {cap}"),
                "raise that limit with `provost resume --task FILE`",
            )),
            (Some(code @ 1..), None) if guest.latest.is_none() => Some((
                format!(
                    "the agent exited with {code} before it called the model:\n{}",
                    finished.output.tail(MAX_QUOTED_BYTES)
                ),
                "check [worker], and name any folder that it needs under `read` in [sandbox]",
            )),
            _ => None,
        };
        // Agents exit on any reply without a call, whatever the reason for it.
        let false_end = guest.false_end.filter(|_| finished.exit.is_some() && !is_out_of_compute);
        let problem = problem.map(|(message, hint)| Problem::new("agent_failed", message, hint));
        if let Some(problem) = problem.or(false_end.map(FalseEnd::problem)) {
            return Observation::Unavailable { fault: self.fault(&problem) };
        }
        let summary =
            Some(guest.last_words).filter(|words| !words.is_empty()).map(|words| self.say(words).digest);
        Observation::Exited { exit: finished.exit.filter(|_| !is_out_of_compute), output, summary, footprint }
    }

    /// What needs no provider, or may not go to one, is answered here.
    pub(super) fn intercept_model_call(&mut self, request: Intercepted) -> Option<Intercept> {
        let (model, worker) = self.settings.model.as_ref().zip(self.settings.hosted())?;
        let body = self.secrets().scrub(&request.body);
        let relayed = match Relayed::prepare(
            model,
            &request.method,
            &request.url,
            &request.headers,
            &body,
            &worker.provider_tools,
        ) {
            Ok(relayed) => relayed,
            Err(local) => {
                request.reply.whole(
                    local.status,
                    vec![("content-type".into(), "application/json".into())],
                    local.body,
                );
                return None;
            }
        };
        if relayed.removed_tools != self.guest.removed_tools && !relayed.removed_tools.is_empty() {
            let names = relayed.removed_tools.join(", ");
            self.show(Progress::Note(&format!(
                "not passed on, since `provider_tools` under [worker] lacks them: {names}"
            )));
            self.guest.removed_tools.clone_from(&relayed.removed_tools);
        }
        let (input_bound, output_cap) = (relayed.input_bound, relayed.output_cap);
        let intercept = Intercept::Model { request: self.keep_request(&relayed), input_bound, output_cap };
        let running = self.running.as_mut()?;
        (running.waiting, running.for_model) = (Some(request.reply), Some(relayed));
        Some(intercept)
    }

    fn keep_request(&mut self, relayed: &Relayed) -> Digest {
        let mut parts = relayed.parts().into_iter().map(Artifact::new);
        let envelope = self.keep(parts.next().unwrap_or(Artifact::new(""))).digest;
        let messages: Vec<Artifact> = parts.collect();
        let all: Vec<Digest> = messages.iter().map(Artifact::digest).collect();
        let shared =
            |known: &[Digest]| known.iter().zip(&all).take_while(|(known, now)| known == now).count();
        let continues = self
            .guest
            .latest
            .as_ref()
            .map(|(request, known)| (*request, shared(known)))
            .filter(|(_, count)| *count > 0);
        let new = messages.into_iter().skip(continues.map_or(0, |(_, count)| count));
        let request = RelayedRequest {
            envelope,
            continues,
            messages: new.map(|message| self.keep(message).digest).collect(),
            provider_tools: relayed.provider_tools.clone(),
            removed_tools: relayed.removed_tools.clone(),
        };
        let digest = self.keep(Artifact::json(&request)).digest;
        self.guest.latest = Some((digest, all));
        digest
    }

    pub(super) fn relay(&mut self, task: &Task) -> Result<Observation, Problem> {
        let waiting =
            self.running.as_mut().and_then(|running| running.waiting.take().zip(running.for_model.take()));
        let (replier, request) =
            waiting.ok_or_else(|| Problem::new("agent_failed", "the agent is gone", ""))?;
        let replier = std::cell::RefCell::new(replier);
        let outcome = self.paced(task, |client, cancelled| {
            let mut on_head = |status, headers| replier.borrow_mut().begin(status, headers);
            let answer = client.relay(
                &request,
                &mut on_head,
                &mut |bytes| replier.borrow_mut().chunk(bytes),
                cancelled,
            )?;
            Ok(Paced { tokens: answer.tokens, pace: answer.pace, answer })
        })?;
        // A provider's refusal came whole. A stream that broke must reach the agent as broken.
        if !matches!(outcome, Err(Observation::ModelFailed { maybe_billed: true, .. })) {
            replier.into_inner().end();
        }
        let Paced { answer, tokens, .. } = match outcome {
            Ok(paced) => paced,
            Err(failed) => return Ok(failed),
        };
        self.show(Progress::Text(&answer.text));
        self.show(Progress::Answered(None));
        for (tool, subject) in &answer.calls {
            self.show(Progress::Calling { tool, subject, task, window: self.window() });
        }
        self.guest.false_end = answer.false_end;
        if !answer.text.trim().is_empty() {
            self.guest.last_words.clone_from(&answer.text);
        }
        let reply = RelayedReply { text: answer.text, calls: answer.calls };
        let reply = self.say(serde_json::to_string(&reply).expect("a reply has a JSON form")).digest;
        Ok(Observation::Relayed { reply, tokens })
    }
}
