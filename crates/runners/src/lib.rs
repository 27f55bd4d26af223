//! All that Provost knows about test runners: how to find one, make it report every case and read the
//! report; which files are tests; and which code could fool a runner.
//!
//! Nothing here does I/O. It is given bytes and returns values.

/// A regular expression that is compiled once, when first used.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("the pattern is valid"));
        &*PATTERN
    }};
}

mod detect;
mod graft;
mod mask;
mod prepare;
mod read;
mod role;
mod shell;
mod suspicious;
mod tree;

pub use detect::detect;
pub use graft::graft;
pub use prepare::{Invocation, prepare};
pub use read::{Captured, MAX_REPORT_BYTES};
pub use role::{Role, role};
pub use suspicious::{Flag, suspicious};
pub use tree::{MemoryTree, Tree};
