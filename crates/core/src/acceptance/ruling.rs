//! What one check contributes to a verdict.

use std::collections::BTreeSet;

use super::{Failure, Findings, Grid, Proof, Reason};
use crate::GitId;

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
    /// Trees on which a failure that counts against the patch could be chance.
    pub(super) doubted_failures: BTreeSet<GitId>,
    /// Trees on which the proof could be chance.
    pub(super) doubted_proof: BTreeSet<GitId>,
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
