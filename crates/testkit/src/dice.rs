//! Chance that is the same in every run, for a scripted worker that sometimes fails.

use std::hash::{DefaultHasher, Hash, Hasher};

#[derive(Default, Hash)]
pub struct Dice {
    thrown: u64,
}

impl Dice {
    /// True with this probability, whatever came before.
    pub fn chance(&mut self, probability: f64) -> bool {
        let mut hasher = DefaultHasher::new();
        self.thrown += 1;
        self.hash(&mut hasher);
        (hasher.finish() as f64) < probability * u64::MAX as f64
    }
}
