//! Stands between a client and a loopback server, and loses or delays the messages that a test names.

use std::{
    io::{self, BufReader, Write},
    net::{Shutdown, SocketAddr, TcpStream},
    sync::{Arc, Mutex},
};

use serde_json::json;

use crate::{
    http::{self, Head},
    server::{Server, lock},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    /// Does not forward the request, and keeps the client waiting.
    HoldRequest,
    /// Forwards the request, lets it take effect, and keeps the client waiting.
    HoldReply,
    /// Closes the connection without forwarding.
    DropRequest,
    /// Forwards the request, lets it take effect, and closes the connection.
    DropReply,
    /// Answers with this status without forwarding.
    Status(u16),
}

/// Stops its threads when dropped. What it still holds is never forwarded.
pub struct Relay {
    server: Server,
    upstream: SocketAddr,
    prefix: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    armed: Vec<Armed>,
    held: Vec<(TcpStream, Held)>,
    sprung: usize,
    requests: Vec<(String, String)>,
}

struct Armed {
    skip: usize,
    method: String,
    path_part: String,
    mishap: Mishap,
}

enum Held {
    Request(Head, Vec<u8>),
    Reply(Vec<u8>),
}

impl Relay {
    /// `url` is `http://127.0.0.1:PORT`, with or without a path.
    pub fn to(url: &str) -> Self {
        let rest = url.strip_prefix("http://").expect("a relay speaks plain HTTP");
        let (address, prefix) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let upstream: SocketAddr = address.parse().expect("an address and a port");
        assert!(upstream.ip().is_loopback(), "a relay only forwards to loopback");
        let state = Arc::new(Mutex::default());
        let shared = Arc::clone(&state);
        let server = Server::start(move |client| serve(client, upstream, &shared));
        Self { server, upstream, prefix: prefix.to_owned(), state }
    }

    /// The URL that was given, with the relay's address in place of the server's.
    pub fn url(&self) -> String {
        self.server.url() + &self.prefix
    }

    /// Arms `mishap` for the next request with this method whose path and query hold `path_part`. A request
    /// springs one mishap at most: the first that was armed for it.
    pub fn once(&self, method: &str, path_part: &str, mishap: Mishap) {
        self.once_after(0, method, path_part, mishap);
    }

    /// As `once`, after `skip` such requests have passed unharmed.
    pub fn once_after(&self, skip: usize, method: &str, path_part: &str, mishap: Mishap) {
        lock(&self.state).armed.push(Armed {
            skip,
            method: method.into(),
            path_part: path_part.into(),
            mishap,
        });
    }

    /// How many mishaps have happened. One that forwards counts once the server has answered.
    pub fn sprung(&self) -> usize {
        lock(&self.state).sprung
    }

    /// Forwards the held requests, and returns once they have taken effect. Each client that is still
    /// waiting, for those or for a held reply, gets its answer.
    pub fn release(&self) {
        let held = std::mem::take(&mut lock(&self.state).held);
        for (mut client, held) in held {
            let reply = match held {
                Held::Request(head, body) => {
                    let own = self.server.url();
                    forward(&own, self.upstream, &head, &body).expect("the server answers a late request")
                }
                Held::Reply(reply) => reply,
            };
            client.write_all(&reply).and_then(|()| client.shutdown(Shutdown::Both)).ok();
        }
    }

    /// The method and path of every request so far, forwarded or not.
    pub fn requests(&self) -> Vec<(String, String)> {
        lock(&self.state).requests.clone()
    }
}

impl State {
    fn receive(&mut self, head: &Head) -> Option<Mishap> {
        self.requests.push((head.method.clone(), head.path.clone()));
        let matches = |armed: &Armed| armed.method == head.method && head.path.contains(&armed.path_part);
        if let Some(due) = self.armed.iter().position(|armed| matches(armed) && armed.skip == 0) {
            return Some(self.armed.remove(due).mishap);
        }
        self.armed.iter_mut().filter(|armed| matches(armed)).for_each(|armed| armed.skip -= 1);
        None
    }
}

/// One request to a connection, so that a client never mistakes a mishap for a stale connection and resends.
fn serve(mut client: &TcpStream, upstream: SocketAddr, state: &Mutex<State>) -> io::Result<()> {
    let own = format!("http://{}", client.local_addr()?);
    let mut body = Vec::new();
    let Some(head) = http::read(&mut BufReader::new(client), &mut body)? else { return Ok(()) };
    // As nginx does, and so most forges.
    let logins = head.headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("authorization")).count();
    let mishap = lock(state).receive(&head).or((logins > 1).then_some(Mishap::Status(400)));
    let held = match mishap {
        None => return client.write_all(&forward(&own, upstream, &head, &body)?),
        Some(Mishap::Status(status)) => {
            lock(state).sprung += 1;
            let body = json!({"message": format!("the relay answered {status}")}).to_string();
            return client.write_all(&http::whole(status, "connection: close\r\n", &body));
        }
        Some(Mishap::DropRequest) => None,
        Some(Mishap::DropReply) => forward(&own, upstream, &head, &body).map(|_| None)?,
        Some(Mishap::HoldRequest) => Some(Held::Request(head, body)),
        Some(Mishap::HoldReply) => Some(Held::Reply(forward(&own, upstream, &head, &body)?)),
    };
    let mut state = lock(state);
    state.sprung += 1;
    let Some(held) = held else { return Ok(()) };
    state.held.push((client.try_clone()?, held));
    drop(state);
    io::copy(&mut client, &mut io::sink()).map(drop)
}

/// The server's reply. Its `Link`, its `Location` and the addresses of LFS objects lead back through the relay, whose URL is `own`.
fn forward(own: &str, upstream: SocketAddr, head: &Head, body: &[u8]) -> io::Result<Vec<u8>> {
    let mut response = http::exchange(upstream, head, body)?;
    let theirs = format!("http://{upstream}");
    if head.route().ends_with("/objects/batch") {
        assert_eq!(theirs.len(), own.len(), "the body must keep its length");
        response.body = String::from_utf8_lossy(&response.body).replace(&theirs, own).into();
    }
    let lines =
        response.head.trim_end().lines().filter(|l| !l.to_ascii_lowercase().starts_with("connection:"));
    let head: String = lines.map(|line| line.replace(&theirs, own) + "\r\n").collect();
    Ok([head.as_bytes(), b"connection: close\r\n\r\n", &response.body].concat())
}
