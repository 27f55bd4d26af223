//! Rate control: one queue for each provider, shared by every process of a home, and served in order.
//!
//! It is no part of the record, so it has a database of its own that is never synced.

use std::{fs, path::Path, time::Duration};

use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};
use serde::{Deserialize, Serialize};

use crate::{Error, lease::Holder, random};

const SCHEMA: &str = "PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS tickets (id INTEGER PRIMARY KEY AUTOINCREMENT, provider TEXT NOT NULL, holder TEXT NOT NULL,
        tokens INTEGER NOT NULL, admitted INTEGER NOT NULL, expires_ms INTEGER NOT NULL) STRICT;
    CREATE TABLE IF NOT EXISTS sent (ticket INTEGER PRIMARY KEY, provider TEXT NOT NULL, at_ms INTEGER NOT NULL,
        tokens INTEGER NOT NULL) STRICT;
    CREATE INDEX IF NOT EXISTS sent_by_time ON sent (at_ms);
    CREATE TABLE IF NOT EXISTS providers (provider TEXT PRIMARY KEY, learnt TEXT NOT NULL) STRICT;";
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);
const MINUTE_MS: i64 = 60_000;
/// A ticket that is not renewed lapses after this long and up to a quarter more, so that those of a
/// frozen process do not all lapse at once.
const LEASE_MS: i64 = 20_000;
/// How long a number of calls at which the provider refused one stays the most that are made at once.
const WIDTH_MEMORY_MS: i64 = 5 * MINUTE_MS;
/// How long everyone waits after a refusal that does not say, and at most whatever a header says.
const USUAL_PAUSE_MS: i64 = 500;
const MAX_PAUSE_MS: i64 = 10 * MINUTE_MS;

/// What the operator says that a provider allows. The first two are for a minute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, such as { requests = 50, concurrency = 4 }")]
pub struct RateLimits {
    pub requests: Option<std::num::NonZeroU32>,
    pub tokens: Option<std::num::NonZeroU32>,
    pub concurrency: Option<std::num::NonZeroU32>,
}

/// A place in a provider's queue, and then a call in flight.
#[derive(Debug)]
pub struct Ticket {
    id: i64,
    provider: String,
    tokens: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Now,
    /// Ask again soon. The text says what is in the way.
    Wait(&'static str),
}

/// What the provider said at the end of a call. Each pair is how many are left, and when there are more.
#[derive(Clone, Copy, Debug, Default)]
pub struct Finish {
    pub tokens: Option<u64>,
    pub was_refused: bool,
    pub retry_after: Option<Duration>,
    pub requests_left: Option<(u64, Duration)>,
    pub tokens_left: Option<(u64, Duration)>,
}

/// What a provider's replies have shown. Each pair is a count, and the time until which it holds.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Learnt {
    not_before_ms: i64,
    width: (i64, i64),
    requests: (i64, i64),
    tokens: (i64, i64),
}

pub struct Rates {
    db: Connection,
    holder: String,
}

impl Rates {
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let dir = dir.join("rates");
        crate::create_private_dir(&dir)?;
        // Changing the journal mode does not wait for other processes, so they take turns here.
        let _turn =
            fs::File::open(&dir).and_then(|dir| dir.lock().map(|()| dir)).map_err(Error::file(&dir))?;
        let open = || {
            let db = Connection::open(dir.join("queues.sqlite"))?;
            db.busy_timeout(BUSY_TIMEOUT)?;
            db.execute_batch("PRAGMA synchronous = OFF")?;
            db.execute_batch(SCHEMA).map(|()| db)
        };
        // A power cut can ruin a file that is never synced, and nothing in it is worth keeping then.
        let db = open().or_else(|_| {
            fs::read_dir(&dir)
                .into_iter()
                .flatten()
                .flatten()
                .for_each(|file| drop(fs::remove_file(file.path())));
            open()
        })?;
        Ok(Self {
            db,
            holder: serde_json::to_string(&Holder::this_process()).expect("a holder has a JSON form"),
        })
    }

    /// Joins the queue, for a call of about `tokens`.
    pub fn queue(&self, provider: &str, tokens: u64, now_ms: i64) -> Result<Ticket, Error> {
        let tokens = tokens.min(u32::MAX.into()) as i64;
        let mut insert = self.db.prepare_cached("INSERT INTO tickets VALUES (NULL, ?, ?, ?, 0, ?)")?;
        let id = insert.insert((provider, &self.holder, tokens, expiry(now_ms)))?;
        Ok(Ticket { id, provider: provider.into(), tokens })
    }

    pub fn admit(&self, ticket: &Ticket, limits: RateLimits, now_ms: i64) -> Result<Admission, Error> {
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        let known = self.learnt(&ticket.provider)?;
        let obstacle = self.obstacle(ticket, limits, known, now_ms)?;
        self.put(ticket, obstacle.is_none(), now_ms)?;
        if obstacle.is_none() {
            self.db.prepare_cached("DELETE FROM sent WHERE at_ms <= ?")?.execute([now_ms - MINUTE_MS])?;
            let row = (ticket.id, &ticket.provider, now_ms, ticket.tokens);
            self.db.prepare_cached("INSERT OR REPLACE INTO sent VALUES (?, ?, ?, ?)")?.execute(row)?;
            let less =
                |(left, until): (i64, i64), taken| (if until > now_ms { left - taken } else { left }, until);
            let now = Learnt {
                requests: less(known.requests, 1),
                tokens: less(known.tokens, ticket.tokens),
                ..known
            };
            self.learn(&ticket.provider, known, now)?;
        }
        transaction.commit()?;
        Ok(obstacle.map_or(Admission::Now, Admission::Wait))
    }

    /// Keeps the lease of a call in flight.
    pub fn renew(&self, ticket: &Ticket, now_ms: i64) -> Result<(), Error> {
        self.put(ticket, true, now_ms)
    }

    pub fn finish(&self, ticket: Ticket, finish: Finish, now_ms: i64) -> Result<(), Error> {
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        self.db.prepare_cached("DELETE FROM tickets WHERE id = ?")?.execute([ticket.id])?;
        let count = |count: u64| count.min(u32::MAX.into()) as i64;
        if let Some(tokens) = finish.tokens {
            self.db
                .prepare_cached("UPDATE sent SET tokens = ? WHERE ticket = ?")?
                .execute((count(tokens), ticket.id))?;
        }
        let after = |wait: Duration| now_ms + wait.as_millis().min(MAX_PAUSE_MS as u128) as i64;
        let known = self.learnt(&ticket.provider)?;
        let told = |left: Option<(u64, Duration)>| left.map(|(left, reset)| (count(left), after(reset)));
        let mut now = Learnt {
            requests: told(finish.requests_left).unwrap_or(known.requests),
            tokens: told(finish.tokens_left).unwrap_or(known.tokens),
            ..known
        };
        if finish.was_refused {
            now.not_before_ms =
                known.not_before_ms.max(finish.retry_after.map_or(now_ms + USUAL_PAUSE_MS, after));
            let (_, others) = self.ahead_and_in_flight(&ticket, now_ms)?;
            let narrowest = if known.width.1 > now_ms { known.width.0.min(others) } else { others };
            now.width = (narrowest.max(1), now_ms + WIDTH_MEMORY_MS);
        }
        self.learn(&ticket.provider, known, now)?;
        Ok(transaction.commit()?)
    }

    fn obstacle(
        &self,
        ticket: &Ticket,
        limits: RateLimits,
        known: Learnt,
        now_ms: i64,
    ) -> Result<Option<&'static str>, Error> {
        let (ahead, in_flight) = self.ahead_and_in_flight(ticket, now_ms)?;
        let (requests, tokens): (i64, i64) = match limits.requests.or(limits.tokens) {
            Some(_) => self
                .db
                .prepare_cached(
                    "SELECT count(*), coalesce(sum(tokens), 0) FROM sent WHERE provider = ? AND at_ms > ?",
                )?
                .query_row((&ticket.provider, now_ms - MINUTE_MS), |row| Ok((row.get(0)?, row.get(1)?)))?,
            None => (0, 0),
        };
        let is_over = |limit: Option<std::num::NonZeroU32>, needed| {
            limit.is_some_and(|most| needed > i64::from(most.get()))
        };
        let is_short = |(left, until): (i64, i64), needed| until > now_ms && needed > left;
        let obstacles = [
            (now_ms < known.not_before_ms, "the provider asked for a pause"),
            (
                is_short(known.requests, 1) || is_short(known.tokens, ticket.tokens),
                "the provider's rate limit is used up",
            ),
            (is_over(limits.requests, requests + 1), "the minute's requests are used up"),
            // A call that is larger than a whole minute's tokens goes alone.
            (
                requests > 0 && is_over(limits.tokens, tokens + ticket.tokens),
                "the minute's tokens are used up",
            ),
            (
                is_over(limits.concurrency, in_flight + 1) || is_short(known.width, in_flight + 1),
                "other calls are in flight",
            ),
            (ahead > 0, "other calls are ahead in the queue"),
        ];
        Ok(obstacles.into_iter().find(|(holds, _)| *holds).map(|(_, what)| what))
    }

    /// Counts the other tickets, and removes those whose holder is dead or silent.
    fn ahead_and_in_flight(&self, ticket: &Ticket, now_ms: i64) -> Result<(i64, i64), Error> {
        let sql = "SELECT id, holder, admitted, expires_ms FROM tickets WHERE provider = ? AND id != ?";
        let mut select = self.db.prepare_cached(sql)?;
        let rows = select.query_map((&ticket.provider, ticket.id), |row| row.try_into())?;
        let (mut ahead, mut in_flight) = (0, 0);
        for (id, holder, admitted, expires_ms) in
            rows.collect::<Result<Vec<(i64, String, bool, i64)>, _>>()?
        {
            let is_dead = || serde_json::from_str::<Holder>(&holder).is_ok_and(|holder| holder.is_dead());
            if expires_ms <= now_ms || (holder != self.holder && is_dead()) {
                self.db.execute("DELETE FROM tickets WHERE id = ?", [id])?;
            } else {
                (ahead, in_flight) =
                    (ahead + i64::from(!admitted && id < ticket.id), in_flight + i64::from(admitted));
            }
        }
        Ok((ahead, in_flight))
    }

    /// One that had lapsed gets its place back.
    fn put(&self, ticket: &Ticket, admitted: bool, now_ms: i64) -> Result<(), Error> {
        let row = (ticket.id, &ticket.provider, &self.holder, ticket.tokens, admitted, expiry(now_ms));
        Ok(self
            .db
            .prepare_cached("INSERT OR REPLACE INTO tickets VALUES (?, ?, ?, ?, ?, ?)")?
            .execute(row)
            .map(drop)?)
    }

    fn learnt(&self, provider: &str) -> Result<Learnt, Error> {
        let mut select = self.db.prepare_cached("SELECT learnt FROM providers WHERE provider = ?")?;
        let text: Option<String> = select.query_row([provider], |row| row.get(0)).optional()?;
        Ok(text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default())
    }

    fn learn(&self, provider: &str, known: Learnt, now: Learnt) -> Result<(), Error> {
        if now != known {
            let text = serde_json::to_string(&now).expect("counts have a JSON form");
            self.db
                .prepare_cached("INSERT OR REPLACE INTO providers VALUES (?, ?)")?
                .execute((provider, text))?;
        }
        Ok(())
    }
}

fn expiry(now_ms: i64) -> i64 {
    now_ms + LEASE_MS + LEASE_MS * i64::from(random::<1>()[0]) / 1024
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(text: &str) -> RateLimits {
        serde_json::from_str(text).unwrap()
    }

    fn goes(rates: &Rates, ticket: &Ticket, limits: RateLimits, now_ms: i64) -> bool {
        rates.admit(ticket, limits, now_ms).unwrap() == Admission::Now
    }

    #[test]
    fn a_queue_is_served_in_order_across_connections_and_a_silent_holder_loses_its_place() {
        let dir = tempfile::tempdir().unwrap();
        let (one, other) = (Rates::open(dir.path()).unwrap(), Rates::open(dir.path()).unwrap());
        let narrow = limits(r#"{"concurrency": 1}"#);
        let [first, second, third] = [&one, &other, &one].map(|rates| rates.queue("p", 1, 0).unwrap());
        assert!(goes(&one, &first, narrow, 0) && !goes(&other, &second, narrow, 0));
        assert!(goes(&other, &other.queue("elsewhere", 1, 0).unwrap(), narrow, 0));
        one.finish(first, Finish::default(), 1).unwrap();
        assert!(!goes(&one, &third, narrow, 2) && goes(&other, &second, narrow, 2));
        assert!(!goes(&one, &third, narrow, LEASE_MS) && goes(&one, &third, narrow, 2 * LEASE_MS));
    }

    #[test]
    fn a_minute_holds_so_many_requests_and_tokens_as_settled() {
        let dir = tempfile::tempdir().unwrap();
        let (rates, both) = (Rates::open(dir.path()).unwrap(), limits(r#"{"requests": 2, "tokens": 100}"#));
        let [huge, next, last] = [500, 60, 1].map(|tokens| rates.queue("p", tokens, 0).unwrap());
        assert!(goes(&rates, &huge, both, 0) && !goes(&rates, &next, both, 1));
        rates.finish(huge, Finish { tokens: Some(40), ..Finish::default() }, 2).unwrap();
        assert!(goes(&rates, &next, both, 3) && !goes(&rates, &last, both, MINUTE_MS - 1));
        assert!(goes(&rates, &last, both, MINUTE_MS));
    }

    #[test]
    fn one_callers_refusal_or_rate_headers_hold_back_all() {
        let dir = tempfile::tempdir().unwrap();
        let (rates, none) = (Rates::open(dir.path()).unwrap(), RateLimits::default());
        let [served, refused] = [(); 2].map(|()| rates.queue("p", 10, 0).unwrap());
        assert!(goes(&rates, &served, none, 0) && goes(&rates, &refused, none, 0));
        let retry_after = Some(Duration::from_secs(2));
        rates.finish(refused, Finish { was_refused: true, retry_after, ..Finish::default() }, 0).unwrap();
        let next = rates.queue("p", 10, 0).unwrap();
        assert_eq!(
            rates.admit(&next, none, 1999).unwrap(),
            Admission::Wait("the provider asked for a pause")
        );
        assert_eq!(rates.admit(&next, none, 2000).unwrap(), Admission::Wait("other calls are in flight"));
        let tokens_left = Some((9, Duration::from_secs(1)));
        rates.finish(served, Finish { tokens_left, ..Finish::default() }, 2000).unwrap();
        assert!(!goes(&rates, &next, none, 2999) && goes(&rates, &next, none, 3000));
    }
}
