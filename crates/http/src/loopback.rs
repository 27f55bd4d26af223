//! A small JSON server on loopback, for the stand-in services of evals and drills.

use std::{
    io::{self, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

const MAX_REQUEST_BYTES: usize = 8 << 20;
const MAX_HEADERS: usize = 64;
/// How long a client may stay silent.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Request {
    pub method: String,
    /// With the query.
    pub path: String,
    /// The id in its `Provost-Operation` header.
    pub operation: String,
    pub body: Vec<u8>,
}

/// Dropping it waits for the answers that are under way.
pub struct Loopback {
    address: SocketAddr,
    is_closing: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Loopback {
    /// Each request gets a thread. `answer` gives the reply's JSON, or `None` to hang up without one.
    pub fn start(answer: impl Fn(&Request) -> Option<String> + Send + Sync + 'static) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let (address, is_closing) = (listener.local_addr()?, Arc::<AtomicBool>::default());
        let closing = is_closing.clone();
        let thread = thread::spawn(move || {
            thread::scope(|scope| {
                for client in listener.incoming().flatten().take_while(|_| !closing.load(Ordering::SeqCst)) {
                    // A client that breaks off has only itself to blame.
                    scope.spawn(|| serve(client, &answer).ok());
                }
            });
        });
        Ok(Self { address, is_closing, thread: Some(thread) })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Loopback {
    fn drop(&mut self) {
        self.is_closing.store(true, Ordering::SeqCst);
        // Only a connection wakes the listener.
        if TcpStream::connect(self.address).is_ok() {
            let _ = self.thread.take().map(JoinHandle::join);
        }
    }
}

fn serve(mut client: TcpStream, answer: &impl Fn(&Request) -> Option<String>) -> io::Result<()> {
    client.set_read_timeout(Some(PATIENCE))?;
    let Some(json) = answer(&read(&mut client)?) else { return Ok(()) };
    let head = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nconnection: close";
    client.write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{json}", json.len()).as_bytes())
}

fn read(client: &mut TcpStream) -> io::Result<Request> {
    let (mut bytes, mut chunk) = (Vec::new(), [0; 16384]);
    loop {
        match client.read(&mut chunk)? {
            count if count > 0 && bytes.len() < MAX_REQUEST_BYTES => bytes.extend_from_slice(&chunk[..count]),
            _ => return Err(io::ErrorKind::UnexpectedEof.into()),
        }
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(end) = request.parse(&bytes).map_err(io::Error::other)? else {
            continue;
        };
        let header = |name: &str| {
            let found = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            found.map(|header| String::from_utf8_lossy(header.value).into_owned()).unwrap_or_default()
        };
        if bytes.len() - end >= header("content-length").parse().unwrap_or(0) {
            let [method, path] = [request.method, request.path].map(|part| part.unwrap_or_default().into());
            let (operation, body) = (header("provost-operation"), bytes[end..].into());
            return Ok(Request { method, path, operation, body });
        }
    }
}
