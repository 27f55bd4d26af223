//! Makes the fleet's tables, and brings them up to date.

use provost_journal::{Database, Error, Scope, Value, until_kept};

use super::Session;

/// Entry `n` takes the database from format `n` to `n + 1`. Never edit one; add another.
const MIGRATIONS: [&str; 1] = [include_str!("format_1.sql")];

pub(super) fn migrate(session: &Session) -> Result<(), Error> {
    if format(session)? == MIGRATIONS.len() {
        return Ok(());
    }
    let attempt = || {
        session.begin(Scope::Alone)?;
        let migrated = format(session).and_then(|found| {
            MIGRATIONS[found..].iter().for_each(|migration| session.script(migration));
            session.script(&format!("UPDATE provost_format SET version = {}", MIGRATIONS.len()));
            // A commit is prepared before it is sent, and needs a table that this makes.
            session.query("SELECT 1", Vec::new())
        });
        migrated.inspect_err(|_| session.roll_back()).and_then(|_| session.commit())
    };
    until_kept(attempt, |error| matches!(error, Error::RolledBack(_)))
}

fn format(session: &Session) -> Result<usize, Error> {
    let exists =
        "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'provost_format'";
    if session.query(exists, Vec::new())?.is_empty() {
        return Ok(0);
    }
    match session.query("SELECT version FROM provost_format", Vec::new())?.concat()[..] {
        [Value::Integer(found)] if (0..=MIGRATIONS.len() as i64).contains(&found) => Ok(found as usize),
        [Value::Integer(found)] => {
            Err(Error::NewerFormat { found: found as u32, known: MIGRATIONS.len() as u32 })
        }
        _ => Err(Error::Database("its table `provost_format` is damaged".into())),
    }
}
