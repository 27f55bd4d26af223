//! Readers that hash, bound or interrupt what passes through them. Each reports a `Problem` inside its `io::Error`.

use std::{
    cell::Cell,
    io::{self, Read, Seek, SeekFrom},
    time::{Duration, Instant},
};

use sha2::{Digest as _, Sha256};

use crate::{digest::OciDigest, error};

/// The most bytes that describe one entry of a tar file. The `tar` crate holds them in memory, and sets no bound.
const MAX_HEADER_BYTES: u64 = 1 << 20;
const HALT_POLL: Duration = Duration::from_millis(50);

pub(crate) struct Hashing<R> {
    inner: R,
    hasher: Sha256,
}

impl<R> Hashing<R> {
    pub(crate) fn new(inner: R) -> Self {
        Self { inner, hasher: Sha256::new() }
    }

    pub(crate) fn digest(self) -> OciDigest {
        OciDigest(hex::encode(self.hasher.finalize()).parse().expect("SHA-256 gives 64 hex digits"))
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        Ok(count)
    }
}

/// Fails once the caller has halted.
pub(crate) struct Haltable<'a, R> {
    inner: R,
    halted: &'a dyn Fn() -> bool,
    next_poll: Instant,
}

impl<'a, R> Haltable<'a, R> {
    pub(crate) fn new(inner: R, halted: &'a dyn Fn() -> bool) -> Self {
        Self { inner, halted, next_poll: Instant::now() }
    }
}

impl<R: Read> Read for Haltable<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if Instant::now() >= self.next_poll {
            if (self.halted)() {
                return Err(io::Error::other(error::halted()));
            }
            self.next_poll = Instant::now() + HALT_POLL;
        }
        self.inner.read(buffer)
    }
}

/// Bounds what a tar reader takes while it looks for its next entry.
#[derive(Default)]
pub(crate) struct HeaderBound {
    /// The bytes taken so far, or `None` while an entry's content is read.
    taken: Cell<Option<u64>>,
}

impl HeaderBound {
    pub(crate) fn watch<R>(&self, inner: R) -> Watched<'_, R> {
        Watched { inner, bound: self }
    }

    /// The next of `entries`, with the size of its headers. The last entry must have been read, unless the reader seeks.
    pub(crate) fn next<T>(
        &self,
        entries: &mut impl Iterator<Item = io::Result<T>>,
    ) -> io::Result<Option<(T, u64)>> {
        self.taken.set(Some(0));
        let (entry, taken) = (entries.next(), self.taken.take().unwrap_or_default());
        Ok(entry.transpose()?.map(|entry| (entry, taken)))
    }
}

pub(crate) struct Watched<'a, R> {
    inner: R,
    bound: &'a HeaderBound,
}

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.bound.taken.update(|taken| taken.map(|taken| taken + count as u64));
        if self.bound.taken.get() > Some(MAX_HEADER_BYTES) {
            let what = format!("an entry's header is larger than {} MiB", MAX_HEADER_BYTES >> 20);
            return Err(io::Error::other(error::corrupt(what)));
        }
        Ok(count)
    }
}

impl<R: Seek> Seek for Watched<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.inner.seek(to)
    }
}
