//! The host's end of a running sandbox.

use std::{
    cell::Cell,
    fmt, io,
    net::{Shutdown, TcpListener},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::net::UnixStream,
    },
    process::{Child, ChildStderr},
    thread,
    time::{Duration, Instant},
};

use provost_core::{ErrorCode, Problem};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    net::{RecvFlags, recv},
    process::{Pid, PidfdFlags, pidfd_open},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_bytes::ByteBuf;

use crate::{
    Capture, Command, Enforced, Error, Exceeded, FileError, Finished, Halt, Matches, Network,
    cgroups::Cgroup,
    descriptors,
    disk::DiskWatch,
    protocol::{self, Begin, Begun, ExecutorRequest},
    wait::ResponseReader,
};

/// How often a wait looks at the halt flag and the disk.
const HALT_POLL: Duration = Duration::from_millis(50);
/// How long the executor may take beyond a command's own time limit, or for any other request.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long the executor has to end by itself before it is killed.
const EXIT_GRACE: Duration = Duration::from_secs(2);
/// How much of what attached programs wrote to standard error is given.
const COMPLAINT_BYTES: usize = 4096;

/// Dropping it ends every process inside. After [`Error::Lost`] or [`Error::Halted`] it is of no use.
pub struct Sandbox {
    bubblewrap: Child,
    socket: UnixStream,
    halt: Halt,
    pub(crate) enforced: Vec<Enforced>,
    allowance: (Duration, Option<Duration>),
    cpu_used: Cell<Duration>,
    /// True if the executor's latest answer was a command's end, which tells `cpu_used` and saves asking for it.
    is_cpu_told: Cell<bool>,
    disk: DiskWatch,
    pub(crate) cgroups: Vec<Cgroup>,
    serving: Option<Box<dyn Send>>,
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").field("bubblewrap", &self.bubblewrap).finish_non_exhaustive()
    }
}

impl Sandbox {
    pub(crate) fn new(
        bubblewrap: Child,
        socket: UnixStream,
        halt: Halt,
        disk: DiskWatch,
    ) -> io::Result<Self> {
        let (enforced, cpu_used, is_cpu_told, cgroups, serving) = Default::default();
        let allowance = (Duration::MAX, None);
        let sandbox = Self {
            bubblewrap,
            socket,
            halt,
            enforced,
            allowance,
            cpu_used,
            is_cpu_told,
            disk,
            cgroups,
            serving,
        };
        sandbox.socket.set_read_timeout(Some(HALT_POLL))?;
        sandbox.socket.set_write_timeout(Some(PATIENCE))?;
        Ok(sandbox)
    }

    pub(crate) fn begin(&mut self, begin: &Begin, network: Option<&dyn Network>) -> Result<(), Error> {
        let counters = self.cgroups.iter().flat_map(Cgroup::counters).map(|(_, file)| file);
        let cgroup_files: Vec<_> = counters.chain(self.cgroups.iter().map(Cgroup::door)).collect();
        let begun: Result<Begun, FileError> = self.ask_with(begin, &cgroup_files)?;
        self.enforced = begun.map_err(|error| Error::Lost(error.to_string()))?.enforced;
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

    /// Cuts the time and the CPU time of each later command to these.
    pub fn set_allowance(&mut self, wall: Duration, cpu: Option<Duration>) {
        self.allowance = (wall, cpu);
    }

    /// All CPU time used inside so far, the background's too. Of a sandbox that is lost, the last known.
    pub fn cpu_used(&self) -> Duration {
        if !self.is_cpu_told.take() {
            let told = self.ask(&ExecutorRequest::CpuUsed, Duration::ZERO).unwrap_or_default();
            self.cpu_used.set(self.cpu_used.get().max(told));
        }
        self.cpu_used.get()
    }

    /// Returns when the command's own process ends. What it left in the background lives on, unless
    /// the command ran out of time or into a cap.
    pub fn run(&mut self, command: Command) -> Result<Finished, Error> {
        let (wall, cpu) = self.allowance;
        let (timeout, max_cpu) = (command.timeout.min(wall), command.max_cpu.into_iter().chain(cpu).min());
        let mut finished =
            self.watch(Command { timeout, max_cpu, ..command }).map_err(|error| self.lost(&error))?;
        finished.out_of_allowance = match finished.exceeded {
            Some(Exceeded::Cpu(_)) => max_cpu == cpu,
            _ => finished.exit.is_none() && timeout == wall,
        };

        Ok(finished)
    }

    /// Runs `command`, and ends it if the sandbox writes more than it may.
    fn watch(&mut self, command: Command) -> io::Result<Finished> {
        let limit = command.timeout.saturating_add(PATIENCE);
        let mut answer =
            ResponseReader { socket: &self.socket, halt: &self.halt, since: Instant::now(), limit };
        // What the background wrote meanwhile is not held against this command.
        let background = self.disk.command_starts();
        background
            .map(|cap| protocol::send(&mut &self.socket, &ExecutorRequest::StopBackground(cap)))
            .transpose()?;
        protocol::send(&mut &self.socket, &ExecutorRequest::Run(command))?;
        let mut full = None;
        answer.patiently(|mut socket| {
            let ready = recv(socket, &mut [0], RecvFlags::PEEK).map(drop);
            if full.is_none() {
                full = self.disk.exceeded();
                full.map(|cap| protocol::send(&mut socket, &ExecutorRequest::Stop(cap))).transpose()?;
            }
            Ok(ready?)
        })?;
        let (finished, cpu_used): (Finished, Duration) = protocol::receive(&mut answer)?;
        self.cpu_used.set(self.cpu_used.get().max(cpu_used));
        self.is_cpu_told.set(true);
        if full.is_none() {
            return Ok(finished);
        }
        self.disk.settle();
        Ok(Finished { exit: Some(Finished::KILLED), exceeded: full, ..finished })
    }

    /// Starts a program that lives as long as the sandbox, with the stream that is returned as its standard
    /// input and output. Of `command`, only the arguments, the folder and the variables count.
    pub fn attach(&mut self, command: Command) -> Result<UnixStream, Error> {
        let name = command.argv.first().cloned().unwrap_or_default();
        let cannot = |why: String| {
            let hint = "check the command; a program outside the toolchains needs its folder under `read` in [sandbox]";
            Problem::new(
                ErrorCode::CannotStart,
                format!("`{name}` could not be started in the sandbox: {why}"),
                hint,
            )
        };
        let (ours, theirs) = UnixStream::pair().map_err(|error| cannot(error.to_string()))?;
        self.ask_with::<Result<(), String>>(&ExecutorRequest::Attach(command), &[theirs.as_fd()])?
            .map_err(cannot)?;
        Ok(ours)
    }

    /// The last lines that attached programs wrote to standard error. Empty if the sandbox is lost.
    pub fn attached_stderr(&self) -> String {
        self.ask::<Capture>(&ExecutorRequest::Complaints, Duration::ZERO)
            .unwrap_or_default()
            .tail(COMPLAINT_BYTES)
    }

    pub fn read(&mut self, path: &str, max_bytes: u64) -> Result<Result<Vec<u8>, FileError>, Error> {
        let read: Result<ByteBuf, FileError> =
            self.ask(&ExecutorRequest::Read { path: path.into(), max_bytes }, Duration::ZERO)?;
        Ok(read.map(ByteBuf::into_vec))
    }

    /// Replaces the file in one step, making its folders. One that exists keeps its mode.
    pub fn write(
        &mut self,
        path: &str,
        bytes: Vec<u8>,
        executable: bool,
    ) -> Result<Result<(), FileError>, Error> {
        self.ask(&ExecutorRequest::Write { path: path.into(), bytes, executable }, Duration::ZERO)
    }

    pub fn search(&mut self, pattern: &str, path: &str) -> Result<Result<Matches, FileError>, Error> {
        self.ask(&ExecutorRequest::Search { pattern: pattern.into(), path: path.into() }, Duration::ZERO)
    }

    pub fn glob(&mut self, pattern: &str, path: &str) -> Result<Result<Matches, FileError>, Error> {
        self.ask(&ExecutorRequest::Glob { pattern: pattern.into(), path: path.into() }, Duration::ZERO)
    }

    fn ask<T: DeserializeOwned>(&self, request: &ExecutorRequest, takes: Duration) -> Result<T, Error> {
        self.is_cpu_told.set(false);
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

    fn answer(&self, takes: Duration) -> ResponseReader<'_> {
        ResponseReader {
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
        // Where the kernel can tell of the end, the loop below need not sleep.
        if let (Ok(None), Ok(ended)) =
            (self.bubblewrap.try_wait(), pidfd_open(Pid::from_child(&self.bubblewrap), PidfdFlags::empty()))
        {
            let _ =
                poll(&mut [PollFd::new(&ended, PollFlags::IN)], Timespec::try_from(EXIT_GRACE).ok().as_ref());
        }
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
