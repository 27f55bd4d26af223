//! What a long-lived front end reads: a run's state, stretches of its events, and what has changed.

/// What the front ends use.
pub mod api {
    pub use provost_journal::{Entry, now_ms, random};
}
