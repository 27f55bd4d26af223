//! What a person types at the terminal: answers to questions, and messages while a run goes on.

use std::{
    io::{self, IsTerminal},
    sync::atomic::{AtomicBool, Ordering},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    termios::{QueueSelector, tcflush, tcgetpgrp},
};

const POLL: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
/// A terminal gives one line to each read, and holds no longer one than this.
const MAX_LINE_BYTES: usize = 4096;

/// Whether someone is there to type. A job in the background would be stopped for reading.
pub(crate) fn is_attended() -> bool {
    io::stdin().is_terminal()
        && io::stderr().is_terminal()
        && tcgetpgrp(io::stdin()) == Ok(rustix::process::getpgrp())
}

/// What was typed before a question was asked is no answer to it.
pub(crate) fn discard() {
    let _ = tcflush(io::stdin(), QueueSelector::IFlush);
}

/// The next line. `None` at the end of input, or once `stop` is set.
pub(crate) fn line(stop: &AtomicBool) -> Option<String> {
    let (stdin, mut bytes) = (io::stdin(), [0; MAX_LINE_BYTES]);
    while !stop.load(Ordering::SeqCst) {
        if !is_attended() {
            let _ = poll(&mut [], Some(&POLL));
        } else if poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&POLL)) == Ok(1) && is_attended() {
            let count = rustix::io::read(&stdin, &mut bytes).ok().filter(|count| *count > 0)?;
            return Some(String::from_utf8_lossy(&bytes[..count]).trim().into());
        }
    }
    None
}
