//! Commits a step: its events, its content and its draw on shared budgets, all or nothing.

use std::{os::unix::ffi::OsStrExt, path::Path, time::Duration};

use ed25519_dalek::Signer;
use provost_core::{Artifact, Event, Permit, Pool, PoolId, RunId, Status, Step};

use crate::{
    Error, HomeEvent, Journal, Lease, Scope, chain::Draft, database::Transaction, runs::checkpoint_message,
    system::now_ms, value::values,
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

impl Journal {
    pub fn turn(&self, run: &RunId, pools: &[PoolId]) -> Result<Turn<'_>, Error> {
        let lock = (!pools.is_empty()).then(|| self.db.begin(Scope::Shared)).transpose()?;
        pools.iter().try_for_each(|id| self.lock_pool(&id.to_string()))?;
        let pools =
            pools.iter().filter_map(|id| self.pool(id, Some(run)).transpose()).collect::<Result<_, _>>()?;
        Ok(Turn { journal: self, lock, pools })
    }

    fn write_step(&self, lease: &Lease, step: &Step) -> Result<(), Error> {
        let (run, state) = (lease.run.as_str(), &step.state);
        self.draw(&lease.run, state)?;
        let before = self.head_under(lease)?;
        if before.count + step.records.len() as u64 != state.seq {
            return Err(Error::Fenced(lease.run.clone()));
        }
        self.store_within(&step.artifacts)?;
        let agent = state.agent();
        let mut head = before;
        for record in &step.records {
            if let Event::Asked { request } = &record.event {
                let sql = "INSERT INTO requests VALUES (?1, ?2) ON CONFLICT (request) DO UPDATE SET run = ?2";
                self.db.put(sql, values![&request.id, run])?;
            }
            let (event, used, fence) = (&record.event, &record.used[..], lease.fence);
            let (name, success, op) = (event.name(), event.success(), event.op());
            head = self.push(
                run,
                head,
                &Draft { name, success, agent, event, run: Some(run), op, used, fence },
            )?;
        }
        if matches!(state.status, Status::Queued | Status::Cancelled) {
            self.summon(&lease.run, state, lease.period())?;
        }
        if !state.status.in_progress() || head.count / CHECKPOINT_EVENTS > before.count / CHECKPOINT_EVENTS {
            let stored = Artifact::json(state);
            let signature =
                self.keyring.borrow().signing.sign(&checkpoint_message(head, stored.digest())).to_bytes();
            self.db.put(
                "INSERT INTO checkpoints VALUES (?1, ?2, ?3, ?4)
                 ON CONFLICT (run) DO UPDATE SET count = ?2, state = ?3, signature = ?4",
                values![run, head.count, stored.bytes(), &signature[..]],
            )?;
        }
        if state.status.is_final() && !step.records.is_empty() {
            self.append_home(&HomeEvent::RunEnded {
                run: lease.run.clone(),
                count: head.count,
                head_hash: head.hash,
            })?;
        }
        Ok(())
    }
}

impl<'a> Turn<'a> {
    /// Commits a run's first step and takes its lease.
    pub fn create(self, new: &NewRun<'_>, step: &mut Step) -> Result<(Lease, Option<Committed>), Error> {
        let (journal, transaction) = self.begin(step)?;
        let parent = step.state.parent().map(|parent| parent.run.as_str());
        let row = values![new.id, new.repo.as_os_str().as_bytes(), new.title, now_ms(), parent];
        journal.db.put("INSERT INTO runs VALUES (?1, ?2, ?3, ?4, ?5)", row)?;
        let lease = journal.take_lease(new.id, new.lease_period)?;
        journal.write_step(&lease, step)?;
        let chain_id = journal.hash_of(new.id.as_str(), 0)?;
        journal.append_home(&HomeEvent::RunCreated { run: new.id.clone(), chain_id })?;
        transaction.commit()?;
        Ok((lease, step.permit.take().map(Committed)))
    }

    /// Commits a step, and removes the inbox messages that it `handled`.
    pub fn append(self, lease: &Lease, step: &mut Step, handled: &[i64]) -> Result<Option<Committed>, Error> {
        let (journal, transaction) = self.begin(step)?;
        journal.write_step(lease, step)?;
        for id in handled {
            journal.db.put("DELETE FROM inbox WHERE id = ?1", values![*id])?;
        }
        transaction.commit()?;
        Ok(step.permit.take().map(Committed))
    }

    fn begin(self, step: &Step) -> Result<(&'a Journal, Transaction<'a>), Error> {
        self.journal.store_large(&step.artifacts)?;
        Ok((self.journal, self.lock.map_or_else(|| self.journal.db.begin(Scope::Shared), Ok)?))
    }
}
