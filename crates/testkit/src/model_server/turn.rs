//! What the scripted model says in one turn, and how it fails first.

use serde_json::{Value, json};

const DEFAULT_INPUT_TOKENS: u64 = 100;
const DEFAULT_OUTPUT_TOKENS: u64 = 20;

/// One way for a request to fail.
#[derive(Clone, Debug)]
pub enum Fault {
    /// This status and body, exactly. With status 200 it plays a recorded stream.
    Status(u16, String),
    /// 429, asking for a wait of this many seconds.
    RetryAfter(u64),
    /// All of the turn's content, then a tidy end of the body without the events that finish a turn.
    EndEarly,
    /// All of the turn's content, then an error event, under status 200.
    ErrorChunk,
    /// All of the turn's content, then silence until the client gives up.
    Stall,
}

#[derive(Clone, Debug)]
pub struct Turn {
    pub(super) text: String,
    /// Each tool's name with its arguments as text.
    pub(super) calls: Vec<(String, String)>,
    pub(super) input_tokens: u64,
    pub(super) output_tokens: u64,
    pub(super) has_usage: bool,
    pub(super) cut_off: bool,
    pub(super) stop_reason: Option<&'static str>,
    pub(super) faults: Vec<Fault>,
}

impl Turn {
    /// Text and no call.
    pub fn say(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            calls: Vec::new(),
            input_tokens: DEFAULT_INPUT_TOKENS,
            output_tokens: DEFAULT_OUTPUT_TOKENS,
            has_usage: false,
            cut_off: false,
            stop_reason: None,
            faults: Vec::new(),
        }
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::calls(vec![(tool, arguments)])
    }

    pub fn calls(calls: Vec<(&str, Value)>) -> Self {
        let calls = calls.into_iter().map(|(tool, arguments)| (tool.to_owned(), arguments.to_string()));
        Self { calls: calls.collect(), ..Self::say("") }
    }

    /// A call whose arguments need not be JSON.
    pub fn raw_call(tool: &str, arguments: &str) -> Self {
        Self { calls: vec![(tool.to_owned(), arguments.to_owned())], ..Self::say("") }
    }

    pub fn bash(command: &str) -> Self {
        Self::call("bash", json!({"command": command}))
    }

    pub fn finish(summary: &str) -> Self {
        Self::call("finish", json!({"summary": summary}))
    }

    /// Text ahead of the calls.
    pub fn saying(self, text: &str) -> Self {
        Self { text: text.to_owned(), ..self }
    }

    /// The tokens to report, in place of 100 and 20.
    pub fn usage(self, input: u64, output: u64) -> Self {
        Self { input_tokens: input, output_tokens: output, has_usage: true, ..self }
    }

    /// The turn ends at the output cap, inside its last call if it has any.
    pub fn cut_off(self) -> Self {
        Self { cut_off: true, ..self }
    }

    /// The turn ends with this stop reason. In the Responses API it is the reason for an incomplete response.
    pub fn stopping_for(self, reason: &'static str) -> Self {
        Self { stop_reason: Some(reason), ..self }
    }

    /// The turn first fails once in this way. Several faults are played in the order given.
    pub fn after(mut self, fault: Fault) -> Self {
        self.faults.push(fault);
        self
    }
}
