//! Finds the tests that go from failing to passing, and says whose they are.

use super::FourRuns;
use crate::{
    Ending,
    acceptance::{
        Failure, Proof,
        patterns::names_test,
        ruling::Ruling,
        side::{MAX_FAILURES_SHOWN, Seen, Side},
    },
};

impl FourRuns<'_> {
    pub(super) fn judge_proof(&self, ruling: &mut Ruling) {
        let base_hides = hides_failures(&self.base, &self.base_tests);
        let new_tests_hide = hides_failures(&self.new_tests, &self.patched);
        let failed = |seen, hidden| match seen {
            Seen::Fail | Seen::Skip { known_failure: true } => true,
            Seen::Absent => hidden,
            Seen::Pass | Seen::Flaky | Seen::Skip { .. } => false,
        };
        let mut any_bystander = false;
        for row in self.rows().filter(|row| !row.is_flaky()) {
            if failed(row.before, base_hides) && row.regression == Seen::Pass && row.after != Seen::Fail {
                let named = self.check.must_pass.iter().any(|pattern| names_test(pattern, row.id));
                self.prove(ruling, row.id, if named { Proof::Operator } else { Proof::Existing });
            } else if row.after == Seen::Pass && failed(row.on_base, new_tests_hide) {
                // One new test that does not build takes all the old ones with it.
                if row.on_base == Seen::Absent && row.before == Seen::Pass {
                    any_bystander = true;
                } else {
                    self.prove(ruling, row.id, Proof::WorkerWritten);
                }
            }
        }
        // Then an old test was extended. Which one is unknown, so what did not load stands for it.
        if any_bystander && ruling.proof == Proof::None {
            let obstacle = self.obstacle(&self.new_tests).map(|failure| failure.name);
            obstacle.inspect(|name| self.prove(ruling, name, Proof::WorkerWritten));
        }
    }

    fn prove(&self, ruling: &mut Ruling, id: &str, proof: Proof) {
        let trees = self.trees;
        let (failing, failing_tree, passing_tree) = match proof {
            Proof::WorkerWritten | Proof::None => (&self.new_tests, &trees.new_tests, &trees.patched),
            Proof::Existing | Proof::Operator => (&self.base, &trees.base, &trees.base_tests),
        };
        // Only the strongest kind of proof is claimed, so only that needs confirming.
        if proof > ruling.proof {
            ruling.proof = proof;
            ruling.doubted_proof = [failing_tree.clone(), passing_tree.clone()].into();
        }
        let findings = &mut ruling.findings;
        findings.fail_to_pass.push(id.into());
        if failing.seen(id) == Seen::Absent {
            findings.unbuilt_on_base.push(id.into());
            if findings.original_failures.is_empty() {
                findings.original_failures.extend(self.obstacle(failing));
            }
        } else if findings.original_failures.len() < MAX_FAILURES_SHOWN {
            findings.original_failures.push(failing.failure(id));
        }
    }

    /// What kept tests from running on `side`.
    fn obstacle(&self, side: &Side<'_>) -> Option<Failure> {
        let unloaded = side.load_errors_beyond(&self.patched).into_iter().next();
        unloaded.or_else(|| match &side.run.ending {
            Ending::CutShort(why) | Ending::Unreadable(why) | Ending::Unavailable(why) => {
                Some(Failure { name: self.check.command.clone(), detail: why.clone() })
            }
            Ending::Complete => None,
        })
    }
}

/// Whether a test that is absent from `side`, and runs in `other`, can be taken to have failed. After a
/// crash in a known test it cannot: that test is the one to mend, and the rest only never had their turn.
fn hides_failures(side: &Side<'_>, other: &Side<'_>) -> bool {
    !side.load_errors_beyond(other).is_empty() || (side.more_broken_than(other) && side.cut_off().is_empty())
}
