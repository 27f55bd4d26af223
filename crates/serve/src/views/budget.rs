//! What a run had used after each step, thinned to as many points as a chart can show.

use provost::record::Problem;

use crate::{
    reply::Reply,
    request::Call,
    series::{Budget, Point, Series},
};

pub(crate) fn over_time(call: &Call<'_>) -> Result<Reply, Problem> {
    let Series { mut points, state, latest_ms, .. } =
        call.shared.long_runs.series(call.provost, &call.run()?.id)?;
    points.pop_if(|last| last.seq + 1 == state.seq);
    points.push(Point::of(&state, latest_ms));
    Reply::json(&Budget { points })
}
