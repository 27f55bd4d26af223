//! The home's Ed25519 signing key, and its rotation. Each secret is 32 random bytes, in hex, in a file that
//! only its owner can read.

use std::{cell::Ref, fs, io, path::Path};

use ed25519_dalek::{Signer, SigningKey};
use provost_core::{Digest, RunId};

use crate::{
    Error, Handover, HomeEvent, Journal, PublicKey, SignedHead, artifacts::write_durably, create_private_dir,
    dsse_message, now_ms, random,
};

const SIGNING: &str = "signing.key";
/// A new key, from before its hand-over is recorded until it has replaced the old one.
const NEXT: &str = "next.key";
/// Written by the first rotation. Until then its secret follows from the signing key.
const FINGERPRINT: &str = "fingerprint.key";

pub(crate) struct Keyring {
    pub(crate) signing: SigningKey,
    /// Oldest first. The last is to `signing`.
    handovers: Vec<Handover>,
    /// It outlives rotations, or else each would void every pin and every keyed resend.
    fingerprint: [u8; 32],
}

impl Keyring {
    /// Only a new journal may have a new key, since an old one's lines could not be checked with it.
    pub(crate) fn load(dir: &Path, may_create: bool) -> Result<Self, Error> {
        let path = dir.join(SIGNING);
        if may_create && !path.exists() {
            create_private_dir(dir)?;
            // Another process may win the race to create it, so it is read back.
            write_secret(&path, random())?;
        }
        let signing = SigningKey::from_bytes(&read_secret(&path)?.ok_or(Error::BadKey(path))?);
        let fingerprint = read_secret(&dir.join(FINGERPRINT))?
            .unwrap_or_else(|| derive(&signing, "provost-fingerprint-key-v1"));
        Ok(Self { signing, handovers: Vec::new(), fingerprint })
    }

    /// Every key that this home has had, newest first.
    pub(crate) fn public_keys(&self) -> impl Iterator<Item = PublicKey> {
        [PublicKey::of(&self.signing)]
            .into_iter()
            .chain(self.handovers.iter().rev().map(|handover| handover.from))
    }
}

impl Journal {
    /// The keys as they are now, which another process may have rotated.
    pub(crate) fn keys(&self) -> Result<Ref<'_, Keyring>, Error> {
        let known = self.keyring.borrow().handovers.len();
        if self.db.prepare_cached("SELECT 1 FROM handovers LIMIT 1 OFFSET ?")?.exists([known as i64])? {
            self.follow_handovers()?;
        }
        Ok(self.keyring.borrow())
    }

    fn follow_handovers(&self) -> Result<(), Error> {
        let mut select = self.db.prepare("SELECT handover FROM handovers ORDER BY rowid")?;
        let mut handovers: Vec<Handover> = Vec::new();
        for text in select.query_map((), |row| row.get::<_, String>(0))? {
            let follows = |next: &Handover| {
                next.is_genuine() && handovers.last().is_none_or(|last| last.to == next.from)
            };
            let damaged = || Error::Damaged {
                chain: "the keys".into(),
                line: handovers.len() as u64 + 1,
                what: "it is no hand-over from the key before".into(),
            };
            handovers.push(serde_json::from_str(&text?).ok().filter(follows).ok_or_else(damaged)?);
        }
        let (dir, newest) = (self.dir.join("keys"), handovers.last().map(|last| last.to));
        // In this order, the key is found even if the one file replaces the other meanwhile.
        let seeds = [read_secret(&dir.join(NEXT))?, read_secret(&dir.join(SIGNING))?];
        let mut keys = seeds.iter().flatten().map(SigningKey::from_bytes);
        let signing =
            keys.find(|key| Some(PublicKey::of(key)) == newest).ok_or(Error::BadKey(dir.join(SIGNING)))?;
        let mut keyring = self.keyring.borrow_mut();
        (keyring.signing, keyring.handovers) = (signing, handovers);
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
        let (transaction, dir, seed) = (self.write()?, self.dir.join("keys"), random());
        self.settle_next_key()?;
        write_secret(&dir.join(FINGERPRINT), self.keys()?.fingerprint)?;
        write_secret(&dir.join(NEXT), seed)?;
        let handover = Handover::sign(&self.keys()?.signing, &SigningKey::from_bytes(&seed), now_ms());
        self.append_home(&HomeEvent::KeyRotated { handover: Box::new(handover.clone()) })?;
        let text = serde_json::to_string(&handover).expect("a hand-over has a JSON form");
        self.db.execute("INSERT INTO handovers VALUES (?)", [text])?;
        transaction.commit()?;
        Ok(handover)
    }

    /// Completes a rotation that was recorded, and forgets one that was not.
    pub(crate) fn finish_rotation(&self) -> Result<(), Error> {
        if self.dir.join("keys").join(NEXT).exists() {
            let _turn = self.write()?;
            self.settle_next_key()?;
        }
        Ok(())
    }

    /// Within the caller's transaction, which keeps other rotations out.
    fn settle_next_key(&self) -> Result<(), Error> {
        let (dir, next) = (self.dir.join("keys"), self.dir.join("keys").join(NEXT));
        match read_secret(&next)? {
            Some(seed) if seed == self.keys()?.signing.to_bytes() => fs::rename(&next, dir.join(SIGNING)),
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

fn derive(key: &SigningKey, purpose: &str) -> [u8; 32] {
    *Digest::of(key.sign(purpose.as_bytes()).to_bytes()).as_bytes()
}

fn write_secret(path: &Path, secret: [u8; 32]) -> Result<(), Error> {
    write_durably(path, hex::encode(secret).as_bytes())
}

fn read_secret(path: &Path) -> Result<Option<[u8; 32]>, Error> {
    let text = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.map_err(Error::file(path))?,
    };
    let mut secret = [0; 32];
    hex::decode_to_slice(text.trim_ascii(), &mut secret).map_err(|_| Error::BadKey(path.into()))?;
    Ok(Some(secret))
}
