//! Commits a step: its events, its content and its draw on shared budgets, all or nothing.

use std::{os::unix::ffi::OsStrExt, path::Path, time::Duration};

use ed25519_dalek::Signer;
use provost_core::{Artifact, Event, Permit, Pool, PoolId, RunId, Step};
use rusqlite::Transaction;

use crate::{Error, HomeEvent, Journal, Lease, chain::Draft, runs::checkpoint_message, store::now_ms};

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
/// the step reserves is there to be reserved.
pub struct Turn<'a> {
    journal: &'a Journal,
    lock: Option<Transaction<'a>>,
    pub pools: Vec<Pool>,
}

impl Journal {
    pub fn turn(&self, run: &RunId, pools: &[PoolId]) -> Result<Turn<'_>, Error> {
        let lock = (!pools.is_empty()).then(|| self.write()).transpose()?;
        let pools =
            pools.iter().filter_map(|id| self.pool(id, Some(run)).transpose()).collect::<Result<_, _>>()?;
        Ok(Turn { journal: self, lock, pools })
    }

    fn write_step(&self, lease: &Lease, step: &Step) -> Result<(), Error> {
        let (run, task) = (lease.run.as_str(), &step.task);
        self.store_within(step.artifacts.iter())?;
        let before = self.head(run)?;
        if before.count + step.records.len() as u64 != task.seq {
            return Err(Error::Fenced(lease.run.clone()));
        }
        let agent = task.agent();
        let mut head = before;
        for record in &step.records {
            if let Event::Asked { request } = &record.event {
                self.db.execute("INSERT OR REPLACE INTO requests VALUES (?, ?)", (&request.id, run))?;
            }
            let (event, used, fence) = (&record.event, &record.used[..], lease.fence);
            let (name, success, op) = (event.name(), event.success(), event.op());
            head = self.push(
                run,
                head,
                &Draft { name, success, agent, event, run: Some(run), op, used, fence },
            )?;
        }
        self.draw(&lease.run, task)?;
        if !task.status.in_progress() || head.count / CHECKPOINT_EVENTS > before.count / CHECKPOINT_EVENTS {
            let state = Artifact::json(task);
            let signature = self.keys()?.signing.sign(&checkpoint_message(head, state.digest())).to_bytes();
            let row = (run, head.count as i64, state.bytes(), signature);
            self.db.execute("INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?)", row)?;
        }
        if task.status.is_final() && !step.records.is_empty() {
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
        let parent = step.task.parent().map(|parent| parent.run.as_str());
        let row = (new.id.as_str(), new.repo.as_os_str().as_bytes(), new.title, now_ms(), parent);
        journal.db.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?)", row)?;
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
        journal.check_fence(lease)?;
        journal.write_step(lease, step)?;
        for id in handled {
            journal.db.execute("DELETE FROM inbox WHERE id = ?", [id])?;
        }
        transaction.commit()?;
        Ok(step.permit.take().map(Committed))
    }

    fn begin(self, step: &Step) -> Result<(&'a Journal, Transaction<'a>), Error> {
        self.journal.store_files(step.artifacts.iter())?;
        Ok((self.journal, self.lock.map_or_else(|| self.journal.write(), Ok)?))
    }
}
