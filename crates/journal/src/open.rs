//! Opens the database, keeps it private, and brings its format up to date.

use std::{
    fs,
    fs::{OpenOptions, Permissions},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::Path,
    sync::Arc,
};

use crate::{
    Error, HomeEvent, Journal, Scope, Stores,
    database::Db,
    keyring::Keyring,
    objects::Folder,
    sqlite::{Sqlite, take_turn},
    system::create_private_dir,
    value::values,
};

/// Entry `n` takes the database from format `n` to `n + 1`. Never edit one; add another, and its
/// counterpart in the fleet's schema if a fleet stores the same.
const MIGRATIONS: [&str; 4] = [
    include_str!("format_1.sql"),
    include_str!("format_2.sql"),
    include_str!("format_3.sql"),
    include_str!("format_4.sql"),
];
pub(crate) const FILE: &str = "journal.sqlite";
/// What is deleted is overwritten, since it may be deleted because it is private. The log is kept short so that it
/// is soon written over: syncing a file that has grown takes twice as long.
const SETTINGS: &str =
    "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 128";

impl Journal {
    /// Opens the journal in `dir`, creating it and the signing key if need be. `principal` is the
    /// person on whose behalf this process acts.
    pub fn open(dir: &Path, principal: &str) -> Result<Self, Error> {
        let path = dir.join(FILE);
        let is_new = !path.exists();
        if is_new {
            furnish(dir)?;
        }
        let keyring = Keyring::load(&dir.join("keys"), is_new)?.into();
        // SQLite gives its other files the mode of this one. It is opened only when new, because closing
        // any descriptor of a file drops the locks that this process's other connections hold on it.
        if is_new {
            let file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path);
            file.map_err(Error::file(&path))?;
        }
        let (sqlite, is_exclusive) = match connect(&path, SETTINGS) {
            // Connections share an index of the log, in a file for which there is no room. One that has the
            // database to itself keeps that index in memory, and so can still read, and free space.
            Err(Error::DiskFull) if !is_new => {
                let _turn = take_turn(dir)?;
                (connect(&path, &format!("PRAGMA locking_mode = EXCLUSIVE; {SETTINGS}"))?, true)
            }
            connected => (connected?, false),
        };
        let journal = Self {
            db: Db::local(sqlite),
            is_exclusive,
            objects: Arc::new(Folder(dir.into())),
            stores: None,
            dir: dir.into(),
            keyring,
            principal: principal.into(),
            actor: principal.into(),
        };
        journal.migrate()?;
        journal.keys().current()?;
        journal.keys().finish_rotation()?;
        Ok(journal)
    }

    /// Opens a fleet's journal as the home in `dir`, which gets a key of its own and becomes a member.
    pub fn join(stores: Arc<dyn Stores>, dir: &Path, principal: &str) -> Result<Self, Error> {
        if !dir.join("keys").exists() {
            furnish(dir)?;
        }
        let journal = Self::on(stores, dir, principal, Keyring::load(&dir.join("keys"), true)?);
        let key = journal.keys().public_key()?;
        let is_member =
            || journal.db.any("SELECT 1 FROM members WHERE public_key = ?1", values![key.to_string()]);
        if !is_member()? {
            journal.home().write(|| {
                if !is_member()? {
                    journal.keys().share_fingerprint(crate::random())?;
                    journal.keys().enrol(key, None)?;
                    journal.home().append(&HomeEvent::KeyCreated { public_key: key.to_string() })?;
                }
                Ok(())
            })?;
        }
        let secret = journal.db.one::<Vec<u8>>("SELECT fingerprint FROM fleet", values![])?;
        let missing = || Error::Database("the fleet's own row is missing".into());
        journal.keyring.borrow_mut().fingerprint =
            secret.and_then(|secret| secret.try_into().ok()).ok_or_else(missing)?;
        journal.keys().finish_rotation()?;
        Ok(journal)
    }

    fn on(stores: Arc<dyn Stores>, dir: &Path, principal: &str, keyring: Keyring) -> Self {
        Self {
            db: Db::shared(stores.session()),
            is_exclusive: false,
            objects: stores.objects(),
            stores: Some(stores),
            dir: dir.into(),
            keyring: keyring.into(),
            principal: principal.into(),
            actor: principal.into(),
        }
    }

    /// A connection to `stores` with this home's keys.
    pub(crate) fn counterpart(&self, stores: &Arc<dyn Stores>) -> Self {
        Self::on(Arc::clone(stores), &self.dir, &self.principal, self.keyring.borrow().clone())
    }

    /// Another connection to the same journal.
    pub fn reopen(&self) -> Result<Self, Error> {
        self.reopen_for(&self.actor)
    }

    /// Another connection, whose lines name `actor`. Notes still belong to the principal.
    pub fn reopen_for(&self, actor: &str) -> Result<Self, Error> {
        let other = match &self.stores {
            Some(stores) => self.counterpart(stores),
            None if self.is_exclusive => return Err(Error::DiskFull),
            None => Self::open(&self.dir, &self.principal)?,
        };
        Ok(Self { actor: actor.into(), ..other })
    }

    /// Another connection, on behalf of `principal`, whose notes it has and whom its lines name.
    pub fn reopen_as(&self, principal: &str) -> Result<Self, Error> {
        Ok(Self { principal: principal.into(), ..self.reopen_for(principal)? })
    }

    /// Whether `dir` holds a journal of its own.
    pub fn is_in(dir: &Path) -> bool {
        dir.join(FILE).exists()
    }

    fn format(&self) -> Result<usize, Error> {
        let found = self.db.one::<i64>("PRAGMA user_version", Vec::new())?.unwrap_or(0) as u32;
        let known = MIGRATIONS.len() as u32;
        if found > known { Err(Error::NewerFormat { found, known }) } else { Ok(found as usize) }
    }

    fn migrate(&self) -> Result<(), Error> {
        if self.format()? == MIGRATIONS.len() {
            return Ok(());
        }
        let _turn = take_turn(&self.dir)?;
        // Only a new file takes this. Lines and outputs leave a quarter of the usual 4 KiB pages empty.
        self.db.put("PRAGMA page_size = 8192", Vec::new())?;
        self.db.put("PRAGMA journal_mode = WAL", Vec::new())?;
        self.db.write(Scope::Alone, || {
            let found = self.format()?;
            let mut statements =
                MIGRATIONS[found..].iter().flat_map(|migration| migration.split_terminator(";\n"));
            statements.try_for_each(|statement| self.db.put(statement, Vec::new()))?;
            if found == 0 {
                let public_key = self.keys().public_key()?.to_string();
                self.home().append(&HomeEvent::KeyCreated { public_key })?;
            }
            self.db.put(&format!("PRAGMA user_version = {}", MIGRATIONS.len()), Vec::new())
        })
    }
}

/// Opens the database and reads from it, since only a read shows whether its log can be used.
fn connect(path: &Path, settings: &str) -> Result<Sqlite, Error> {
    Sqlite::open(path, &format!("{settings}; SELECT count(*) FROM sqlite_schema"))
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
