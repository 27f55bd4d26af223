//! The signed, chained record of every run, on SQLite. `docs/journal.md` describes what is stored.

mod artifacts;
mod chain;
mod error;
mod follow;
mod home;
mod inbox;
mod key;
mod lease;
mod line;
mod memory;
mod pools;
mod rates;
mod removal;
mod replay;
mod runs;
mod signed;
mod store;
#[cfg(test)]
mod tests;
mod tokens;
mod turn;

pub use chain::Entry;
pub use error::Error;
pub use follow::Mark;
pub use home::HomeEvent;
pub use inbox::Message;
pub use lease::Lease;
pub use memory::{Memory, MemoryStatus, Note};
pub use rates::{Admission, Finish, RateLimits, Rates, Ticket};
pub use removal::{Removal, Sweep};
pub use replay::{Checkpoint, Replayed};
pub use runs::RunListing;
pub use signed::{Handover, PublicKey, SignedHead, dsse_message};
pub use store::{Journal, create_private_dir, now_ms, random};
pub use tokens::Issued;
pub use turn::{Committed, NewRun, Turn};
