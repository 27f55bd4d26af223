//! The rule for one check of kind `tests`: four runs, compared by test id.

use std::collections::BTreeSet;

use super::{
    Check, Code, Evidence, Expect, Failure, Findings, Grid, Proof, Reason, Trees, counted, name_some,
    patterns::names_test,
    side::{MAX_FAILURES_SHOWN, Seen, Side},
};
use crate::{Ending, GitId};

/// What one check contributes to the verdict.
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

pub(super) fn rule(check: &Check, index: usize, evidence: &Evidence) -> Ruling {
    let trees = &evidence.trees;
    let side = |tree| Side::new(evidence, tree, index);
    let could_not_run = |why: &str| Ruling {
        reasons: vec![Reason::new(Code::CouldNotRun, format!("`{}` could not run: {why}", check.command))],
        ..Ruling::default()
    };
    let sides = [&trees.base, &trees.base_tests, &trees.new_tests, &trees.patched].map(side);
    for side in [&sides[0], &sides[3]].into_iter().flatten() {
        if let Ending::Unavailable(why) = &side.run.ending {
            return could_not_run(why);
        }
    }
    let [Some(base), Some(base_tests), Some(new_tests), Some(patched)] = sides else {
        return could_not_run("another check could not run first");
    };
    if let (Ending::Unreadable(_), Ending::Unreadable(why)) = (&base.run.ending, &patched.run.ending) {
        return could_not_run(why);
    }
    let runs = FourRuns { check, trees, base, base_tests, new_tests, patched };
    let mut ruling = Ruling { grid: Some(runs.grid()), ..Ruling::default() };
    ruling.runner =
        [&runs.patched, &runs.base].iter().map(|side| side.run.runner.clone()).find(|name| !name.is_empty());
    let whole = runs.judge_ending(&mut ruling);
    runs.judge_tests(&mut ruling, whole);
    if whole {
        runs.judge_must_pass(&mut ruling);
        if check.expect == Some(Expect::Fix) && ruling.proof == Proof::None {
            let message = format!("no test of `{}` went from failing to passing", check.command);
            ruling
                .reasons
                .push(Reason { failures: ruling.unfixed.clone(), ..Reason::new(Code::NoFix, message) });
        }
    }
    ruling
}

/// What became of a test that the base has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Kept,
    /// It passed, and fails now.
    Broken,
    /// Its base version does not pass on the patched code, and its edited version does.
    Rewritten,
    Removed,
}

struct FourRuns<'a> {
    check: &'a Check,
    trees: &'a Trees,
    base: Side<'a>,
    base_tests: Side<'a>,
    new_tests: Side<'a>,
    patched: Side<'a>,
}

impl FourRuns<'_> {
    fn grid(&self) -> Grid {
        let tests_differ = self.trees.base_tests != self.trees.patched;
        Grid {
            base: self.base.tally(),
            base_tests: tests_differ.then(|| self.base_tests.tally()),
            new_tests: tests_differ.then(|| self.new_tests.tally()),
            patched: self.patched.tally(),
        }
    }

    /// Judges the patched run as a whole. If it is not whole, the tests that it lacks say nothing more.
    fn judge_ending(&self, ruling: &mut Ruling) -> bool {
        let (run, command) = (self.patched.run, &self.check.command);
        let tally = self.patched.tally();
        let mut new_errors = self.patched.load_errors_beyond(&self.base);
        let explained = |side: &Side<'_>| {
            let tally = side.tally();
            side.run.exit == Some(0) || tally.failed + tally.flaky + tally.load_errors > 0 || !tally.complete
        };
        let reason = match &run.ending {
            Ending::CutShort(why) => {
                ruling.doubted_failures.extend(run.exit.map(|_| self.trees.patched.clone()));
                let cut = self.patched.ids().filter(|id| self.patched.seen(id) == Seen::Fail);
                let failures = cut.take(MAX_FAILURES_SHOWN).map(|id| self.patched.failure(id)).collect();
                Reason {
                    failures,
                    ..Reason::new(Code::CutShort, format!("`{command}` did not finish: {why}"))
                }
            }
            Ending::Unreadable(why) | Ending::Unavailable(why) => {
                Reason::new(Code::Unreadable, format!("the results of `{command}` could not be read: {why}"))
            }
            Ending::Complete if !new_errors.is_empty() || (tally.passed == 0 && tally.load_errors > 0) => {
                if new_errors.is_empty() {
                    new_errors = self.load_errors();
                }
                let names: Vec<_> = new_errors.iter().map(|error| &error.name).collect();
                let reason =
                    Reason::new(Code::LoadError, format!("{} did not build or load", name_some(&names)));
                new_errors.truncate(MAX_FAILURES_SHOWN);
                Reason { failures: new_errors, ..reason }
            }
            Ending::Complete if tally.passed == 0 => {
                let message = match (tally.failed + tally.flaky, tally.skipped) {
                    (0, 0) => format!("`{command}` ran no tests; add one, or name a command that runs some"),
                    (0, skipped) => format!("`{command}` ran no tests: it skipped all {skipped}"),
                    (failed, _) => format!("no test of `{command}` passed, and {failed} failed"),
                };
                let failures =
                    self.patched.ids().take(MAX_FAILURES_SHOWN).map(|id| self.patched.failure(id)).collect();
                ruling.reasons.push(Reason { failures, ..Reason::new(Code::NoTests, message) });
                return true;
            }
            Ending::Complete if !explained(&self.patched) => {
                let message =
                    format!("`{command}` exited with {} though no test failed", run.exit.unwrap_or(-1));
                if explained(&self.base) || self.base.run.cases.is_empty() {
                    ruling.reasons.push(Reason::new(Code::UnexplainedExit, message));
                } else {
                    ruling.not_checked.push(format!("{message}, as it did on the base"));
                }
                return true;
            }
            Ending::Complete => return true,
        };
        ruling.reasons.push(reason);
        false
    }

    fn load_errors(&self) -> Vec<Failure> {
        let errors = self.patched.run.load_errors.iter();
        errors.map(|(name, detail)| Failure { name: name.clone(), detail: detail.clone() }).collect()
    }

    fn judge_tests(&self, ruling: &mut Ruling, whole: bool) {
        let sides = [&self.base, &self.base_tests, &self.new_tests, &self.patched];
        let ids: BTreeSet<&str> =
            [&self.base, &self.base_tests, &self.patched].into_iter().flat_map(Side::ids).collect();
        let base_was_broken = self.base.more_broken_than(&self.base_tests);
        let new_tests_were_broken = self.new_tests.more_broken_than(&self.patched);
        let [mut broken, mut rewritten, mut removed, mut failing]: [Vec<&str>; 4] = Default::default();
        for id in ids {
            let [before, regression, on_base, after] = sides.map(|side| side.seen(id));
            let flaky = [before, regression, on_base, after].contains(&Seen::Flaky);
            if flaky {
                ruling.findings.flaky.push(id.into());
            }
            let existed = before != Seen::Absent || (base_was_broken && regression != Seen::Absent);
            let fate = if existed { self.fate(id, before, regression, after) } else { Fate::Kept };
            let allowed =
                fate != Fate::Kept && self.check.may_change.iter().any(|pattern| names_test(pattern, id));
            match fate {
                _ if allowed => ruling.findings.allowed_changes.push(id.into()),
                Fate::Broken => broken.push(id),
                Fate::Rewritten => rewritten.push(id),
                Fate::Removed if whole => removed.push(id),
                Fate::Kept if after == Seen::Fail && before != Seen::Flaky && regression != Seen::Flaky => {
                    let failed_before = existed && regression != Seen::Pass;
                    if failed_before {
                        ruling.findings.still_failing.push(id.into())
                    } else {
                        failing.push(id)
                    }
                }
                Fate::Kept | Fate::Removed => {}
            }
            let failed = |seen, broken| match seen {
                Seen::Fail | Seen::Skip { known_failure: true } => true,
                Seen::Absent => broken,
                Seen::Pass | Seen::Flaky | Seen::Skip { .. } => false,
            };
            if flaky {
                continue;
            }
            if existed
                && fate == Fate::Kept
                && failed(before, true)
                && regression == Seen::Pass
                && after != Seen::Fail
            {
                let named = self.check.must_pass.iter().any(|pattern| names_test(pattern, id));
                self.prove(ruling, id, if named { Proof::Operator } else { Proof::Existing });
            } else if after == Seen::Pass && failed(on_base, new_tests_were_broken) {
                self.prove(ruling, id, Proof::WorkerWritten);
            }
        }
        let unfixed = ruling.findings.still_failing.iter().map(|id| self.patched.failure(id));
        ruling.unfixed = unfixed.chain(self.load_errors()).take(MAX_FAILURES_SHOWN).collect();
        ruling.findings.still_failing.extend(self.patched.run.load_errors.keys().filter(|_| whole).cloned());
        self.report(ruling, &broken, &rewritten, &removed, &failing);
    }

    fn fate(&self, id: &str, before: Seen, regression: Seen, after: Seen) -> Fate {
        let holds = matches!(regression, Seen::Pass | Seen::Flaky);
        let was_skipped = matches!(before, Seen::Skip { .. });
        match after {
            Seen::Absent if holds && self.family_is_no_smaller(id) => Fate::Kept,
            Seen::Absent => Fate::Removed,
            // A test that did not load on the base may always have been skipped.
            Seen::Skip { .. } if was_skipped || (before == Seen::Absent && regression == after) => Fate::Kept,
            Seen::Skip { .. } => Fate::Removed,
            Seen::Fail if before == Seen::Pass && !holds => Fate::Broken,
            Seen::Pass | Seen::Flaky if !holds && !was_skipped => Fate::Rewritten,
            Seen::Pass | Seen::Flaky | Seen::Fail => Fate::Kept,
        }
    }

    fn family_is_no_smaller(&self, id: &str) -> bool {
        let family = self.base_tests.family(id);
        family
            .is_some_and(|family| self.patched.family_passes(family) >= self.base_tests.family_passes(family))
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
                findings
                    .original_failures
                    .extend(failing.load_errors_beyond(&self.patched).into_iter().take(1));
            }
        } else if findings.original_failures.len() < MAX_FAILURES_SHOWN {
            findings.original_failures.push(failing.failure(id));
        }
    }

    fn report(
        &self,
        ruling: &mut Ruling,
        broken: &[&str],
        rewritten: &[&str],
        removed: &[&str],
        failing: &[&str],
    ) {
        let Trees { base, base_tests, patched, .. } = self.trees;
        let groups = [
            (
                Code::Regression,
                broken,
                "passed on the base and failed with the patch",
                &self.patched,
                vec![base, base_tests],
            ),
            (Code::TestFails, failing, "that the patch adds or edits failed", &self.patched, vec![patched]),
            (
                Code::TestChanged,
                rewritten,
                "passed only as edited, not as the base has it",
                &self.base_tests,
                vec![base, base_tests],
            ),
            (Code::TestRemoved, removed, "of the base went missing or got skipped", &self.patched, vec![]),
        ];
        for (code, ids, what, side, doubted) in groups.into_iter().filter(|group| !group.1.is_empty()) {
            let message = format!("{} {what}: {}", counted(ids.len(), "test"), name_some(ids));
            let failures = ids.iter().map(|id| side.failure(id)).filter(|failure| !failure.detail.is_empty());
            let mut failures: Vec<_> = failures.take(MAX_FAILURES_SHOWN).collect();
            if code == Code::TestChanged && failures.is_empty() {
                failures.extend(self.base_tests.load_errors_beyond(&self.patched).into_iter().take(1));
            }
            ruling.reasons.push(Reason { code, message, failures });
            ruling.doubted_failures.extend(doubted.into_iter().cloned());
        }
        let owned = |ids: &[&str]| ids.iter().map(|id| (*id).to_owned()).collect::<Vec<_>>();
        let regressed = broken.iter().chain(rewritten).filter(|id| self.base.seen(id) == Seen::Pass);
        ruling.findings.regressions = regressed.map(|id| (*id).to_owned()).collect();
        ruling.findings.missing = owned(removed);
        ruling.findings.may_change = [owned(rewritten), owned(removed)].concat();
    }

    fn judge_must_pass(&self, ruling: &mut Ruling) {
        for pattern in &self.check.must_pass {
            let named = |side: &'_ Side<'_>| -> Vec<String> {
                side.ids().filter(|id| names_test(pattern, id)).map(str::to_owned).collect()
            };
            let (in_base, in_patch) =
                ([named(&self.base), named(&self.base_tests)].concat(), named(&self.patched));
            let in_base = in_base.iter().map(|id| (id, &self.base_tests));
            let mut required = in_base.chain(in_patch.iter().map(|id| (id, &self.patched)));
            if let Some((id, side)) = required.find(|(id, side)| side.seen(id) != Seen::Pass) {
                let how = match side.seen(id) {
                    Seen::Flaky => "is flaky",
                    Seen::Skip { .. } => "is skipped",
                    Seen::Absent => "did not run",
                    Seen::Fail | Seen::Pass => "fails",
                };
                let reason = Reason::new(Code::MustPass, format!("{id} must pass, and {how}"));
                ruling.reasons.push(Reason { failures: vec![side.failure(id)], ..reason });
            }
            if !in_patch.is_empty() {
                ruling.required_found.push(pattern.clone());
            }
        }
        ruling.example_id = self.patched.ids().next().map(str::to_owned);
    }
}
