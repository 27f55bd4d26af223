//! Budgets that several runs share. A run's draw changes in the transaction that records why.

use provost_core::{Limits, Money, Pool, PoolId, Reservation, RunId, Task, Usage};
use rusqlite::OptionalExtension;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, HomeEvent, Journal};

impl Journal {
    /// Makes or changes a named budget. `change` gets its present limits.
    pub fn set_budget(
        &self,
        name: &str,
        reset: bool,
        change: impl FnOnce(Limits) -> Limits,
    ) -> Result<(), Error> {
        let transaction = self.write()?;
        let known = self.pool(&PoolId::Named(name.into()), None)?;
        let (limits, used) = known.map_or((Limits::NONE, Usage::default()), |pool| (pool.limits, pool.used));
        let limits = change(limits);
        self.put_pool(name, &limits, &if reset { Usage::default() } else { used })?;
        if reset {
            self.write_off_lost(name)?;
        }
        self.append_home(&HomeEvent::BudgetSet { name: name.into(), limits, reset })?;
        Ok(transaction.commit()?)
    }

    /// Counts what dead processes had reserved as already drawn, so that their resumes do not charge it again.
    fn write_off_lost(&self, pool: &str) -> Result<(), Error> {
        let mut select = self.db.prepare(
            "SELECT run, used, held_money, held_tokens FROM draws WHERE pool = ? AND held_tokens > 0",
        )?;
        let draws = select
            .query_map([pool], |row| Ok((row.get(0)?, from_json(row, 1)?, row.get(2)?, row.get(3)?)))?;
        for (run, mut used, money, tokens) in draws.collect::<Result<Vec<(String, Usage, i64, i64)>, _>>()? {
            if RunId::parse(&run).map(|run| self.holder(&run)).transpose()?.flatten().is_none() {
                (used.money, used.tokens) =
                    (used.money + Money(money as u64), used.tokens.saturating_add(tokens as u64));
                self.db.execute(
                    "INSERT OR REPLACE INTO draws VALUES (?, ?, ?, 0, 0)",
                    (pool, run, to_json(&used)),
                )?;
            }
        }
        Ok(())
    }

    pub fn budgets(&self) -> Result<Vec<Pool>, Error> {
        let mut select =
            self.db.prepare("SELECT name FROM pools WHERE name NOT LIKE 'run/%' ORDER BY name")?;
        let names = select.query_map((), |row| row.get(0))?.collect::<Result<Vec<String>, _>>()?;
        names.into_iter().filter_map(|name| self.pool(&PoolId::Named(name), None).transpose()).collect()
    }

    /// What `asker` has reserved is left out, since its next step settles that.
    pub fn pool(&self, id: &PoolId, asker: Option<&RunId>) -> Result<Option<Pool>, Error> {
        let name = id.to_string();
        let Some((limits, used)) = self.totals(&name)? else { return Ok(None) };
        let (held, lost) = Default::default();
        let mut pool = Pool { id: id.clone(), limits, used, held, lost };
        let mut select = self.db.prepare_cached(
            "SELECT run, held_money, held_tokens FROM draws INDEXED BY draws_in_flight WHERE pool = ? AND held_tokens > 0",
        )?;
        let mut rows = select.query([&name])?;
        while let Some(row) = rows.next()? {
            let Some(run) = RunId::parse(&row.get::<_, String>(0)?).filter(|run| Some(run) != asker) else {
                continue;
            };
            let sum = if self.holder(&run)?.is_some() { &mut pool.held } else { &mut pool.lost };
            sum.money = sum.money + Money(row.get::<_, i64>(1)? as u64);
            sum.tokens = sum.tokens.saturating_add(row.get::<_, i64>(2)? as u64);
        }
        Ok(Some(pool))
    }

    /// Brings each of the run's pools up to `task`, within the caller's transaction.
    pub(crate) fn draw(&self, run: &RunId, task: &Task) -> Result<(), Error> {
        for id in &task.terms.pools {
            self.draw_on(&id.to_string(), None, run, task)?;
        }
        if task.children.is_empty() {
            return Ok(());
        }
        self.draw_on(&PoolId::Root(run.clone()).to_string(), Some(task.family_limits()), run, task)
    }

    fn draw_on(&self, pool: &str, own_limits: Option<Limits>, run: &RunId, task: &Task) -> Result<(), Error> {
        let (limits, used) = match (own_limits, self.totals(pool)?) {
            (Some(limits), known) => (limits, known.unwrap_or_default().1),
            (None, Some(known)) => known,
            (None, None) => return Ok(()),
        };
        let mut select = self.db.prepare_cached("SELECT used FROM draws WHERE pool = ? AND run = ?")?;
        let before = select.query_row((pool, run.as_str()), |row| from_json(row, 0)).optional()?;
        self.put_pool(pool, &limits, &used.redrawn(&before.unwrap_or_default(), &task.usage))?;
        let Reservation { money, tokens } = task.reserved();
        let clamp = |count: u64| i64::try_from(count).unwrap_or(i64::MAX);
        let row = (pool, run.as_str(), to_json(&task.usage), clamp(money.0), clamp(tokens));
        self.db.prepare_cached("INSERT OR REPLACE INTO draws VALUES (?, ?, ?, ?, ?)")?.execute(row)?;
        Ok(())
    }

    fn totals(&self, pool: &str) -> Result<Option<(Limits, Usage)>, Error> {
        let mut select = self.db.prepare_cached("SELECT limits, used FROM pools WHERE name = ?")?;
        Ok(select.query_row([pool], |row| Ok((from_json(row, 0)?, from_json(row, 1)?))).optional()?)
    }

    fn put_pool(&self, pool: &str, limits: &Limits, used: &Usage) -> Result<(), Error> {
        let mut insert = self.db.prepare_cached("INSERT OR REPLACE INTO pools VALUES (?, ?, ?)")?;
        Ok(insert.execute((pool, to_json(limits), to_json(used))).map(drop)?)
    }
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("limits and usage have a JSON form")
}

fn from_json<T: DeserializeOwned>(row: &rusqlite::Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into())
    })
}
