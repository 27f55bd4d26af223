//! The program inside the sandbox, which serves commands and file requests one at a time.

mod begin;
mod confine;
mod files;
mod gauge;
mod keeper;
mod limits;
mod processes;
mod search;
mod spawn;
mod supervisor;
mod victims;

use std::{
    fs::{self, File},
    io,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::net::UnixStream,
    },
    process,
};

pub use files::TEMPORARY_PREFIX;
use rustix::io::{FdFlags, fcntl_setfd};
use serde_bytes::ByteBuf;

use crate::{
    descriptors,
    protocol::{ExecutorRequest, receive, send},
};

pub(crate) const ARGUMENT: &str = "--provost-executor";

/// Call this first in `main`. In the sandbox it serves the host and never returns.
pub fn serve_if_executor() {
    if process::id() == 1 && std::env::args_os().nth(1).is_some_and(|argument| argument == ARGUMENT) {
        // The host hanging up is the ordinary end, and it can do nothing with any other error.
        let _ = serve();
        process::exit(0);
    }
}

fn serve() -> io::Result<()> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    keep_descriptors_from_commands()?;
    let mut supervisor = begin::begin(&mut socket)?;
    loop {
        supervisor.idle()?;
        match receive(&mut socket)? {
            ExecutorRequest::Stop(cap) => {
                supervisor.stop_latest(Some(cap));
                Ok(())
            }
            ExecutorRequest::StopBackground(cap) => {
                supervisor.stop_background(cap);
                Ok(())
            }
            ExecutorRequest::Attach(command) => {
                let stream = descriptors::receive(&socket)?.pop().ok_or(io::ErrorKind::InvalidData)?;
                send(&mut socket, &supervisor.attach(&command, stream).map_err(|error| error.to_string()))
            }
            ExecutorRequest::Complaints => send(&mut socket, &supervisor.complaints.clone().finish()),
            ExecutorRequest::CpuUsed => send(&mut socket, &supervisor.cpu_used()),
            ExecutorRequest::Run(command) => {
                send(&mut socket, &(supervisor.run(&command)?, supervisor.cpu_used()))
            }
            ExecutorRequest::Read { path, max_bytes } => {
                send(&mut socket, &files::read(&path, max_bytes).map(ByteBuf::from))
            }
            ExecutorRequest::Write { path, bytes, executable } => {
                let written = files::write(&path, &bytes, executable);
                supervisor.gauge.accept_files();
                send(&mut socket, &written)
            }
            ExecutorRequest::Search { pattern, path } => send(&mut socket, &search::search(&pattern, &path)),
            ExecutorRequest::Glob { pattern, path } => send(&mut socket, &search::glob(&pattern, &path)),
        }?;
    }
}

/// Provost may itself have inherited descriptors, which bubblewrap passes on.
#[allow(unsafe_code)]
fn keep_descriptors_from_commands() -> io::Result<()> {
    for entry in fs::read_dir("/proc/self/fd")? {
        if let Some(number @ 3..) = entry?.file_name().to_str().and_then(|name| name.parse().ok()) {
            // SAFETY: the kernel has just listed it as open, and there is no other thread to close it.
            fcntl_setfd(unsafe { BorrowedFd::borrow_raw(number) }, FdFlags::CLOEXEC)?;
        }
    }
    Ok(())
}
