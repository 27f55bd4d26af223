//! Stores a chain's lines, and gives their exact bytes back. Nothing here is checked.
//!
//! A home's own database keeps most lines of a run as a [`Delta`]. A fleet keeps every line in full, since finding a
//! template would cost a round trip, and so does the home's chain, which is short.

use std::collections::{HashMap, hash_map::Entry};

use crate::{
    Error,
    database::Db,
    delta::{Delta, shape_of},
    value::values,
};

/// The name of the home's own chain. A run's is named by its id.
pub(crate) const HOME_CHAIN: &str = "home";
/// The most templates whose places one connection remembers.
const MAX_TEMPLATES: usize = 4096;

#[derive(Clone, Copy)]
pub(crate) struct Lines<'a> {
    pub(crate) db: &'a Db,
    pub(crate) chain: &'a str,
}

impl Lines<'_> {
    pub(crate) fn insert(self, seq: u64, line: &[u8]) -> Result<(), Error> {
        let may_shorten = !self.db.is_shared && self.chain != HOME_CHAIN;
        let delta = may_shorten.then(|| self.delta_for(seq, line)).transpose()?.flatten();
        let row = values![self.chain, seq, delta.as_deref().unwrap_or(line)];
        self.db.put("INSERT INTO lines VALUES (?1, ?2, ?3)", row)
    }

    /// `None` if `line` is the first of its shape, which makes it the template for the next.
    fn delta_for(self, seq: u64, line: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        let (shape, mut places) = (shape_of(self.chain, line), self.db.templates.borrow_mut());
        // The line that was remembered may have been rolled back, so only what is stored there now counts.
        if let Some(&place) = places.get(&shape)
            && let Some(template) = self.stored(place)?.filter(|stored| stored.starts_with(b"{"))
            && let Some(delta) = Delta::between(place, &template, line)
        {
            return Ok(Some(delta.to_bytes()));
        }
        if places.len() == MAX_TEMPLATES {
            places.clear();
        }
        places.insert(shape, seq);
        Ok(None)
    }

    fn stored(self, seq: u64) -> Result<Option<Vec<u8>>, Error> {
        self.db.one("SELECT line FROM lines WHERE chain = ?1 AND seq = ?2", values![self.chain, seq])
    }

    /// The line that is stored as `stored`.
    pub(crate) fn expand(self, stored: Vec<u8>) -> Result<Vec<u8>, Error> {
        self.expand_with(stored, &mut HashMap::new())
    }

    fn expand_with(self, stored: Vec<u8>, templates: &mut HashMap<u64, Vec<u8>>) -> Result<Vec<u8>, Error> {
        let Some(delta) = Delta::read(&stored) else { return Ok(stored) };
        Ok(delta.apply(match templates.entry(delta.template) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(self.stored(delta.template)?.unwrap_or_default()),
        }))
    }

    pub(crate) fn get(self, seq: u64) -> Result<Option<Vec<u8>>, Error> {
        self.stored(seq)?.map(|stored| self.expand(stored)).transpose()
    }

    /// The last line, with its place.
    pub(crate) fn last(self) -> Result<Option<(i64, Vec<u8>)>, Error> {
        let sql = "SELECT seq, line FROM lines WHERE chain = ?1 ORDER BY seq DESC LIMIT 1";
        let last = self.db.one(sql, values![self.chain])?;
        last.map(|(seq, stored)| Ok((seq, self.expand(stored)?))).transpose()
    }

    /// At most `count` lines in order, from the one at `from` up to the one before `until`.
    pub(crate) fn page(self, from: u64, until: i64, count: u64) -> Result<Vec<Vec<u8>>, Error> {
        let sql = "SELECT line FROM lines WHERE chain = ?1 AND seq >= ?2 AND seq < ?3 ORDER BY seq LIMIT ?4";
        let (page, mut templates) =
            (self.db.all(sql, values![self.chain, from, until, count])?, HashMap::new());
        page.into_iter().map(|stored| self.expand_with(stored, &mut templates)).collect()
    }
}
