//! A home's secret keys. Each is 32 random bytes, in hex, in a file that only its owner can read.

use std::{fs, io, path::Path};

use ed25519_dalek::{Signer, SigningKey};
use provost_core::Digest;

use crate::{Error, Handover, PublicKey, create_private_dir, objects::write_durably, random};

#[derive(Clone)]
pub(crate) struct Keyring {
    pub(crate) signing: SigningKey,
    /// Oldest first. The last is to `signing`.
    pub(crate) handovers: Vec<Handover>,
    /// The key for fingerprints. It outlives rotations, since each would otherwise void every pin and every keyed
    /// resend.
    pub(crate) fingerprint: [u8; 32],
    /// How many hand-overs the database had when it was last read. In a fleet, some are of other homes.
    pub(crate) handovers_read: i64,
    /// The fleet's keys, as they were last read.
    pub(crate) members: Vec<PublicKey>,
}

impl Keyring {
    /// Loads the keys. Only a new journal may have a new key, since an old one's lines could not be checked with it.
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
        Ok(Self { signing, handovers: Vec::new(), fingerprint, handovers_read: 0, members: Vec::new() })
    }

    /// Every key that this home has had, newest first.
    pub(crate) fn public_keys(&self) -> impl Iterator<Item = PublicKey> {
        [PublicKey::of(&self.signing)]
            .into_iter()
            .chain(self.handovers.iter().rev().map(|handover| handover.from))
    }
}

pub(crate) const SIGNING: &str = "signing.key";

/// A new key, from before its hand-over is recorded until it has replaced the old one.
pub(crate) const NEXT: &str = "next.key";

/// Written by the first rotation. Until then its secret follows from the signing key.
pub(crate) const FINGERPRINT: &str = "fingerprint.key";

pub(crate) fn derive(key: &SigningKey, purpose: &str) -> [u8; 32] {
    *Digest::of(key.sign(purpose.as_bytes()).to_bytes()).as_bytes()
}

pub(crate) fn write_secret(path: &Path, secret: [u8; 32]) -> Result<(), Error> {
    write_durably(path, hex::encode(secret).as_bytes())
}

pub(crate) fn read_secret(path: &Path) -> Result<Option<[u8; 32]>, Error> {
    let text = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.map_err(Error::file(path))?,
    };
    let mut secret = [0; 32];
    hex::decode_to_slice(text.trim_ascii(), &mut secret).map_err(|_| Error::BadKey(path.into()))?;
    Ok(Some(secret))
}
