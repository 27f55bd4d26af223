//! How often one test passed on one tree, among the other tests and by itself.

use crate::CaseStatus;

#[derive(Clone, Copy, Default)]
pub(super) struct Tries {
    pub(super) passes: usize,
    /// The times that the test did anything but pass.
    pub(super) failures: usize,
    /// The failures that did not come from a cache.
    pub(super) fresh_failures: usize,
}

impl Tries {
    pub(super) fn add(&mut self, status: Option<CaseStatus>, is_cached: bool) {
        let passed = status == Some(CaseStatus::Passed);
        self.passes += usize::from(passed);
        self.failures += usize::from(!passed);
        self.fresh_failures += usize::from(!passed && !is_cached);
    }

    pub(super) fn count(self) -> usize {
        self.passes + self.failures
    }

    /// True if all of these went one way and all of `other` the other way.
    pub(super) fn contradict(self, other: Self) -> bool {
        let opposed = |good: Self, bad: Self| good.failures == 0 && bad.passes == 0;
        self.count() > 0 && other.count() > 0 && (opposed(self, other) || opposed(other, self))
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            passes: self.passes + other.passes,
            failures: self.failures + other.failures,
            fresh_failures: self.fresh_failures + other.fresh_failures,
        }
    }
}
