//! Reads a chain's lines ahead of the walk, and checks their signatures in batches on other threads meanwhile.

use std::{
    collections::VecDeque,
    thread::{self, JoinHandle},
};

use provost_journal::PublicKey;

use super::{Flaw, folder::Lines};

/// A batch ends at either of these.
const BATCH_LINES: usize = 512;
const BATCH_BYTES: usize = 1 << 20;
const MAX_THREADS: usize = 8;

/// Lines, with the key that has signed them all if there is one.
type Batch = (Vec<Vec<u8>>, Option<PublicKey>);

pub(super) struct ReadAhead {
    source: Lines,
    threads: usize,
    waiting: VecDeque<JoinHandle<Batch>>,
    /// How the file ended, once it has. A flaw there is told only after the lines before it.
    end: Option<Result<bool, Flaw>>,
    batch: std::vec::IntoIter<Vec<u8>>,
    /// The latest line, without its newline.
    pub(super) line: Vec<u8>,
    /// The latest line's number, counted from 1.
    pub(super) number: u64,
    /// The key that is known to have signed the latest line. Without one, that line must be checked by itself.
    pub(super) signer: Option<PublicKey>,
}

impl ReadAhead {
    pub(super) fn new(source: Lines) -> Self {
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let (waiting, end, batch, line, number, signer) = Default::default();
        Self { source, threads, waiting, end, batch, line, number, signer }
    }

    /// Returns false at the end.
    pub(super) fn advance(&mut self) -> Result<bool, Flaw> {
        self.number += 1;
        loop {
            if let Some(line) = self.batch.next() {
                self.line = line;
                return Ok(true);
            }
            while self.end.is_none() && self.waiting.len() <= self.threads {
                let lines = self.read_batch();
                self.waiting.push_back(thread::spawn(|| with_signer(lines)));
            }
            let Some(next) = self.waiting.pop_front() else { return self.end.clone().unwrap_or(Ok(false)) };
            let (lines, signer) = next.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            (self.batch, self.signer) = (lines.into_iter(), signer);
        }
    }

    fn read_batch(&mut self) -> Vec<Vec<u8>> {
        let (mut lines, mut bytes) = (Vec::new(), 0);
        while self.end.is_none() && lines.len() < BATCH_LINES && bytes < BATCH_BYTES {
            match self.source.advance() {
                Ok(true) => {
                    bytes += self.source.line.len();
                    lines.push(self.source.line.clone());
                }
                end => self.end = Some(end),
            }
        }
        lines
    }

    /// A flaw in the latest line.
    pub(super) fn flaw(&self, code: &'static str, message: impl Into<String>) -> Flaw {
        Flaw { line: Some(self.number), ..self.source.flaw(code, message) }
    }
}

fn with_signer(lines: Vec<Vec<u8>>) -> Batch {
    let signer = lines.first().and_then(|first| PublicKey::named_in(first));
    let signer = signer.filter(|key| key.has_signed_lines(&lines));
    (lines, signer)
}
