//! One check on one tree, with its repeated runs merged.

use std::collections::{BTreeMap, BTreeSet};

use super::{CheckResult, Evidence, Failure, Tally, patterns::without_versions};
use crate::{Case, CaseStatus, Ending, GitId, TestRun};

/// How many concrete failures a reason carries.
pub(super) const MAX_FAILURES_SHOWN: usize = 5;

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

pub(super) struct Side<'a> {
    /// The run that stands for the others: the first complete one, or else the first.
    pub(super) run: &'a TestRun,
    cases: BTreeMap<&'a str, (Seen, &'a Case)>,
    passes_by_family: BTreeMap<&'a str, usize>,
    /// For the ids that hold a version, by what is left without it.
    passes_by_versionless_id: BTreeMap<String, usize>,
    /// Generated cases that passed, and were not there in every run.
    transient: BTreeSet<&'a str>,
    runs: usize,
    pub(super) unfinished_runs: usize,
}

impl<'a> Side<'a> {
    pub(super) fn new(evidence: &'a Evidence, tree: &'a GitId, check: usize) -> Option<Self> {
        let all: Vec<&TestRun> = evidence
            .results(tree, check)
            .filter_map(|result| match result {
                CheckResult::Tests(run) => Some(run),
                CheckResult::Command(_) | CheckResult::Elsewhere => None,
            })
            .collect();
        let complete: Vec<_> = all.iter().copied().filter(|run| run.ending == Ending::Complete).collect();
        let counted = if complete.is_empty() { &all } else { &complete };

        let mut passes: BTreeMap<&str, (usize, &Case)> = BTreeMap::new();
        for (id, case) in counted.iter().flat_map(|run| &run.cases) {
            let (count, kept) = passes.entry(id).or_insert((0, case));
            *count += usize::from(case.status == CaseStatus::Passed);
            if kept.status == CaseStatus::Passed {
                *kept = case;
            }
        }
        let mut side = Self {
            run: counted.first()?,
            cases: BTreeMap::new(),
            passes_by_family: BTreeMap::new(),
            passes_by_versionless_id: BTreeMap::new(),
            transient: BTreeSet::new(),
            runs: all.len(),
            unfinished_runs: all.len() - complete.len(),
        };
        for (id, (count, case)) in passes {
            let seen = match case.status {
                _ if count == counted.len() => Seen::Pass,
                // An id that holds a random value is new in each run, and has passed whenever it was there.
                CaseStatus::Passed if case.family.is_some() && !counted[0].cases.contains_key(id) => continue,
                CaseStatus::Passed if case.family.is_some() => {
                    side.transient.insert(id);
                    Seen::Pass
                }
                _ if count > 0 => Seen::Flaky,
                CaseStatus::Passed | CaseStatus::Failed | CaseStatus::CutOff => Seen::Fail,
                CaseStatus::KnownFailure => Seen::Skip { known_failure: true },
                CaseStatus::Skipped => Seen::Skip { known_failure: false },
            };
            if let (Seen::Pass, Some(family)) = (seen, &case.family) {
                *side.passes_by_family.entry(family).or_default() += 1;
            }
            if let (Seen::Pass, Some(versionless)) = (seen, without_versions(id)) {
                *side.passes_by_versionless_id.entry(versionless).or_default() += 1;
            }
            side.cases.insert(id, (seen, case));
        }
        Some(side)
    }

    pub(super) fn seen(&self, id: &str) -> Seen {
        self.cases.get(id).map_or(Seen::Absent, |(seen, _)| *seen)
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = &'a str> {
        self.cases.keys().copied()
    }

    pub(super) fn family(&self, id: &str) -> Option<&'a str> {
        self.cases.get(id).and_then(|(_, case)| case.family.as_deref())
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
        let cut = self.cases.iter().filter(|(_, (_, case))| case.status == CaseStatus::CutOff);
        cut.map(|(id, _)| *id).collect()
    }

    pub(super) fn failure(&self, id: &str) -> Failure {
        Failure {
            name: id.into(),
            detail: self.cases.get(id).map(|(_, case)| case.detail.clone()).unwrap_or_default(),
        }
    }

    pub(super) fn load_errors(&self) -> impl Iterator<Item = Failure> {
        self.run
            .load_errors
            .iter()
            .map(|(name, detail)| Failure { name: name.clone(), detail: detail.clone() })
    }

    /// What does not load here and does in `other`.
    pub(super) fn load_errors_beyond(&self, other: &Side<'_>) -> Vec<Failure> {
        self.load_errors().filter(|error| !other.run.load_errors.contains_key(&error.name)).collect()
    }

    /// Something kept tests from running here that does not in `other`.
    pub(super) fn more_broken_than(&self, other: &Side<'_>) -> bool {
        (!self.is_complete() && (other.is_complete() || self.cut_off() != other.cut_off()))
            || !self.load_errors_beyond(other).is_empty()
    }

    pub(super) fn tally(&self) -> Tally {
        let count = |wanted: fn(Seen) -> bool| self.cases.values().filter(|(seen, _)| wanted(*seen)).count();
        Tally {
            passed: count(|seen| seen == Seen::Pass),
            failed: count(|seen| seen == Seen::Fail),
            skipped: count(|seen| matches!(seen, Seen::Skip { .. })),
            flaky: count(|seen| seen == Seen::Flaky),
            load_errors: self.run.load_errors.len(),
            complete: self.is_complete(),
            runs: self.runs,
        }
    }
}
