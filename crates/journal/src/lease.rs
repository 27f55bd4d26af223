//! One writer per run: a renewed lease, with a fencing number that every append checks. Its time
//! is the database's, so machines need not agree on theirs.

use std::{fs, sync::LazyLock, time::Duration};

use provost_core::RunId;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Removals, Scope,
    database::Db,
    host_name,
    value::{to_json, values},
};

#[derive(Clone, Debug)]
pub struct Lease {
    pub(crate) run: RunId,
    pub(crate) fence: i64,
    period: Duration,
    rivals: Vec<Holder>,
    is_shared: bool,
}

impl Lease {
    pub fn run(&self) -> &RunId {
        &self.run
    }

    /// Whether a process that lost the run without ending may still be alive.
    pub fn rival_may_live(&self) -> bool {
        self.rivals.iter().any(|rival| !rival.is_dead(self.is_shared))
    }

    pub fn period(&self) -> Duration {
        self.period
    }

    /// The fencing number, which is higher for each holder of a run than for the last.
    pub fn fence(&self) -> i64 {
        self.fence
    }
}

/// A process, named so that a reused process id is not mistaken for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Holder {
    /// The boot and the process namespace within which `pid` has a meaning.
    place: Option<String>,
    pid: u32,
    started: Option<String>,
    /// The host's name, for people to read.
    #[serde(default)]
    host: String,
    /// The fencing number under which the process held the run. One process can hold a run, lose it and hold it again.
    #[serde(default)]
    fence: i64,
}

impl Holder {
    pub(crate) fn this_process() -> Self {
        let pid = std::process::id();
        Self { place: PLACE.clone(), pid, started: start_time(pid), host: host_name(), fence: 0 }
    }

    /// The holder that `text` names, unless it is certainly dead.
    pub(crate) fn living(text: &str, is_shared: bool) -> Option<Self> {
        serde_json::from_str::<Self>(text).ok().filter(|holder| !holder.is_dead(is_shared))
    }

    pub(crate) fn describe(&self, is_shared: bool) -> String {
        if is_shared {
            format!("process {} on {}", self.pid, self.host)
        } else {
            format!("process {}", self.pid)
        }
    }

    /// Certainly dead. A holder that cannot be seen from here lives until its lease runs out.
    pub(crate) fn is_dead(&self, is_shared: bool) -> bool {
        let (Some(then), Some(now)) = (&self.place, &*PLACE) else { return false };
        // On a local disk another boot is an earlier one. In a fleet it may be another machine's.
        (!is_shared && then.split(' ').next() != now.split(' ').next())
            || (then == now && start_time(self.pid) != self.started)
    }
}

static PLACE: LazyLock<Option<String>> = LazyLock::new(this_place);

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

pub struct Leases<'a> {
    pub(crate) db: &'a Db,
    pub(crate) removals: Removals<'a>,
}

impl Leases<'_> {
    /// Takes the run if it is free, its holder is dead, or its lease has run out.
    pub fn acquire(&self, run: &RunId, period: Duration) -> Result<Lease, Error> {
        self.db.write(Scope::Shared, || match self.removals.collection(run)? {
            Some(_) => Err(Error::Collected(run.clone())),
            None => self.take(run, period),
        })
    }

    pub(crate) fn take(&self, run: &RunId, period: Duration) -> Result<Lease, Error> {
        let is_shared = self.db.is_shared;
        self.db.lock(run.as_str())?;
        // Writing the row makes a renewal, which takes no lock, come wholly before this or wholly after.
        let sql = "UPDATE leases SET fence = fence WHERE run = ?1 RETURNING fence, holder, rivals, expires_ms - now_ms()";
        let (before, last, rivals, left_ms) =
            self.db.one::<(i64, Option<String>, String, i64)>(sql, values![run])?.unwrap_or_default();
        let last = last.and_then(|last| Holder::living(&last, is_shared));
        if let Some(holder) = last.as_ref().filter(|_| left_ms > 0) {
            return Err(Error::Held { run: run.clone(), by: holder.describe(is_shared) });
        }
        let mut rivals: Vec<Holder> = serde_json::from_str(&rivals).unwrap_or_default();
        rivals.retain(|rival| !rival.is_dead(is_shared));
        rivals.extend(last);
        let holder = Holder { fence: before + 1, ..Holder::this_process() };
        self.db.put(
            "INSERT INTO leases (run, fence, holder, expires_ms, rivals) VALUES (?1, ?2, ?3, now_ms() + ?4, ?5)
             ON CONFLICT (run) DO UPDATE SET fence = ?2, holder = ?3, expires_ms = now_ms() + ?4, rivals = ?5",
            values![run, holder.fence, to_json(&holder), millis(period), to_json(&rivals)],
        )?;
        Ok(Lease { run: run.clone(), fence: holder.fence, period, rivals, is_shared })
    }

    /// The process that holds the run now, if one does.
    pub fn holder(&self, run: &RunId) -> Result<Option<u32>, Error> {
        let sql = "SELECT holder FROM leases WHERE run = ?1 AND holder IS NOT NULL AND expires_ms > now_ms()";
        let holder = self.db.one::<String>(sql, values![run])?;
        Ok(holder.and_then(|text| Holder::living(&text, self.db.is_shared)).map(|holder| holder.pid))
    }

    pub fn renew(&self, lease: &Lease) -> Result<(), Error> {
        let sql =
            "UPDATE leases SET expires_ms = now_ms() + ?3 WHERE run = ?1 AND fence = ?2 RETURNING fence";
        let is_held = self.db.any(sql, values![&lease.run, lease.fence, millis(lease.period)])?;
        if is_held { Ok(()) } else { Err(Error::Fenced(lease.run.clone())) }
    }

    /// Says that this holder will send nothing more. One that has lost the run then ceases to be a rival.
    pub fn release(&self, lease: &Lease) -> Result<(), Error> {
        let run = &lease.run;
        self.db.write(Scope::Shared, || {
            self.db.lock(run.as_str())?;
            self.db.put(
                "UPDATE leases SET holder = NULL WHERE run = ?1 AND fence = ?2",
                values![run, lease.fence],
            )?;
            let sql = "SELECT rivals FROM leases WHERE run = ?1 AND fence != ?2";
            let Some(rivals) = self.db.one::<String>(sql, values![run, lease.fence])? else { return Ok(()) };
            let mut rivals: Vec<Holder> = serde_json::from_str(&rivals).unwrap_or_default();
            rivals.retain(|rival| rival.fence != lease.fence);
            self.db.put("UPDATE leases SET rivals = ?2 WHERE run = ?1", values![run, to_json(&rivals)])
        })
    }

    /// Whether some live process is working on a run.
    pub fn is_busy(&self) -> Result<bool, Error> {
        Ok(!self.worked_on()?.is_empty())
    }

    /// A holder whose lease has run out counts too, since it can go on if nobody has taken over.
    pub(crate) fn worked_on(&self) -> Result<Vec<String>, Error> {
        let sql = "SELECT run, holder FROM leases WHERE holder IS NOT NULL";
        let rows = self.db.all::<(String, String)>(sql, values![])?;
        let lives = |holder: &str| Holder::living(holder, self.db.is_shared).is_some();
        Ok(rows.into_iter().filter(|(_, holder)| lives(holder)).map(|(run, _)| run).collect())
    }
}

/// Small enough that adding it to the time cannot overflow.
fn millis(period: Duration) -> i64 {
    period.as_millis().min(1 << 60) as i64
}
