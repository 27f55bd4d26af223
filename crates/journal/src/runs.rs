//! Reads a run's chain, and folds it back into a state.

use std::ops::Range;

use provost_core::{Digest, Event, RunId, RunState};

use crate::{Entry, Error, Journal, PublicKey, SignedHead, chain::Head, now_ms, value::values};

/// A [`RunState`] as JSON.
type State = Vec<u8>;

impl Journal {
    /// The run's state, from its latest checkpoint and the events after it.
    pub fn load(&self, run: &RunId) -> Result<RunState, Error> {
        // A checkpoint is only a view: one that does not fit the chain or this version is passed over.
        let read = |(head, stored): (_, Option<State>)| Some((serde_json::from_slice(&stored?).ok()?, head));
        let (state, head) = self.stored_checkpoint(run)?.and_then(read).unwrap_or_default();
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
        let chain = self.chain(run.as_str());
        chain.read(chain.head_at(seq)?, visit).map(drop)
    }

    /// The events at `places`, as far as there are any, with their links and the last one's signature checked.
    pub fn stretch(&self, run: &RunId, places: Range<u64>) -> Result<Vec<Entry<Event>>, Error> {
        let (chain, mut entries) = (self.chain(run.as_str()), Vec::new());
        if i64::try_from(places.start).is_ok() {
            let until = places.end.try_into().unwrap_or(i64::MAX);
            chain.read_until(chain.head_at(places.start)?, until, |entry| {
                entries.push(entry.clone());
                Ok(())
            })?;
        }
        Ok(entries)
    }

    /// Where the run's chain ends now, for keeping outside the journal.
    pub fn signed_head(&self, run: &RunId) -> Result<SignedHead, Error> {
        let chain = self.chain(run.as_str());
        // Signing a head vouches for every line under it.
        let head = chain.read::<serde::de::IgnoredAny>(Head::default(), |_| Ok(()))?;
        let (first, last) =
            chain.head_at(1)?.hash.zip(head.hash).ok_or_else(|| chain.damaged(0, "it is missing"))?;
        Ok(SignedHead::sign(&self.keys().current()?.signing, first, head.count, last, now_ms()))
    }

    /// Visits whatever is stored as a run's lines, for a run whose record is damaged.
    pub fn unchecked_lines(&self, run: &RunId, mut visit: impl FnMut(&[u8])) -> Result<(), Error> {
        let lines = self.chain(run.as_str()).lines().page(0, i64::MAX, u64::MAX)?;
        lines.iter().for_each(|line| visit(line));
        Ok(())
    }

    /// The length of a run's chain, which is 0 if there is no such run, and the hash of its last line.
    pub fn end_of(&self, run: &RunId) -> Result<(u64, Option<Digest>), Error> {
        self.chain(run.as_str()).head().map(|head| (head.count, head.hash))
    }

    fn fold(
        &self,
        run: &RunId,
        mut state: RunState,
        from: Head,
        mut visit: impl FnMut(&Entry<Event>) -> Result<(), Error>,
    ) -> Result<RunState, Error> {
        let chain = self.chain(run.as_str());
        chain.read(from, |entry: &Entry<Event>| {
            state.apply(&entry.event).map_err(|error| chain.damaged(entry.seq, error))?;
            visit(entry)
        })?;
        if state.origin.is_none() { Err(chain.damaged(0, "it is missing")) } else { Ok(state) }
    }

    /// Where the checkpoint is, with its state if that is signed and fits the chain.
    pub(crate) fn stored_checkpoint(&self, run: &RunId) -> Result<Option<(Head, Option<State>)>, Error> {
        let sql = "SELECT count, state, signature FROM checkpoints WHERE run = ?1";
        let row = self.db.one::<(i64, State, Vec<u8>)>(sql, values![run])?;
        let Some((count, state, signature)) = row else { return Ok(None) };
        let line = self.chain(run.as_str()).lines().get((count as u64).wrapping_sub(1))?;
        let head = Head { count: count as u64, hash: line.as_ref().map(Digest::of) };
        let message = checkpoint_message(head, Digest::of(&state));
        // Whoever wrote it signed the line that it follows too, and a fleet has too many keys to try each.
        let signer = line.and_then(|line| PublicKey::named_in(&line));
        let may_be_signer = |key: &PublicKey| !self.is_shared() || Some(*key) == signer;
        let is_genuine =
            self.keys().knows(|key| may_be_signer(key) && key.has_signed(&message, &signature))?;
        Ok(Some((head, is_genuine.then_some(state))))
    }
}

pub(crate) fn checkpoint_message(head: Head, state: Digest) -> Vec<u8> {
    let hash = head.hash.map(|hash| hash.to_string()).unwrap_or_default();
    format!("provost-checkpoint-v1:{}:{hash}:{state}", head.count).into_bytes()
}
