//! One connection to a journal, and a handle for each part of it.

use std::{cell::RefCell, path::PathBuf, sync::Arc};

use crate::{
    Artifacts, Error, HomeChain, Inbox, Keys, Leases, Memories, Objects, Pools, Rates, Removals, RunIndex,
    Stores, Summonses, Tokens, chain::Chain, database::Db, keyring::Keyring, lines::HOME_CHAIN,
};

/// One connection to a home's journal. Each thread opens its own.
pub struct Journal {
    pub(crate) db: Db,
    /// True if the disk was full when this connection was opened, so that it locks out every other.
    pub(crate) is_exclusive: bool,
    pub(crate) objects: Arc<dyn Objects>,
    /// Absent if the home keeps its own journal.
    pub(crate) stores: Option<Arc<dyn Stores>>,
    pub(crate) dir: PathBuf,
    pub(crate) keyring: RefCell<Keyring>,
    pub(crate) principal: String,
    /// Whom each new line names as its `actor.user`.
    pub(crate) actor: String,
}

impl Journal {
    pub fn artifacts(&self) -> Artifacts<'_> {
        Artifacts { db: &self.db, objects: &*self.objects }
    }

    pub fn home(&self) -> HomeChain<'_> {
        HomeChain(self.chain(HOME_CHAIN))
    }

    pub fn inbox(&self) -> Inbox<'_> {
        Inbox { db: &self.db, actor: &self.actor }
    }

    pub fn index(&self) -> RunIndex<'_> {
        RunIndex { db: &self.db }
    }

    pub fn keys(&self) -> Keys<'_> {
        Keys { db: &self.db, keyring: &self.keyring, home_dir: &self.dir, principal: &self.principal }
    }

    pub fn leases(&self) -> Leases<'_> {
        Leases { db: &self.db, removals: self.removals() }
    }

    pub fn memories(&self) -> Memories<'_> {
        Memories { db: &self.db, home: self.home(), artifacts: self.artifacts(), principal: &self.principal }
    }

    pub fn pools(&self) -> Pools<'_> {
        Pools { db: &self.db, home: self.home() }
    }

    pub fn removals(&self) -> Removals<'_> {
        Removals { db: &self.db, objects: &*self.objects, home: self.home() }
    }

    pub fn summonses(&self) -> Summonses<'_> {
        Summonses { db: &self.db }
    }

    pub fn tokens(&self) -> Tokens<'_> {
        Tokens { db: &self.db, home: self.home() }
    }

    pub fn rates(&self) -> Result<Rates, Error> {
        Rates::open(&self.dir, self.stores())
    }

    pub(crate) fn chain<'a>(&'a self, name: &'a str) -> Chain<'a> {
        Chain { db: &self.db, keys: self.keys(), name, actor: &self.actor }
    }

    /// Whom each new line names as its `actor.user`.
    pub fn actor(&self) -> &str {
        &self.actor
    }

    pub fn is_shared(&self) -> bool {
        self.stores.is_some()
    }

    pub fn stores(&self) -> Option<&dyn Stores> {
        self.stores.as_deref()
    }

    /// Gives back the database's free space, and empties its log, in which removed content lingers. Returns
    /// false if other processes keep the log from being emptied, and always in a fleet.
    pub fn compact(&self) -> Result<bool, Error> {
        self.db.session.compact(!self.leases().is_busy()?)
    }

    /// Gives back the space that the database's log takes, unless other processes are reading it.
    pub fn empty_log(&self) -> Result<(), Error> {
        self.db.session.compact(false).map(drop)
    }
}
