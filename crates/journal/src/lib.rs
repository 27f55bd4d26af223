//! The signed, chained record of every run, on SQLite. `docs/journal.md` describes what is stored.

mod artifacts;
mod chain;
mod error;
mod home;
mod inbox;
mod key;
mod lease;
mod line;
mod runs;
mod store;
#[cfg(test)]
mod tests;

pub use chain::Entry;
pub use error::Error;
pub use home::HomeEvent;
pub use inbox::Message;
pub use lease::Lease;
pub use runs::{Committed, NewRun, RunListing};
pub use store::{Journal, create_private_dir, now_ms, random};
