//! Moves a home's own journal into a fleet's empty stores. Every line keeps its bytes, so every signature holds.

use std::{fs, sync::Arc};

use serde::Serialize;

use crate::{
    Error, Journal, Row, Scope, Stores, Value, artifacts::FOLDER, create_private_dir, lines::HOME_CHAIN,
    open::FILE, removal::REDACTIONS, value::values,
};

/// Every table, with its columns and the order in which its rows go. Where a fleet's table counts its rows,
/// that order is the one in which they were made.
const TABLES: [(&str, &str, &str); 17] = [
    ("lines", "chain, seq, line", "rowid"),
    ("artifacts", "digest, bytes", "rowid"),
    ("leases", "run, fence, expires_ms, rivals", "run"),
    ("inbox", "run, message", "rowid"),
    ("runs", "run, repo, title, created_ms, parent", "rowid"),
    ("requests", "request, run", "request"),
    ("checkpoints", "run, count, state, signature", "rowid"),
    ("pools", "name, limits, used", "name"),
    ("draws", "pool, run, used, held_money, held_tokens", "pool || ' ' || run"),
    ("memories", "memory, repo, principal, note, source, status, created_ms, expires_ms", "rowid"),
    ("tokens", "token, run, expires_ms, revoked", "token"),
    ("bars", "run", "run"),
    ("pins", "tool, definition", "tool"),
    ("handovers", "handover", "rowid"),
    ("collected", "run, seq", "run"),
    ("removals", "digest, removed_ms, seq, is_back", "digest"),
    ("arrivals", "digest, stored_ms", "digest"),
];
/// How many rows are copied at once. An artifact's may have 256 KiB.
const PAGE_ROWS: usize = 256;
/// Where the old journal is kept, in the home's folder.
const KEPT: &str = "moved";

#[derive(Debug, Serialize)]
pub struct Moved {
    pub runs: usize,
    pub lines: u64,
    pub artifacts: usize,
    /// The folder that now holds the old journal.
    pub kept: std::path::PathBuf,
}

/// Shuts every other process out of `old` for as long as it is open. Refuses if one has it open, or if
/// the stores hold another record.
pub fn prepare_move(old: &Journal, stores: &Arc<dyn Stores>) -> Result<(), Error> {
    if old.dir.join(KEPT).join(FILE).exists() {
        return Err(Error::CannotMove {
            why: format!("{} holds the journal of an earlier move", old.dir.join(KEPT).display()),
            hint: "put that folder somewhere else, and try again",
        });
    }
    // In WAL mode every open connection holds a shared lock, even while it is idle.
    let alone =
        ["PRAGMA busy_timeout = 1000", "PRAGMA locking_mode = EXCLUSIVE", "BEGIN EXCLUSIVE", "COMMIT"];
    alone.iter().try_for_each(|sql| old.db.put(sql, values![])).map_err(|_| Error::CannotMove {
        why: "another process has its journal open".into(),
        hint: "let its runs stop, and end `provost serve` and any editor's agent",
    })?;
    has_arrived(old, &old.counterpart(stores)).map(drop)
}

/// True if the fleet already holds `old`, because an earlier migration committed and then crashed.
fn has_arrived(old: &Journal, new: &Journal) -> Result<bool, Error> {
    let own = old.home().0.head()?;
    if new.home().0.head()?.count == 0 {
        return Ok(false);
    } else if new.home().0.head_at(own.count)?.hash == own.hash {
        return Ok(true);
    }
    Err(Error::CannotMove {
        why: "the database holds another record, and two signed chains cannot become one".into(),
        hint: "move it into an empty database before any other home joins, or join from a new PROVOST_HOME",
    })
}

/// The fleet gets all of it or none. The old journal is set aside only once the new has been read back.
pub fn move_journal(old: Journal, stores: &Arc<dyn Stores>) -> Result<Moved, Error> {
    prepare_move(&old, stores)?;
    let new = old.counterpart(stores);
    if !has_arrived(&old, &new)? {
        for folder in [FOLDER, REDACTIONS] {
            for (name, _) in old.objects.list(folder)?.into_iter().filter(|(name, _)| !name.starts_with('.'))
            {
                let name = format!("{folder}/{name}");
                stores.upload(&name, &old.dir.join(&name))?;
            }
        }
        let copy = || if has_arrived(&old, &new)? { Ok(()) } else { copy_into(&old, &new) };
        new.db.write(Scope::Alone, copy)?;
    }
    let moved = compare(&old, &new)?;
    old.db.put("PRAGMA wal_checkpoint(TRUNCATE)", values![])?;
    let dir = old.dir.clone();
    drop(old);
    create_private_dir(&moved.kept)?;
    // The database goes first: while it is in place, the move is not over and needs the artifacts.
    for part in [FILE, FOLDER, REDACTIONS].into_iter().filter(|part| dir.join(part).exists()) {
        fs::rename(dir.join(part), moved.kept.join(part)).map_err(Error::file(dir.join(part)))?;
    }
    Ok(moved)
}

fn copy_into(old: &Journal, new: &Journal) -> Result<(), Error> {
    for (table, columns, order) in TABLES {
        let places: Vec<_> = (1..=columns.split(',').count()).map(|place| format!("?{place}")).collect();
        let insert = format!("INSERT INTO {table} ({columns}) VALUES ({})", places.join(", "));
        // Each page begins after the last row of the one before. Empty text is less than any other, and any bytes.
        let select = format!(
            "SELECT {columns}, {order} FROM {table} WHERE {order} >= ?1 AND {order} IS NOT ?2 ORDER BY {order} LIMIT {PAGE_ROWS}"
        );
        let mut last = None;
        loop {
            let from =
                last.clone().unwrap_or(if order == "rowid" { Value::Integer(i64::MIN) } else { "".into() });
            let page = old.db.session.query(&select, values![from, last.clone()])?;
            if page.is_empty() {
                break;
            }
            for mut row in page {
                last = row.pop();
                new.db.put(&insert, in_full(old, table, row)?)?;
            }
            // A question sends what has been put, so that no more than a page is held in memory.
            new.db.any("SELECT 1", values![])?;
        }
    }
    // Nothing that held a run here is alive, and no other machine could tell.
    new.db.put("UPDATE leases SET rivals = '[]'", values![])?;
    let keyring = old.keys().current()?;
    new.keys().share_fingerprint(keyring.fingerprint)?;
    let mut oldest_first = keyring.public_keys().collect::<Vec<_>>().into_iter().rev();
    oldest_first.try_fold(None, |before, key| new.keys().enrol(key, before).map(|()| Some(key))).map(drop)
}

/// A row of `table` as a fleet keeps it, which is with no line shortened and no content compressed.
fn in_full(old: &Journal, table: &str, mut row: Row) -> Result<Row, Error> {
    match (table, &mut row[..]) {
        ("lines", [Value::Text(chain), _, Value::Bytes(line)]) => {
            *line = old.chain(chain).lines().expand(std::mem::take(line))?;
        }
        ("artifacts", [Value::Bytes(digest), Value::Bytes(bytes)]) => {
            // What is damaged is moved as it is.
            let content = hex::encode(digest).parse().ok().and_then(|it| old.artifacts().get(it).ok()?);
            *bytes = content.unwrap_or(std::mem::take(bytes));
        }
        _ => {}
    }
    Ok(row)
}

fn compare(old: &Journal, new: &Journal) -> Result<Moved, Error> {
    let differs = |what: String| Error::CannotMove {
        why: format!("{what} did not arrive as it was sent"),
        hint: "the home is as it was; empty the database and the bucket, and try again",
    };
    let (runs, mut lines) = (old.index().all_runs()?, 0);
    for chain in runs.iter().map(|run| run.id.as_str()).chain([HOME_CHAIN]) {
        let head = old.chain(chain).head()?;
        if new.chain(chain).head_at(head.count)?.hash != head.hash {
            return Err(differs(format!("the record of {chain}")));
        }
        lines += head.count;
    }
    let (sent, arrived) = (old.artifacts().inventory()?, new.artifacts().inventory()?);
    for (digest, stored) in &sent {
        let in_full = || old.artifacts().get(*digest).ok().flatten().map(|bytes| bytes.len() as u64);
        if arrived.get(digest).is_none_or(|bytes| bytes != stored && Some(*bytes) != in_full()) {
            return Err(differs(format!("artifact {digest:.12}")));
        }
    }
    Ok(Moved { runs: runs.len(), lines, artifacts: sent.len(), kept: old.dir.join(KEPT) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_table_and_column_is_moved() {
        let dir = tempfile::tempdir().unwrap();
        let journal = Journal::open(dir.path(), "operator").unwrap();
        // A fleet's inbox numbers its own rows, it is given content in full, and no process holds a run of a home that is being moved.
        let sql = "SELECT t.name, group_concat(c.name, ', ' ORDER BY c.cid) FROM sqlite_schema t, pragma_table_info(t.name) c
            WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' AND t.name || '.' || c.name NOT IN ('inbox.id', 'leases.holder', 'artifacts.is_deflated')
            GROUP BY t.name ORDER BY t.name";
        let mut listed = TABLES.map(|(table, columns, _)| (table.to_owned(), columns.to_owned()));
        listed.sort();
        assert_eq!(journal.db.all::<(String, String)>(sql, values![]).unwrap(), listed);
    }
}
