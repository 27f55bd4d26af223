//! A run's chain: creating it, committing steps to it, and folding it back into a state.

use std::{
    ffi::OsString,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
    time::Duration,
};

use ed25519_dalek::{Signature, Signer};
use provost_core::{Artifact, Digest, Event, Permit, RunId, Step, Task};
use rusqlite::OptionalExtension;

use crate::{
    Entry, Error, HomeEvent, Journal, Lease,
    chain::{Draft, Head},
    store::now_ms,
};

/// A checkpoint is written each time this many events have passed, and at every stop.
const CHECKPOINT_EVENTS: u64 = 512;

pub struct NewRun<'a> {
    pub id: &'a RunId,
    pub repo: &'a Path,
    pub title: &'a str,
    pub lease_period: Duration,
}

#[derive(Clone, Debug)]
pub struct RunListing {
    pub id: RunId,
    pub repo: PathBuf,
    pub title: String,
    pub created_ms: i64,
}

/// A permit whose intent is on disk. Only the journal makes one, and nothing is dispatched without it.
#[derive(Debug)]
pub struct Committed(Permit);

impl Committed {
    pub fn permit(&self) -> &Permit {
        &self.0
    }
}

impl Journal {
    /// Commits a run's first step and takes its lease, all or nothing.
    pub fn create(&self, new: &NewRun<'_>, step: &mut Step) -> Result<(Lease, Option<Committed>), Error> {
        self.store_files(step.artifacts.iter())?;
        let transaction = self.write()?;
        let row = (new.id.as_str(), new.repo.as_os_str().as_bytes(), new.title, now_ms());
        self.db.execute("INSERT INTO runs VALUES (?, ?, ?, ?)", row)?;
        let lease = self.take_lease(new.id, new.lease_period)?;
        self.write_step(&lease, step)?;
        self.append_home(&HomeEvent::RunCreated {
            run: new.id.clone(),
            chain_id: self.hash_of(new.id.as_str(), 0)?,
        })?;
        transaction.commit()?;
        Ok((lease, step.permit.take().map(Committed)))
    }

    /// Commits a step with its artifacts, and removes the inbox messages that it `handled`.
    pub fn append(
        &self,
        lease: &Lease,
        step: &mut Step,
        handled: &[i64],
    ) -> Result<Option<Committed>, Error> {
        self.store_files(step.artifacts.iter())?;
        let transaction = self.write()?;
        self.check_fence(lease)?;
        self.write_step(lease, step)?;
        for id in handled {
            self.db.execute("DELETE FROM inbox WHERE id = ?", [id])?;
        }
        transaction.commit()?;
        Ok(step.permit.take().map(Committed))
    }

    /// Stores content ahead of the event that will name it, so that it need not be held in memory.
    pub fn store(&self, artifact: &Artifact) -> Result<(), Error> {
        self.store_files([artifact].into_iter())?;
        self.store_inline([artifact].into_iter())
    }

    fn write_step(&self, lease: &Lease, step: &Step) -> Result<(), Error> {
        let (run, task) = (lease.run.as_str(), &step.task);
        self.store_inline(step.artifacts.iter())?;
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
        if !task.status.in_progress() || head.count / CHECKPOINT_EVENTS > before.count / CHECKPOINT_EVENTS {
            let state = Artifact::json(task);
            let signature = self.key.sign(&checkpoint_message(head, state.digest())).to_bytes();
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

    /// The run's state, from its latest checkpoint and the events after it.
    pub fn load(&self, run: &RunId) -> Result<Task, Error> {
        let (task, head) = self.checkpoint(run)?.unwrap_or_default();
        self.fold(run, task, head, |_| Ok(()))
    }

    /// The run's state from its events alone, each of which `visit` sees.
    pub fn replay(
        &self,
        run: &RunId,
        visit: impl FnMut(&Entry<Event>) -> Result<(), Error>,
    ) -> Result<Task, Error> {
        self.fold(run, Task::default(), Head::default(), visit)
    }

    fn fold(
        &self,
        run: &RunId,
        mut task: Task,
        from: Head,
        mut visit: impl FnMut(&Entry<Event>) -> Result<(), Error>,
    ) -> Result<Task, Error> {
        let damaged = |line, what| Error::Damaged { chain: run.to_string(), line, what };
        self.read(run.as_str(), from, |entry: &Entry<Event>| {
            task.apply(&entry.event).map_err(|error| damaged(entry.seq + 1, error.to_string()))?;
            visit(entry)
        })?;
        if task.origin.is_none() { Err(damaged(1, "it is missing".into())) } else { Ok(task) }
    }

    /// A checkpoint is only a view: one that does not fit the chain or this version is passed over.
    fn checkpoint(&self, run: &RunId) -> Result<Option<(Task, Head)>, Error> {
        let mut select =
            self.db.prepare_cached("SELECT count, state, signature FROM checkpoints WHERE run = ?")?;
        let row = select.query_row([run.as_str()], |row| {
            Ok((row.get::<_, i64>(0)?, row.get::<_, Vec<u8>>(1)?, row.get::<_, Vec<u8>>(2)?))
        });
        let Some((count, state, signature)) = row.optional()? else { return Ok(None) };
        let head =
            Head { count: count as u64, hash: self.hash_of(run.as_str(), (count as u64).wrapping_sub(1))? };
        let message = checkpoint_message(head, Digest::of(&state));
        let genuine = Signature::from_slice(&signature)
            .is_ok_and(|signature| self.key.verify_strict(&message, &signature).is_ok());
        Ok(serde_json::from_slice(&state).ok().filter(|_| genuine).map(|task| (task, head)))
    }

    /// The run that made `request`.
    pub fn asker(&self, request: &str) -> Result<Option<RunId>, Error> {
        let run = self.db.query_row("SELECT run FROM requests WHERE request = ?", [request], |row| {
            row.get::<_, String>(0)
        });
        Ok(run.optional()?.and_then(|run| RunId::parse(&run)))
    }

    /// Up to `limit` runs whose id starts with `prefix`, in `repo` if one is given. Newest first.
    pub fn runs(&self, repo: Option<&Path>, prefix: &str, limit: u32) -> Result<Vec<RunListing>, Error> {
        let mut select = self.db.prepare(
            "SELECT run, repo, title, created_ms FROM runs
             WHERE (?1 IS NULL OR repo = ?1) AND substr(run, 1, length(?2)) = ?2 ORDER BY rowid DESC LIMIT ?3",
        )?;
        let rows =
            select.query_map((repo.map(|repo| repo.as_os_str().as_bytes()), prefix, limit), |row| {
                let (repo, title, created_ms) =
                    (OsString::from_vec(row.get(1)?).into(), row.get(2)?, row.get(3)?);
                Ok(RunId::parse(row.get_ref(0)?.as_str()?).map(|id| RunListing {
                    id,
                    repo,
                    title,
                    created_ms,
                }))
            })?;
        Ok(rows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
    }
}

fn checkpoint_message(head: Head, state: Digest) -> Vec<u8> {
    let hash = head.hash.map(|hash| hash.to_string()).unwrap_or_default();
    format!("provost-checkpoint-v1:{}:{hash}:{state}", head.count).into_bytes()
}
