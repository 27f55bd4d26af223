//! Keeps the head and the tail of output that may have no end.

use std::collections::VecDeque;

use crate::Capture;

/// Keeps the first and the last half of an allowance.
#[derive(Clone)]
pub(super) struct Keeper {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: u64,
}

impl Keeper {
    pub(super) fn new(max_bytes: usize) -> Self {
        Self { half: max_bytes / 2, head: Vec::new(), tail: VecDeque::new(), dropped: 0 }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.half);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    /// How many bytes it has been given.
    pub(super) fn seen(&self) -> u64 {
        (self.head.len() + self.tail.len()) as u64 + self.dropped
    }

    pub(super) fn finish(mut self) -> Capture {
        if self.dropped > 0 {
            self.head.extend_from_slice(format!("\n[{} bytes were dropped here]\n", self.dropped).as_bytes());
        }
        self.head.extend(self.tail);
        Capture { bytes: self.head, dropped: self.dropped }
    }
}
