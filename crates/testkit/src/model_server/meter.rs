//! The server's own limits, and its ledger of what it billed.

use std::time::Duration;

use serde_json::json;

use super::{Api, Request, Turn, player::refusal};
use crate::http;

#[derive(Default)]
pub(super) struct Meter {
    /// Requests at once, and the wait that is asked of one more.
    pub limit: Option<(usize, Duration)>,
    pub window: Option<u64>,
    pub delay: Duration,
    pub counts_by_size: bool,
    pub peak: usize,
    pub turned_away: usize,
    pub billed: (u64, u64),
    answering: usize,
}

impl Meter {
    /// Takes a place, or gives the refusal.
    pub(super) fn enter(&mut self, request: &Request) -> Result<(), Vec<u8>> {
        if let Some(window) = self.window.filter(|window| request.tokens() > *window) {
            return Err(overflow(request.api, request.tokens(), window));
        }
        if let Some((_, wait)) = self.limit.filter(|(most, _)| self.answering >= *most) {
            self.turned_away += 1;
            let (seconds, milliseconds) = (wait.as_secs_f64().ceil(), wait.as_millis());
            let headers = format!("retry-after: {seconds}\r\nretry-after-ms: {milliseconds}\r\n");
            return Err(refusal(request.api, 429, &headers, "rate_limit_error", "Too many requests at once"));
        }
        self.answering += 1;
        self.peak = self.peak.max(self.answering);
        Ok(())
    }

    pub(super) fn leave(&mut self) {
        self.answering -= 1;
    }

    pub(super) fn bill(&mut self, request: &Request, turn: &mut Turn) {
        if self.counts_by_size && !turn.has_usage {
            turn.input_tokens = request.tokens();
        }
        let (input, output) = self.billed;
        self.billed = (input.saturating_add(turn.input_tokens), output.saturating_add(turn.output_tokens));
    }
}

fn overflow(api: Api, tokens: u64, window: u64) -> Vec<u8> {
    let message = match api {
        Api::Messages => {
            let message = format!("prompt is too long: {tokens} tokens > {window} maximum");
            return refusal(api, 400, "", "invalid_request_error", &message);
        }
        Api::Chat => format!(
            "This model's maximum context length is {window} tokens. However, your messages resulted in {tokens} tokens."
        ),
        Api::Responses => "Your input exceeds the context window of this model.".into(),
    };
    let error =
        json!({"type": "invalid_request_error", "code": "context_length_exceeded", "message": message});
    http::json(400, &json!({"error": error}))
}
