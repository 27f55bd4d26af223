//! Replaces a home's signing key, in steps that a crash may fall between.

use ed25519_dalek::SigningKey;

use crate::{
    Error, Handover, HomeEvent, Journal, Scope,
    keyring::{FINGERPRINT, NEXT, write_secret},
    now_ms, random,
    value::{to_json, values},
};

/// Replaces the signing key, and destroys the old one. Runs in progress sign their next line with the new.
pub fn rotate_key(journal: &Journal) -> Result<Handover, Error> {
    let handover = hand_over(journal)?;
    journal.keys().finish_rotation()?;
    Ok(handover)
}

pub(crate) fn hand_over(journal: &Journal) -> Result<Handover, Error> {
    let (db, keys) = (&journal.db, journal.keys());
    db.write(Scope::Alone, || {
        let seed = random();
        keys.settle_next_key()?;
        write_secret(&keys.dir().join(FINGERPRINT), keys.current()?.fingerprint)?;
        write_secret(&keys.dir().join(NEXT), seed)?;
        let handover = Handover::sign(&keys.current()?.signing, &SigningKey::from_bytes(&seed), now_ms());
        journal.home().append(&HomeEvent::KeyRotated { handover: Box::new(handover.clone()) })?;
        db.put("INSERT INTO handovers VALUES (?1)", values![to_json(&handover)])?;
        if db.is_shared {
            keys.enrol(handover.to, Some(handover.from))?;
        }
        Ok(handover)
    })
}
