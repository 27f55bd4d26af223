//! Opens the database, keeps it private, and brings its format up to date.

use std::{
    cell::RefCell,
    fs::{self, DirBuilder, OpenOptions, Permissions},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use rusqlite::{Connection, Transaction, TransactionBehavior};

use crate::{Error, key::Keyring};

/// Entry `n` takes the database from format `n` to `n + 1`. Never edit one; add another.
const MIGRATIONS: [&str; 3] =
    [include_str!("format_1.sql"), include_str!("format_2.sql"), include_str!("format_3.sql")];
/// How long a write waits for another process's transaction.
pub(crate) const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

/// One connection to a home's journal. Each thread opens its own.
pub struct Journal {
    pub(crate) db: Connection,
    pub(crate) dir: PathBuf,
    pub(crate) keyring: RefCell<Keyring>,
    pub(crate) principal: String,
    /// Whom each new line names as its `actor.user`.
    pub(crate) actor: String,
}

impl Journal {
    /// Opens the journal in `dir`, creating it and the signing key if need be. `principal` is the
    /// person on whose behalf this process acts.
    pub fn open(dir: &Path, principal: &str) -> Result<Self, Error> {
        let path = dir.join("journal.sqlite");
        let is_new = !path.exists();
        if is_new {
            furnish(dir)?;
        }
        let keyring = Keyring::load(&dir.join("keys"), is_new)?.into();
        // SQLite gives its other files the mode of this one. It is opened only when new, because closing
        // any descriptor of a file drops the locks that this process's other connections hold on it.
        if is_new {
            OpenOptions::new()
                .append(true)
                .create(true)
                .mode(0o600)
                .open(&path)
                .map_err(Error::file(&path))?;
        }
        let db = Connection::open(&path)?;
        db.busy_timeout(BUSY_TIMEOUT)?;
        db.execute_batch("PRAGMA synchronous = FULL")?;

        let journal =
            Self { db, dir: dir.into(), keyring, principal: principal.into(), actor: principal.into() };
        journal.migrate()?;
        journal.keys()?;
        journal.finish_rotation()?;
        Ok(journal)
    }

    /// Another connection to the same journal.
    pub fn reopen(&self) -> Result<Self, Error> {
        self.reopen_for(&self.actor)
    }

    /// Another connection, whose lines name `actor`. Notes still belong to the principal.
    pub fn reopen_for(&self, actor: &str) -> Result<Self, Error> {
        Ok(Self { actor: actor.into(), ..Self::open(&self.dir, &self.principal)? })
    }

    pub(crate) fn write(&self) -> Result<Transaction<'_>, Error> {
        Ok(Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?)
    }

    fn format(&self) -> Result<usize, Error> {
        let found: u32 = self.db.pragma_query_value(None, "user_version", |row| row.get(0))?;
        let known = MIGRATIONS.len() as u32;
        if found > known { Err(Error::NewerFormat { found, known }) } else { Ok(found as usize) }
    }

    fn migrate(&self) -> Result<(), Error> {
        if self.format()? == MIGRATIONS.len() {
            return Ok(());
        }
        // Changing the journal mode does not wait for other processes, so they take turns here.
        let turn = fs::File::open(&self.dir).and_then(|dir| dir.lock().map(|()| dir));
        let _turn = turn.map_err(Error::file(&self.dir))?;
        self.db.execute_batch("PRAGMA journal_mode = WAL")?;
        let transaction = self.write()?;
        let found = self.format()?;
        for migration in &MIGRATIONS[found..] {
            transaction.execute_batch(migration)?;
        }
        if found == 0 {
            self.append_home(&crate::HomeEvent::KeyCreated { public_key: self.public_key()?.to_string() })?;
        }
        transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
        Ok(transaction.commit()?)
    }
}

/// Makes a new home. A folder that holds other things keeps its mode; what Provost puts there is private anyway.
fn furnish(dir: &Path) -> Result<(), Error> {
    create_private_dir(dir)?;
    let mut names = fs::read_dir(dir).map_err(Error::file(dir))?.flatten().map(|entry| entry.file_name());
    if names.all(|name| [".toml", ".cedar"].iter().any(|ending| name.to_string_lossy().ends_with(ending))) {
        fs::set_permissions(dir, Permissions::from_mode(0o700)).map_err(Error::file(dir))?;
        // A home inside a checkout must never become part of a tree.
        fs::write(dir.join(".gitignore"), "*\n").map_err(Error::file(dir))?;
    }
    Ok(())
}

/// Makes `dir` and its parents, for their owner alone.
pub fn create_private_dir(dir: &Path) -> Result<(), Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(Error::file(dir))
}

/// Bytes from the operating system's generator.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("Linux always has a random generator");
    bytes
}

pub fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}
