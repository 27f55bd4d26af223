//! A scripted model server on loopback, which speaks all three wire APIs and is as strict as they are.

mod http;
mod player;
mod request;
mod rules;
mod stream;
mod turn;

use std::{
    io::{self, BufReader, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
    time::Instant,
};

use player::Player;
pub use request::Request;
pub use turn::{Fault, Turn};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Api {
    Chat,
    Messages,
    Responses,
}

impl Api {
    fn at(path: &str) -> Option<Self> {
        match path.split('?').next()? {
            "/v1/chat/completions" => Some(Self::Chat),
            "/v1/messages" => Some(Self::Messages),
            "/v1/responses" => Some(Self::Responses),
            _ => None,
        }
    }
}

/// Stops its threads when dropped.
pub struct ModelServer {
    address: SocketAddr,
    shared: Arc<Shared>,
    acceptor: Option<JoinHandle<()>>,
}

struct Shared {
    player: Mutex<Player>,
    connections: Mutex<Connections>,
    stopping: AtomicBool,
}

#[derive(Default)]
struct Connections {
    accepted: usize,
    open: Vec<(TcpStream, JoinHandle<()>)>,
}

impl ModelServer {
    /// The turn played is the number of assistant turns in the request, so a resumed run carries on where it
    /// was. Past the last turn the model calls `finish`.
    ///
    /// Each turn carries opaque data, which must come back unchanged to the same API and model. For
    /// Messages it is bound to all that came before it, as Anthropic's thinking blocks are.
    pub fn start(turns: Vec<Turn>) -> Self {
        Self::listen(Player::strict(turns))
    }

    /// For benchmarks: plays the turns in order, without faults, and neither parses nor keeps a request.
    /// Each reply has a `Content-Length`.
    pub fn instant(turns: Vec<Turn>) -> Self {
        Self::listen(Player::instant(turns))
    }

    fn listen(player: Player) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let address = listener.local_addr().expect("a bound socket has an address");
        let shared = Arc::new(Shared {
            player: Mutex::new(player),
            connections: Mutex::default(),
            stopping: AtomicBool::new(false),
        });
        let acceptor = thread::spawn({
            let shared = Arc::clone(&shared);
            move || accept(&listener, &shared)
        });
        Self { address, shared, acceptor: Some(acceptor) }
    }

    /// `http://127.0.0.1:PORT/v1`
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// From now on any other key gets 401, in a message that repeats it as some providers' do.
    pub fn require_key(&self, key: &str) {
        lock(&self.shared.player).key = Some(key.to_owned());
    }

    /// Every request so far, the refused ones included.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.shared.player).requests.clone()
    }

    /// The rules of the API that requests have broken.
    pub fn violations(&self) -> Vec<String> {
        lock(&self.shared.player).violations.clone()
    }

    /// When each request had fully arrived.
    pub fn arrivals(&self) -> Vec<Instant> {
        lock(&self.shared.player).arrivals.clone()
    }

    /// How many connections have been accepted.
    pub fn connections(&self) -> usize {
        lock(&self.shared.connections).accepted
    }

    /// Closes every open connection, as a server does with idle ones.
    pub fn hang_up(&self) {
        let open = std::mem::take(&mut lock(&self.shared.connections).open);
        for (socket, thread) in open {
            socket.shutdown(Shutdown::Both).ok();
            thread.join().ok();
        }
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        self.shared.stopping.store(true, Ordering::SeqCst);
        // Only a connection wakes the acceptor.
        if let (Ok(_), Some(acceptor)) = (TcpStream::connect(self.address), self.acceptor.take()) {
            acceptor.join().ok();
        }
        self.hang_up();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no thread of the model server panics")
}

fn accept(listener: &TcpListener, shared: &Arc<Shared>) {
    for socket in listener.incoming().flatten() {
        if shared.stopping.load(Ordering::SeqCst) {
            return;
        }
        let Ok(handle) = socket.try_clone() else { continue };
        // Held across the spawn, so that a connection is on the list before it is answered.
        let mut connections = lock(&shared.connections);
        let shared = Arc::clone(shared);
        let thread = thread::spawn(move || {
            // A client that is killed in the middle of a request is no fault of the test.
            serve(&socket, &shared).ok();
            socket.shutdown(Shutdown::Both).ok();
        });
        connections.accepted += 1;
        connections.open.retain(|(_, thread)| !thread.is_finished());
        connections.open.push((handle, thread));
    }
}

fn serve(mut socket: &TcpStream, shared: &Shared) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut reader = BufReader::new(socket);
    let mut body = Vec::new();
    while let Some(head) = http::read(&mut reader, &mut body)? {
        let arrived = Instant::now();
        let close = head.header("connection").is_some_and(|value| value.eq_ignore_ascii_case("close"));
        // After a stalled answer this waits for the next request, which is to say for the client to give up.
        let answer = lock(&shared.player).answer(head, &body, arrived);
        socket.write_all(&answer)?;
        if close {
            break;
        }
    }
    Ok(())
}
