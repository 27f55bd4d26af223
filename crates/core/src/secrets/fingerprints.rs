//! Recognises redacted texts by their hashes, so that a redaction can last without the text being kept.

use std::{collections::BTreeMap, ops::Range};

use serde::{Deserialize, Serialize};

use crate::Digest;

/// How many of a text's first bytes tell whether it is worth hashing what follows. No shorter text is recognised.
const START_BYTES: usize = 6;

#[derive(Clone, Serialize, Deserialize)]
struct Fingerprint {
    /// A hash of the text's first bytes, short enough that billions of other starts share it.
    start: u16,
    length: usize,
    salt: [u8; 16],
    digest: Digest,
}

/// Fingerprints, grouped by their `start`.
#[derive(Clone, Default)]
pub(super) struct Fingerprints(BTreeMap<u16, Vec<Fingerprint>>);

pub(super) fn record(texts: &[String], salt: [u8; 16]) -> Vec<u8> {
    let fingerprint = |text: &String| {
        let (start, digest) = (start_of(text.as_bytes())?, salted(salt, text.as_bytes()));
        Some(Fingerprint { start, length: text.len(), salt, digest })
    };
    let all: Vec<_> = texts.iter().filter_map(fingerprint).collect();
    serde_json::to_vec(&all).expect("fingerprints have a JSON form")
}

impl Fingerprints {
    pub(super) fn add(&mut self, record: &[u8]) -> Option<()> {
        for fingerprint in serde_json::from_slice::<Vec<Fingerprint>>(record).ok()? {
            self.0.entry(fingerprint.start).or_default().push(fingerprint);
        }
        Some(())
    }

    /// The places in `bytes` of the texts that are known. They may overlap.
    pub(super) fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let starting_at = |at: usize| {
            let candidates = start_of(&bytes[at..]).and_then(|start| self.0.get(&start));
            candidates.into_iter().flatten().filter_map(move |known| {
                let text = bytes[at..].get(..known.length)?;
                (salted(known.salt, text) == known.digest).then_some(at..at + text.len())
            })
        };
        (0..bytes.len()).flat_map(starting_at).collect()
    }
}

/// Fibonacci hashing. Stored records depend on it, so it must not change.
fn start_of(text: &[u8]) -> Option<u16> {
    let number = text.first_chunk::<START_BYTES>()?.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte));
    Some((number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as u16)
}

fn salted(salt: [u8; 16], text: &[u8]) -> Digest {
    Digest::of([&salt, text].concat())
}
