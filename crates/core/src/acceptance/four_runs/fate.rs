//! What became of each of the base's tests, and which of those fates count against the patch.

use std::collections::{BTreeMap, BTreeSet};

use super::{FourRuns, Row};
use crate::acceptance::{
    Code, Failure, Reason, Trees, counted, name_some,
    patterns::{names_test, without_versions},
    ruling::Ruling,
    side::{MAX_FAILURES_SHOWN, Seen},
};

/// Beyond this many, a list of all the base's tests is offered to `may_change` as `*`.
const MAX_SPELLED_OUT: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    /// The test passed on the base, and fails now.
    Broken,
    /// The test fails, and is new, edited or no longer skipped.
    Failing,
    /// The test's base version does not pass on the patched code, and its edited version does.
    Rewritten,
    Removed,
    /// The test fails, and nobody knows whether it did before, because the base crashed first.
    Unreached,
    StillFailing,
    Kept,
}

impl<'a> FourRuns<'a> {
    pub(super) fn judge_fates(&self, ruling: &mut Ruling, whole: bool) {
        let mut fates: BTreeMap<Fate, Vec<&str>> = BTreeMap::new();
        let unseen = if whole { self.changed_unseen() } else { Vec::new() };
        ruling.findings.flaky = self.rows().filter(|row| row.is_flaky()).map(|row| row.id.into()).collect();
        let named = self.rows().map(|row| (row.id, self.fate(row)));
        for (id, fate) in named.chain(unseen.iter().map(|name| (name.as_str(), Fate::Rewritten))) {
            match fate {
                Fate::Kept => {}
                Fate::Removed if !whole => {}
                Fate::Broken | Fate::Rewritten | Fate::Removed | Fate::Unreached
                    if self.check.may_change.iter().any(|pattern| names_test(pattern, id)) =>
                {
                    ruling.findings.allowed_changes.push(id.into());
                }
                _ => fates.entry(fate).or_default().push(id),
            }
        }
        fates.iter().for_each(|(fate, ids)| self.object(ruling, *fate, ids));

        let of = |wanted: &[Fate]| -> Vec<String> {
            wanted.iter().filter_map(|fate| fates.get(fate)).flatten().map(|id| (*id).to_owned()).collect()
        };
        let findings = &mut ruling.findings;
        findings.regressions = of(&[Fate::Broken, Fate::Rewritten]);
        findings.regressions.retain(|id| self.base.seen(id) == Seen::Pass);
        findings.missing = of(&[Fate::Removed]);
        findings.may_change = self.abridged(of(&[Fate::Rewritten, Fate::Removed, Fate::Unreached]));
        findings.still_failing = of(&[Fate::StillFailing]);
        let unfixed = findings.still_failing.iter().map(|id| self.patched.failure(id));
        ruling.unfixed = unfixed.chain(self.patched.load_errors()).take(MAX_FAILURES_SHOWN).collect();
        findings.still_failing.extend(self.patched.run.load_errors.keys().filter(|_| whole).cloned());
    }

    fn fate(&self, Row { id, before, regression, after, existed, .. }: Row<'a>) -> Fate {
        let holds = matches!(regression, Seen::Pass | Seen::Flaky);
        let was_skipped = matches!(before, Seen::Skip { .. });
        match after {
            Seen::Fail if before == Seen::Flaky || regression == Seen::Flaky => Fate::Kept,
            Seen::Fail if !existed || holds || was_skipped => Fate::Failing,
            Seen::Fail if before == Seen::Pass => Fate::Broken,
            Seen::Fail if before == Seen::Absent && !self.base.is_complete() => Fate::Unreached,
            Seen::Fail => Fate::StillFailing,
            _ if !existed => Fate::Kept,
            // A case that is put in ahead of others shifts their numbers, and those of skipped ones too.
            Seen::Absent | Seen::Skip { .. } if holds && self.family_is_no_smaller(id) => Fate::Kept,
            Seen::Absent if self.was_renamed_by_the_code(id) => Fate::Kept,
            // A test that did not load on the base may always have been skipped.
            Seen::Skip { .. } if was_skipped || (before == Seen::Absent && regression == after) => Fate::Kept,
            Seen::Absent | Seen::Skip { .. } => Fate::Removed,
            Seen::Pass | Seen::Flaky if holds || was_skipped => Fate::Kept,
            Seen::Pass | Seen::Flaky => Fate::Rewritten,
        }
    }

    fn family_is_no_smaller(&self, id: &str) -> bool {
        let family = self.base_tests.family(id);
        family
            .is_some_and(|family| self.patched.family_passes(family) >= self.base_tests.family_passes(family))
    }

    /// Whether a test that passed has another id under the same tests, because its id holds a random value
    /// or the project's version, and as many tests like it still pass.
    pub(super) fn was_renamed_by_the_code(&self, id: &str) -> bool {
        let (base, later) = (&self.base, [&self.base_tests, &self.patched]);
        let by_chance = base.family(id).filter(|_| base.is_transient(id)).is_some_and(|family| {
            later.iter().all(|side| side.family_passes(family) >= base.family_passes(family))
        });
        let by_version = without_versions(id).is_some_and(|rest| {
            later.iter().all(|side| side.versionless_passes(&rest) >= base.versionless_passes(&rest))
        });
        base.seen(id) == Seen::Pass && self.base_tests.seen(id) == Seen::Absent && (by_chance || by_version)
    }

    /// Names for the base's tests that no run could list, because they do not load or finish on either
    /// code, and that stand in the way no more once the tests are patched.
    fn changed_unseen(&self) -> Vec<String> {
        let (base, base_tests) = (&self.base, &self.base_tests);
        if base.is_complete() && base.run.load_errors.is_empty() {
            return Vec::new();
        }
        let unloaded = base_tests.load_errors_beyond(&self.patched).into_iter().map(|error| error.name);
        let unfinished =
            !base_tests.is_complete() && base_tests.cut_off().is_empty() && self.patched.is_complete();
        unloaded.chain(unfinished.then(|| format!("unfinished:{}", self.check.command))).collect()
    }

    fn object(&self, ruling: &mut Ruling, fate: Fate, ids: &[&str]) {
        let Trees { base, base_tests, patched, .. } = self.trees;
        // Only a second run of the base can show that an id is random.
        let may_be_random =
            |id: &&str| self.base.family(id).is_some() && self.base_tests.seen(id) == Seen::Absent;
        let (code, what, doubted) = match fate {
            Fate::Broken => {
                (Code::Regression, "passed on the base and failed with the patch", vec![base, base_tests])
            }
            Fate::Failing => (Code::TestFails, "that the patch adds, edits or unskips failed", vec![patched]),
            Fate::Rewritten => {
                (Code::TestChanged, "passed only as edited, not as the base has it", vec![base, base_tests])
            }
            Fate::Removed => (
                Code::TestRemoved,
                "of the base went missing or got skipped",
                ids.iter().any(may_be_random).then_some(base).into_iter().collect(),
            ),
            Fate::Unreached => {
                (Code::TestUnreached, "that the base crashed too early to run failed", vec![base, patched])
            }
            Fate::StillFailing | Fate::Kept => return,
        };
        let side = if fate == Fate::Rewritten { &self.base_tests } else { &self.patched };
        let failures = ids.iter().map(|id| side.failure(id)).filter(|failure| !failure.detail.is_empty());
        let mut failures: Vec<Failure> = failures.take(MAX_FAILURES_SHOWN).collect();
        if failures.is_empty() {
            failures.extend(side.load_errors_beyond(&self.patched).into_iter().take(1));
        }
        let message = format!("{} {what}: {}", counted(ids.len(), "test"), name_some(ids));
        ruling.reasons.push(Reason { code, message, failures });
        ruling.doubted_failures.extend(doubted.into_iter().cloned());
    }

    /// A changed signature keeps all of a crate's tests from building, and they are too many to paste.
    fn abridged(&self, ids: Vec<String>) -> Vec<String> {
        let listed: BTreeSet<&str> = ids.iter().map(String::as_str).collect();
        let is_all = self.base.ids().all(|id| self.base.seen(id) != Seen::Pass || listed.contains(id));
        if is_all && ids.len() > MAX_SPELLED_OUT { vec!["*".into()] } else { ids }
    }
}
