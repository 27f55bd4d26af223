//! The host's end of a running sandbox.

use std::{
    cell::Cell,
    fmt,
    io::{self, Read},
    net::{Shutdown, TcpListener},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::net::UnixStream,
    },
    process::{Child, ChildStderr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use provost_core::Problem;
use serde::{Serialize, de::DeserializeOwned};
use serde_bytes::ByteBuf;

use crate::{
    Capture, Command, Enforced, Exceeded, FileError, Finished, Matches, Network, descriptors,
    protocol::{self, Begin, Begun, Request},
};

/// How often a wait looks at the halt flag.
const HALT_POLL: Duration = Duration::from_millis(50);
/// How long the executor may take beyond a command's own time limit, or for any other request.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long the executor has to end by itself before it is killed.
const EXIT_GRACE: Duration = Duration::from_secs(2);
/// How much of what attached programs wrote to standard error is given.
const COMPLAINT_BYTES: usize = 4096;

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
pub struct Sandbox {
    bubblewrap: Child,
    socket: UnixStream,
    halt: Halt,
    pub(crate) enforced: Vec<Enforced>,
    unbound: Vec<u16>,
    allowance: (Duration, Option<Duration>),
    cpu_used: Cell<Duration>,
    serving: Option<Box<dyn Send>>,
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").field("bubblewrap", &self.bubblewrap).finish_non_exhaustive()
    }
}

impl Sandbox {
    pub(crate) fn new(bubblewrap: Child, socket: UnixStream, halt: Halt) -> io::Result<Self> {
        let (enforced, unbound, cpu_used, serving) = Default::default();
        let allowance = (Duration::MAX, None);
        let sandbox = Self { bubblewrap, socket, halt, enforced, unbound, allowance, cpu_used, serving };
        sandbox.socket.set_read_timeout(Some(HALT_POLL))?;
        sandbox.socket.set_write_timeout(Some(PATIENCE))?;
        Ok(sandbox)
    }

    pub(crate) fn begin(
        &mut self,
        begin: &Begin,
        cgroup_files: &[BorrowedFd<'_>],
        network: Option<&dyn Network>,
    ) -> Result<(), Error> {
        let begun: Result<Begun, FileError> = self.ask_with(begin, cgroup_files)?;
        Begun { enforced: self.enforced, unbound: self.unbound } =
            begun.map_err(|error| Error::Lost(error.to_string()))?;
        let listeners =
            self.answer(Duration::ZERO).patiently(descriptors::receive).map_err(|error| self.lost(&error))?;
        self.serving =
            network.map(|network| network.serve(listeners.into_iter().map(TcpListener::from).collect()));
        Ok(())
    }

    /// Each cap and layer, as it really is in this sandbox.
    pub fn enforcement(&self) -> Vec<Enforced> {
        self.enforced.clone()
    }

    /// The network's ports that could not be listened on inside, such as those below 1024.
    pub fn unbound_ports(&self) -> &[u16] {
        &self.unbound
    }

    /// Cuts the time and the CPU time of each later command to these.
    pub fn set_allowance(&mut self, wall: Duration, cpu: Option<Duration>) {
        self.allowance = (wall, cpu);
    }

    /// All CPU time used inside so far, the background's too. Of a sandbox that is lost, the last known.
    pub fn cpu_used(&self) -> Duration {
        let told = self.ask(&Request::CpuUsed, Duration::ZERO).unwrap_or_default();
        self.cpu_used.set(self.cpu_used.get().max(told));
        self.cpu_used.get()
    }

    /// Returns when the command's own process ends. What it left in the background lives on, unless
    /// the command ran out of time or into a cap.
    pub fn run(&mut self, command: Command) -> Result<Finished, Error> {
        let (wall, cpu) = self.allowance;
        let (timeout, max_cpu) = (command.timeout.min(wall), command.max_cpu.into_iter().chain(cpu).min());
        let mut finished: Finished =
            self.ask(&Request::Run(Command { timeout, max_cpu, ..command }), timeout)?;
        finished.out_of_allowance = match finished.exceeded {
            Some(Exceeded::Cpu(_)) => max_cpu == cpu,
            _ => finished.exit.is_none() && timeout == wall,
        };
        self.cpu_used.set(self.cpu_used.get().saturating_add(finished.cpu));
        Ok(finished)
    }

    /// Starts a program that lives as long as the sandbox, with the stream that is returned as its standard
    /// input and output. Of `command`, only the arguments, the folder and the variables count.
    pub fn attach(&mut self, command: Command) -> Result<UnixStream, Error> {
        let name = command.argv.first().cloned().unwrap_or_default();
        let cannot = |why: String| {
            let hint = "check the command; a program outside the toolchains needs its folder under `read` in [sandbox]";
            Problem::new("cannot_start", format!("`{name}` could not be started in the sandbox: {why}"), hint)
        };
        let (ours, theirs) = UnixStream::pair().map_err(|error| cannot(error.to_string()))?;
        self.ask_with::<Result<(), String>>(&Request::Attach(command), &[theirs.as_fd()])?.map_err(cannot)?;
        Ok(ours)
    }

    /// The last lines that attached programs wrote to standard error. Empty if the sandbox is lost.
    pub fn attached_stderr(&self) -> String {
        self.ask::<Capture>(&Request::Complaints, Duration::ZERO).unwrap_or_default().tail(COMPLAINT_BYTES)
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

    fn ask<T: DeserializeOwned>(&self, request: &Request, takes: Duration) -> Result<T, Error> {
        let sent = protocol::send(&mut &self.socket, request);
        sent.and_then(|()| protocol::receive(&mut self.answer(takes))).map_err(|error| self.lost(&error))
    }

    fn ask_with<T: DeserializeOwned>(
        &self,
        request: &impl Serialize,
        open: &[BorrowedFd<'_>],
    ) -> Result<T, Error> {
        protocol::send(&mut &self.socket, request)
            .and_then(|()| descriptors::send(&self.socket, open))
            .and_then(|()| protocol::receive(&mut self.answer(Duration::ZERO)))
            .map_err(|error| self.lost(&error))
    }

    fn answer(&self, takes: Duration) -> Answer<'_> {
        Answer {
            socket: &self.socket,
            halt: &self.halt,
            since: Instant::now(),
            limit: takes.saturating_add(PATIENCE),
        }
    }

    fn lost(&self, error: &io::Error) -> Error {
        // A late answer must never be taken for the next request's.
        let _ = self.socket.shutdown(Shutdown::Both);
        if self.halt.is_raised() { Error::Halted } else { Error::Lost(error.to_string()) }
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

impl Answer<'_> {
    fn patiently<T>(&mut self, mut read: impl FnMut(&UnixStream) -> io::Result<T>) -> io::Result<T> {
        while !self.halt.is_raised() && self.since.elapsed() < self.limit {
            match read(self.socket) {
                Err(error)
                    if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {}
                read => return read,
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }
}

impl Read for Answer<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.patiently(|mut socket| socket.read(buffer))
    }
}
