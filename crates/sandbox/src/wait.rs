//! Waits for the executor's answer, and gives up when told to.

use std::{
    io::{self, Read},
    os::unix::net::UnixStream,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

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

    /// The flag itself, for a signal handler to raise.
    pub fn flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.0)
    }
}

/// Reads from the socket until the time is up or the halt flag is raised.
pub(crate) struct ResponseReader<'a> {
    pub(crate) socket: &'a UnixStream,
    pub(crate) halt: &'a Halt,
    pub(crate) since: Instant,
    pub(crate) limit: Duration,
}

impl ResponseReader<'_> {
    pub(crate) fn patiently<T>(
        &mut self,
        mut read: impl FnMut(&UnixStream) -> io::Result<T>,
    ) -> io::Result<T> {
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

impl Read for ResponseReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.patiently(|mut socket| socket.read(buffer))
    }
}
