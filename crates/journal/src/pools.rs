//! Budgets that several runs share. A run's draw changes in the transaction that records why.

use provost_core::{Limits, Money, Pool, PoolId, Reservation, RunId, RunState, Usage};
use serde::de::DeserializeOwned;

use crate::{
    Error, HomeChain, HomeEvent, Scope,
    database::Db,
    lease::Holder,
    value::{to_json, values},
};

pub struct Pools<'a> {
    pub(crate) db: &'a Db,
    pub(crate) home: HomeChain<'a>,
}

impl Pools<'_> {
    /// Makes or changes a named budget. `change` gets its present limits.
    pub fn set_budget(
        &self,
        name: &str,
        reset: bool,
        change: impl Fn(Limits) -> Limits,
    ) -> Result<(), Error> {
        self.db.write(Scope::Shared, || {
            self.lock(name)?;
            let (limits, used) = self.totals(name)?.unwrap_or((Limits::NONE, Usage::default()));
            let limits = change(limits);
            self.put_pool(name, &limits, &if reset { Usage::default() } else { used })?;
            if reset {
                self.write_off_lost(name)?;
            }
            self.home.append(&HomeEvent::BudgetSet { name: name.into(), limits, reset }).map(drop)
        })
    }

    pub(crate) fn lock(&self, pool: &str) -> Result<(), Error> {
        self.db.lock(&format!("pool {pool}"))
    }

    /// Counts what dead processes had reserved as already drawn, so that their resumes do not charge it again.
    fn write_off_lost(&self, pool: &str) -> Result<(), Error> {
        for (run, reserved, _) in self.in_flight(pool)?.into_iter().filter(|(.., is_held)| !is_held) {
            let mut used = self.drawn(pool, &run)?;
            (used.money, used.tokens) =
                (used.money + reserved.money, used.tokens.saturating_add(reserved.tokens));
            self.put_draw(pool, &run, &used, Reservation::default())?;
        }
        Ok(())
    }

    /// The runs that have something reserved, each with the amount and with whether a live process holds the run.
    fn in_flight(&self, pool: &str) -> Result<Vec<(String, Reservation, bool)>, Error> {
        let rows = self.db.all::<(String, i64, i64, Option<String>)>(
            "SELECT run, held_money, held_tokens,
                (SELECT holder FROM leases WHERE leases.run = draws.run AND expires_ms > now_ms())
             FROM draws /*sqlite INDEXED BY draws_in_flight*/ WHERE pool = ?1 AND held_tokens > 0",
            values![pool],
        )?;
        let draws = rows.into_iter().map(|(run, money, tokens, holder)| {
            let is_held = holder.is_some_and(|holder| Holder::living(&holder, self.db.is_shared).is_some());
            (run, Reservation { money: Money(money as u64), tokens: tokens as u64 }, is_held)
        });
        Ok(draws.collect())
    }

    pub fn budgets(&self) -> Result<Vec<Pool>, Error> {
        let sql = "SELECT name FROM pools WHERE name NOT LIKE 'run/%' ORDER BY name";
        let names = self.db.all::<String>(sql, values![])?;
        names.into_iter().filter_map(|name| self.get(&PoolId::Named(name), None).transpose()).collect()
    }

    /// What `asker` has reserved is left out, since its next step settles that.
    pub fn get(&self, id: &PoolId, asker: Option<&RunId>) -> Result<Option<Pool>, Error> {
        let name = id.to_string();
        let Some((limits, used)) = self.totals(&name)? else { return Ok(None) };
        let (held, lost) = Default::default();
        let mut pool = Pool { id: id.clone(), limits, used, held, lost };
        for (run, reserved, is_held) in self.in_flight(&name)? {
            if asker.is_none_or(|asker| asker.as_str() != run) {
                let sum = if is_held { &mut pool.held } else { &mut pool.lost };
                (sum.money, sum.tokens) =
                    (sum.money + reserved.money, sum.tokens.saturating_add(reserved.tokens));
            }
        }
        Ok(Some(pool))
    }

    /// Brings each of the run's pools up to `task`, within the caller's transaction.
    pub(crate) fn draw(&self, run: &RunId, state: &RunState) -> Result<(), Error> {
        for id in &state.terms.pools {
            self.draw_on(&id.to_string(), None, run, state)?;
        }
        if state.children.is_empty() {
            return Ok(());
        }
        self.draw_on(&PoolId::Root(run.clone()).to_string(), Some(state.family_limits()), run, state)
    }

    fn draw_on(
        &self,
        pool: &str,
        own_limits: Option<Limits>,
        run: &RunId,
        state: &RunState,
    ) -> Result<(), Error> {
        self.lock(pool)?;
        let (limits, used) = match (own_limits, self.totals(pool)?) {
            (Some(limits), known) => (limits, known.unwrap_or_default().1),
            (None, Some(known)) => known,
            (None, None) => return Ok(()),
        };
        self.put_pool(pool, &limits, &used.redrawn(&self.drawn(pool, run.as_str())?, &state.usage))?;
        self.put_draw(pool, run.as_str(), &state.usage, state.reserved())
    }

    fn drawn(&self, pool: &str, run: &str) -> Result<Usage, Error> {
        let used = self.db.one("SELECT used FROM draws WHERE pool = ?1 AND run = ?2", values![pool, run])?;
        Ok(used.map(from_json).transpose()?.unwrap_or_default())
    }

    fn put_draw(&self, pool: &str, run: &str, used: &Usage, held: Reservation) -> Result<(), Error> {
        self.db.put(
            "INSERT INTO draws VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT (pool, run) DO UPDATE SET used = ?3, held_money = ?4, held_tokens = ?5",
            values![pool, run, to_json(used), held.money.0, held.tokens],
        )
    }

    fn totals(&self, pool: &str) -> Result<Option<(Limits, Usage)>, Error> {
        let sql = "SELECT limits, used FROM pools WHERE name = ?1";
        let row = self.db.one::<(String, String)>(sql, values![pool])?;
        row.map(|(limits, used)| Ok((from_json(limits)?, from_json(used)?))).transpose()
    }

    fn put_pool(&self, pool: &str, limits: &Limits, used: &Usage) -> Result<(), Error> {
        let sql =
            "INSERT INTO pools VALUES (?1, ?2, ?3) ON CONFLICT (name) DO UPDATE SET limits = ?2, used = ?3";
        self.db.put(sql, values![pool, to_json(limits), to_json(used)])
    }
}

fn from_json<T: DeserializeOwned>(text: String) -> Result<T, Error> {
    serde_json::from_str(&text).map_err(|error| Error::Database(format!("a budget cannot be read: {error}")))
}
