//! The home's Ed25519 signing key, and its rotation. Each secret is 32 random bytes, in hex, in a file that
//! only its owner can read.

use std::{cell::Ref, fs};

use ed25519_dalek::{Signer, SigningKey};
use provost_core::{Digest, RunId};

use crate::{
    Error, Handover, HomeEvent, Journal, PublicKey, Scope, SignedHead, dsse_message,
    keyring::{FINGERPRINT, Keyring, NEXT, SIGNING, derive, read_secret, write_secret},
    now_ms, random,
    value::values,
};

impl Journal {
    /// The keys as they are now, which another process may have rotated.
    pub(crate) fn keys(&self) -> Result<Ref<'_, Keyring>, Error> {
        self.follow_handovers(self.db.one("SELECT count(*) FROM handovers", values![])?.unwrap_or(0))?;
        Ok(self.keyring.borrow())
    }

    /// Whether a key that `fits` is one of this home's, past or present, or one of its fleet's.
    pub fn knows_key(&self, fits: impl Fn(&PublicKey) -> bool) -> Result<bool, Error> {
        let is_known = |keyring: &Keyring| {
            keyring.public_keys().any(|key| fits(&key)) || keyring.members.iter().any(&fits)
        };
        if is_known(&self.keyring.borrow()) {
            return Ok(true);
        }
        let members = self.members()?.into_iter().map(|member| member.public_key).collect();
        self.keyring.borrow_mut().members = members;
        Ok(is_known(&*self.keys()?))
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
                next.is_genuine() && (self.is_shared() || all.last().is_none_or(|last| last.to == next.from))
            };
            all.push(serde_json::from_str(text).ok().filter(follows).ok_or_else(|| damaged(all.len()))?);
        }
        let (dir, own) = (self.dir.join("keys"), PublicKey::of(&self.keyring.borrow().signing));
        let handovers = if self.is_shared() { succession_of(own, &all) } else { all };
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
        Ok(PublicKey::of(&self.keys()?.signing))
    }

    /// Oldest first.
    pub fn handovers(&self) -> Result<Vec<Handover>, Error> {
        Ok(self.keys()?.handovers.clone())
    }

    /// Replaces the signing key, and destroys the old one. Runs in progress sign their next line with the new.
    pub fn rotate_key(&self) -> Result<Handover, Error> {
        let handover = self.hand_over()?;
        self.finish_rotation()?;
        Ok(handover)
    }

    pub(crate) fn hand_over(&self) -> Result<Handover, Error> {
        self.db.write(Scope::Alone, || {
            let (dir, seed) = (self.dir.join("keys"), random());
            self.settle_next_key()?;
            write_secret(&dir.join(FINGERPRINT), self.keys()?.fingerprint)?;
            write_secret(&dir.join(NEXT), seed)?;
            let handover = Handover::sign(&self.keys()?.signing, &SigningKey::from_bytes(&seed), now_ms());
            self.append_home(&HomeEvent::KeyRotated { handover: Box::new(handover.clone()) })?;
            let text = serde_json::to_string(&handover).expect("a hand-over has a JSON form");
            self.db.put("INSERT INTO handovers VALUES (?1)", values![text])?;
            if self.is_shared() {
                self.enrol(handover.to, Some(handover.from))?;
            }
            Ok(handover)
        })
    }

    /// Completes a rotation that was recorded, and forgets one that was not.
    pub(crate) fn finish_rotation(&self) -> Result<(), Error> {
        if self.dir.join("keys").join(NEXT).exists() {
            self.db.write(Scope::Alone, || self.settle_next_key())?;
        }
        Ok(())
    }

    /// Within the caller's transaction, which keeps other rotations out.
    fn settle_next_key(&self) -> Result<(), Error> {
        let (dir, next) = (self.dir.join("keys"), self.dir.join("keys").join(NEXT));
        let present = self.keys()?.signing.to_bytes();
        match read_secret(&next)? {
            Some(seed) if seed == present => fs::rename(&next, dir.join(SIGNING)),
            Some(_) => fs::remove_file(&next),
            None => return Ok(()),
        }
        .and_then(|()| fs::File::open(&dir)?.sync_all())
        .map_err(Error::file(next))
    }

    /// Where the run's chain ends now, for keeping outside the journal.
    pub fn signed_head(&self, run: &RunId) -> Result<SignedHead, Error> {
        // Signing a head vouches for every line under it.
        let head = self.read::<serde::de::IgnoredAny>(run.as_str(), Default::default(), |_| Ok(()))?;
        let missing = || Error::Damaged { chain: run.to_string(), line: 1, what: "it is missing".into() };
        let (first, last) = self.hash_of(run.as_str(), 0)?.zip(head.hash).ok_or_else(missing)?;
        Ok(SignedHead::sign(&self.keys()?.signing, first, head.count, last, now_ms()))
    }

    /// The signature for a DSSE envelope, and the key that made it.
    pub fn sign_payload(&self, payload_type: &str, payload: &[u8]) -> Result<(PublicKey, [u8; 64]), Error> {
        let key = &self.keys()?.signing;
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
    pub(crate) fn workload(&self, fence: i64) -> String {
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
