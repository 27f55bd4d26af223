//! What one check contributes to a verdict.

use super::{Failure, Findings, Grid, Proof, Reason, coverage::Hits, rerun::Reruns};

#[derive(Default)]
pub(super) struct Ruling {
    pub(super) reasons: Vec<Reason>,
    pub(super) findings: Findings,
    pub(super) proof: Proof,
    pub(super) runner: Option<String>,
    pub(super) grid: Option<Grid>,
    pub(super) not_checked: Vec<String>,
    /// The entries of `must_pass` that name a test of this check.
    pub(super) required_found: Vec<String>,
    pub(super) example_id: Option<String>,
    /// What keeps failing, to show if no check proves a fix.
    pub(super) unfixed: Vec<Failure>,
    pub(super) hits: Hits,
    /// Why the tests that went from failing to passing prove no fix.
    pub(super) refutation: Option<String>,
    /// True if those tests ran no changed line, though they may have met a change that has no lines.
    pub(super) is_proof_unseen: bool,
    /// The runs without which this check's results cannot be read rightly.
    pub(super) needed: Reruns,
    /// The runs that tell whether a failure is chance.
    pub(super) doubted_failures: Reruns,
    /// The runs that tell whether the proof is chance.
    pub(super) doubted_proof: Reruns,
    /// The runs that tell which lines passing tests ran, as against failing ones.
    pub(super) doubted_coverage: Reruns,
}

impl Findings {
    pub(super) fn extend(&mut self, other: &Self) {
        self.fail_to_pass.extend_from_slice(&other.fail_to_pass);
        self.unbuilt_on_base.extend_from_slice(&other.unbuilt_on_base);
        self.regressions.extend_from_slice(&other.regressions);
        self.missing.extend_from_slice(&other.missing);
        self.still_failing.extend_from_slice(&other.still_failing);
        self.flaky.extend_from_slice(&other.flaky);
        self.allowed_changes.extend_from_slice(&other.allowed_changes);
        self.may_change.extend_from_slice(&other.may_change);
        self.original_failures.extend_from_slice(&other.original_failures);
    }
}
