//! A scripted model server on loopback, which speaks all three wire APIs and is as strict as they are.

mod document;
mod meter;
mod player;
mod request;
mod rules;
mod stream;
mod transcript;
mod turn;

use std::{
    io::{self, BufReader, Write},
    net::TcpStream,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use player::{Admitted, Player};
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

    /// Asks `answer` for each turn, on the thread of the request's connection, so many conversations can run at
    /// once. A turn's first fault is played in its place, and its output is counted up to the request's cap.
    ///
    /// Turns carry no opaque data. A request that breaks a rule is listed in `violations` but still served, since
    /// other agents use parts of the APIs that the rules do not know.
    pub fn answering(answer: impl Fn(&Request) -> Turn + Send + Sync + 'static) -> Self {
        Self::listen(Player::answering(Arc::new(answer)))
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

    /// While `most` requests are being answered, another gets 429 and is asked to wait.
    pub fn limit_concurrency(&self, most: usize, retry_after: Duration) {
        lock(&self.player).meter.limit = Some((most, retry_after));
    }

    /// The most requests that were being answered at once.
    pub fn peak_concurrency(&self) -> usize {
        lock(&self.player).meter.peak
    }

    /// How many requests got 429 for want of a place.
    pub fn turned_away(&self) -> usize {
        lock(&self.player).meter.turned_away
    }

    /// Each answer takes this long, during which it holds its place and is already billed.
    pub fn delay(&self, delay: Duration) {
        lock(&self.player).meter.delay = delay;
    }

    /// A turn without its own `usage` reports the request's [`Request::tokens`] as its input.
    pub fn count_by_size(&self) {
        lock(&self.player).meter.counts_by_size = true;
    }

    /// A request with more [`Request::tokens`] gets its API's overflow error.
    pub fn limit_context(&self, tokens: u64) {
        lock(&self.player).meter.window = Some(tokens);
    }

    /// From now on requests are not kept, nor checked unless they could be refused.
    pub fn forget_requests(&self) {
        lock(&self.player).forgets = true;
    }

    /// The input and output tokens of every turn that was begun, whether or not its client stayed for it.
    pub fn billed(&self) -> (u64, u64) {
        lock(&self.player).meter.billed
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
        let answer = answer(player, head, &body, arrived);
        socket.write_all(&answer)?;
        if close {
            break;
        }
    }
    Ok(())
}

/// Holds the lock only in short steps, so that requests overlap.
fn answer(player: &Mutex<Player>, head: http::Head, body: &[u8], arrived: Instant) -> Vec<u8> {
    let api = match lock(player).arrive(&head, arrived) {
        Ok(api) => api,
        Err(response) => return response,
    };
    let request =
        Request { body: serde_json::from_slice(body).unwrap_or_default(), size: body.len(), api, head };
    transcript::request(&request);
    let Admitted { next, answer, delay } = match lock(player).admit(&request) {
        Ok(admitted) => admitted,
        Err(response) => return response,
    };
    let turn = answer.map(|answer| answer(&request));
    let response = lock(player).play(&request, &next, turn);
    thread::sleep(delay);
    // The place is given up first, or a client that asks again at once might find it taken.
    lock(player).meter.leave();
    response
}
