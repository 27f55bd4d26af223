//! The further runs that a verdict asks for before it stands.

use std::collections::{BTreeMap, BTreeSet};

use crate::{GitId, Selection};

/// A whole check is run on one tree at most so many times.
pub(super) const MAX_WHOLE_RUNS: usize = 3;

/// One more run of one check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rerun {
    pub tree: GitId,
    /// The check's place among the criteria's.
    pub check: usize,
    /// `None` for the whole check.
    pub selection: Option<Selection>,
}

/// The runs that one check wants for one purpose, by tree. `None` stands for the whole check.
#[derive(Default)]
pub(super) struct Reruns(BTreeMap<GitId, Option<BTreeSet<String>>>);

impl Reruns {
    pub(super) fn whole(&mut self, tree: &GitId) {
        self.0.insert(tree.clone(), None);
    }

    pub(super) fn test(&mut self, tree: &GitId, id: &str) {
        if let Some(ids) = self.0.entry(tree.clone()).or_insert(Some(BTreeSet::new())) {
            ids.insert(id.into());
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn of_check(&self, check: usize) -> impl Iterator<Item = Rerun> {
        self.0.iter().map(move |(tree, ids)| Rerun {
            tree: tree.clone(),
            check,
            selection: ids.as_ref().map(Selection::of_tests),
        })
    }
}
