//! A scripted model server on loopback, which speaks all three wire APIs and is as strict as they are.

mod player;
mod request;
mod rules;
mod stream;
mod turn;

use std::{
    io::{self, BufReader, Write},
    net::TcpStream,
    sync::{Arc, Mutex},
    time::Instant,
};

use player::Player;
pub use request::Request;
pub use turn::{Fault, Turn};

use crate::{
    http,
    server::{Server, lock},
};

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
    server: Server,
    player: Arc<Mutex<Player>>,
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
        let player = Arc::new(Mutex::new(player));
        let shared = Arc::clone(&player);
        Self { server: Server::start(move |socket| serve(socket, &shared)), player }
    }

    /// `http://127.0.0.1:PORT/v1`
    pub fn url(&self) -> String {
        format!("{}/v1", self.server.url())
    }

    /// From now on any other key gets 401, in a message that repeats it as some providers' do.
    pub fn require_key(&self, key: &str) {
        lock(&self.player).key = Some(key.to_owned());
    }

    /// Every request so far, the refused ones included.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.player).requests.clone()
    }

    /// The rules of the API that requests have broken.
    pub fn violations(&self) -> Vec<String> {
        lock(&self.player).violations.clone()
    }

    /// When each request had fully arrived.
    pub fn arrivals(&self) -> Vec<Instant> {
        lock(&self.player).arrivals.clone()
    }

    /// How many connections have been accepted.
    pub fn connections(&self) -> usize {
        self.server.accepted()
    }

    /// Closes every open connection, as a server does with idle ones.
    pub fn hang_up(&self) {
        self.server.hang_up();
    }
}

fn serve(mut socket: &TcpStream, player: &Mutex<Player>) -> io::Result<()> {
    let mut reader = BufReader::new(socket);
    let mut body = Vec::new();
    while let Some(head) = http::read(&mut reader, &mut body)? {
        let arrived = Instant::now();
        let close = head.wants_close();
        // After a stalled answer this waits for the next request, which is to say for the client to give up.
        let answer = lock(player).answer(head, &body, arrived);
        socket.write_all(&answer)?;
        if close {
            break;
        }
    }
    Ok(())
}
