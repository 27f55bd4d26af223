//! Notices a worker that goes round in circles: the same calls bringing the same results.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::Digest;

/// The longest circle that is noticed, in calls.
const MAX_PERIOD: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Repeats {
    /// The latest exchanges, newest first.
    recent: VecDeque<Digest>,
    /// For each period, how many exchanges in a row equalled the one that many places before.
    streaks: [usize; MAX_PERIOD],
}

impl Repeats {
    pub(crate) fn note(&mut self, call: &str, result: Digest) {
        let exchange = Digest::of([call.as_bytes(), result.as_bytes()].concat());
        for (index, streak) in self.streaks.iter_mut().enumerate() {
            *streak = if self.recent.get(index) == Some(&exchange) { *streak + 1 } else { 0 };
        }
        self.recent.push_front(exchange);
        self.recent.truncate(MAX_PERIOD);
    }

    /// How many times the worker has now been round its tightest circle.
    pub(crate) fn laps(&self) -> usize {
        self.streaks.iter().zip(1..).map(|(streak, period)| 1 + streak / period).max().unwrap_or(1)
    }
}
