//! A link to a loopback port that a test can cut, or break at a message of its choice. It knows no protocol.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use crate::server::{Server, lock};

/// What becomes of the bytes at which the client's connection is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Snag {
    Lost,
    /// The server gets them, and its answer is lost.
    Delivered,
    /// The server gets them at [`Cable::deliver_late`].
    Delayed,
}

pub struct Cable {
    server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    is_cut: bool,
    armed: Option<(&'static str, Snag)>,
    delayed: Option<(TcpStream, Vec<u8>)>,
}

impl Cable {
    pub fn to(port: u16) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        Self { server: Server::start(move |client| carry(client, port, &shared)), state }
    }

    pub fn port(&self) -> u16 {
        self.server.url().rsplit(':').next().unwrap().parse().unwrap()
    }

    /// Closes every connection, and each new one until it is mended.
    pub fn cut(&self) {
        lock(&self.state).is_cut = true;
        self.server.hang_up();
    }

    pub fn mend(&self) {
        lock(&self.state).is_cut = false;
    }

    /// Breaks the next connection on which the client sends `text`.
    pub fn snag(&self, text: &'static str, snag: Snag) {
        lock(&self.state).armed = Some((text, snag));
    }

    pub fn is_armed(&self) -> bool {
        lock(&self.state).armed.is_some()
    }

    /// Returns once the server has dealt with them and closed the connection.
    pub fn deliver_late(&self) {
        let (server, bytes) = lock(&self.state).delayed.take().expect("something was delayed");
        // The server may have given the connection up.
        deliver(&server, &bytes).ok();
    }
}

fn deliver(mut server: &TcpStream, bytes: &[u8]) -> io::Result<()> {
    server.write_all(bytes)?;
    server.shutdown(Shutdown::Write)?;
    io::copy(&mut server, &mut io::sink()).map(drop)
}

fn carry(mut client: &TcpStream, port: u16, state: &Mutex<State>) -> io::Result<()> {
    if lock(state).is_cut {
        return Ok(());
    }
    let mut server = TcpStream::connect(("127.0.0.1", port))?;
    server.set_nodelay(true)?;
    let (mut answers, mut back) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || {
        io::copy(&mut answers, &mut back).ok();
        back.shutdown(Shutdown::Both)
    });
    let mut buffer = vec![0; 1 << 20];
    loop {
        let count = client.read(&mut buffer).unwrap_or(0);
        let bytes = &buffer[..count];
        let has =
            |(text, _): &mut (&str, Snag)| bytes.windows(text.len()).any(|window| window == text.as_bytes());
        let sprung = lock(state).armed.take_if(has);
        match sprung {
            None if count > 0 => server.write_all(bytes)?,
            None | Some((_, Snag::Lost)) => return server.shutdown(Shutdown::Both),
            Some((_, Snag::Delivered)) => {
                // The lock keeps the client from connecting again until the server is done.
                let done = lock(state);
                client.shutdown(Shutdown::Write)?;
                return deliver(&server, bytes).map(|()| drop(done));
            }
            Some((_, Snag::Delayed)) => {
                lock(state).delayed = Some((server, bytes.into()));
                return Ok(());
            }
        }
    }
}
