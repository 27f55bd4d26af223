//! Runs commands, captures their output, and looks after what they leave in the background.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    fs::File,
    io::{self, PipeReader, Read, Seek, Write},
    os::unix::{net::UnixStream, process::CommandExt},
    path::PathBuf,
    process::{self, Stdio},
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::{MemfdFlags, memfd_create},
    io::{Errno, ioctl_fionbio, ioctl_fionread},
    process::{WaitOptions, wait},
};

use super::victims;
use crate::{Capture, Command, Finished, find_program};

const MAX_STDERR_BYTES: u64 = 64 * 1024;
const READ_BYTES: usize = 64 * 1024;

pub(super) struct Supervisor {
    pub(super) env: BTreeMap<String, String>,
    host: UnixStream,
    /// Readable whenever a child has ended.
    child_ended: UnixStream,
    /// Output pipes that background processes still hold. They are drained so that none blocks.
    lingering: Vec<PipeReader>,
    /// The process groups of commands that have finished.
    earlier: HashSet<i32>,
    buffer: Vec<u8>,
}

/// What one wait saw.
#[derive(Default)]
struct Woken {
    host: bool,
    output: bool,
    exit: Option<i32>,
}

impl Supervisor {
    pub(super) fn new(host: UnixStream) -> io::Result<Self> {
        let (child_ended, bell) = UnixStream::pair()?;
        signal_hook::low_level::pipe::register(signal_hook::consts::SIGCHLD, bell)?;
        let (env, lingering, earlier) = Default::default();
        Ok(Self { env, host, child_ended, lingering, earlier, buffer: vec![0; READ_BYTES] })
    }

    /// Returns when the host has something to say.
    pub(super) fn idle(&mut self) -> io::Result<()> {
        while !self.wait(None, 0, None)?.host {}
        Ok(())
    }

    pub(super) fn run(&mut self, command: &Command) -> io::Result<Finished> {
        let mut kept = Keeper::new(command.max_output_bytes);
        let (pid, pipe, stderr) = match self.spawn(command) {
            Ok(started) => started,
            Err(error) => {
                let said = format!("{}: {error}\n", command.argv.first().map_or("", String::as_str));
                kept.push(if command.split_stderr { b"" } else { said.as_bytes() });
                let exit = Some(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 });
                return Ok(Finished { exit, output: kept.finish(), stderr: said });
            }
        };
        let (since, mut pipe) = (Instant::now(), Some(pipe));
        let exit = loop {
            let Some(left) = command.timeout.checked_sub(since.elapsed()) else {
                victims::kill_command(pid, &self.earlier);
                break None;
            };
            let woken = self.wait(pipe.as_ref(), pid, Some(left))?;
            if woken.host {
                // The host says nothing during a command, so it has hung up.
                return Err(io::ErrorKind::ConnectionAborted.into());
            }
            if woken.output {
                pipe.take_if(|pipe| {
                    read_some(pipe, &mut self.buffer).inspect(|bytes| kept.push(bytes)).is_none()
                });
            }
            if woken.exit.is_some() {
                break woken.exit;
            }
        };
        if let Some(mut pipe) = pipe {
            // Only what is there now belongs to the command; a background process may write for ever.
            let mut rest = vec![0; ioctl_fionread(&pipe)? as usize];
            pipe.read_exact(&mut rest)?;
            kept.push(&rest);
            self.lingering.push(pipe);
        }
        self.earlier.insert(pid);
        let mut said = Vec::new();
        if let Some(mut file) = stderr {
            file.rewind()?;
            file.take(MAX_STDERR_BYTES).read_to_end(&mut said)?;
        }
        Ok(Finished { exit, output: kept.finish(), stderr: String::from_utf8_lossy(&said).into_owned() })
    }

    fn spawn(&self, command: &Command) -> io::Result<(i32, PipeReader, Option<File>)> {
        let (name, arguments) = command.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        // With the program's full path, the standard library can use the much cheaper `posix_spawn`.
        let dirs = self.env.get("PATH").into_iter().flat_map(|path| path.split(':')).map(PathBuf::from);
        let mut child = process::Command::new(find_program(name, dirs).ok_or(io::ErrorKind::NotFound)?);
        child
            .arg0(name)
            .args(arguments)
            .env_clear()
            .envs(&self.env)
            .envs(command.env.iter().cloned())
            .process_group(0);
        if !command.dir.is_empty() {
            child.current_dir(&command.dir);
        }
        if !command.stdin.is_empty() {
            child.stdin(in_memory(&command.stdin)?);
        }
        let (reader, writer) = io::pipe()?;
        ioctl_fionbio(&reader, true)?;
        let stderr = command.split_stderr.then(|| in_memory(b"")).transpose()?;
        child.stderr(match &stderr {
            Some(file) => Stdio::from(file.try_clone()?),
            None => writer.try_clone()?.into(),
        });
        Ok((child.stdout(writer).spawn()?.id() as i32, reader, stderr))
    }

    /// Waits for anything to happen. Meanwhile it reaps orphans and drains the background's output.
    fn wait(
        &mut self,
        output: Option<&PipeReader>,
        pid: i32,
        timeout: Option<Duration>,
    ) -> io::Result<Woken> {
        let sockets = [&self.host, &self.child_ended].map(|socket| PollFd::new(socket, PollFlags::IN));
        let pipes = self.lingering.iter().chain(output).map(|pipe| PollFd::new(pipe, PollFlags::IN));
        let mut watched: Vec<PollFd<'_>> = sockets.into_iter().chain(pipes).collect();
        let timeout = timeout.and_then(|left| Timespec::try_from(left).ok());
        match poll(&mut watched, timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let ready: Vec<bool> = watched.iter().map(|fd| !fd.revents().is_empty()).collect();
        let mut woken =
            Woken { host: ready[0], output: output.is_some() && ready[ready.len() - 1], exit: None };
        let mut pipe_ready = ready[2..].iter();
        self.lingering.retain_mut(|pipe| {
            pipe_ready.next() != Some(&true) || read_some(pipe, &mut self.buffer).is_some()
        });
        if ready[1] {
            let _rings = self.child_ended.read(&mut self.buffer)?;
            while let Ok(Some((ended, status))) = wait(WaitOptions::NOHANG) {
                if ended.as_raw_nonzero().get() == pid {
                    woken.exit =
                        status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
                }
            }
        }
        Ok(woken)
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

fn in_memory(bytes: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create("provost", MemfdFlags::CLOEXEC)?);
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}

/// Keeps the first and the last half of an allowance.
struct Keeper {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: u64,
}

impl Keeper {
    fn new(max_bytes: usize) -> Self {
        Self { half: max_bytes / 2, head: Vec::new(), tail: VecDeque::new(), dropped: 0 }
    }

    fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.half);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    fn finish(mut self) -> Capture {
        if self.dropped > 0 {
            self.head.extend_from_slice(format!("\n[{} bytes were dropped here]\n", self.dropped).as_bytes());
        }
        self.head.extend(self.tail);
        Capture { bytes: self.head, dropped: self.dropped }
    }
}
