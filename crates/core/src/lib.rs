//! Provost's rules: events, the task state machine, budget sums and the acceptance rule.
//!
//! Nothing here does I/O, reads a clock or draws a random number.

mod digest;
mod money;
mod test_run;

pub use digest::{Artifact, Digest};
pub use money::{Money, Price, Tokens};
pub use test_run::{Case, CaseStatus, Ending, TestRun};
