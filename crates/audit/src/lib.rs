//! What can be made of the journal: bundles that others can check, the provenance graph, search and exports.
//!
//! Nothing here adds to a run. `docs/journal.md` describes the formats.

pub mod bundle;
pub mod content;
pub mod export;
pub mod graph;
mod record;
pub mod search;

/// A time as RFC 3339 text.
pub fn instant(ts_ms: i64) -> String {
    jiff::Timestamp::from_millisecond(ts_ms).unwrap_or_default().to_string()
}
