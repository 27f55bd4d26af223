//! The part of the provenance graph that lies nearest behind a node.

use provost::{evidence::graph::Kind, record::Problem};

use crate::{
    reply::{Reply, not_found},
    request::Call,
};

pub(crate) fn part(call: &Call<'_>) -> Result<Reply, Problem> {
    let run = call.run()?.id;
    let whole = call.shared.long_runs.graph(call.provost, &run)?;
    let effects = whole
        .graph
        .nodes
        .iter()
        .rev()
        .filter(|node| node.kind == Kind::Effect && node.run.as_ref() == Some(&run));
    let starts: Vec<&str> = match call.text("from") {
        Some(node) => vec![node],
        None => whole.graph.claim_of(&run).into_iter().chain(effects.map(|node| node.id.as_str())).collect(),
    };
    let starts = starts.into_iter().map(|id| whole.places.get(id).copied().ok_or_else(|| not_found("node")));
    Reply::json(&whole.behind(starts.collect::<Result<_, _>>()?, call.number("limit").unwrap_or(40) as usize))
}
