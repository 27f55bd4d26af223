//! Counts, for each stored artifact, the families that still need it.
//!
//! A large home has more artifacts than fit in memory, so the counts are kept in a temporary database.

use provost_core::{Digest, ErrorCode, Problem};
use rusqlite::{Connection, Params, params};

use crate::home::Home;

const SCHEMA: &str = "PRAGMA journal_mode = OFF; PRAGMA cache_size = -16384;
    CREATE TABLE stored (digest TEXT PRIMARY KEY, bytes INTEGER, holders INTEGER) WITHOUT ROWID;
    CREATE TABLE names (owner TEXT, digest TEXT, is_lasting INTEGER, is_held INTEGER, PRIMARY KEY (owner, digest)) WITHOUT ROWID;
    CREATE TRIGGER added AFTER INSERT ON names
        BEGIN UPDATE stored SET holders = holders + new.is_held WHERE digest = new.digest; END;
    CREATE TRIGGER changed AFTER UPDATE ON names
        BEGIN UPDATE stored SET holders = holders + new.is_held - old.is_held WHERE digest = new.digest; END;
    CREATE TRIGGER removed AFTER DELETE ON names
        BEGIN UPDATE stored SET holders = holders - old.is_held WHERE digest = old.digest; END;
    BEGIN";
/// The artifacts that some owner has let go and none holds. One that nobody names may be about to be named.
const UNNEEDED: &str =
    "FROM stored WHERE holders = 0 AND digest IN (SELECT digest FROM names WHERE NOT is_held)";

/// An owner is a family, by the id of its root, or another part of the home that names artifacts.
pub(super) struct References(Connection);

impl References {
    /// Takes stock of what is stored. Content that arrives later is left alone. A full disk has room for no file.
    pub(super) fn new(home: &Home, is_disk_full: bool) -> Result<Self, Problem> {
        let this = Self(Connection::open(if is_disk_full { ":memory:" } else { "" }).map_err(problem)?);
        // Sorting would otherwise spill into files.
        let sorting = if is_disk_full { "PRAGMA temp_store = MEMORY;" } else { "" };
        this.0.execute_batch(&format!("{sorting}{SCHEMA}")).map_err(problem)?;
        home.journal.artifacts().each_stored(|digest, bytes| {
            this.put(
                "INSERT OR IGNORE INTO stored VALUES (?1, ?2, 0)",
                params![digest.to_string(), bytes as i64],
            )
        })?;
        Ok(this)
    }

    /// Replaces what `owner` names, and holds it all. A name that is marked true outlasts the owner's collection.
    pub(super) fn set(
        &self,
        owner: &str,
        names: impl IntoIterator<Item = (Digest, bool)>,
    ) -> Result<(), Problem> {
        self.put("DELETE FROM names WHERE owner = ?1", [owner])?;
        let sql = "INSERT OR IGNORE INTO names SELECT ?1, digest, ?3, 1 FROM stored WHERE digest = ?2";
        names.into_iter().try_for_each(|(digest, is_lasting)| {
            self.put(sql, params![owner, digest.to_string(), is_lasting])
        })
    }

    /// Has `owner` hold its names that are not lasting, or let them go.
    pub(super) fn hold(&self, owner: &str, is_held: bool) -> Result<(), Problem> {
        let sql = "UPDATE names SET is_held = ?2 WHERE owner = ?1 AND NOT is_lasting AND is_held != ?2";
        self.put(sql, params![owner, is_held])
    }

    /// The size of what `owner` names and nobody holds.
    pub(super) fn bytes_freed_by(&self, owner: &str) -> Result<u64, Problem> {
        let sql =
            "SELECT total(bytes) FROM names JOIN stored USING (digest) WHERE owner = ?1 AND holders = 0";
        self.0.query_row(sql, [owner], |row| row.get::<_, f64>(0)).map(|bytes| bytes as u64).map_err(problem)
    }

    /// How many artifacts are not needed, and their size.
    pub(super) fn count_unneeded(&self) -> Result<(usize, u64), Problem> {
        let read =
            |row: &rusqlite::Row<'_>| Ok((row.get::<_, i64>(0)? as usize, row.get::<_, f64>(1)? as u64));
        self.0.query_row(&format!("SELECT count(*), total(bytes) {UNNEEDED}"), (), read).map_err(problem)
    }

    /// At most `count` of the artifacts that are not needed, each with its size, largest first.
    pub(super) fn unneeded(&self, count: usize) -> Result<Vec<(Digest, u64)>, Problem> {
        let sql = format!("SELECT digest, bytes {UNNEEDED} ORDER BY bytes DESC LIMIT {count}");
        let read = |row: &rusqlite::Row<'_>| {
            let digest = row.get_ref(0)?.as_str()?.parse().expect("only digests are stored here");
            Ok((digest, row.get::<_, i64>(1)? as u64))
        };
        self.0.prepare(&sql).and_then(|mut query| query.query_map((), read)?.collect()).map_err(problem)
    }

    /// Takes an artifact out of the stock, once it has been dealt with.
    pub(super) fn forget(&self, digest: Digest) -> Result<(), Problem> {
        self.put("DELETE FROM stored WHERE digest = ?1", [digest.to_string()])
    }

    fn put(&self, sql: &str, values: impl Params) -> Result<(), Problem> {
        self.0
            .prepare_cached(sql)
            .and_then(|mut statement| statement.execute(values))
            .map(drop)
            .map_err(problem)
    }
}

fn problem(error: rusqlite::Error) -> Problem {
    let hint = "make room in the folder for temporary files, or name another in TMPDIR";
    Problem::new(
        ErrorCode::FileError,
        format!("the list of the home's artifacts could not be kept: {error}"),
        hint,
    )
}
