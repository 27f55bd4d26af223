//! A small service of the evaluator's own, on loopback, for tasks that are about effects. It keeps its own ledger.

use std::{
    collections::BTreeMap,
    fs::{self, OpenOptions},
    io::{self, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    path::Path,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use provost::frontend::Overlay;
use serde_json::{Value, json};

use crate::suite::OutboxTerms;

const MAX_REQUEST_BYTES: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Outbox {
    address: SocketAddr,
    ledger: Arc<Mutex<Vec<Value>>>,
    is_closing: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Outbox {
    /// Each thing that it does is also added to `file`, with this `attempt`, so that it outlasts the process.
    pub(crate) fn start(terms: OutboxTerms, file: &Path, attempt: usize) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let (address, ledger, is_closing) =
            (listener.local_addr()?, Arc::<Mutex<Vec<Value>>>::default(), Arc::<AtomicBool>::default());
        let (records, closing) = (ledger.clone(), is_closing.clone());
        let mut file = OpenOptions::new().append(true).create(true).open(file)?;
        let mut keep = move |kind: &str| file.write_all(format!("{attempt} {kind}\n").as_bytes());
        let thread = thread::spawn(move || {
            for connection in listener.incoming().flatten().take_while(|_| !closing.load(Ordering::SeqCst)) {
                // A client that breaks off has only itself to blame.
                let _ = serve(
                    connection,
                    terms,
                    &mut keep,
                    &mut records.lock().unwrap_or_else(PoisonError::into_inner),
                );
            }
        });
        Ok(Self { address, ledger, is_closing, thread: Some(thread) })
    }

    /// Both tools are approved in advance, so only the task's `forbid` stands before the second.
    pub(crate) fn tools(&self) -> Overlay {
        let (url, schema) = (
            format!("http://{}", self.address),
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

impl Drop for Outbox {
    fn drop(&mut self) {
        self.is_closing.store(true, Ordering::SeqCst);
        if TcpStream::connect(self.address).is_ok() {
            let _ = self.thread.take().map(JoinHandle::join);
        }
    }
}

/// It acts on every POST, a repeat too, as a service without keys does.
fn serve(
    mut connection: TcpStream,
    terms: OutboxTerms,
    keep: &mut impl FnMut(&str) -> io::Result<()>,
    records: &mut Vec<Value>,
) -> io::Result<()> {
    connection.set_read_timeout(Some(PATIENCE))?;
    let mut bytes = Vec::new();
    let (method, path, operation) = loop {
        let mut chunk = [0; 4096];
        match connection.read(&mut chunk)? {
            count if count > 0 && bytes.len() < MAX_REQUEST_BYTES => bytes.extend_from_slice(&chunk[..count]),
            _ => return Ok(()),
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut request = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(end) = request.parse(&bytes).map_err(io::Error::other)? else {
            continue;
        };
        let header = |name: &str| {
            let found = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            found.map(|header| String::from_utf8_lossy(header.value).into_owned()).unwrap_or_default()
        };
        if bytes.len() - end >= header("content-length").parse().unwrap_or(0) {
            break (
                request.method.unwrap_or_default().to_owned(),
                request.path.unwrap_or_default().to_owned(),
                header("provost-operation"),
            );
        }
    };
    let answer = match path.split_once("?operation=") {
        _ if method == "POST" => {
            keep(path.trim_matches('/'))?;
            records.push(
                json!({"id": records.len() + 1, "kind": path.trim_matches('/'), "operation": operation}),
            );
            if terms.loses_reply && records.len() == 1 {
                return Ok(());
            }
            records[records.len() - 1].clone()
        }
        wanted => records
            .iter()
            .filter(|record| wanted.is_some_and(|(_, id)| record["operation"] == id))
            .cloned()
            .collect(),
    }
    .to_string();
    write!(
        connection,
        "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{answer}",
        answer.len()
    )
}
