//! Finds runs, and folds a run's chain back into a state.

use std::{
    ffi::OsString,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use provost_core::{Digest, Event, RunId, RunState};

use crate::{Entry, Error, Journal, PublicKey, Value, chain::Head, value::values};

/// A [`RunState`] as JSON.
type State = Vec<u8>;

#[derive(Clone, Debug)]
pub struct RunListing {
    pub id: RunId,
    pub repo: PathBuf,
    pub title: String,
    pub created_ms: i64,
    pub parent: Option<RunId>,
}

impl Journal {
    /// The run's state, from its latest checkpoint and the events after it.
    pub fn load(&self, run: &RunId) -> Result<RunState, Error> {
        let (state, head) = self.checkpoint(run)?.unwrap_or_default();
        self.fold(run, state, head, |_| Ok(()))
    }

    /// The run's state from its events alone, each of which `visit` sees.
    pub fn replay(
        &self,
        run: &RunId,
        visit: impl FnMut(&Entry<Event>) -> Result<(), Error>,
    ) -> Result<RunState, Error> {
        self.fold(run, RunState::default(), Head::default(), visit)
    }

    /// Visits the events from the one at `seq` on. Act on them only after `Ok`.
    pub fn read_from(
        &self,
        run: &RunId,
        seq: u64,
        visit: impl FnMut(&Entry<Event>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let hash = seq.checked_sub(1).map(|before| self.hash_of(run.as_str(), before)).transpose()?.flatten();
        self.read(run.as_str(), Head { count: seq, hash }, visit).map(drop)
    }

    /// Visits whatever is stored as a run's lines, for a run whose record is damaged.
    pub fn unchecked_lines(&self, run: &RunId, mut visit: impl FnMut(&[u8])) -> Result<(), Error> {
        let lines = self.db.all::<Vec<u8>>("SELECT line FROM lines WHERE chain = ?1", values![run])?;
        lines.iter().for_each(|line| visit(line));
        Ok(())
    }

    /// The length of a run's chain, which is 0 if there is no such run, and the hash of its last line.
    pub fn end_of(&self, run: &RunId) -> Result<(u64, Option<Digest>), Error> {
        self.head(run.as_str()).map(|head| (head.count, head.hash))
    }

    fn fold(
        &self,
        run: &RunId,
        mut state: RunState,
        from: Head,
        mut visit: impl FnMut(&Entry<Event>) -> Result<(), Error>,
    ) -> Result<RunState, Error> {
        let damaged = |line, what| Error::Damaged { chain: run.to_string(), line, what };
        self.read(run.as_str(), from, |entry: &Entry<Event>| {
            state.apply(&entry.event).map_err(|error| damaged(entry.seq + 1, error.to_string()))?;
            visit(entry)
        })?;
        if state.origin.is_none() { Err(damaged(1, "it is missing".into())) } else { Ok(state) }
    }

    /// A checkpoint is only a view: one that does not fit the chain or this version is passed over.
    fn checkpoint(&self, run: &RunId) -> Result<Option<(RunState, Head)>, Error> {
        let Some((head, Some(stored))) = self.stored_checkpoint(run)? else { return Ok(None) };
        Ok(serde_json::from_slice(&stored).ok().map(|state| (state, head)))
    }

    /// Where the checkpoint is, with its state if that is signed and fits the chain.
    pub(crate) fn stored_checkpoint(&self, run: &RunId) -> Result<Option<(Head, Option<State>)>, Error> {
        let sql = "SELECT count, state, signature FROM checkpoints WHERE run = ?1";
        let row = self.db.one::<(i64, State, Vec<u8>)>(sql, values![run])?;
        let Some((count, state, signature)) = row else { return Ok(None) };
        let head =
            Head { count: count as u64, hash: self.hash_of(run.as_str(), (count as u64).wrapping_sub(1))? };
        let message = checkpoint_message(head, Digest::of(&state));
        // Whoever wrote it signed the line that it follows too, and a fleet has too many keys to try each.
        let line = self.line(run.as_str(), (count as u64).wrapping_sub(1))?;
        let signer = line.and_then(|line| PublicKey::named_in(&line));
        let may_be_signer = |key: &PublicKey| !self.is_shared() || Some(*key) == signer;
        let is_genuine = self.knows_key(|key| may_be_signer(key) && key.has_signed(&message, &signature))?;
        Ok(Some((head, is_genuine.then_some(state))))
    }

    /// The run that made `request`.
    pub fn asker(&self, request: &str) -> Result<Option<RunId>, Error> {
        let run = self.db.one::<String>("SELECT run FROM requests WHERE request = ?1", values![request])?;
        Ok(run.and_then(|run| RunId::parse(&run)))
    }

    /// Up to `limit` runs whose id starts with `prefix`, in `repo` if one is given. Newest first. A child is
    /// found only by a prefix.
    pub fn runs(&self, repo: Option<&Path>, prefix: &str, limit: u32) -> Result<Vec<RunListing>, Error> {
        let filter = "WHERE (repo = ?1 OR ?1 IS NULL) AND substr(run, 1, length(?2)) = ?2 AND (parent IS NULL OR ?2 != '')
             ORDER BY rowid DESC LIMIT ?3";
        self.select_runs(
            filter,
            values![repo.map(|repo| repo.as_os_str().as_bytes()), prefix, i64::from(limit)],
        )
    }

    /// Every run, children too. Oldest first.
    pub fn all_runs(&self) -> Result<Vec<RunListing>, Error> {
        self.select_runs("ORDER BY rowid", values![])
    }

    pub fn listing(&self, run: &RunId) -> Result<Option<RunListing>, Error> {
        Ok(self.select_runs("WHERE run = ?1", values![run])?.pop())
    }

    fn select_runs(&self, filter: &str, values: Vec<Value>) -> Result<Vec<RunListing>, Error> {
        let sql = format!("SELECT run, repo, title, created_ms, parent FROM runs {filter}");
        let rows = self.db.all::<(String, Vec<u8>, String, i64, Option<String>)>(&sql, values)?;
        let listings = rows.into_iter().filter_map(|(run, repo, title, created_ms, parent)| {
            let (repo, parent) = (OsString::from_vec(repo).into(), parent.as_deref().and_then(RunId::parse));
            Some(RunListing { id: RunId::parse(&run)?, repo, title, created_ms, parent })
        });
        Ok(listings.collect())
    }
}

pub(crate) fn checkpoint_message(head: Head, state: Digest) -> Vec<u8> {
    let hash = head.hash.map(|hash| hash.to_string()).unwrap_or_default();
    format!("provost-checkpoint-v1:{}:{hash}:{state}", head.count).into_bytes()
}
