//! Reads the raw profiles in which instrumented programs keep their counters.

use std::{collections::HashMap, fs, path::Path};

use crate::bytes::Bytes;

const MAGIC: u64 = 0xff6c_7072_6f66_7281;
const RECORD_BYTES: u64 = 64;

/// Each function's counters, summed over all programs, by the hashes of its name and its code.
#[derive(Default)]
pub(crate) struct Profiles(HashMap<(u64, u64), Vec<i64>>);

impl Profiles {
    /// `None` if a profile in `folder` is malformed, or of a version that is not known.
    pub(crate) fn read(folder: &Path) -> Option<Self> {
        let mut profiles = Self::default();
        for entry in fs::read_dir(folder).ok()? {
            let bytes = fs::read(entry.ok()?.path()).ok()?;
            if !bytes.is_empty() {
                profiles.add(&bytes)?;
            }
        }
        Some(profiles)
    }

    fn add(&mut self, profile: &[u8]) -> Option<()> {
        let word = |index: u64| Bytes::at(profile, index * 8)?.number(8);
        let header_words = match (word(0)?, word(1)? as u32) {
            (MAGIC, 9) => 14,
            (MAGIC, 10) => 16,
            _ => return None,
        };
        let (ids_size, count, padding, mut distance) = (word(2)?, word(3)?, word(4)?, word(10)?);
        let mut bytes = Bytes::at(profile, ids_size.checked_add(header_words * 8)?)?;
        let records = bytes.take(count.checked_mul(RECORD_BYTES)?)?;
        bytes.take(padding)?;
        for record in records.chunks(RECORD_BYTES as usize) {
            let mut fields = Bytes(record);
            let key = (fields.number(8)?, fields.number(8)?);
            // A record says how far its counters are from itself, and the header how far the first are from the first.
            let mut counters = Bytes::at(bytes.0, fields.number(8)?.wrapping_sub(distance))?;
            distance = distance.wrapping_sub(RECORD_BYTES);
            let counters = counters.take(Bytes::at(record, 48)?.number(4)? * 8)?;
            if counters.iter().all(|byte| *byte == 0) {
                continue;
            }
            let sums = self.0.entry(key).or_default();
            sums.resize(sums.len().max(counters.len() / 8), 0);
            for (sum, counter) in sums.iter_mut().zip(counters.chunks(8)) {
                *sum = sum.saturating_add(Bytes(counter).number(8)? as i64);
            }
        }
        Some(())
    }

    pub(crate) fn counts(&self, name: u64, hash: u64) -> &[i64] {
        self.0.get(&(name, hash)).map_or(&[], Vec::as_slice)
    }
}
