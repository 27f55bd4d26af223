//! One writer per run: a renewed lease, with a fencing number that every append checks.

use std::{fs, time::Duration};

use provost_core::RunId;
use rusqlite::OptionalExtension;
use serde::{Deserialize, Serialize};

use crate::{Error, Journal, store::now_ms};

#[derive(Clone, Debug)]
pub struct Lease {
    pub(crate) run: RunId,
    pub(crate) fence: i64,
    period: Duration,
    rivals: Vec<Holder>,
}

impl Lease {
    pub fn run(&self) -> &RunId {
        &self.run
    }

    /// Whether a process that lost the run without ending may still be alive.
    pub fn rival_may_live(&self) -> bool {
        self.rivals.iter().any(|rival| !rival.is_dead())
    }

    pub fn period(&self) -> Duration {
        self.period
    }

    fn expiry(&self) -> i64 {
        now_ms().saturating_add(self.period.as_millis() as i64)
    }
}

/// A process, named so that a reused process id is not mistaken for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Holder {
    /// The boot and the process namespace within which `pid` has a meaning.
    place: Option<String>,
    pid: u32,
    started: Option<String>,
}

impl Holder {
    pub(crate) fn this_process() -> Self {
        let pid = std::process::id();
        Self { place: this_place(), pid, started: start_time(pid) }
    }

    /// Certainly dead. A holder that cannot be seen from here lives until its lease runs out.
    pub(crate) fn is_dead(&self) -> bool {
        let (Some(then), Some(now)) = (&self.place, this_place()) else { return false };
        // The journal is on a local disk, so another boot is an earlier one.
        then.split(' ').next() != now.split(' ').next()
            || (*then == now && start_time(self.pid) != self.started)
    }
}

fn this_place() -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!("{} {}", boot.trim(), fs::read_link("/proc/self/ns/pid").ok()?.display()))
}

/// `None` for a process that has ended, even if nobody has reaped it.
fn start_time(pid: u32) -> Option<String> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
    fields.nth(18).map(str::to_owned)
}

impl Journal {
    /// Takes the run if it is free, its holder is dead, or its lease has run out.
    pub fn acquire(&self, run: &RunId, period: Duration) -> Result<Lease, Error> {
        let transaction = self.write()?;
        if self.collection(run)?.is_some() {
            return Err(Error::Collected(run.clone()));
        }
        let lease = self.take_lease(run, period)?;
        transaction.commit()?;
        Ok(lease)
    }

    pub(crate) fn take_lease(&self, run: &RunId, period: Duration) -> Result<Lease, Error> {
        if let Some(pid) = self.holder(run)? {
            return Err(Error::Held { run: run.clone(), pid });
        }
        let holder = serde_json::to_string(&Holder::this_process()).expect("a holder has a JSON form");
        let sql = "SELECT holder, rivals FROM leases WHERE run = ?";
        let earlier = self.db.query_row(sql, [run.as_str()], |row| {
            Ok((row.get::<_, Option<String>>(0)?, row.get::<_, String>(1)?))
        });
        let (last, before) = earlier.optional()?.unwrap_or_default();
        let mut rivals: Vec<Holder> = serde_json::from_str(&before).unwrap_or_default();
        rivals.extend(last.and_then(|last| serde_json::from_str(&last).ok()));
        rivals.retain(|rival| !rival.is_dead());
        let mut lease = Lease { run: run.clone(), fence: 0, period, rivals };
        lease.fence = self.db.query_row(
    "INSERT INTO leases VALUES (?1, 1, ?2, ?3, ?4)
             ON CONFLICT DO UPDATE SET fence = fence + 1, holder = ?2, expires_ms = ?3, rivals = ?4 RETURNING fence",
    (run.as_str(), holder, lease.expiry(), serde_json::to_string(&lease.rivals).expect("a holder has a JSON form")),
    |row| row.get(0),
)?;
        Ok(lease)
    }

    /// The process that holds the run now, if one does.
    pub fn holder(&self, run: &RunId) -> Result<Option<u32>, Error> {
        let sql = "SELECT holder FROM leases WHERE run = ? AND holder IS NOT NULL AND expires_ms > ?";
        let mut select = self.db.prepare_cached(sql)?;
        let holder: Option<String> =
            select.query_row((run.as_str(), now_ms()), |row| row.get(0)).optional()?;
        let holder = holder.and_then(|text| serde_json::from_str::<Holder>(&text).ok());
        Ok(holder.filter(|holder| !holder.is_dead()).map(|holder| holder.pid))
    }

    /// The workload that `lease` makes of this process. Without one, that of the process that creates a run.
    pub fn workload_of(&self, lease: Option<&Lease>) -> String {
        self.workload(lease.map_or(1, |lease| lease.fence))
    }

    pub fn renew(&self, lease: &Lease) -> Result<(), Error> {
        let sql = "UPDATE leases SET expires_ms = ? WHERE run = ? AND fence = ?";
        match self.db.execute(sql, (lease.expiry(), lease.run.as_str(), lease.fence))? {
            0 => Err(Error::Fenced(lease.run.clone())),
            _ => Ok(()),
        }
    }

    pub fn release(&self, lease: &Lease) -> Result<(), Error> {
        let sql = "UPDATE leases SET holder = NULL WHERE run = ? AND fence = ?";
        Ok(self.db.execute(sql, (lease.run.as_str(), lease.fence)).map(drop)?)
    }

    pub(crate) fn check_fence(&self, lease: &Lease) -> Result<(), Error> {
        let mut select = self
            .db
            .prepare_cached("SELECT 1 FROM leases WHERE run = ? AND fence = ? AND holder IS NOT NULL")?;
        if select.exists((lease.run.as_str(), lease.fence))? {
            Ok(())
        } else {
            Err(Error::Fenced(lease.run.clone()))
        }
    }
}
