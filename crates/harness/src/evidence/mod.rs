//! Evidence for others, the views over the journal, and its upkeep.

mod disk;
mod families;
mod gc;
mod heads;
mod redact;
mod repair;
mod trajectory;
mod views;

/// What the front ends use.
pub mod api {
    pub use provost_audit::{bundle, export, graph, instant, search};
    pub use provost_journal::{Checkpoint, PublicKey, SignedHead};

    pub use super::{gc::Retention, redact::Target, views::Subject};
}
