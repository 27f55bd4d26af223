//! The seam between the journal's rules and the database that keeps them.
//!
//! Every statement is written once, in what SQLite and PostgreSQL share, with three conventions: parameters are
//! `?1`, `?2` and so on, `now_ms()` is the database's clock, and `/*sqlite …*/` is a hint for SQLite alone.

use std::{cell::RefCell, collections::HashMap};

use crate::{
    Error,
    value::{FromRow, Row, Value},
};

/// How often a transaction that the database rolled back is begun again.
const MAX_TRIES: usize = 100;

/// What a transaction shares the database with. SQLite lets in one writer at a time, whatever this says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Other transactions, apart from the locks that it takes.
    Shared,
    /// No other transaction on the record.
    Alone,
    /// The write is no part of the record, so it waits for no write that is, and a crash may lose it.
    Unsynced,
}

/// One thread's session with a database.
///
/// Outside a transaction a statement may be carried out twice, so it must be harmless to repeat. Within one,
/// [`Error::RolledBack`] from any call means that nothing of the transaction was or will be committed.
pub trait Database: Send {
    fn query(&self, sql: &str, values: Vec<Value>) -> Result<Vec<Row>, Error>;
    /// A statement whose rows nobody needs. Within a transaction it may be sent with the next query or the commit.
    fn put(&self, sql: &str, values: Vec<Value>) -> Result<(), Error>;
    fn begin(&self, scope: Scope) -> Result<(), Error>;
    /// Keeps out other transactions that take `name`, until this one ends. Later statements see what they committed.
    fn lock(&self, name: &str) -> Result<(), Error>;
    fn commit(&self) -> Result<(), Error>;
    fn roll_back(&self);
    fn in_transaction(&self) -> bool;
    fn mark(&self) -> Result<Mark, Error>;
    /// The chains that have gained a line since `mark`, and perhaps others.
    fn grown_since(&self, mark: Mark) -> Result<Vec<Row>, Error>;
    /// Frees the space of what was deleted, thoroughly if no run is at work. Returns false if a copy may linger.
    fn compact(&self, is_idle: bool) -> Result<bool, Error>;
}

pub(crate) struct Db {
    pub(crate) session: Box<dyn Database>,
    /// True if the database is a fleet's, which processes on other machines use too.
    pub(crate) is_shared: bool,
    /// For each shape of line, the place of one that this connection has stored in full.
    pub(crate) templates: RefCell<HashMap<u64, u64>>,
}

/// Rolls back when it is dropped.
pub(crate) struct Transaction<'a>(&'a dyn Database);

impl Db {
    pub(crate) fn local(database: impl Database + 'static) -> Self {
        Self { session: Box::new(database), is_shared: false, templates: RefCell::default() }
    }

    pub(crate) fn shared(session: Box<dyn Database>) -> Self {
        Self { session, is_shared: true, templates: RefCell::default() }
    }

    pub(crate) fn all<T: FromRow>(&self, sql: &str, values: Vec<Value>) -> Result<Vec<T>, Error> {
        self.session.query(sql, values)?.into_iter().map(T::from_row).collect()
    }

    pub(crate) fn one<T: FromRow>(&self, sql: &str, values: Vec<Value>) -> Result<Option<T>, Error> {
        self.session.query(sql, values)?.into_iter().next().map(T::from_row).transpose()
    }

    pub(crate) fn any(&self, sql: &str, values: Vec<Value>) -> Result<bool, Error> {
        Ok(!self.session.query(sql, values)?.is_empty())
    }

    pub(crate) fn put(&self, sql: &str, values: Vec<Value>) -> Result<(), Error> {
        self.session.put(sql, values)
    }

    /// Takes a named lock. To avoid deadlock, locks are taken in this order: pools from the widest in, a run, the home.
    pub(crate) fn lock(&self, name: &str) -> Result<(), Error> {
        self.session.lock(name)
    }

    pub(crate) fn begin(&self, scope: Scope) -> Result<Transaction<'_>, Error> {
        self.session.begin(scope).map(|()| Transaction(&*self.session))
    }

    /// Does `work` in a transaction: the caller's if there is one, and else its own, until that is committed.
    pub(crate) fn write<T>(
        &self,
        scope: Scope,
        mut work: impl FnMut() -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.session.in_transaction() {
            return work();
        }
        let attempt = || {
            let (transaction, done) = (self.begin(scope)?, work()?);
            transaction.commit().map(|()| done)
        };
        until_kept(attempt, |error| matches!(error, Error::RolledBack(_)))
    }
}

/// Repeats `attempt` for as long as it fails only because its transaction was rolled back.
pub fn until_kept<T, E>(
    mut attempt: impl FnMut() -> Result<T, E>,
    was_rolled_back: impl Fn(&E) -> bool,
) -> Result<T, E> {
    for _ in 1..MAX_TRIES {
        match attempt() {
            Err(error) if was_rolled_back(&error) => {}
            ended => return ended,
        }
    }
    attempt()
}

impl Transaction<'_> {
    pub(crate) fn commit(self) -> Result<(), Error> {
        self.0.commit()
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if self.0.in_transaction() {
            self.0.roll_back();
        }
    }
}

/// How far the whole journal had got. Only the database that gave it knows what its numbers mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    pub since: i64,
    /// Tells apart two states that have the same `since`.
    pub version: i64,
}
