//! Chance that is the same in every run.

use std::hash::{DefaultHasher, Hash, Hasher};

#[derive(Default, Hash)]
pub struct Dice {
    thrown: u64,
}

impl Dice {
    /// Each seed gives throws of its own.
    pub fn seeded(seed: u32) -> Self {
        Self { thrown: u64::from(seed) << 32 }
    }

    /// True with this probability, whatever came before.
    pub fn chance(&mut self, probability: f64) -> bool {
        (self.throw() as f64) < probability * u64::MAX as f64
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.throw() as usize % bound
    }

    fn throw(&mut self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.thrown += 1;
        self.hash(&mut hasher);
        hasher.finish()
    }
}
