//! A loopback listener with a thread for each connection, on which every test server is built.

use std::{
    io::{self, BufReader, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
};

use crate::http::{self, Head};

/// Stops its threads when dropped.
pub(crate) struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
    acceptor: Option<JoinHandle<()>>,
}

type Serve = dyn Fn(&TcpStream) -> io::Result<()> + Send + Sync;

struct Shared {
    serve: Box<Serve>,
    connections: Mutex<Connections>,
    stopping: AtomicBool,
}

#[derive(Default)]
struct Connections {
    accepted: usize,
    open: Vec<(TcpStream, JoinHandle<()>)>,
}

impl Server {
    /// A connection is closed when `serve` returns.
    pub(crate) fn start(serve: impl Fn(&TcpStream) -> io::Result<()> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let address = listener.local_addr().expect("a bound socket has an address");
        let (connections, stopping) = Default::default();
        let shared = Arc::new(Shared { serve: Box::new(serve), connections, stopping });
        let acceptor = thread::spawn({
            let shared = Arc::clone(&shared);
            move || accept(&listener, &shared)
        });
        Self { address, shared, acceptor: Some(acceptor) }
    }

    /// Answers requests one at a time from `state`. `answer` is given this server's URL first.
    pub(crate) fn answering<T: Send + 'static>(
        state: &Arc<Mutex<T>>,
        answer: fn(&mut T, &str, &Head, &[u8]) -> Vec<u8>,
    ) -> Self {
        let state = Arc::clone(state);
        Self::start(move |mut socket| {
            let url = format!("http://{}", socket.local_addr()?);
            let (mut reader, mut body) = (BufReader::new(socket), Vec::new());
            while let Some(head) = http::read(&mut reader, &mut body)? {
                let response = answer(&mut lock(&state), &url, &head, &body);
                socket.write_all(&response)?;
                if head.wants_close() {
                    break;
                }
            }
            Ok(())
        })
    }

    /// `http://127.0.0.1:PORT`
    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub(crate) fn accepted(&self) -> usize {
        lock(&self.shared.connections).accepted
    }

    pub(crate) fn hang_up(&self) {
        let open = std::mem::take(&mut lock(&self.shared.connections).open);
        for (socket, thread) in open {
            socket.shutdown(Shutdown::Both).ok();
            thread.join().ok();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.stopping.store(true, Ordering::SeqCst);
        // Only a connection wakes the acceptor.
        if let (Ok(_), Some(acceptor)) = (TcpStream::connect(self.address), self.acceptor.take()) {
            acceptor.join().ok();
        }
        self.hang_up();
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no thread of a test server panics")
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
            socket.set_nodelay(true).and_then(|()| (shared.serve)(&socket)).ok();
            socket.shutdown(Shutdown::Both).ok();
        });
        connections.accepted += 1;
        connections.open.retain(|(_, thread)| !thread.is_finished());
        connections.open.push((handle, thread));
    }
}
