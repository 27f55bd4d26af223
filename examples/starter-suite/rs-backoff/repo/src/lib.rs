/// Milliseconds to wait: `first`, doubled for each earlier attempt, and never more than `most`.
pub fn delay(first: u64, attempts: u32, most: u64) -> u64 {
    (first << attempts).min(most)
}
