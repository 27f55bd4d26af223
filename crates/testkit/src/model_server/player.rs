//! Chooses the answer to each request, and keeps the record that tests read.

use std::{collections::HashSet, time::Instant};

use serde_json::json;

use super::{Api, Fault, Request, Turn, rules, stream::Stream};
use crate::http::{self, Head};

pub(super) struct Player {
    mode: Mode,
    pub key: Option<String>,
    pub requests: Vec<Request>,
    pub violations: Vec<String>,
    pub arrivals: Vec<Instant>,
}

enum Mode {
    Strict {
        turns: Vec<Turn>,
        /// Each turn that went out with opaque data, by API, model and number.
        sealed: HashSet<(Api, String, usize)>,
    },
    /// The response to each turn in each API, written ahead of time. The last one repeats.
    Instant(Vec<[Vec<u8>; 3]>),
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

    fn new(mode: Mode) -> Self {
        Self { mode, key: None, requests: Vec::new(), violations: Vec::new(), arrivals: Vec::new() }
    }

    pub(super) fn answer(&mut self, head: Head, body: &[u8], arrived: Instant) -> Vec<u8> {
        self.arrivals.push(arrived);
        let Some(api) = Api::at(&head.path) else {
            self.violations.push(format!("no API is served at {}", head.path));
            return refusal(Api::Chat, 404, "", "not_found_error", "no such path");
        };
        let (turns, sealed) = match &mut self.mode {
            Mode::Instant(responses) => {
                return responses[self.arrivals.len().min(responses.len()) - 1][api as usize].clone();
            }
            Mode::Strict { turns, sealed } => (turns, sealed),
        };
        self.requests.push(Request { body: serde_json::from_slice(body).unwrap_or_default(), api, head });
        let request = &self.requests[self.requests.len() - 1];

        let key = presented_key(request);
        if self.key.as_deref().is_some_and(|required| required != key) {
            return refusal(
                api,
                401,
                "",
                "authentication_error",
                &format!("Incorrect API key provided: {key}"),
            );
        }
        let id = |number| (api, request.model().to_owned(), number);
        let next = match rules::check(request, &|number| sealed.contains(&id(number))) {
            Ok(next) => next,
            Err(violation) => {
                let response = refusal(api, 400, "", "invalid_request_error", &violation);
                self.violations.push(violation);
                return response;
            }
        };

        let mut last = last_turn();
        let turn = turns.get_mut(next.number).unwrap_or(&mut last);
        // Reasoning that leads to nothing cannot be sent back to every API.
        let seal =
            Some(next.seal.as_str()).filter(|_| !turn.text.trim().is_empty() || !turn.calls.is_empty());
        let mut stream = Stream::new(api, turn, next.number, seal);
        if turn.faults.is_empty() {
            sealed.extend(seal.map(|_| id(next.number)));
            return http::chunked(&stream.whole(), true);
        }
        match turn.faults.remove(0) {
            Fault::Status(status, body) => http::whole(status, "", &body),
            Fault::RetryAfter(seconds) => {
                refusal(api, 429, &format!("retry-after: {seconds}\r\n"), "rate_limit_error", "Slow down")
            }
            Fault::EndEarly => http::chunked(&stream.content, true),
            Fault::ErrorChunk => {
                stream.fail();
                http::chunked(&stream.whole(), true)
            }
            Fault::Stall => http::chunked(&stream.content, false),
        }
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

fn refusal(api: Api, status: u16, headers: &str, kind: &str, message: &str) -> Vec<u8> {
    let body = match api {
        Api::Messages => json!({"type": "error", "error": {"type": kind, "message": message}}),
        Api::Chat | Api::Responses => {
            json!({"error": {"type": kind, "message": message, "code": null, "param": null}})
        }
    };
    http::whole(status, headers, &body.to_string())
}
