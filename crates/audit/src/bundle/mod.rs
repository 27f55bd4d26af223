//! A run's evidence as a folder: writing one, and checking one that came from a stranger.

mod artifacts;
mod chain;
mod check;
mod findings;
mod folder;
mod read_ahead;
mod self_check;
mod statement;
mod story;
mod trust;
mod write;

pub use check::check;
pub use findings::{Checked, Claim, Commitment, EffectSummary, Flaw, Standing, Transfer};
pub use self_check::{CheckProgress, Pass, self_check};
pub use trust::heads_in;
pub use write::{Written, write};

const RECEIPTS: &str = "receipts.jsonl";
const HEAD: &str = "head.json";
const ARTIFACTS: &str = "artifacts";
/// Holds a folder for each descendant, with its own receipts and head.
const CHILDREN: &str = "children";
const PATCH: &str = "patch.diff";
const VERDICT: &str = "verdict.dsse.json";
const HANDOVERS: &str = "handovers.jsonl";
/// The signed lines of the home's chain that account for absent artifacts.
const REMOVALS: &str = "removals.jsonl";
/// Vouches for those lines with the present key, since a retired one may have been stolen.
const REMOVALS_SEAL: &str = "removals.dsse.json";
