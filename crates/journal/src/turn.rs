//! Commits a step: its events, its content and its draw on shared budgets, all or nothing.

use std::{os::unix::ffi::OsStrExt, path::Path, time::Duration};

use ed25519_dalek::Signer;
use provost_core::{Artifact, Event, Note, Permit, Pool, PoolId, RunId, Status, Step};

use crate::{
    Error, HomeEvent, Journal, Keys, Lease, Message, Scope,
    chain::{Chain, Draft, Head},
    database::Transaction,
    lines::Lines,
    runs::checkpoint_message,
    system::now_ms,
    value::values,
};

/// A checkpoint is written each time this many events have passed, and at every stop.
const CHECKPOINT_EVENTS: u64 = 512;

pub struct NewRun<'a> {
    pub id: &'a RunId,
    pub repo: &'a Path,
    pub title: &'a str,
    pub lease_period: Duration,
}

/// A permit whose intent is on disk. Only the journal makes one, and nothing is dispatched without it.
#[derive(Debug)]
pub struct Committed(Permit);

impl Committed {
    pub fn permit(&self) -> &Permit {
        &self.0
    }
}

/// The right to commit one step. No other run can draw on its pools until it is used or dropped, so what
/// the step reserves is there to be reserved. After [`Error::RolledBack`] that no longer holds, so the step must
/// be decided again in a new turn.
pub struct Turn<'a> {
    journal: &'a Journal,
    lock: Option<Transaction<'a>>,
    pub pools: Vec<Pool>,
}

impl<'a> Turn<'a> {
    /// Locks the `pools` that `run` draws on, and reads them.
    pub fn begin(journal: &'a Journal, run: &RunId, pools: &[PoolId]) -> Result<Self, Error> {
        let (all, lock) =
            (journal.pools(), (!pools.is_empty()).then(|| journal.db.begin(Scope::Shared)).transpose()?);
        pools.iter().try_for_each(|id| all.lock(&id.to_string()))?;
        let pools =
            pools.iter().filter_map(|id| all.get(id, Some(run)).transpose()).collect::<Result<_, _>>()?;
        Ok(Self { journal, lock, pools })
    }

    /// Commits a run's first step and takes its lease.
    pub fn create(self, new: &NewRun<'_>, step: &mut Step) -> Result<(Lease, Option<Committed>), Error> {
        let (journal, transaction) = self.prepare(step)?;
        let parent = step.state.parent().map(|parent| parent.run.as_str());
        let row = values![new.id, new.repo.as_os_str().as_bytes(), new.title, now_ms(), parent];
        journal.db.put("INSERT INTO runs VALUES (?1, ?2, ?3, ?4, ?5)", row)?;
        let lease = journal.leases().take(new.id, new.lease_period)?;
        write_step(journal, &lease, step)?;
        let chain_id = journal.chain(new.id.as_str()).head_at(1)?.hash;
        journal.home().append(&HomeEvent::RunCreated { run: new.id.clone(), chain_id })?;
        transaction.commit()?;
        Ok((lease, step.permit.take().map(Committed)))
    }

    /// Commits a step, and removes the inbox messages that it `handled`.
    pub fn append(self, lease: &Lease, step: &mut Step, handled: &[i64]) -> Result<Option<Committed>, Error> {
        let (journal, transaction) = self.prepare(step)?;
        write_step(journal, lease, step)?;
        for id in handled {
            journal.db.put("DELETE FROM inbox WHERE id = ?1", values![*id])?;
        }
        transaction.commit()?;
        Ok(step.permit.take().map(Committed))
    }

    fn prepare(self, step: &Step) -> Result<(&'a Journal, Transaction<'a>), Error> {
        let Self { journal, mut lock, .. } = self;
        let awaited = journal.artifacts().awaited(&step.artifacts)?;
        // An object store may be slow or away, and every run on these budgets would wait for it.
        let gave_way = lock.take_if(|_| journal.db.is_shared && !awaited.is_empty()).is_some();
        journal.artifacts().store_large(awaited)?;
        if gave_way {
            return Err(Error::RolledBack("its large content had to be stored first".into()));
        }
        Ok((journal, lock.map_or_else(|| journal.db.begin(Scope::Shared), Ok)?))
    }
}

fn write_step(journal: &Journal, lease: &Lease, step: &Step) -> Result<(), Error> {
    let (run, state) = (lease.run.as_str(), &step.state);
    journal.pools().draw(&lease.run, state)?;
    let before = head_under(journal.keys(), lease)?;
    if before.count + step.records.len() as u64 != state.seq {
        return Err(Error::Fenced(lease.run.clone()));
    }
    journal.artifacts().store_within(&step.artifacts)?;
    let (chain, agent) = (journal.chain(run), state.agent());
    let (mut head, mut messages) = (before, 0);
    for record in &step.records {
        if let Event::Asked { request } = &record.event {
            let sql = "INSERT INTO requests VALUES (?1, ?2) ON CONFLICT (request) DO UPDATE SET run = ?2";
            journal.db.put(sql, values![&request.id, run])?;
        }
        let (event, used, fence) = (&record.event, &record.used[..], lease.fence);
        let (name, success, op) = (event.name(), event.success(), event.op());
        let sender = sender_of(journal, &lease.run, event, head, &mut messages)?;
        let chain = Chain { actor: sender.as_deref().unwrap_or(chain.actor), ..chain };
        head = chain.push(head, &Draft { name, success, agent, event, run: Some(run), op, used, fence })?;
    }
    if matches!(state.status, Status::Queued | Status::Cancelled) {
        journal.summonses().summon(&lease.run, state, lease.period())?;
    }
    if !state.status.in_progress() || head.count / CHECKPOINT_EVENTS > before.count / CHECKPOINT_EVENTS {
        let stored = Artifact::json(state);
        let signature =
            journal.keyring.borrow().signing.sign(&checkpoint_message(head, stored.digest())).to_bytes();
        journal.db.put(
            "INSERT INTO checkpoints VALUES (?1, ?2, ?3, ?4)
                 ON CONFLICT (run) DO UPDATE SET count = ?2, state = ?3, signature = ?4",
            values![run, head.count, stored.bytes(), &signature[..]],
        )?;
    }
    if state.status.is_final() && !step.records.is_empty() {
        journal.home().append(&HomeEvent::RunEnded {
            run: lease.run.clone(),
            count: head.count,
            head_hash: head.hash,
        })?;
    }
    Ok(())
}

/// Whoever sent the cancellation or the message that `event` records, if it records one. The line names them, and not
/// the user of the process that happens to hold the run. `messages` counts those that this step has passed on so far.
fn sender_of(
    journal: &Journal,
    run: &RunId,
    event: &Event,
    head: Head,
    messages: &mut usize,
) -> Result<Option<String>, Error> {
    match event {
        Event::Told { note: Note::Steer, .. } | Event::Answered { note: Note::Answer, .. } => {
            *messages += 1;
            journal.inbox().sender(run, |message| matches!(message, Message::Steer { .. }), *messages - 1)
        }
        Event::Closing { stop } if stop.status == Status::Cancelled => {
            journal.inbox().sender(run, |message| *message == Message::Cancel, 0)
        }
        Event::Stopped { stop } if stop.status == Status::Cancelled => {
            // The request has left the inbox by now. Only the saving of the work lies between the two events.
            for seq in (0..head.count).rev() {
                let entry = journal.chain(run.as_str()).read_one::<Event>(seq)?;
                if matches!(entry.event, Event::Closing { .. }) {
                    return Ok(Some(entry.user()));
                }
            }
            Ok(None)
        }
        _ => Ok(None),
    }
}

/// Where the run's chain ends, if `lease` may still add to it, with the keys brought up to date. It is
/// one question because every step asks it, and each costs a fleet a round trip.
fn head_under(keys: Keys<'_>, lease: &Lease) -> Result<Head, Error> {
    keys.db.lock(lease.run.as_str())?;
    let sql = "SELECT (SELECT count(*) FROM handovers),
                (SELECT seq FROM lines WHERE chain = ?1 ORDER BY seq DESC LIMIT 1),
                (SELECT line FROM lines WHERE chain = ?1 ORDER BY seq DESC LIMIT 1)
            FROM leases WHERE run = ?1 AND fence = ?2 AND holder IS NOT NULL";
    let found = keys.db.one::<(i64, Option<i64>, Option<Vec<u8>>)>(sql, values![&lease.run, lease.fence])?;
    let (handovers, seq, line) = found.ok_or_else(|| Error::Fenced(lease.run.clone()))?;
    keys.follow_handovers(handovers)?;
    let lines = Lines { db: keys.db, chain: lease.run.as_str() };
    Ok(Head::after(seq.zip(line.map(|stored| lines.expand(stored)).transpose()?)))
}
