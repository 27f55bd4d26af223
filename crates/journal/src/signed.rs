//! What the home's key signs besides lines, in forms that anyone can check: heads and hand-overs.
//!
//! These shapes are stored and exported. Never change what is signed.

use std::{fmt, str::FromStr};

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey, verify_batch};
use provost_core::Digest;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An Ed25519 key, written as 64 lowercase hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublicKey(VerifyingKey);

impl PublicKey {
    pub(crate) fn of(key: &SigningKey) -> Self {
        Self(key.verifying_key())
    }

    pub fn as_bytes(&self) -> &[u8; 32] {
        self.0.as_bytes()
    }

    pub fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        Signature::from_slice(signature)
            .is_ok_and(|signature| self.0.verify_strict(message, &signature).is_ok())
    }

    /// Checks many signatures in one equation. Only the key's own holder could make one that passes here and fails alone.
    pub(crate) fn has_signed_all(&self, signed: &[(Vec<u8>, [u8; 64])]) -> bool {
        let (messages, signatures): (Vec<_>, Vec<_>) = signed
            .iter()
            .map(|(message, signature)| (&message[..], Signature::from_bytes(signature)))
            .unzip();
        !self.0.is_weak() && verify_batch(&messages, &signatures, &vec![self.0; signed.len()]).is_ok()
    }

    fn has_signed_in_hex(&self, message: &str, signature: &str) -> bool {
        hex::decode(signature).is_ok_and(|signature| self.has_signed(message.as_bytes(), &signature))
    }
}

impl fmt::Display for PublicKey {
    /// Honours a precision, so `{:.12}` gives a short form.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.as_bytes()))
    }
}

impl FromStr for PublicKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text.trim(), &mut bytes).map_err(|_| "a key is 64 hex digits")?;
        VerifyingKey::from_bytes(&bytes).map(Self).map_err(|_| "that is no Ed25519 key")
    }
}

impl Serialize for PublicKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for PublicKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// The signer's word that a chain had reached this length and this hash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignedHead {
    /// The hash of the chain's first line.
    pub chain_id: Digest,
    pub count: u64,
    pub head_hash: Digest,
    pub asserted_ts_ms: i64,
    pub public_key: PublicKey,
    signature: String,
}

impl SignedHead {
    pub(crate) fn sign(
        key: &SigningKey,
        chain_id: Digest,
        count: u64,
        head_hash: Digest,
        ts_ms: i64,
    ) -> Self {
        let (public_key, signature) = (PublicKey::of(key), String::new());
        let head = Self { chain_id, count, head_hash, asserted_ts_ms: ts_ms, public_key, signature };
        Self { signature: sign(key, &head.message()), ..head }
    }

    /// Whether the key that it names has signed it.
    pub fn is_genuine(&self) -> bool {
        self.public_key.has_signed_in_hex(&self.message(), &self.signature)
    }

    fn message(&self) -> String {
        let Self { chain_id, count, head_hash, asserted_ts_ms, .. } = self;
        format!(
            r#"agent-receipt-head-v1:{{"chain_id":"{chain_id}","count":{count},"head_hash":"{head_hash}","asserted_ts_ms":{asserted_ts_ms}}}"#
        )
    }
}

impl fmt::Display for SignedHead {
    /// Writes the head as JSON, on one line.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).expect("a head has a JSON form"))
    }
}

/// A change of key. The old key names its successor, and the new one its predecessor.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Handover {
    pub from: PublicKey,
    pub to: PublicKey,
    pub ts_ms: i64,
    from_signature: String,
    to_signature: String,
}

impl Handover {
    pub(crate) fn sign(old: &SigningKey, new: &SigningKey, ts_ms: i64) -> Self {
        let (from, to) = (PublicKey::of(old), PublicKey::of(new));
        let message = Self::message(from, to, ts_ms);
        Self { from, to, ts_ms, from_signature: sign(old, &message), to_signature: sign(new, &message) }
    }

    /// Whether both keys have signed it.
    pub fn is_genuine(&self) -> bool {
        let message = Self::message(self.from, self.to, self.ts_ms);
        self.from.has_signed_in_hex(&message, &self.from_signature)
            && self.to.has_signed_in_hex(&message, &self.to_signature)
    }

    fn message(from: PublicKey, to: PublicKey, ts_ms: i64) -> String {
        format!("provost-handover-v1:{from}:{to}:{ts_ms}")
    }
}

/// What a DSSE signature is made over.
pub fn dsse_message(payload_type: &str, payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {payload_type} {} ", payload_type.len(), payload.len()).as_bytes(), payload].concat()
}

fn sign(key: &SigningKey, message: &str) -> String {
    hex::encode(key.sign(message.as_bytes()).to_bytes())
}
