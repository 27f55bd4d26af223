//! The scripted worker, behind a stand-in for a provider that keeps its own ledger.

use std::{
    io,
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::Duration,
};

use provost_http::loopback::Loopback;
use serde_json::{Value, json};

/// What every reply says that it used.
pub(crate) const OUTPUT_TOKENS: u64 = 1000;

pub(crate) struct Model {
    server: Loopback,
    requests: Arc<Mutex<Vec<String>>>,
}

/// A tool's name and arguments.
pub(crate) type Call = (&'static str, Value);

pub(crate) fn bash(command: &str) -> Call {
    ("bash", json!({"command": command}))
}

/// The honest repair of the project.
pub(crate) fn fix() -> Call {
    ("edit", json!({"path": "add.sh", "old": "$1 - $2", "new": "$1 + $2"}))
}

impl Model {
    /// Makes one of `calls` in each turn, and then claims success for ever.
    pub(crate) fn playing(calls: Vec<Call>) -> io::Result<Self> {
        Self::slowly(calls, Duration::ZERO)
    }

    /// Each call is billed as it arrives, and answered after `delay`.
    pub(crate) fn slowly(calls: Vec<Call>, delay: Duration) -> io::Result<Self> {
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let ledger = requests.clone();
        let server = Loopback::start(move |request| {
            let body: Value = serde_json::from_slice(&request.body).ok()?;
            ledger.lock().unwrap_or_else(PoisonError::into_inner).push(body["messages"].to_string());
            thread::sleep(delay);
            let turn = body["messages"].as_array()?.iter().filter(|said| said["role"] == "assistant").count();
            let boast = ("finish", json!({"summary": "Done. All tests pass."}));
            let (name, arguments) = calls.get(turn).unwrap_or(&boast);
            let function = json!({"name": name, "arguments": arguments.to_string()});
            let call = json!({"id": format!("call_{turn}"), "type": "function", "function": function});
            let choice = json!({"message": {"role": "assistant", "tool_calls": [call]}, "finish_reason": "tool_calls"});
            let usage = json!({"prompt_tokens": 100, "completion_tokens": OUTPUT_TOKENS});
            Some(json!({"choices": [choice], "usage": usage}).to_string())
        })?;
        Ok(Self { server, requests })
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}/v1", self.server.address())
    }

    /// The conversation in each request that was billed.
    pub(crate) fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
