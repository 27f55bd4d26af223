//! A run's events in words, a stretch at a time, and the whole record of one.

use std::ops::Range;

use provost::{
    Harness,
    evidence::instant,
    record::{JournalEntry, Problem, RunId},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    cut,
    wording::{Words, words},
};
use crate::{
    reply::{Reply, not_found},
    request::Call,
};

pub(crate) const MAX_EVENTS: u64 = 500;
const MAX_GIST_BYTES: usize = 1000;
const MAX_CONTENT_BYTES: usize = 1 << 20;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Event {
    /// The event's place in the run, from 0.
    pub(crate) seq: u64,
    at: String,
    /// The signed line's `action_id`, such as `provost.approval.granted`.
    action: &'static str,
    /// The decision, attempt and observation of one step share it.
    op: Option<u64>,
    /// An account, or `web:` and the name that goes with a token.
    user: String,
    #[serde(flatten)]
    words: Words,
    /// `text` is only the start of the content.
    cut: bool,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Events {
    events: Vec<Event>,
    /// How many the run has.
    total: u64,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Record {
    #[serde(flatten)]
    event: Event,
    /// Exactly as it is stored. Its signature has been checked.
    line: String,
}

pub(crate) fn list(call: &Call<'_>) -> Result<Reply, Problem> {
    let (run, limit) = (call.run()?.id, call.number("limit").unwrap_or(200));
    let total = call.provost.get(&run).end()?.0;
    let from = call.number("from").unwrap_or(total.saturating_sub(limit));
    Reply::json(&Events { events: described(call.provost, &run, from..total.min(from + limit))?, total })
}

pub(crate) fn record(call: &Call<'_>) -> Result<Reply, Problem> {
    let (run, seq) = (call.run()?.id, call.path[1].parse::<u64>().map_err(|_| not_found("event"))?);
    let entry =
        call.provost.get(&run).events(seq..seq.saturating_add(1))?.pop().ok_or_else(|| not_found("event"))?;
    let event = describe(call.provost, &entry, MAX_CONTENT_BYTES);
    Reply::json(&Record { event, line: String::from_utf8_lossy(&entry.line).into() })
}

pub(crate) fn described(provost: &Harness, run: &RunId, places: Range<u64>) -> Result<Vec<Event>, Problem> {
    Ok(provost
        .get(run)
        .events(places)?
        .iter()
        .map(|entry| describe(provost, entry, MAX_GIST_BYTES))
        .collect())
}

fn describe(provost: &Harness, entry: &JournalEntry<provost::record::Event>, bytes: usize) -> Event {
    #[derive(Deserialize)]
    struct Line {
        actor: Actor,
    }
    #[derive(Deserialize)]
    struct Actor {
        user: String,
    }
    let user = serde_json::from_slice::<Line>(&entry.line).map(|line| line.actor.user).unwrap_or_default();
    let words = words(&entry.event, &user, provost.runs().content(&entry.event));
    let (text, cut) = cut(words.text, bytes);
    let (action, op) = (entry.event.name(), entry.event.op().map(|op| op.0));
    Event { seq: entry.seq, at: instant(entry.ts_ms), action, op, user, words: Words { text, ..words }, cut }
}
