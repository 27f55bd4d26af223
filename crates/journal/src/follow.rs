//! For a reader that stays: which runs have grown since it last looked, and a stretch of one.

use std::ops::Range;

use provost_core::{Event, RunId};

use crate::{Entry, Error, Journal, chain::Head};

/// How far the whole journal had got. Lines are never deleted, so their row numbers only grow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark(i64);

impl Journal {
    pub fn mark(&self) -> Result<Mark, Error> {
        let mut select = self.db.prepare_cached("SELECT coalesce(max(rowid), 0) FROM lines")?;
        Ok(Mark(select.query_row((), |row| row.get(0))?))
    }

    /// The runs that have gained a line since `mark`.
    pub fn grown_since(&self, mark: Mark) -> Result<Vec<RunId>, Error> {
        // The index would answer too, by reading all of itself.
        let mut select =
            self.db.prepare_cached("SELECT DISTINCT chain FROM lines NOT INDEXED WHERE rowid > ?")?;
        let chains = select.query_map([mark.0], |row| Ok(RunId::parse(row.get_ref(0)?.as_str()?)))?;
        Ok(chains.filter_map(Result::transpose).collect::<Result<_, _>>()?)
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
