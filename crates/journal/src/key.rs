//! The home's Ed25519 signing key, the keys that it has replaced, and those of its fleet.

use std::{
    cell::{Ref, RefCell},
    fs,
    path::{Path, PathBuf},
};

use ed25519_dalek::{Signer, SigningKey};
use provost_core::Digest;
use serde::Serialize;

use crate::{
    Error, Handover, PublicKey, Scope,
    database::Db,
    dsse_message, host_name,
    keyring::{Keyring, NEXT, SIGNING, derive, read_secret},
    value::values,
};

/// A key that signs, or has signed, in the fleet.
#[derive(Clone, Debug, Serialize)]
pub struct Member {
    pub public_key: PublicKey,
    /// `ACCOUNT@HOST`, by its own word.
    pub name: String,
    /// True if the key's home has replaced it.
    pub retired: bool,
}

/// A home's keys, kept in step with the hand-overs that its database records.
#[derive(Clone, Copy)]
pub struct Keys<'a> {
    pub(crate) db: &'a Db,
    pub(crate) keyring: &'a RefCell<Keyring>,
    pub(crate) home_dir: &'a Path,
    pub(crate) principal: &'a str,
}

impl<'a> Keys<'a> {
    pub(crate) fn dir(&self) -> PathBuf {
        self.home_dir.join("keys")
    }

    /// The keys as they are now, which another process may have rotated.
    pub(crate) fn current(&self) -> Result<Ref<'a, Keyring>, Error> {
        self.follow_handovers(self.db.one("SELECT count(*) FROM handovers", values![])?.unwrap_or(0))?;
        Ok(self.keyring.borrow())
    }

    /// Whether a key that `fits` is one of this home's, past or present, or one of its fleet's.
    pub fn knows(&self, fits: impl Fn(&PublicKey) -> bool) -> Result<bool, Error> {
        let is_known = |keyring: &Keyring| {
            keyring.public_keys().any(|key| fits(&key)) || keyring.members.iter().any(&fits)
        };
        if is_known(&self.keyring.borrow()) {
            return Ok(true);
        }
        let members = self.members()?.into_iter().map(|member| member.public_key).collect();
        self.keyring.borrow_mut().members = members;
        Ok(is_known(&*self.current()?))
    }

    /// Brings the keyring up to a database that has `count` hand-overs.
    pub(crate) fn follow_handovers(&self, count: i64) -> Result<(), Error> {
        if count <= self.keyring.borrow().handovers_read {
            return Ok(());
        }
        let texts = self.db.all::<String>("SELECT handover FROM handovers ORDER BY rowid", values![])?;
        let damaged = |place: usize| Error::Damaged {
            chain: "the keys".into(),
            line: place as u64 + 1,
            what: "it is no hand-over from the key before".into(),
        };
        let mut all: Vec<Handover> = Vec::new();
        for text in &texts {
            let follows = |next: &Handover| {
                next.is_genuine() && (self.db.is_shared || all.last().is_none_or(|last| last.to == next.from))
            };
            all.push(serde_json::from_str(text).ok().filter(follows).ok_or_else(|| damaged(all.len()))?);
        }
        let (dir, own) = (self.dir(), PublicKey::of(&self.keyring.borrow().signing));
        let handovers = if self.db.is_shared { succession_of(own, &all) } else { all };
        let newest = handovers.last().map_or(own, |last| last.to);
        // In this order, the key is found even if the one file replaces the other meanwhile.
        let seeds = [read_secret(&dir.join(NEXT))?, read_secret(&dir.join(SIGNING))?];
        let mut keys = seeds.iter().flatten().map(SigningKey::from_bytes);
        let signing =
            keys.find(|key| PublicKey::of(key) == newest).ok_or(Error::BadKey(dir.join(SIGNING)))?;
        let mut keyring = self.keyring.borrow_mut();
        (keyring.signing, keyring.handovers, keyring.handovers_read) =
            (signing, handovers, texts.len() as i64);
        Ok(())
    }

    pub fn public_key(&self) -> Result<PublicKey, Error> {
        Ok(PublicKey::of(&self.current()?.signing))
    }

    /// The keys of the fleet's homes, oldest first. A home that keeps its own journal has none.
    pub fn members(&self) -> Result<Vec<Member>, Error> {
        if !self.db.is_shared {
            return Ok(Vec::new());
        }
        let sql = "SELECT public_key, name, retired FROM members ORDER BY rowid";
        let rows = self.db.all::<(String, String, i64)>(sql, values![])?.into_iter();
        let member = |(key, name, retired): (String, _, _)| {
            Some(Member { public_key: key.parse().ok()?, name, retired: retired != 0 })
        };
        Ok(rows.filter_map(member).collect())
    }

    /// An approval and a pin must mean the same on every machine, so the first member's secret is that of all.
    pub(crate) fn share_fingerprint(&self, secret: [u8; 32]) -> Result<(), Error> {
        let sql = "INSERT INTO fleet (fingerprint) VALUES (?1) ON CONFLICT DO NOTHING";
        self.db.put(sql, values![&secret[..]])
    }

    pub(crate) fn enrol(&self, key: PublicKey, replaces: Option<PublicKey>) -> Result<(), Error> {
        let name = format!("{}@{}", self.principal, host_name());
        self.db.put("INSERT INTO members VALUES (?1, ?2, 0)", values![key.to_string(), name])?;
        let old = replaces.map(|old| old.to_string());
        self.db.put("UPDATE members SET retired = 1 WHERE public_key = ?1", values![old])
    }

    /// Oldest first.
    pub fn handovers(&self) -> Result<Vec<Handover>, Error> {
        Ok(self.current()?.handovers.clone())
    }

    /// Completes a rotation that was recorded, and forgets one that was not.
    pub(crate) fn finish_rotation(&self) -> Result<(), Error> {
        if self.dir().join(NEXT).exists() {
            self.db.write(Scope::Alone, || self.settle_next_key())?;
        }
        Ok(())
    }

    /// Within the caller's transaction, which keeps other rotations out.
    pub(crate) fn settle_next_key(&self) -> Result<(), Error> {
        let (dir, next) = (self.dir(), self.dir().join(NEXT));
        let present = self.current()?.signing.to_bytes();
        match read_secret(&next)? {
            Some(seed) if seed == present => fs::rename(&next, dir.join(SIGNING)),
            Some(_) => fs::remove_file(&next),
            None => return Ok(()),
        }
        .and_then(|()| fs::File::open(&dir)?.sync_all())
        .map_err(Error::file(next))
    }

    /// The signature for a DSSE envelope, and the key that made it.
    pub fn sign_payload(&self, payload_type: &str, payload: &[u8]) -> Result<(PublicKey, [u8; 64]), Error> {
        let key = &self.current()?.signing;
        Ok((PublicKey::of(key), key.sign(&dsse_message(payload_type, payload)).to_bytes()))
    }

    /// Tells one secret from another, and lets nobody without this home's keys test a guess at it.
    pub fn fingerprint(&self, secret: &str) -> Digest {
        Digest::of([self.keyring.borrow().fingerprint, *Digest::of(secret).as_bytes()].concat())
    }

    /// The seed of the key that signs runs' tokens. It follows from the signing key, and does not reveal it.
    pub fn token_seed(&self) -> [u8; 32] {
        derive(&self.keyring.borrow().signing, "provost-token-key-v1")
    }

    /// The SPIFFE id of the process that holds a run under the fencing number `fence`. Its first part
    /// names the home, by the first key that it had.
    pub fn workload(&self, fence: i64) -> String {
        let first = self.keyring.borrow().public_keys().last().expect("there is always a key");
        format!("spiffe://provost/{first:.8}/{fence}")
    }
}

/// The hand-overs that lead to `key` and on from it, out of those of a whole fleet. Both are oldest first.
fn succession_of(key: PublicKey, all: &[Handover]) -> Vec<Handover> {
    let mut at =
        all.iter().rev().fold(key, |key, handover| if handover.to == key { handover.from } else { key });
    let follows = |handover: &&Handover| (handover.from == at).then(|| at = handover.to).is_some();
    all.iter().filter(follows).cloned().collect()
}
