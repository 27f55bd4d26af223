//! Which runs of a fleet have news for their queue. Only a fleet's database has this table.

use std::time::Duration;

use provost_core::{RunId, RunState};

use crate::{Error, database::Db, value::values};

/// The most summonses that are read at once.
const MAX_SUMMONSES: i64 = 500;

/// A run whose queue has yet to hear that something has changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summons {
    pub run: RunId,
    pub queue: String,
    pub lease_period: Duration,
    /// The length of its chain then.
    count: i64,
}

pub struct Summonses<'a> {
    pub(crate) db: &'a Db,
}

impl Summonses<'_> {
    /// Notes that the run's queue, if it has one, must hear of it. A step that stops a run does so in its own
    /// transaction, so that no crash leaves a run queued and unknown.
    pub fn summon(&self, run: &RunId, state: &RunState, lease_period: Duration) -> Result<(), Error> {
        let Some(queue) = state.terms.queue.as_ref().filter(|_| self.db.is_shared) else { return Ok(()) };
        self.db.put(
            "INSERT INTO summonses VALUES (?1, ?2, ?3, ?4, now_ms())
             ON CONFLICT (run) DO UPDATE SET lease_ms = ?3, count = ?4, at_ms = now_ms()",
            values![run, queue, lease_period.as_millis() as u64, state.seq],
        )
    }

    pub fn of(&self, run: &RunId) -> Result<Option<Summons>, Error> {
        Ok(self.select("run = ?1", values![run])?.pop())
    }

    /// The summonses for `queue` that their own process has not delivered within `age`.
    pub fn overdue(&self, queue: &str, age: Duration) -> Result<Vec<Summons>, Error> {
        let filter = "queue = ?1 AND at_ms <= now_ms() - ?2 ORDER BY at_ms LIMIT ?3";
        self.select(filter, values![queue, age.as_millis() as u64, MAX_SUMMONSES])
    }

    fn select(&self, filter: &str, values: Vec<crate::Value>) -> Result<Vec<Summons>, Error> {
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
}
