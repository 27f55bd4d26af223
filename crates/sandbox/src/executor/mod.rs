//! The program inside the sandbox, which serves commands and file requests one at a time.

mod files;
mod search;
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
use rustix::{
    io::{FdFlags, fcntl_setfd},
    process::{DumpableBehavior, set_dumpable_behavior},
};
use serde_bytes::ByteBuf;
use supervisor::Supervisor;

use crate::protocol::{Request, receive, send};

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
    // Commands run as the same user, and could otherwise trace this process or open its descriptors.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    let mut supervisor = Supervisor::new(socket.try_clone()?)?;
    loop {
        supervisor.idle()?;
        match receive(&mut socket)? {
            Request::Begin { env, files } => {
                supervisor.env = env;
                let written =
                    files.iter().try_for_each(|(path, text)| files::write(path, text.as_bytes(), true));
                send(&mut socket, &written)
            }
            Request::Run(command) => send(&mut socket, &supervisor.run(&command)?),
            Request::Read { path, max_bytes } => {
                send(&mut socket, &files::read(&path, max_bytes).map(ByteBuf::from))
            }
            Request::Write { path, bytes, executable } => {
                send(&mut socket, &files::write(&path, &bytes, executable))
            }
            Request::Search { pattern, path } => send(&mut socket, &search::search(&pattern, &path)),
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
