//! A journal that many homes share: who its members are, which runs await a worker, and where work was left.
//!
//! Only a fleet's database has the tables that are used here.

use std::{path::Path, sync::Arc, time::Duration};

use provost_core::{RunId, RunState};
use serde::Serialize;

use crate::{
    Error, HomeEvent, Journal, Lease, PublicKey,
    database::Db,
    keyring::Keyring,
    lease::{Holder, host_name},
    objects::Stores,
    store::furnish,
    value::values,
};

/// Tells a failure apart from an outage, which is noted in the same place.
const FAILED: &str = "failed: ";

/// The most summonses that are read at once.
const MAX_SUMMONSES: i64 = 500;

/// A key that signs, or has signed, in the fleet.
#[derive(Clone, Debug, Serialize)]
pub struct Member {
    pub public_key: PublicKey,
    /// `ACCOUNT@HOST`, by its own word.
    pub name: String,
    /// True if the key's home has replaced it.
    pub retired: bool,
}

/// A run whose queue has yet to hear that something has changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summons {
    pub run: RunId,
    pub queue: String,
    pub lease_period: Duration,
    /// The length of its chain then.
    count: i64,
}

impl Journal {
    /// Opens a fleet's journal as the home in `dir`, which gets a key of its own and becomes a member.
    pub fn join(stores: Arc<dyn Stores>, dir: &Path, principal: &str) -> Result<Self, Error> {
        if !dir.join("keys").exists() {
            furnish(dir)?;
        }
        let journal = Self::on(stores, dir, principal, Keyring::load(&dir.join("keys"), true)?);
        let key = journal.public_key()?;
        let is_member =
            || journal.db.any("SELECT 1 FROM members WHERE public_key = ?1", values![key.to_string()]);
        if !is_member()? {
            journal.write_home(|| {
                if !is_member()? {
                    journal.share_fingerprint(crate::random())?;
                    journal.enrol(key, None)?;
                    journal.append_home(&HomeEvent::KeyCreated { public_key: key.to_string() })?;
                }
                Ok(())
            })?;
        }
        let secret = journal.db.one::<Vec<u8>>("SELECT fingerprint FROM fleet", values![])?;
        let missing = || Error::Database("the fleet's own row is missing".into());
        journal.keyring.borrow_mut().fingerprint =
            secret.and_then(|secret| secret.try_into().ok()).ok_or_else(missing)?;
        journal.finish_rotation()?;
        Ok(journal)
    }

    pub(crate) fn on(stores: Arc<dyn Stores>, dir: &Path, principal: &str, keyring: Keyring) -> Self {
        Self {
            db: Db(stores.session()),
            is_exclusive: false,
            objects: stores.objects(),
            stores: Some(stores),
            dir: dir.into(),
            keyring: keyring.into(),
            principal: principal.into(),
            actor: principal.into(),
        }
    }

    pub fn is_shared(&self) -> bool {
        self.stores.is_some()
    }

    pub fn stores(&self) -> Option<&dyn Stores> {
        self.stores.as_deref()
    }

    /// An approval and a pin must mean the same on every machine, so the first member's secret is that of all.
    pub(crate) fn share_fingerprint(&self, secret: [u8; 32]) -> Result<(), Error> {
        self.db
            .put("INSERT INTO fleet (fingerprint) VALUES (?1) ON CONFLICT DO NOTHING", values![&secret[..]])
    }

    pub(crate) fn enrol(&self, key: PublicKey, replaces: Option<PublicKey>) -> Result<(), Error> {
        let name = format!("{}@{}", self.principal, host_name());
        self.db.put("INSERT INTO members VALUES (?1, ?2, 0)", values![key.to_string(), name])?;
        let old = replaces.map(|old| old.to_string());
        self.db.put("UPDATE members SET retired = 1 WHERE public_key = ?1", values![old])
    }

    /// Oldest first. A home that keeps its own journal has none.
    pub fn members(&self) -> Result<Vec<Member>, Error> {
        if !self.is_shared() {
            return Ok(Vec::new());
        }
        let sql = "SELECT public_key, name, retired FROM members ORDER BY rowid";
        let rows = self.db.all::<(String, String, i64)>(sql, values![])?.into_iter();
        let member = |(key, name, retired): (String, _, _)| {
            Some(Member { public_key: key.parse().ok()?, name, retired: retired != 0 })
        };
        Ok(rows.filter_map(member).collect())
    }

    /// Notes that the run's queue, if it has one, must hear of it. A step that stops a run does so in its own
    /// transaction, so that no crash leaves a run queued and unknown.
    pub fn summon(&self, run: &RunId, state: &RunState, lease_period: Duration) -> Result<(), Error> {
        let Some(queue) = state.terms.queue.as_ref().filter(|_| self.is_shared()) else { return Ok(()) };
        self.db.put(
            "INSERT INTO summonses VALUES (?1, ?2, ?3, ?4, now_ms())
             ON CONFLICT (run) DO UPDATE SET lease_ms = ?3, count = ?4, at_ms = now_ms()",
            values![run, queue, lease_period.as_millis() as u64, state.seq],
        )
    }

    pub fn summons(&self, run: &RunId) -> Result<Option<Summons>, Error> {
        Ok(self.select_summonses("run = ?1", values![run])?.pop())
    }

    /// The summonses for `queue` that their own process has not delivered within `age`.
    pub fn overdue_summonses(&self, queue: &str, age: Duration) -> Result<Vec<Summons>, Error> {
        let filter = "queue = ?1 AND at_ms <= now_ms() - ?2 ORDER BY at_ms LIMIT ?3";
        self.select_summonses(filter, values![queue, age.as_millis() as u64, MAX_SUMMONSES])
    }

    fn select_summonses(&self, filter: &str, values: Vec<crate::Value>) -> Result<Vec<Summons>, Error> {
        let sql = format!("SELECT run, queue, lease_ms, count FROM summonses WHERE {filter}");
        let rows = self.db.all::<(String, String, i64, i64)>(&sql, values)?.into_iter();
        let summonses = rows.filter_map(|(run, queue, lease_ms, count)| {
            let lease_period = Duration::from_millis(lease_ms as u64);
            Some(Summons { run: RunId::parse(&run)?, queue, lease_period, count })
        });
        Ok(summonses.collect())
    }

    /// Forgets a summons, unless a later one has taken its place.
    pub fn delivered(&self, summons: &Summons) -> Result<(), Error> {
        self.db
            .put("DELETE FROM summonses WHERE run = ?1 AND count = ?2", values![&summons.run, summons.count])
    }

    /// The fencing number of the holder that last had the run's workspace, unless none has in this fleet.
    pub fn workspace_fence(&self, run: &RunId) -> Result<Option<i64>, Error> {
        Ok(self.db.one::<Option<i64>>("SELECT workspace FROM leases WHERE run = ?1", values![run])?.flatten())
    }

    /// Marks every other machine's copy of the run's workspace as out of date.
    pub fn claim_workspace(&self, lease: &Lease) -> Result<(), Error> {
        let sql = "UPDATE leases SET workspace = fence, waits_for = NULL WHERE run = ?1 AND fence = ?2 RETURNING fence";
        let is_held = self.db.any(sql, values![&lease.run, lease.fence])?;
        if is_held { Ok(()) } else { Err(Error::Fenced(lease.run.clone())) }
    }

    /// Lets other machines see why the holder is held up, or that it no longer is.
    pub fn note_outage(&self, lease: &Lease, outage: Option<&str>) -> Result<(), Error> {
        let sql = "UPDATE leases SET waits_for = ?3 WHERE run = ?1 AND fence = ?2";
        self.db.put(sql, values![&lease.run, lease.fence, outage])
    }

    /// Lets other machines see why a worker could not take the run up. One that does clears it.
    pub fn note_failure(&self, run: &RunId, why: &str) -> Result<(), Error> {
        let sql = "UPDATE leases SET waits_for = ?2 WHERE run = ?1 AND holder IS NULL";
        self.db.put(sql, values![run, &format!("{FAILED}{why}")])
    }

    pub fn failure(&self, run: &RunId) -> Result<Option<String>, Error> {
        let noted =
            self.db.one::<Option<String>>("SELECT waits_for FROM leases WHERE run = ?1", values![run])?;
        Ok(noted.flatten().and_then(|noted| Some(noted.strip_prefix(FAILED)?.into())))
    }

    /// Who works on the run, in words, and what keeps them waiting.
    pub fn whereabouts(&self, run: &RunId) -> Result<Option<(String, Option<String>)>, Error> {
        let sql = "SELECT holder, waits_for FROM leases WHERE run = ?1 AND holder IS NOT NULL AND expires_ms > now_ms()";
        let row = self.db.one::<(String, Option<String>)>(sql, values![run])?;
        Ok(row
            .and_then(|(holder, waits_for)| Some((Holder::living(&holder, true)?.describe(true), waits_for))))
    }

    /// The folder of the object store that holds a run's git objects.
    pub fn snapshot_folder(run: &RunId) -> String {
        format!("runs/{run}")
    }

    pub fn forget_snapshots(&self, run: &RunId) -> Result<(), Error> {
        let folder = Self::snapshot_folder(run);
        let packs = if self.is_shared() { self.objects.list(&folder)? } else { Vec::new() };
        packs.iter().try_for_each(|(name, _)| self.objects.delete(&format!("{folder}/{name}")))
    }
}
