//! Keeps the two views that need all of a run's events, for the few runs that are too long to read on demand.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use provost::frontend::Provost;
use provost_core::{Digest, Problem, RunId};

use super::{budget::Series, graph::Walkable};
use crate::{index::Index, lock};

/// A run with fewer events is read afresh each time.
const LONG_EVENTS: u64 = 1000;
const MAX_KEPT: usize = 8;
/// The newest long runs that have stopped are read before anyone asks.
const READ_AHEAD: usize = 4;

#[derive(Default)]
pub(crate) struct LongRuns {
    series: Kept<Series>,
    graphs: Kept<(Digest, Arc<Walkable>)>,
    /// The runs that were last read ahead, each with its length then.
    ahead: Mutex<Vec<(RunId, u64)>>,
}

/// The most recently used is first.
struct Kept<T>(Mutex<VecDeque<(RunId, T)>>);

impl<T> Default for Kept<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Kept<T> {
    fn get(&self, run: &RunId) -> Option<T> {
        lock(&self.0).iter().find(|(known, _)| known == run).map(|(_, view)| view.clone())
    }

    fn put(&self, run: &RunId, events: u64, view: &T) {
        if events >= LONG_EVENTS {
            let mut all = lock(&self.0);
            all.retain(|(known, _)| known != run);
            all.push_front((run.clone(), view.clone()));
            all.truncate(MAX_KEPT);
        }
    }
}

impl LongRuns {
    pub(super) fn series(&self, provost: &Provost, run: &RunId) -> Result<Series, Problem> {
        let series = self.series.get(run).unwrap_or_default().caught_up(provost, run)?;
        self.series.put(run, series.events(), &series);
        Ok(series)
    }

    pub(super) fn graph(&self, provost: &Provost, run: &RunId) -> Result<Arc<Walkable>, Problem> {
        let (events, stamp) = provost.graph_stamp(run)?;
        let view = match self.graphs.get(run) {
            Some(kept) if kept.0 == stamp => kept,
            _ => (stamp, Arc::new(provost.graph(run)?.into())),
        };
        self.graphs.put(run, events, &view);
        Ok(view.1)
    }

    pub(crate) fn read_ahead(&self, provost: &Provost, index: &Index) -> Result<(), Problem> {
        let wanted: Vec<_> = (index.rows().roots())
            .filter(|run| run.events >= LONG_EVENTS && !run.active)
            .filter_map(|run| Some((RunId::parse(&run.run)?, run.events)))
            .take(READ_AHEAD)
            .collect();
        let done = std::mem::replace(&mut *lock(&self.ahead), wanted.clone());
        for (run, _) in wanted.iter().filter(|run| !done.contains(run)) {
            self.series(provost, run)?;
            self.graph(provost, run)?;
        }
        Ok(())
    }
}
