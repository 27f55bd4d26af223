//! The real PostgreSQL, SeaweedFS and Temporal, on loopback and in temporary folders.

mod cable;
mod daemon;
mod postgres;
mod seaweed;
mod temporal;

pub use cable::{Cable, Snag};
pub use daemon::{descendants, http_get};
pub use postgres::Postgres;
pub use seaweed::Seaweed;
pub use temporal::Temporal;
