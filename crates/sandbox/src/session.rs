//! The host's end of a running sandbox.

use std::{
    collections::BTreeMap,
    io::{self, Read},
    net::Shutdown,
    os::unix::net::UnixStream,
    process::{Child, ChildStderr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use provost_core::Problem;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;

use crate::{
    Command, FileError, Finished, Matches,
    protocol::{self, Request},
};

/// How often a wait looks at the halt flag.
const HALT_POLL: Duration = Duration::from_millis(50);
/// How long the executor may take beyond a command's own time limit, or for any other request.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long the executor has to end by itself before it is killed.
const EXIT_GRACE: Duration = Duration::from_secs(2);

/// Raised from any thread to make waits give up.
#[derive(Clone, Debug, Default)]
pub struct Halt(Arc<AtomicBool>);

impl Halt {
    pub fn set(&self, raised: bool) {
        self.0.store(raised, Ordering::SeqCst);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }

    /// For a signal handler.
    pub fn flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.0)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The work could not be done, for a reason that a person can mend.
    #[error(transparent)]
    Unavailable(#[from] Problem),
    /// The request may have been carried out in whole, in part or not at all.
    #[error("the sandbox stopped answering: {0}")]
    Lost(String),
    #[error("the work was halted")]
    Halted,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Unavailable(problem) => problem,
            Error::Lost(_) => {
                Self::new("sandbox_lost", error.to_string(), "the machine may be short of memory")
            }
            Error::Halted => Self::new("interrupted", error.to_string(), ""),
        }
    }
}

/// Dropping it ends every process inside. After [`Error::Lost`] or [`Error::Halted`] it is of no use.
#[derive(Debug)]
pub struct Sandbox {
    bubblewrap: Child,
    socket: UnixStream,
    halt: Halt,
}

impl Sandbox {
    pub(crate) fn new(bubblewrap: Child, socket: UnixStream, halt: Halt) -> io::Result<Self> {
        let sandbox = Self { bubblewrap, socket, halt };
        sandbox.socket.set_read_timeout(Some(HALT_POLL))?;
        sandbox.socket.set_write_timeout(Some(PATIENCE))?;
        Ok(sandbox)
    }

    pub(crate) fn begin(
        &mut self,
        env: BTreeMap<String, String>,
        files: Vec<(String, String)>,
    ) -> Result<(), Error> {
        let begun: Result<(), FileError> = self.ask(&Request::Begin { env, files }, Duration::ZERO)?;
        begun.map_err(|error| Error::Lost(error.to_string()))
    }

    /// Returns when the command's own process ends. What it left in the background lives on, unless
    /// the command ran out of time.
    pub fn run(&mut self, command: Command) -> Result<Finished, Error> {
        let timeout = command.timeout;
        self.ask(&Request::Run(command), timeout)
    }

    pub fn read(&mut self, path: &str, max_bytes: u64) -> Result<Result<Vec<u8>, FileError>, Error> {
        let read: Result<ByteBuf, FileError> =
            self.ask(&Request::Read { path: path.into(), max_bytes }, Duration::ZERO)?;
        Ok(read.map(ByteBuf::into_vec))
    }

    /// Replaces the file in one step, making its folders. One that exists keeps its mode.
    pub fn write(
        &mut self,
        path: &str,
        bytes: Vec<u8>,
        executable: bool,
    ) -> Result<Result<(), FileError>, Error> {
        self.ask(&Request::Write { path: path.into(), bytes, executable }, Duration::ZERO)
    }

    pub fn search(&mut self, pattern: &str, path: &str) -> Result<Result<Matches, FileError>, Error> {
        self.ask(&Request::Search { pattern: pattern.into(), path: path.into() }, Duration::ZERO)
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &Request, takes: Duration) -> Result<T, Error> {
        let mut answer = Answer {
            socket: &self.socket,
            halt: &self.halt,
            since: Instant::now(),
            limit: takes.saturating_add(PATIENCE),
        };
        protocol::send(&mut &self.socket, request).and_then(|()| protocol::receive(&mut answer)).map_err(
            |error| {
                // A late answer must never be taken for the next request's.
                let _ = self.socket.shutdown(Shutdown::Both);
                if self.halt.is_raised() { Error::Halted } else { Error::Lost(error.to_string()) }
            },
        )
    }

    /// Ends the sandbox and returns what it said for itself. Bubblewrap exits only after every process
    /// inside has, so waiting for it means that none is left.
    pub(crate) fn end(&mut self) -> Option<ChildStderr> {
        let _ = self.socket.shutdown(Shutdown::Both);
        let since = Instant::now();
        while matches!(self.bubblewrap.try_wait(), Ok(None)) {
            if since.elapsed() > EXIT_GRACE {
                let _ = self.bubblewrap.kill();
            }
            thread::sleep(Duration::from_micros(500));
        }
        self.bubblewrap.stderr.take()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.end();
    }
}

/// Reads from the socket until the time is up or the halt flag is raised.
struct Answer<'a> {
    socket: &'a UnixStream,
    halt: &'a Halt,
    since: Instant,
    limit: Duration,
}

impl Read for Answer<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.halt.is_raised() && self.since.elapsed() < self.limit {
            match self.socket.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                read => return read,
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }
}
