//! What a run had used after each step, thinned to as many points as a chart can show.

use provost::frontend::{Provost, evidence::instant};
use provost_core::{Event, Problem, RunId, Task};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{reply::Reply, request::Call};

const MAX_POINTS: usize = 400;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Budget {
    /// Oldest first. The last is the present. The run's report has the limits.
    points: Vec<Point>,
}

/// With that of its children, as the run had last heard of them.
#[derive(Clone, Serialize, JsonSchema)]
struct Point {
    seq: u64,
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

/// A fold that can be taken further when the run has grown.
#[derive(Clone, Default)]
pub(super) struct Series {
    task: Task,
    points: Vec<Point>,
    observations: u64,
    /// How often every other point has been dropped.
    thinnings: u32,
    latest_ms: i64,
}

pub(crate) fn over_time(call: &Call<'_>) -> Result<Reply, Problem> {
    let Series { mut points, task, latest_ms, .. } =
        call.shared.long_runs.series(call.provost, &call.run()?.id)?;
    points.pop_if(|last| last.seq + 1 == task.seq);
    points.push(Point::of(&task, latest_ms));
    Reply::json(&Budget { points })
}

impl Series {
    pub(super) fn events(&self) -> u64 {
        self.task.seq
    }

    pub(super) fn caught_up(mut self, provost: &Provost, run: &RunId) -> Result<Self, Problem> {
        provost.catch_up(run, &mut self.task, |entry, task| {
            self.latest_ms = entry.ts_ms;
            if !matches!(entry.event, Event::Started { .. } | Event::Observed { .. }) {
                return;
            }
            if self.observations.trailing_zeros() >= self.thinnings {
                self.points.push(Point::of(task, entry.ts_ms));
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

impl Point {
    fn of(task: &Task, ts_ms: i64) -> Self {
        let used = task.total_usage();
        Self {
            seq: task.seq.saturating_sub(1),
            at: instant(ts_ms),
            seconds: used.wall_ms as f64 / 1000.0,
            usd: used.money.dollars(),
            tokens: used.tokens,
            model_calls: used.model_calls,
            tool_calls: used.tool_calls,
            context_tokens: task.context_tokens,
        }
    }
}
