//! For a reader that stays: which runs have grown since it last looked, and a stretch of one.

use std::ops::Range;

use provost_core::{Event, RunId};

use crate::{Entry, Error, Journal, chain::Head, database::Mark, value::FromRow};

impl Journal {
    pub fn mark(&self) -> Result<Mark, Error> {
        self.db.0.mark()
    }

    /// The runs that have gained a line since `mark`, and perhaps some that did just before.
    pub fn grown_since(&self, mark: Mark) -> Result<Vec<RunId>, Error> {
        let chains = self.db.0.grown_since(mark)?.into_iter().map(String::from_row);
        chains.filter_map(|chain| chain.map(|chain| RunId::parse(&chain)).transpose()).collect()
    }

    /// The events at `places`, as far as there are any, with their links and the last one's signature checked.
    pub fn stretch(&self, run: &RunId, places: Range<u64>) -> Result<Vec<Entry<Event>>, Error> {
        let before = places.start.checked_sub(1).map(|before| self.hash_of(run.as_str(), before));
        let from = Head { count: places.start, hash: before.transpose()?.flatten() };
        let mut entries = Vec::new();
        if i64::try_from(places.start).is_ok() {
            self.read_until(run.as_str(), from, places.end.try_into().unwrap_or(i64::MAX), |entry| {
                entries.push(entry.clone());
                Ok(())
            })?;
        }
        Ok(entries)
    }
}
