//! Finds the tests that go from failing to passing, and says whose they are.

use super::FourRuns;
use crate::{
    Ending,
    acceptance::{
        Failure, Findings, Proof, name_some,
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
                // Something that came with the patch's tests could have made it pass.
                if self.base_tests.is_inherited(row.id) {
                    self.base_tests.rerun_whole(1, &mut ruling.needed);
                }
                self.prove(ruling, row.id, if named { Proof::Operator } else { Proof::Existing });
            } else if row.after == Seen::Pass
                && failed(row.on_base, new_tests_hide || self.analysis.new_examples.contains(row.id))
            {
                // One new test that does not build takes all the old ones with it.
                let is_old = row.before == Seen::Pass
                    || self.analysis.moves.iter().any(|moved| moved.to.contains(row.id));
                if row.before == Seen::Pass && self.analysis.renamed_in.contains(row.id) {
                    // A test that only follows a new name shows no fix.
                } else if row.on_base == Seen::Absent && is_old {
                    any_bystander = true;
                } else {
                    self.prove(ruling, row.id, Proof::WorkerWritten);
                }
            }
        }
        // Then an old test was extended. Which one is unknown, so what did not load stands for it.
        let expects_nothing_new = self.analysis.rewritten.is_empty()
            && !(self.analysis.renamed_in.is_empty() && self.analysis.same_expectations.is_empty());
        if any_bystander && ruling.proof == Proof::None && !expects_nothing_new {
            let obstacle = self.obstacle(&self.new_tests).map(|failure| failure.name);
            obstacle.inspect(|name| self.prove(ruling, name, Proof::WorkerWritten));
        }
        if ruling.proof != Proof::None {
            self.doubt_proof(ruling);
            self.hold_proof_to_the_change(ruling);
        }
    }

    /// Asks for the runs that tell whether the proof is chance, and which lines its tests run.
    fn doubt_proof(&self, ruling: &mut Ruling) {
        let (tries, doubted) = (self.reruns + 1, &mut ruling.doubted_proof);
        let failing = if ruling.proof == Proof::WorkerWritten { &self.new_tests } else { &self.base };
        let is_unbuilt = !failing.load_errors_beyond(&self.patched).is_empty();
        for id in &ruling.findings.fail_to_pass {
            let passing =
                if self.patched.seen(id) == Seen::Absent { &self.base_tests } else { &self.patched };
            // What does not build fails every time, so no chance is in it.
            let is_certain =
                (is_unbuilt || self.analysis.new_examples.contains(id)) && failing.seen(id) == Seen::Absent;
            if passing.seen(id) != Seen::Absent {
                let once_alone = if passing.needs_others(id) { 1 } else { tries.min(passing.whole_runs + 1) };
                passing.rerun(id, if is_certain { once_alone } else { tries }, doubted);
            }
            // Only the strongest kind of proof is claimed, so only that needs confirming.
            let is_claimed = failing.seen(id) != Seen::Pass
                && (failing.seen(id) != Seen::Absent || !failing.is_complete());
            if passing.needs_others(id) && failing.is_partial() {
                failing.rerun_whole(1, doubted);
            } else if is_claimed && !is_certain {
                failing.rerun(id, tries, doubted);
            }
        }
        let fewest = |id: &String| failing.tries(id).count();
        let most = ruling.findings.fail_to_pass.iter().map(fewest).max().unwrap_or_default();
        if doubted.is_empty() && (1..tries).contains(&most) {
            ruling.not_checked.push(format!(
                "the tests that show the fix failed {most} times without it, and not {tries}, since they cannot be run quickly by themselves"
            ));
        }
    }

    /// Takes the proof back if its tests ran nothing that the patch changed.
    fn hold_proof_to_the_change(&self, ruling: &mut Ruling) {
        let ids = &ruling.findings.fail_to_pass;
        let why = if self.analysis.leaves_product_alone {
            "the patch changes no code outside the tests"
        } else if !super::hits::misses_the_change(&self.patched, ids, &ruling.hits) {
            return;
        } else if ruling.hits.are_partial(self.analysis) {
            ruling.is_proof_unseen = true;
            return;
        } else {
            "none of the changed lines ran in that"
        };
        ruling.refutation = Some(format!("{} went from failing to passing, but {why}", name_some(ids)));
        (ruling.proof, ruling.doubted_proof) = Default::default();
        let Findings { fail_to_pass, unbuilt_on_base, original_failures, .. } = &mut ruling.findings;
        (*fail_to_pass, *unbuilt_on_base, *original_failures) = Default::default();
    }

    fn prove(&self, ruling: &mut Ruling, id: &str, proof: Proof) {
        let failing = match proof {
            Proof::WorkerWritten | Proof::None => &self.new_tests,
            Proof::Existing | Proof::Operator => &self.base,
        };
        ruling.proof = ruling.proof.max(proof);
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
