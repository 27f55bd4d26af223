//! A run's spending over time.

use provost::{
    Harness,
    evidence::instant,
    record::{Event, Problem, RunId, RunState},
};
use schemars::JsonSchema;
use serde::Serialize;

const MAX_POINTS: usize = 400;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Budget {
    /// Oldest first. The last is the present. The run's report has the limits.
    pub(crate) points: Vec<Point>,
}

/// With that of its children, as the run had last heard of them.
#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct Point {
    pub(crate) seq: u64,
    at: String,
    /// Time at work. Waiting for a person does not count.
    seconds: f64,
    usd: f64,
    tokens: u64,
    model_calls: u64,
    tool_calls: u64,
    /// The size of the model's context at its latest reply.
    context_tokens: Option<u64>,
}

impl Point {
    pub(crate) fn of(state: &RunState, ts_ms: i64) -> Self {
        let used = state.total_usage();
        Self {
            seq: state.seq.saturating_sub(1),
            at: instant(ts_ms),
            seconds: used.wall_ms as f64 / 1000.0,
            usd: used.money.dollars(),
            tokens: used.tokens,
            model_calls: used.model_calls,
            tool_calls: used.tool_calls,
            context_tokens: state.context_tokens,
        }
    }
}

/// A fold that can be taken further when the run has grown.
#[derive(Clone, Default)]
pub(super) struct Series {
    pub(crate) state: RunState,
    pub(crate) points: Vec<Point>,
    pub(crate) observations: u64,
    /// How often every other point has been dropped.
    pub(crate) thinnings: u32,
    pub(crate) latest_ms: i64,
}

impl Series {
    pub(super) fn events(&self) -> u64 {
        self.state.seq
    }

    pub(super) fn caught_up(mut self, provost: &Harness, run: &RunId) -> Result<Self, Problem> {
        provost.get(run).catch_up(&mut self.state, |entry, state| {
            self.latest_ms = entry.ts_ms;
            if !matches!(entry.event, Event::Started { .. } | Event::Observed { .. }) {
                return;
            }
            if self.observations.trailing_zeros() >= self.thinnings {
                self.points.push(Point::of(state, entry.ts_ms));
            }
            self.observations += 1;
            if self.points.len() >= MAX_POINTS {
                self.points = self.points.drain(..).step_by(2).collect();
                self.thinnings += 1;
            }
        })?;
        Ok(self)
    }
}
