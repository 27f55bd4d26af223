//! Rebuilds a run from its events alone, and holds the result against all else that the home says of it.

use provost_core::{RunId, RunState};
use serde::Serialize;

use crate::{Error, HomeChain, HomeEvent, Journal, chain::Head};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Checkpoint {
    /// The run has not yet had one.
    Absent,
    Agrees,
    Differs,
    /// The checkpoint is not signed, or not for this chain.
    Damaged,
    /// Another version of Provost wrote it. It is never used.
    Unreadable,
}

#[derive(Debug)]
pub struct Replayed {
    pub state: RunState,
    pub checkpoint: Checkpoint,
    /// How many events the checkpoint covers.
    pub checkpoint_at: Option<u64>,
}

/// Checks every line's signature, where other reads check only the last.
pub fn rebuild(journal: &Journal, run: &RunId) -> Result<Replayed, Error> {
    // These come first, so that a run in progress can only have got further by the time it is read.
    let (stored, commitments) = (journal.stored_checkpoint(run)?, commitments_to(journal.home(), run)?);
    let checkpoint_at = stored.as_ref().map(|(head, _)| head.count);
    let (chain, mut then) = (journal.chain(run.as_str()), RunState::default());
    let state = journal.replay(run, |entry| {
        if checkpoint_at.is_some_and(|count| entry.seq < count) {
            then.apply(&entry.event).expect("the journal has just applied this event");
        }
        chain.check_signature(entry.seq, &entry.line)
    })?;
    for Head { count, hash } in commitments {
        if chain.head_at(count)?.hash != hash {
            let what = "the home's own chain records another line there".into();
            return Err(Error::Damaged { chain: run.to_string(), line: count, what });
        }
    }
    let read = |stored: Vec<u8>| serde_json::from_slice::<RunState>(&stored);
    let checkpoint = match stored.map(|(_, stored)| stored.map(read)) {
        None => Checkpoint::Absent,
        Some(None) => Checkpoint::Damaged,
        Some(Some(Err(_))) => Checkpoint::Unreadable,
        Some(Some(Ok(stored))) if stored == then => Checkpoint::Agrees,
        Some(Some(Ok(_))) => Checkpoint::Differs,
    };
    Ok(Replayed { state, checkpoint, checkpoint_at })
}

/// The run's first line, and its last each time that it ended, as the home's chain has them.
fn commitments_to(home: HomeChain<'_>, run: &RunId) -> Result<Vec<Head>, Error> {
    home.find(|event| match event {
        HomeEvent::RunCreated { run: its, chain_id } if its == run => {
            Some(Head { count: 1, hash: *chain_id })
        }
        HomeEvent::RunEnded { run: its, count, head_hash } if its == run => {
            Some(Head { count: *count, hash: *head_hash })
        }
        _ => None,
    })
}
