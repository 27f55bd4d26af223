//! One check on one tree, with its repeated runs merged.

use std::collections::BTreeMap;

use super::{CheckResult, Evidence, Failure, Tally};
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
    runs: usize,
}

impl<'a> Side<'a> {
    pub(super) fn new(evidence: &'a Evidence, tree: &'a GitId, check: usize) -> Option<Self> {
        let all: Vec<&TestRun> = evidence
            .results(tree, check)
            .filter_map(|result| match result {
                CheckResult::Tests(run) => Some(run),
                CheckResult::Command(_) => None,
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
            runs: all.len(),
        };
        for (id, (count, case)) in passes {
            let seen = match case.status {
                _ if count == counted.len() => Seen::Pass,
                // An id that holds a random value is new in each run, and has passed whenever it was there.
                CaseStatus::Passed if case.family.is_some() && !counted[0].cases.contains_key(id) => continue,
                CaseStatus::Passed if case.family.is_some() => Seen::Pass,
                _ if count > 0 => Seen::Flaky,
                CaseStatus::Passed | CaseStatus::Failed | CaseStatus::CutOff => Seen::Fail,
                CaseStatus::KnownFailure => Seen::Skip { known_failure: true },
                CaseStatus::Skipped => Seen::Skip { known_failure: false },
            };
            if let (Seen::Pass, Some(family)) = (seen, &case.family) {
                *side.passes_by_family.entry(family).or_default() += 1;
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

    pub(super) fn failure(&self, id: &str) -> Failure {
        Failure {
            name: id.into(),
            detail: self.cases.get(id).map(|(_, case)| case.detail.clone()).unwrap_or_default(),
        }
    }

    /// What does not load here and does in `other`.
    pub(super) fn load_errors_beyond(&self, other: &Side<'_>) -> Vec<Failure> {
        let beyond =
            self.run.load_errors.iter().filter(|(name, _)| !other.run.load_errors.contains_key(*name));
        beyond.map(|(name, detail)| Failure { name: name.clone(), detail: detail.clone() }).collect()
    }

    /// Something kept tests from running here that does not in `other`, so a test that is absent only
    /// here can be taken not to have passed.
    pub(super) fn more_broken_than(&self, other: &Side<'_>) -> bool {
        (self.run.ending != Ending::Complete && other.run.ending == Ending::Complete)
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
            complete: self.run.ending == Ending::Complete,
            runs: self.runs,
        }
    }
}
