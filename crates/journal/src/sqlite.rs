//! The embedded database: one file on a local disk, with one writer at a time.

use std::{fs, path::Path, time::Duration};

use rusqlite::{
    Connection, ErrorCode, params_from_iter,
    types::{Value as Stored, ValueRef},
};

use crate::{Database, Error, Mark, Row, Scope, Value, value::FromRow};

/// How long a write waits for another process's transaction.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);
/// How long emptying the log waits for readers. Every run waits with it.
const READERS_PATIENCE: Duration = Duration::from_secs(2);
/// More than the journal has statements.
const CACHED_STATEMENTS: usize = 128;

pub(crate) struct Sqlite(pub(crate) Connection);

impl Sqlite {
    /// `settings` are pragmas.
    pub(crate) fn open(path: &Path, settings: &str) -> Result<Self, Error> {
        let db = Connection::open(path)?;
        db.busy_timeout(BUSY_TIMEOUT)?;
        db.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        db.execute_batch(settings)?;
        Ok(Self(db))
    }
}

/// Changing the journal mode does not wait for other processes, so they take turns at a folder.
pub(crate) fn take_turn(dir: &Path) -> Result<fs::File, Error> {
    fs::File::open(dir).and_then(|dir| dir.lock().map(|()| dir)).map_err(Error::file(dir))
}

impl Database for Sqlite {
    fn query(&self, sql: &str, values: Vec<Value>) -> Result<Vec<Row>, Error> {
        let sql = sql.replace("now_ms()", "CAST(round(unixepoch('subsec') * 1000) AS INTEGER)");
        let mut statement = self.0.prepare_cached(&sql.replace("/*sqlite", "").replace("*/", ""))?;
        let columns = statement.column_count();
        let values = values.into_iter().map(|value| match value {
            Value::Null => Stored::Null,
            Value::Integer(number) => Stored::Integer(number),
            Value::Text(text) => Stored::Text(text),
            Value::Bytes(bytes) => Stored::Blob(bytes),
        });
        let read = |value: ValueRef<'_>| match value {
            ValueRef::Null | ValueRef::Real(_) => Value::Null,
            ValueRef::Integer(number) => Value::Integer(number),
            ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into()),
            ValueRef::Blob(bytes) => Value::Bytes(bytes.into()),
        };
        let rows = statement.query_map(params_from_iter(values), |row| {
            (0..columns).map(|column| row.get_ref(column).map(read)).collect()
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    fn put(&self, sql: &str, values: Vec<Value>) -> Result<(), Error> {
        self.query(sql, values).map(drop)
    }

    fn begin(&self, _: Scope) -> Result<(), Error> {
        self.put("BEGIN IMMEDIATE", Vec::new())
    }

    fn lock(&self, _: &str) -> Result<(), Error> {
        Ok(())
    }

    fn commit(&self) -> Result<(), Error> {
        self.put("COMMIT", Vec::new())
    }

    fn roll_back(&self) {
        // If this fails, so does the next `begin`, which reports it.
        let _ = self.put("ROLLBACK", Vec::new());
    }

    fn in_transaction(&self) -> bool {
        !self.0.is_autocommit()
    }

    /// Lines are never deleted, so their row numbers only grow.
    fn mark(&self) -> Result<Mark, Error> {
        let last = self.query("SELECT coalesce(max(rowid), 0) FROM lines", Vec::new())?.pop();
        Ok(Mark { since: i64::from_row(last.unwrap_or_default())?, version: 0 })
    }

    fn grown_since(&self, mark: Mark) -> Result<Vec<Row>, Error> {
        // The index would answer too, by reading all of itself.
        self.query("SELECT DISTINCT chain FROM lines NOT INDEXED WHERE rowid > ?1", vec![mark.since.into()])
    }

    fn compact(&self, is_idle: bool) -> Result<bool, Error> {
        // It would hold up every run, and a disk that is too full for it loses nothing but the space.
        if is_idle {
            let _ = self.0.execute_batch("VACUUM");
        }
        self.0.busy_timeout(READERS_PATIENCE)?;
        let is_blocked = self.0.query_row("PRAGMA wal_checkpoint(TRUNCATE)", (), |row| row.get::<_, bool>(0));
        self.0.busy_timeout(BUSY_TIMEOUT)?;
        Ok(!is_blocked?)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error() {
            // SQLite has a code of its own for a shared-memory file that cannot grow.
            Some(cause)
                if cause.code == ErrorCode::DiskFull
                    || cause.extended_code.get() == rusqlite::ffi::SQLITE_IOERR_SHMSIZE =>
            {
                Self::DiskFull
            }
            _ => Self::Database(error.to_string()),
        }
    }
}
