//! Keeps the two views that need all of a run's events, for the few runs that are too long to read on demand.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use provost::{
    Harness,
    record::{Digest, Problem, RunId},
};

use crate::{index::Index, lock, series::Series, walkable::Walkable};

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
    pub(crate) fn series(&self, provost: &Harness, run: &RunId) -> Result<Series, Problem> {
        let series = self.series.get(run).unwrap_or_default().caught_up(provost, run)?;
        self.series.put(run, series.events(), &series);
        Ok(series)
    }

    pub(crate) fn graph(&self, provost: &Harness, run: &RunId) -> Result<Arc<Walkable>, Problem> {
        let (events, stamp) = provost.get(run).graph_stamp()?;
        let view = match self.graphs.get(run) {
            Some(kept) if kept.0 == stamp => kept,
            _ => (stamp, Arc::new(provost.get(run).graph()?.into())),
        };
        self.graphs.put(run, events, &view);
        Ok(view.1)
    }

    pub(crate) fn read_ahead(&self, provost: &Harness, index: &Index) -> Result<(), Problem> {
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
