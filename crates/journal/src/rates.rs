//! Rate control: one queue for each provider, shared by every process of a home, and served in order.
//!
//! It is no part of the record, so it is never synced, and a home keeps it in a database of its own.

use std::{fs, path::Path, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Scope, Stores,
    database::Db,
    lease::Holder,
    random,
    sqlite::{Sqlite, take_turn},
    value::{to_json, values},
};

const SCHEMA: &str = "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS tickets (id INTEGER PRIMARY KEY AUTOINCREMENT, provider TEXT NOT NULL, holder TEXT NOT NULL,
        tokens INTEGER NOT NULL, admitted INTEGER NOT NULL, expires_ms INTEGER NOT NULL) STRICT;
    CREATE TABLE IF NOT EXISTS sent (ticket INTEGER PRIMARY KEY, provider TEXT NOT NULL, at_ms INTEGER NOT NULL,
        tokens INTEGER NOT NULL) STRICT;
    CREATE INDEX IF NOT EXISTS sent_by_time ON sent (at_ms);
    CREATE TABLE IF NOT EXISTS providers (provider TEXT PRIMARY KEY, learnt TEXT NOT NULL) STRICT;";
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table, such as { requests = 50, concurrency = 4 }")]
pub struct RateLimits {
    /// Requests in a minute
    pub requests: Option<std::num::NonZeroU32>,
    /// Tokens in a minute
    pub tokens: Option<std::num::NonZeroU32>,
    /// Calls at a time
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

#[derive(Default)]
struct Others {
    in_flight: i64,
    ahead: i64,
    tokens_ahead: i64,
}

/// The queues of calls to providers. Each `now_ms` that its methods are given is this machine's time.
pub struct Rates {
    db: Db,
    holder: String,
    /// How far the database's clock, which the queues go by, is ahead of this machine's.
    skew_ms: i64,
}

fn own_database(home: &Path) -> Result<Db, Error> {
    let dir = home.join("rates");
    crate::create_private_dir(&dir)?;
    let (_turn, open) = (take_turn(&dir)?, || Sqlite::open(&dir.join("queues.sqlite"), SCHEMA));
    // A power cut can ruin a file that is never synced, and nothing in it is worth keeping then.
    let sqlite = open().or_else(|_| {
        fs::read_dir(&dir)
            .into_iter()
            .flatten()
            .flatten()
            .for_each(|file| drop(fs::remove_file(file.path())));
        open()
    })?;
    Ok(Db::local(sqlite))
}

impl Rates {
    /// Opens the queues of the fleet that has `stores`, or else those of the home in `dir`.
    pub(crate) fn open(dir: &Path, stores: Option<&dyn Stores>) -> Result<Self, Error> {
        let holder = to_json(&Holder::this_process());
        let Some(stores) = stores else { return Ok(Self { db: own_database(dir)?, holder, skew_ms: 0 }) };
        let db = Db::shared(stores.session());
        let skew_ms =
            db.one::<i64>("SELECT now_ms()", values![])?.map_or(0, |theirs| theirs - crate::now_ms());
        Ok(Self { db, holder, skew_ms })
    }

    /// Joins the queue, for a call of about `tokens`.
    pub fn queue(&self, provider: &str, tokens: u64, now_ms: i64) -> Result<Ticket, Error> {
        let (tokens, expires_ms) = (tokens.min(u32::MAX.into()) as i64, expiry(now_ms + self.skew_ms));
        let sql = "INSERT INTO tickets (provider, holder, tokens, admitted, expires_ms)
            VALUES (?1, ?2, ?3, 0, ?4) RETURNING id";
        // If it is sent twice, the spare ticket lapses.
        let id = self.db.one(sql, values![provider, &self.holder, tokens, expires_ms])?.unwrap_or_default();
        Ok(Ticket { id, provider: provider.into(), tokens })
    }

    /// Does `work` with what is known of the ticket's provider, while nobody else changes that.
    fn in_turn<T>(&self, ticket: &Ticket, work: impl Fn(Learnt) -> Result<T, Error>) -> Result<T, Error> {
        self.db.write(Scope::Unsynced, || {
            self.db.lock(&format!("provider {}", ticket.provider))?;
            let sql = "SELECT learnt FROM providers WHERE provider = ?1";
            let text = self.db.one::<String>(sql, values![&ticket.provider])?;
            work(text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default())
        })
    }

    pub fn admit(&self, ticket: &Ticket, limits: RateLimits, now_ms: i64) -> Result<Admission, Error> {
        let (provider, now_ms) = (&ticket.provider, now_ms + self.skew_ms);
        self.in_turn(ticket, |known| {
            let obstacle = self.obstacle(ticket, limits, known, now_ms)?;
            self.put(ticket, obstacle.is_none(), now_ms)?;
            if let Some(obstacle) = obstacle {
                return Ok(Admission::Wait(obstacle));
            }
            let sql = "DELETE FROM sent WHERE provider = ?1 AND at_ms <= ?2";
            self.db.put(sql, values![provider, now_ms - MINUTE_MS])?;
            let sql =
                "INSERT INTO sent VALUES (?1, ?2, ?3, ?4) ON CONFLICT (ticket) DO UPDATE SET at_ms = ?3";
            self.db.put(sql, values![ticket.id, provider, now_ms, ticket.tokens])?;
            let less =
                |(left, until): (i64, i64), taken| (if until > now_ms { left - taken } else { left }, until);
            let (requests, tokens) = (less(known.requests, 1), less(known.tokens, ticket.tokens));
            self.learn(provider, known, Learnt { requests, tokens, ..known }).map(|()| Admission::Now)
        })
    }

    /// Keeps the lease of a call in flight.
    pub fn renew(&self, ticket: &Ticket, now_ms: i64) -> Result<(), Error> {
        self.put(ticket, true, now_ms + self.skew_ms)
    }

    pub fn finish(&self, ticket: Ticket, finish: Finish, now_ms: i64) -> Result<(), Error> {
        let (now_ms, count) = (now_ms + self.skew_ms, |count: u64| count.min(u32::MAX.into()) as i64);
        let after = |wait: Duration| now_ms + wait.as_millis().min(MAX_PAUSE_MS as u128) as i64;
        let told = |left: Option<(u64, Duration)>| left.map(|(left, reset)| (count(left), after(reset)));
        self.in_turn(&ticket, |known| {
            self.db.put("DELETE FROM tickets WHERE id = ?1", values![ticket.id])?;
            if let Some(tokens) = finish.tokens {
                self.db.put(
                    "UPDATE sent SET tokens = ?1 WHERE ticket = ?2",
                    values![count(tokens), ticket.id],
                )?;
            }
            let mut now = Learnt {
                requests: told(finish.requests_left).unwrap_or(known.requests),
                tokens: told(finish.tokens_left).unwrap_or(known.tokens),
                ..known
            };
            if finish.was_refused {
                now.not_before_ms =
                    known.not_before_ms.max(finish.retry_after.map_or(now_ms + USUAL_PAUSE_MS, after));
                let others = self.others(&ticket, now_ms)?.in_flight;
                let narrowest = if known.width.1 > now_ms { known.width.0.min(others) } else { others };
                now.width = (narrowest.max(1), now_ms + WIDTH_MEMORY_MS);
            }
            self.learn(&ticket.provider, known, now)
        })
    }

    /// A call goes once there is room for it and for all ahead of it, so that it takes no one's turn and need not
    /// wait for them to ask again.
    fn obstacle(
        &self,
        ticket: &Ticket,
        limits: RateLimits,
        known: Learnt,
        now_ms: i64,
    ) -> Result<Option<&'static str>, Error> {
        let is_known = [known.width, known.requests, known.tokens].iter().any(|(_, until)| *until > now_ms);
        if now_ms < known.not_before_ms {
            return Ok(Some("the provider asked for a pause"));
        } else if limits == RateLimits::default() && !is_known {
            return Ok(None);
        }
        let others = self.others(ticket, now_ms)?;
        let sql = "SELECT count(*), CAST(coalesce(sum(tokens), 0) AS BIGINT) FROM sent
            WHERE provider = ?1 AND at_ms > ?2";
        let (requests, tokens): (i64, i64) = match limits.requests.or(limits.tokens) {
            Some(_) => self.db.one(sql, values![&ticket.provider, now_ms - MINUTE_MS])?.unwrap_or_default(),
            None => (0, 0),
        };
        let is_over = |limit: Option<std::num::NonZeroU32>, needed| {
            limit.is_some_and(|most| needed > i64::from(most.get()))
        };
        let is_short = |(left, until): (i64, i64), needed| until > now_ms && needed > left;
        let against = |calls: i64, size: i64| {
            let at_once = others.in_flight + calls;
            let obstacles = [
                (
                    is_short(known.requests, calls) || is_short(known.tokens, size),
                    "the provider's rate limit is used up",
                ),
                (is_over(limits.requests, requests + calls), "the minute's requests are used up"),
                // A call that is larger than a whole minute's tokens goes alone.
                (
                    requests + calls > 1 && is_over(limits.tokens, tokens + size),
                    "the minute's tokens are used up",
                ),
                (
                    is_over(limits.concurrency, at_once) || is_short(known.width, at_once),
                    "other calls are in flight",
                ),
            ];
            obstacles.into_iter().find(|(holds, _)| *holds).map(|(_, what)| what)
        };
        let with_those_ahead = against(others.ahead + 1, others.tokens_ahead + ticket.tokens);
        Ok(against(1, ticket.tokens).or(with_those_ahead.map(|_| "other calls are ahead in the queue")))
    }

    /// Counts the other tickets, and removes those whose holder is dead or silent.
    fn others(&self, ticket: &Ticket, now_ms: i64) -> Result<Others, Error> {
        let sql =
            "SELECT id, holder, admitted, tokens, expires_ms FROM tickets WHERE provider = ?1 AND id != ?2";
        let tickets =
            self.db.all::<(i64, String, i64, i64, i64)>(sql, values![&ticket.provider, ticket.id])?;
        let mut others = Others::default();
        for (id, holder, admitted, tokens, expires_ms) in tickets {
            if expires_ms <= now_ms
                || (holder != self.holder && Holder::living(&holder, self.db.is_shared).is_none())
            {
                self.db.put("DELETE FROM tickets WHERE id = ?1", values![id])?;
            } else if admitted != 0 {
                others.in_flight += 1;
            } else if id < ticket.id {
                (others.ahead, others.tokens_ahead) = (others.ahead + 1, others.tokens_ahead + tokens);
            }
        }
        Ok(others)
    }

    /// One that had lapsed gets its place back.
    fn put(&self, ticket: &Ticket, admitted: bool, now_ms: i64) -> Result<(), Error> {
        self.db.put(
            "INSERT INTO tickets VALUES (?1, ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT (id) DO UPDATE SET admitted = ?5, expires_ms = ?6",
            values![ticket.id, &ticket.provider, &self.holder, ticket.tokens, admitted, expiry(now_ms)],
        )
    }

    fn learn(&self, provider: &str, known: Learnt, now: Learnt) -> Result<(), Error> {
        if now == known {
            return Ok(());
        }
        let sql = "INSERT INTO providers VALUES (?1, ?2) ON CONFLICT (provider) DO UPDATE SET learnt = ?2";
        self.db.put(sql, values![provider, to_json(&now)])
    }
}

fn expiry(now_ms: i64) -> i64 {
    now_ms + LEASE_MS + LEASE_MS * i64::from(random::<1>()[0]) / 1024
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(dir: &Path) -> Rates {
        Rates::open(dir, None).unwrap()
    }

    fn limits(text: &str) -> RateLimits {
        serde_json::from_str(text).unwrap()
    }

    fn goes(rates: &Rates, ticket: &Ticket, limits: RateLimits, now_ms: i64) -> bool {
        rates.admit(ticket, limits, now_ms).unwrap() == Admission::Now
    }

    #[test]
    fn a_queue_is_served_in_order_across_connections_and_a_silent_holder_loses_its_place() {
        let dir = tempfile::tempdir().unwrap();
        let (one, other) = (open(dir.path()), open(dir.path()));
        let narrow = limits(r#"{"concurrency": 1}"#);
        let [first, second, third] = [&one, &other, &one].map(|rates| rates.queue("p", 1, 0).unwrap());
        assert!(goes(&one, &first, narrow, 0) && !goes(&other, &second, narrow, 0));
        assert!(goes(&other, &other.queue("elsewhere", 1, 0).unwrap(), narrow, 0));
        one.finish(first, Finish::default(), 1).unwrap();
        assert!(!goes(&one, &third, narrow, 2) && goes(&other, &second, narrow, 2));
        assert!(!goes(&one, &third, narrow, LEASE_MS) && goes(&one, &third, narrow, 2 * LEASE_MS));
    }

    #[test]
    fn a_call_passes_those_ahead_only_if_there_is_room_for_them_too() {
        for (limit, third_goes) in [
            ("{}", true),
            (r#"{"concurrency": 2}"#, false),
            (r#"{"requests": 2}"#, false),
            (r#"{"tokens": 25}"#, false),
        ] {
            let dir = tempfile::tempdir().unwrap();
            let (rates, limit) = (open(dir.path()), limits(limit));
            let [first, second, third] = [(); 3].map(|()| rates.queue("p", 10, 0).unwrap());
            let went = [&third, &second, &first].map(|ticket| goes(&rates, ticket, limit, 0));
            assert_eq!(went, [third_goes, true, true], "{limit:?}");
        }
    }

    #[test]
    fn a_minute_holds_so_many_requests_and_tokens_as_settled() {
        let dir = tempfile::tempdir().unwrap();
        let (rates, both) = (open(dir.path()), limits(r#"{"requests": 2, "tokens": 100}"#));
        let [huge, next, last] = [500, 60, 1].map(|tokens| rates.queue("p", tokens, 0).unwrap());
        assert!(goes(&rates, &huge, both, 0) && !goes(&rates, &next, both, 1));
        rates.finish(huge, Finish { tokens: Some(40), ..Finish::default() }, 2).unwrap();
        assert!(goes(&rates, &next, both, 3) && !goes(&rates, &last, both, MINUTE_MS - 1));
        assert!(goes(&rates, &last, both, MINUTE_MS));
    }

    #[test]
    fn one_callers_refusal_or_rate_headers_hold_back_all() {
        let dir = tempfile::tempdir().unwrap();
        let (rates, none) = (open(dir.path()), RateLimits::default());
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
