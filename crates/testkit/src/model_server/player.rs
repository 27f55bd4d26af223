//! Chooses the answer to each request, and keeps the record that tests read.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::json;

use super::{
    Api, Fault, Request, Turn,
    document::document,
    meter::Meter,
    rules::{self, Next},
    stream::Stream,
    transcript,
};
use crate::http::{self, Head};

type Answer = Arc<dyn Fn(&Request) -> Turn + Send + Sync>;

pub(super) struct Player {
    mode: Mode,
    pub meter: Meter,
    pub key: Option<String>,
    pub forgets: bool,
    pub requests: Vec<Request>,
    pub violations: Vec<String>,
    pub arrivals: Vec<Instant>,
}

/// A request that holds a place.
pub(super) struct Admitted {
    pub next: Next,
    pub answer: Option<Answer>,
    pub delay: Duration,
}

enum Mode {
    Strict {
        turns: Vec<Turn>,
        /// Each turn that went out with opaque data, by API, model and number.
        sealed: HashSet<(Api, String, usize)>,
    },
    /// The response to each turn in each API, written ahead of time. The last one repeats.
    Instant(Vec<[Vec<u8>; 3]>),
    /// Turns are numbered across all conversations, so that no id of a call comes twice.
    Answering { answer: Answer, played: usize },
}

impl Player {
    pub(super) fn strict(turns: Vec<Turn>) -> Self {
        Self::new(Mode::Strict { turns, sealed: HashSet::new() })
    }

    pub(super) fn instant(turns: Vec<Turn>) -> Self {
        let responses = turns.into_iter().chain([last_turn()]).enumerate().map(|(number, turn)| {
            [Api::Chat, Api::Messages, Api::Responses]
                .map(|api| http::whole(200, "", &Stream::new(api, &turn, number, None).whole().concat()))
        });
        Self::new(Mode::Instant(responses.collect()))
    }

    pub(super) fn answering(answer: Answer) -> Self {
        Self::new(Mode::Answering { answer, played: 0 })
    }

    fn new(mode: Mode) -> Self {
        let (meter, requests, violations, arrivals) = Default::default();
        Self { mode, meter, key: None, forgets: false, requests, violations, arrivals }
    }

    /// Gives the response if the body has no bearing on it.
    pub(super) fn arrive(&mut self, head: &Head, arrived: Instant) -> Result<Api, Vec<u8>> {
        self.arrivals.push(arrived);
        let Some(api) = Api::at(&head.path) else {
            self.violations.push(format!("no API is served at {}", head.path));
            return Err(refusal(Api::Chat, 404, "", "not_found_error", "no such path"));
        };
        match &self.mode {
            Mode::Instant(responses) => {
                Err(responses[self.arrivals.len().min(responses.len()) - 1][api as usize].clone())
            }
            Mode::Strict { .. } | Mode::Answering { .. } => Ok(api),
        }
    }

    pub(super) fn admit(&mut self, request: &Request) -> Result<Admitted, Vec<u8>> {
        self.requests.extend((!self.forgets).then(|| request.clone()));
        let (api, key) = (request.api, presented_key(request));
        if self.key.as_deref().is_some_and(|required| required != key) {
            return Err(refusal(
                api,
                401,
                "",
                "authentication_error",
                &format!("Incorrect API key provided: {key}"),
            ));
        }
        let (next, answer) = match &mut self.mode {
            Mode::Strict { sealed, .. } => {
                let next =
                    rules::check(request, &|number| sealed.contains(&(api, request.model().into(), number)));
                let next = next.inspect_err(|violation| self.violations.push(violation.clone()));
                (next.map_err(|violation| refusal(api, 400, "", "invalid_request_error", &violation))?, None)
            }
            Mode::Answering { answer, played } => {
                if !self.forgets {
                    self.violations.extend(rules::check(request, &|_| false).err());
                }
                *played += 1;
                (Next { number: *played, seal: String::new() }, Some(Arc::clone(answer)))
            }
            Mode::Instant(_) => unreachable!("it answers on arrival"),
        };
        self.meter.enter(request)?;
        Ok(Admitted { next, answer, delay: self.meter.delay })
    }

    /// `answered` is the turn that a callback chose.
    pub(super) fn play(&mut self, request: &Request, next: &Next, answered: Option<Turn>) -> Vec<u8> {
        let api = request.api;
        let (mut turn, mut seal) = (answered.unwrap_or_else(last_turn), None);
        if let Mode::Strict { turns, sealed } = &mut self.mode {
            if let Some(scripted) = turns.get_mut(next.number) {
                turn = scripted.clone();
                scripted.faults.drain(..scripted.faults.len().min(1));
            }
            // Reasoning that leads to nothing cannot be sent back to every API.
            seal =
                Some(next.seal.as_str()).filter(|_| !turn.text.trim().is_empty() || !turn.calls.is_empty());
            sealed.extend(
                seal.filter(|_| turn.faults.is_empty()).map(|_| (api, request.model().into(), next.number)),
            );
        } else {
            turn.output_tokens = turn.output_tokens.min(request.output_cap().unwrap_or(u64::MAX));
        }
        let fault = turn.faults.first().cloned();
        match &fault {
            Some(Fault::Status(status, body)) => return http::whole(*status, "", body),
            Some(Fault::RetryAfter(seconds)) => {
                return refusal(
                    api,
                    429,
                    &format!("retry-after: {seconds}\r\n"),
                    "rate_limit_error",
                    "Slow down",
                );
            }
            Some(Fault::EndEarly | Fault::ErrorChunk | Fault::Stall) | None => {
                self.meter.bill(request, &mut turn)
            }
        }
        let ends = !matches!(fault, Some(Fault::Stall));
        if request.body["stream"] != true {
            let text = document(api, &turn, next.number, seal).to_string();
            return match fault {
                None => http::whole(200, "", &text),
                Some(Fault::ErrorChunk) => refusal(api, 200, "", "server_error", "Overloaded"),
                Some(_) => http::chunked(&[text[..text.len() - 1].to_owned()], ends),
            };
        }
        let mut stream = Stream::new(api, &turn, next.number, seal);
        match fault {
            None => {}
            Some(Fault::ErrorChunk) => stream.fail(),
            Some(_) => return http::chunked(&stream.content, ends),
        }
        let frames = stream.whole();
        if fault.is_none() {
            transcript::events(api, &frames);
        }
        http::chunked(&frames, true)
    }
}

fn last_turn() -> Turn {
    Turn::finish("The script has ended.")
}

fn presented_key(request: &Request) -> &str {
    let key = match request.api {
        Api::Messages => request.header("x-api-key"),
        Api::Chat | Api::Responses => request.header("authorization").and_then(|h| h.strip_prefix("Bearer ")),
    };
    key.unwrap_or_default()
}

pub(super) fn refusal(api: Api, status: u16, headers: &str, kind: &str, message: &str) -> Vec<u8> {
    let body = match api {
        Api::Messages => json!({"type": "error", "error": {"type": kind, "message": message}}),
        Api::Chat | Api::Responses => {
            json!({"error": {"type": kind, "message": message, "code": null, "param": null}})
        }
    };
    http::whole(status, headers, &body.to_string())
}
