//! Runs commands, holds them to their caps, and looks after what they leave in the background.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, PipeReader, Read, Seek},
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::Stdio,
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::{Errno, ioctl_fionbio, ioctl_fionread},
    process::{WaitOptions, wait},
};

use super::{
    gauge::Gauge,
    keeper::Keeper,
    processes,
    spawn::{Spawner, in_memory},
    victims,
};
use crate::{
    Command, Exceeded, Finished,
    protocol::{ExecutorRequest, receive},
};

const MAX_STDERR_BYTES: usize = 64 * 1024;
const READ_BYTES: usize = 64 * 1024;
/// The least time between two looks at what is being used.
const LOOK_EVERY: Duration = Duration::from_millis(25);
/// Looking takes at most one part in so many of the time, up to [`MAX_LOOK_GAP`].
const LOOK_SHARE: u32 = 50;
const MAX_LOOK_GAP: Duration = Duration::from_millis(500);

pub(super) struct Supervisor {
    pub(super) gauge: Gauge,
    /// What attached programs wrote to standard error.
    pub(super) complaints: Keeper,
    spawner: Spawner,
    max_output: u64,
    host: UnixStream,
    /// Readable whenever a child has ended.
    child_ended: UnixStream,
    lingering: Vec<Lingering>,
    /// The process groups of attached programs, and of the commands before the latest.
    earlier: HashSet<i32>,
    /// The latest command's group, and when it started.
    latest: Option<(i32, (u64, i32))>,
    any_alive: bool,
    next_look: Instant,
    /// Why the background was killed, until a command's result has said so.
    background: Option<Exceeded>,
    buffer: Vec<u8>,
}

/// An output pipe that background processes still hold. It is drained so that none blocks, up to the cap.
struct Lingering {
    pipe: PipeReader,
    drained: u64,
    is_attached: bool,
}

/// What one wait saw.
#[derive(Default)]
struct Woken {
    host: bool,
    output: bool,
    exit: Option<i32>,
}

impl Supervisor {
    pub(super) fn new(host: UnixStream, spawner: Spawner, gauge: Gauge, max_output: u64) -> io::Result<Self> {
        let (child_ended, bell) = UnixStream::pair()?;
        signal_hook::low_level::pipe::register(signal_hook::consts::SIGCHLD, bell)?;
        Ok(Self {
            gauge,
            complaints: Keeper::new(MAX_STDERR_BYTES),
            spawner,
            max_output,
            host,
            child_ended,
            lingering: Vec::new(),
            earlier: HashSet::new(),
            latest: None,
            any_alive: false,
            next_look: Instant::now(),
            background: None,
            buffer: vec![0; READ_BYTES],
        })
    }

    /// Returns when the host has something to say.
    pub(super) fn idle(&mut self) -> io::Result<()> {
        loop {
            let until_look = self.next_look.saturating_duration_since(Instant::now());
            if self.wait(None, 0, self.any_alive.then_some(until_look))?.host {
                return Ok(());
            }
            if let Some(cap) = self.look(|this| this.gauge.exceeded(this.any_alive)) {
                self.stop_background(cap);
            }
        }
    }

    /// Kills all that the latest command started, and the background too if that is what presses on a cap.
    pub(super) fn stop_latest(&mut self, why: Option<Exceeded>) {
        self.latest.inspect(|(_, started)| victims::kill_command(*started, &self.earlier));
        self.reap(0);
        // The first reading clears what the command did.
        self.gauge.exceeded(false);
        let crowded = why.filter(|cap| matches!(cap, Exceeded::Processes(_)) && self.gauge.is_crowded());
        if let Some(cap) = self.gauge.exceeded(self.any_alive).or(crowded) {
            self.stop_background(cap);
        }
    }

    pub(super) fn stop_background(&mut self, cap: Exceeded) {
        if self.any_alive {
            victims::kill_all();
            self.background = Some(cap);
        }
        self.reap(0);
        self.gauge.exceeded(false);
    }

    pub(super) fn cpu_used(&mut self) -> Duration {
        self.gauge.cpu(self.any_alive)
    }

    pub(super) fn attach(&mut self, command: &Command, stream: OwnedFd) -> io::Result<()> {
        let (pipe, writer) = io::pipe()?;
        ioctl_fionbio(&pipe, true)?;
        self.earlier
            .insert(self.spawner.spawn(command, [stream.try_clone()?.into(), stream.into(), writer.into()])?);
        self.any_alive = true;
        self.lingering.push(Lingering { pipe, drained: 0, is_attached: true });
        Ok(())
    }

    pub(super) fn run(&mut self, command: &Command) -> io::Result<Finished> {
        if let Some(cap) = self.any_alive.then(|| self.gauge.exceeded(true)).flatten() {
            self.stop_background(cap);
        }
        let (mut kept, cpu_before) = (Keeper::new(command.max_output_bytes), self.cpu_used());
        let (pid, pipe, stderr) = match self.spawn(command) {
            Ok(started) => started,
            Err(error) => {
                let said = format!("{}: {error}\n", command.argv.first().map_or("", String::as_str));
                kept.push(if command.split_stderr { b"" } else { said.as_bytes() });
                let exit = Some(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 });
                return Ok(Finished { exit, output: kept.finish(), stderr: said, ..Finished::default() });
            }
        };
        // It has not been reaped yet, so it is listed even if it has just ended. With nothing older
        // alive, every process is the command's.
        let listed = self.any_alive.then(|| processes::read(pid)).flatten();
        let before = self.latest.replace((pid, listed.map_or((0, 0), |process| process.started)));
        self.earlier.extend(before.map(|(group, _)| group));
        let (since, mut pipe) = (Instant::now(), Some(pipe));
        (self.any_alive, self.next_look) = (true, since + LOOK_EVERY);
        let (exit, exceeded) = loop {
            let Some(left) = command.timeout.checked_sub(since.elapsed()) else { break (None, None) };
            let until_look = self.next_look.saturating_duration_since(Instant::now());
            let woken = self.wait(pipe.as_ref(), pid, Some(left.min(until_look)))?;
            if woken.output {
                pipe.take_if(|pipe| {
                    read_some(pipe, &mut self.buffer).inspect(|bytes| kept.push(bytes)).is_none()
                });
            }
            if woken.host {
                match receive(&mut self.host)? {
                    ExecutorRequest::Stop(cap) => break (woken.exit, Some(cap)),
                    _ => return Err(io::ErrorKind::InvalidData.into()),
                }
            } else if kept.seen() > self.max_output {
                break (woken.exit, Some(Exceeded::Output(self.max_output)));
            } else if woken.exit.is_some() {
                break (woken.exit, self.gauge.exceeded(self.any_alive));
            }
            let exceeded = self.look(|this| {
                let spent = command.max_cpu.filter(|most| this.cpu_used() - cpu_before > *most);
                this.gauge.exceeded(true).or(spent.map(Exceeded::Cpu))
            });
            if exceeded.is_some() {
                break (None, exceeded);
            }
        };
        if exit.is_none() || exceeded.is_some() {
            self.stop_latest(exceeded);
        }
        if let Some(mut pipe) = pipe {
            // Only what is there now belongs to the command; a background process may write for ever.
            let mut rest = vec![0; ioctl_fionread(&pipe)? as usize];
            pipe.read_exact(&mut rest)?;
            kept.push(&rest);
            self.lingering.push(Lingering { pipe, drained: 0, is_attached: false });
        }
        let mut said = Vec::new();
        if let Some(mut file) = stderr {
            file.rewind()?;
            file.take(MAX_STDERR_BYTES as u64).read_to_end(&mut said)?;
        }
        Ok(Finished {
            exit: exceeded.map(|_| Finished::KILLED).or(exit),
            output: kept.finish(),
            stderr: String::from_utf8_lossy(&said).into_owned(),
            cpu: self.cpu_used() - cpu_before,
            exceeded,
            background: self.background.take(),
            out_of_allowance: false,
        })
    }

    /// Calls `measure` if it is time to.
    fn look(&mut self, measure: impl FnOnce(&mut Self) -> Option<Exceeded>) -> Option<Exceeded> {
        let since = Some(Instant::now()).filter(|now| *now >= self.next_look)?;
        let exceeded = measure(self);
        self.next_look = Instant::now() + (since.elapsed() * LOOK_SHARE).clamp(LOOK_EVERY, MAX_LOOK_GAP);
        exceeded
    }

    fn spawn(&self, command: &Command) -> io::Result<(i32, PipeReader, Option<File>)> {
        let stdin =
            if command.stdin.is_empty() { Stdio::inherit() } else { in_memory(&command.stdin)?.into() };
        let (reader, writer) = io::pipe()?;
        ioctl_fionbio(&reader, true)?;
        let kept_apart = command.split_stderr.then(|| in_memory(b"")).transpose()?;
        let stderr = match &kept_apart {
            Some(file) => Stdio::from(file.try_clone()?),
            None => writer.try_clone()?.into(),
        };
        Ok((self.spawner.spawn(command, [stdin, writer.into(), stderr])?, reader, kept_apart))
    }

    /// Waits for anything to happen. Meanwhile it reaps orphans and drains the background's output.
    fn wait(
        &mut self,
        output: Option<&PipeReader>,
        pid: i32,
        timeout: Option<Duration>,
    ) -> io::Result<Woken> {
        let sockets = [&self.host, &self.child_ended].map(|socket| PollFd::new(socket, PollFlags::IN));
        let pipes = self.lingering.iter().map(|lingering| &lingering.pipe).chain(output);
        let mut watched: Vec<PollFd<'_>> =
            sockets.into_iter().chain(pipes.map(|pipe| PollFd::new(pipe, PollFlags::IN))).collect();
        let timeout = timeout.and_then(|left| Timespec::try_from(left).ok());
        match poll(&mut watched, timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let ready: Vec<bool> = watched.iter().map(|fd| !fd.revents().is_empty()).collect();
        let mut woken =
            Woken { host: ready[0], output: output.is_some() && ready[ready.len() - 1], exit: None };
        let mut pipe_ready = ready[2..].iter();
        self.lingering.retain_mut(|Lingering { pipe, drained, is_attached }| {
            if pipe_ready.next() != Some(&true) {
                return true;
            }
            let Some(bytes) = read_some(pipe, &mut self.buffer) else { return false };
            self.complaints.push(if *is_attached { bytes } else { b"" });
            *drained += bytes.len() as u64;
            *drained <= self.max_output
        });
        if ready[1] {
            let _rings = self.child_ended.read(&mut self.buffer)?;
            woken.exit = self.reap(pid);
        }
        Ok(woken)
    }

    /// Reaps all that have ended, and returns the exit code of `pid` if it is among them.
    fn reap(&mut self, pid: i32) -> Option<i32> {
        let mut exit = None;
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((ended, status))) if ended.as_raw_nonzero().get() == pid => {
                    exit = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
                }
                Ok(Some(_)) => {}
                none_ended => {
                    self.any_alive = !matches!(none_ended, Err(Errno::CHILD));
                    return exit;
                }
            }
        }
    }
}

/// `None` once the pipe is closed.
fn read_some<'a>(pipe: &mut PipeReader, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    match pipe.read(buffer) {
        Ok(0) => None,
        Ok(count) => Some(&buffer[..count]),
        Err(_) => Some(&[]),
    }
}
