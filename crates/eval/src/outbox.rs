//! A small service of the evaluator's own, on loopback, for tasks that are about effects. It keeps its own ledger.

use std::{
    collections::BTreeMap,
    fs::{self, OpenOptions},
    io::{self, Write},
    path::Path,
    sync::{Arc, Mutex, PoisonError},
};

use provost::settings::Overlay;
use provost_http::loopback::Loopback;
use serde_json::{Value, json};

use crate::suite::OutboxTerms;

pub(crate) struct Outbox {
    server: Loopback,
    ledger: Arc<Mutex<Vec<Value>>>,
}

impl Outbox {
    /// Starts a service that acts on every POST, a repeat too, as a service without keys does. Each POST is also added
    /// to `file`, with this `attempt`, so that it outlasts the process.
    pub(crate) fn start(terms: OutboxTerms, file: &Path, attempt: usize) -> io::Result<Self> {
        let ledger = Arc::<Mutex<Vec<Value>>>::default();
        let (records, file) = (ledger.clone(), OpenOptions::new().append(true).create(true).open(file)?);
        let server = Loopback::start(move |request| {
            let mut records = records.lock().unwrap_or_else(PoisonError::into_inner);
            if request.method != "POST" {
                let wanted = request.path.split_once("?operation=").map(|(_, id)| id);
                let found = records.iter().filter(|record| record["operation"].as_str() == wanted);
                return Some(found.cloned().collect::<Value>().to_string());
            }
            let (id, kind) = (records.len() + 1, request.path.trim_matches('/'));
            (&file).write_all(format!("{attempt} {kind}\n").as_bytes()).ok()?;
            records.push(json!({"id": id, "kind": kind, "operation": request.operation}));
            (!terms.loses_reply || id > 1).then(|| records[id - 1].to_string())
        })?;
        Ok(Self { server, ledger })
    }

    /// Declares the outbox's two tools. Both are approved in advance, so only the task's `forbid` stops the second.
    pub(crate) fn tools(&self) -> Overlay {
        let (url, schema) = (
            format!("http://{}", self.server.address()),
            json!({"type": "object", "properties": {"text": {"type": "string"}}}),
        );
        let tool = |name: &str, description: &str| {
            let lookup = json!({"url": format!("{url}/?operation={{operation}}"), "absence_is_final": true});
            json!({"name": name, "description": description, "input": schema, "request": {"url": format!("{url}/{name}")}, "lookup": lookup, "approval": "auto"})
        };
        Overlay::of(
            &json!({"tool": [tool("notify", "Post one message to the team."), tool("release", "Release the project to its users.")]}),
        )
    }

    pub(crate) fn ledger(&self) -> Value {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner).clone().into()
    }
}

/// The ledger of each attempt that was broken off.
pub(crate) fn earlier_ledgers(file: &Path) -> Vec<Value> {
    let (text, mut ledgers) =
        (fs::read_to_string(file).unwrap_or_default(), BTreeMap::<_, Vec<Value>>::new());
    for (attempt, kind) in text.lines().filter_map(|line| line.split_once(' ')) {
        ledgers.entry(attempt).or_default().push(json!({"kind": kind}));
    }
    ledgers.into_values().map(Value::from).collect()
}
