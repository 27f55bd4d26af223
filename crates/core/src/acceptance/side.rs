//! One check on one tree, with its repeated runs merged.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    CheckResult, Evidence, Failure, Tally, Trial,
    patterns::without_versions,
    rerun::{MAX_WHOLE_RUNS, Reruns},
    tries::Tries,
};
use crate::{Case, CaseStatus, Ending, GitId, TestRun};

/// How many concrete failures a reason carries.
pub(super) const MAX_FAILURES_SHOWN: usize = 5;
/// Once the reruns on one tree have taken this long, a test is tried no more often than a whole check would be.
const MAX_RERUN_MILLIS: u64 = 60_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Seen {
    Pass,
    Fail,
    /// Skipped, or failing as it is marked to.
    Skip {
        known_failure: bool,
    },
    /// Passed in some runs of this tree and not in others.
    Flaky,
    Absent,
}

/// What the runs of one tree say of one test.
#[derive(Clone, Copy)]
struct Record<'a> {
    seen: Seen,
    case: &'a Case,
    /// The tries among the other tests.
    together: Tries,
    /// The tries in reruns that named the test.
    alone: Tries,
    /// True if only whole runs can try the test: a rerun did not report it, or it depends on the other tests.
    needs_others: bool,
    /// True if the record is the patched tree's, as this tree has the same test and did not run it.
    is_inherited: bool,
}

pub(super) struct Side<'a> {
    pub(super) tree: &'a GitId,
    /// The run that stands for the others: the first complete and whole one, or else the first.
    pub(super) run: &'a TestRun,
    /// The runs of some tests by themselves.
    pub(super) partial_runs: Vec<&'a TestRun>,
    cases: BTreeMap<&'a str, Record<'a>>,
    load_errors: BTreeMap<&'a str, &'a str>,
    passes_by_family: BTreeMap<&'a str, usize>,
    /// For the ids that hold a version, by what is left without it.
    passes_by_versionless_id: BTreeMap<String, usize>,
    /// Generated cases that passed, and were not there in every run.
    transient: BTreeSet<&'a str>,
    pub(super) whole_runs: usize,
    pub(super) unfinished_runs: usize,
    reruns: usize,
    is_out_of_time: bool,
}

impl<'a> Side<'a> {
    pub(super) fn new(evidence: &'a Evidence, tree: &'a GitId, check: usize, reruns: usize) -> Option<Self> {
        let trials = evidence.trials.iter().filter(|trial| trial.tree == *tree);
        let all = trials.filter_map(|trial| match trial.results.get(check)? {
            CheckResult::Tests(run) => Some((run, trial)),
            CheckResult::Command(_) | CheckResult::Elsewhere => None,
        });
        let (mut widest, mut partial): (Vec<_>, Vec<_>) = all.partition(|(run, _)| run.selection.is_none());
        let whole_runs = widest.len();
        if widest.is_empty() && !partial.is_empty() {
            widest.push(partial.remove(0));
        }
        let complete: Vec<_> =
            widest.iter().copied().filter(|(run, _)| run.ending == Ending::Complete).collect();
        let counted = if complete.is_empty() { &widest } else { &complete };
        let (run, _) = *counted.first()?;
        let mut side = Self {
            tree,
            run,
            partial_runs: partial.iter().map(|(run, _)| *run).collect(),
            cases: BTreeMap::new(),
            load_errors: run.load_errors.iter().map(|(name, why)| (name.as_str(), why.as_str())).collect(),
            passes_by_family: BTreeMap::new(),
            passes_by_versionless_id: BTreeMap::new(),
            transient: BTreeSet::new(),
            whole_runs,
            unfinished_runs: widest.len() - complete.len(),
            reruns,
            is_out_of_time: partial.iter().map(|(_, trial)| trial.millis).sum::<u64>() > MAX_RERUN_MILLIS,
        };
        for id in counted.iter().flat_map(|(run, _)| run.cases.keys()) {
            if !side.cases.contains_key(id.as_str()) {
                side.merge(id, counted, &partial);
            }
        }
        Some(side)
    }

    fn merge(&mut self, id: &'a str, counted: &[(&'a TestRun, &Trial)], partial: &[(&'a TestRun, &Trial)]) {
        let names_it = |run: &TestRun| run.selection.as_ref().is_some_and(|it| it.tests.contains(id));
        let (mut together, mut alone, mut was_missed) = (Tries::default(), Tries::default(), false);
        let mut cases: Vec<&Case> = counted.iter().filter_map(|(run, _)| run.cases.get(id)).collect();
        // An id that holds a random value is new in each run, and has passed whenever it was there.
        let is_transient = cases.len() < counted.len()
            && cases.iter().all(|case| case.status == CaseStatus::Passed && case.family.is_some());
        if is_transient && !self.run.cases.contains_key(id) {
            return;
        }
        for (run, trial) in counted.iter().take(if is_transient { 1 } else { usize::MAX }) {
            together.add(run.cases.get(id).map(|case| case.status), trial.cached);
        }
        let mut cases_alone = Vec::new();
        for (run, _) in partial.iter().filter(|(run, _)| names_it(run)) {
            match run.cases.get(id) {
                Some(case) => {
                    alone.add(Some(case.status), false);
                    cases_alone.push(case);
                }
                None => was_missed = true,
            }
        }
        let depends_on_others =
            together.contradict(alone) && together.count() > 1 && self.has_tried(alone, self.reruns);
        if depends_on_others {
            alone = Tries::default();
        } else {
            cases.append(&mut cases_alone);
        }
        let case = cases.iter().find(|case| case.status != CaseStatus::Passed).unwrap_or(&cases[0]);
        let tries = together.plus(alone);
        let seen = match case.status {
            _ if tries.failures == 0 => Seen::Pass,
            _ if tries.passes > 0 => Seen::Flaky,
            CaseStatus::Passed | CaseStatus::Failed | CaseStatus::CutOff => Seen::Fail,
            CaseStatus::KnownFailure => Seen::Skip { known_failure: true },
            CaseStatus::Skipped => Seen::Skip { known_failure: false },
        };
        self.transient.extend(is_transient.then_some(id));
        let needs_others = was_missed || depends_on_others;
        self.insert(id, Record { seen, case, together, alone, needs_others, is_inherited: false });
    }

    fn insert(&mut self, id: &'a str, record: Record<'a>) {
        if let (Seen::Pass, Some(family)) = (record.seen, &record.case.family) {
            *self.passes_by_family.entry(family).or_default() += 1;
        }
        if let (Seen::Pass, Some(versionless)) = (record.seen, without_versions(id)) {
            *self.passes_by_versionless_id.entry(versionless).or_default() += 1;
        }
        self.cases.insert(id, record);
    }

    /// Where only the base's versions of the changed tests ran, takes the results of the others from `patched`.
    pub(super) fn inherit(&mut self, patched: &Self, base: &Self) {
        let Some(selection) = &self.run.selection else { return };
        if !self.load_errors_beyond(base).is_empty() {
            return;
        }
        let is_selected = |name: &str| selection.files.iter().any(|file| file.ends_with(name));
        let own_families: BTreeSet<&str> = self.ids().filter_map(|id| self.family(id)).collect();
        for (id, record) in &patched.cases {
            let is_like_the_bases = record
                .case
                .family
                .as_deref()
                .is_some_and(|family| base.family_passes(family) > 0 && !own_families.contains(family))
                || without_versions(id).is_some_and(|rest| base.versionless_passes(&rest) > 0);
            let is_known = base.cases.contains_key(id) || is_like_the_bases;
            if is_known && !self.cases.contains_key(id) && !selection.tests.contains(*id) {
                self.insert(id, Record { is_inherited: true, ..*record });
            }
        }
        self.load_errors.extend(patched.load_errors.iter().filter(|(name, _)| !is_selected(name)));
    }

    pub(super) fn is_partial(&self) -> bool {
        self.run.selection.is_some()
    }

    pub(super) fn is_inherited(&self, id: &str) -> bool {
        self.cases.get(id).is_some_and(|record| record.is_inherited)
    }

    pub(super) fn needs_others(&self, id: &str) -> bool {
        self.cases.get(id).is_some_and(|record| record.needs_others)
    }

    pub(super) fn tries(&self, id: &str) -> Tries {
        self.cases.get(id).map(|record| record.together.plus(record.alone)).unwrap_or_default()
    }

    fn has_tried(&self, tries: Tries, wanted: usize) -> bool {
        tries.count() >= wanted || (self.is_out_of_time && tries.count() >= MAX_WHOLE_RUNS)
    }

    /// Asks for a run of the whole check, unless `wanted` have been made.
    pub(super) fn rerun_whole(&self, wanted: usize, reruns: &mut Reruns) {
        if self.whole_runs < wanted.min(MAX_WHOLE_RUNS) {
            reruns.whole(self.tree);
        }
    }

    /// Asks for another try of the test `id`, unless it has had `wanted`.
    pub(super) fn rerun(&self, id: &str, wanted: usize, reruns: &mut Reruns) {
        match self.cases.get(id) {
            Some(record) if record.is_inherited => {}
            Some(record) if record.needs_others => self.rerun_whole(wanted, reruns),
            Some(_) if self.has_tried(self.tries(id), wanted) => {}
            Some(_) => reruns.test(self.tree, id),
            None => self.rerun_whole(wanted, reruns),
        }
    }

    /// A test that goes one way among the others and the other way by itself is flaky, or else depends on them.
    /// Asks for the runs that tell which.
    pub(super) fn settle_contradictions(&self, reruns: &mut Reruns) {
        for (id, record) in &self.cases {
            if record.is_inherited || !record.together.contradict(record.alone) {
                continue;
            }
            if record.needs_others || self.has_tried(record.alone, self.reruns) {
                self.rerun_whole(2, reruns);
            } else {
                reruns.test(self.tree, id);
            }
        }
    }

    pub(super) fn seen(&self, id: &str) -> Seen {
        self.cases.get(id).map_or(Seen::Absent, |record| record.seen)
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = &'a str> {
        self.cases.keys().copied()
    }

    pub(super) fn family(&self, id: &str) -> Option<&'a str> {
        self.cases.get(id).and_then(|record| record.case.family.as_deref())
    }

    pub(super) fn family_passes(&self, family: &str) -> usize {
        self.passes_by_family.get(family).copied().unwrap_or(0)
    }

    pub(super) fn versionless_passes(&self, versionless: &str) -> usize {
        self.passes_by_versionless_id.get(versionless).copied().unwrap_or(0)
    }

    pub(super) fn is_transient(&self, id: &str) -> bool {
        self.transient.contains(id)
    }

    pub(super) fn is_complete(&self) -> bool {
        self.run.ending == Ending::Complete
    }

    /// The tests that were running when the process ended, in order.
    pub(super) fn cut_off(&self) -> Vec<&'a str> {
        let cut = self.cases.iter().filter(|(_, record)| record.case.status == CaseStatus::CutOff);
        cut.map(|(id, _)| *id).collect()
    }

    pub(super) fn failure(&self, id: &str) -> Failure {
        Failure {
            name: id.into(),
            detail: self.cases.get(id).map(|record| record.case.detail.clone()).unwrap_or_default(),
        }
    }

    pub(super) fn load_errors(&self) -> impl Iterator<Item = Failure> {
        self.load_errors
            .iter()
            .map(|(name, detail)| Failure { name: (*name).into(), detail: (*detail).into() })
    }

    /// What does not load here and does in `other`.
    pub(super) fn load_errors_beyond(&self, other: &Side<'_>) -> Vec<Failure> {
        self.load_errors().filter(|error| !other.load_errors.contains_key(error.name.as_str())).collect()
    }

    /// Something kept tests from running here that does not in `other`.
    pub(super) fn more_broken_than(&self, other: &Side<'_>) -> bool {
        (!self.is_complete() && (other.is_complete() || self.cut_off() != other.cut_off()))
            || !self.load_errors_beyond(other).is_empty()
    }

    pub(super) fn tally(&self) -> Tally {
        let own = || self.cases.values().filter(|record| !record.is_inherited);
        let count = |wanted: fn(Seen) -> bool| own().filter(|record| wanted(record.seen)).count();
        let ran_any = self.run.selection.as_ref().is_none_or(|selection| !selection.is_empty());
        Tally {
            passed: count(|seen| seen == Seen::Pass),
            failed: count(|seen| seen == Seen::Fail),
            skipped: count(|seen| matches!(seen, Seen::Skip { .. })),
            flaky: count(|seen| seen == Seen::Flaky),
            load_errors: self.run.load_errors.len(),
            complete: self.is_complete(),
            runs: self.whole_runs.max(ran_any.into()),
            partial: self.is_partial(),
            reruns: self.partial_runs.len(),
        }
    }
}
