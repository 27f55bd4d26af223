//! One line of a chain: a signed action receipt.

use ed25519_dalek::{Signer, SigningKey};
use provost_core::Digest;
use serde::Serialize;
use serde_json::Value;

use crate::PublicKey;

const KEY_MEMBER: &[u8] = b",\"public_key\":\"";
const SIGNATURE_MEMBER: &[u8] = b"\",\"signature\":\"";
/// The length of all that follows the signed members.
const TRAILER_BYTES: usize = KEY_MEMBER.len() + 64 + SIGNATURE_MEMBER.len() + 128 + 2;

/// The signed members, in their fixed order.
#[derive(Serialize)]
pub(crate) struct Unsigned<'a> {
    pub(crate) step_id: &'a str,
    pub(crate) action_id: &'a str,
    pub(crate) params: Value,
    pub(crate) success: bool,
    pub(crate) ts_ms: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) seq: Option<u64>,
    pub(crate) actor: Actor<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) prev_hash: Option<Digest>,
}

#[derive(Serialize)]
pub(crate) struct Actor<'a> {
    pub(crate) agent: &'a str,
    pub(crate) user: &'a str,
}

impl Unsigned<'_> {
    /// The line's exact bytes: the signed object, with the key and the signature added at its end.
    pub(crate) fn sign(mut self, key: &SigningKey) -> Vec<u8> {
        // Any crate in the build can turn on `serde_json/preserve_order`, so order is never assumed.
        self.params.sort_all_objects();
        let mut line = serde_json::to_vec(&self).expect("a line has a JSON form");
        let signature = key.sign(&line);
        line.pop();
        line.extend_from_slice(KEY_MEMBER);
        line.extend_from_slice(hex::encode(key.verifying_key().as_bytes()).as_bytes());
        line.extend_from_slice(SIGNATURE_MEMBER);
        line.extend_from_slice(hex::encode(signature.to_bytes()).as_bytes());
        line.extend_from_slice(b"\"}");
        line
    }
}

impl PublicKey {
    /// The key that `line` says it was signed with, if it is laid out as a line is.
    pub fn named_in(line: &[u8]) -> Option<Self> {
        str::from_utf8(split(line)?.1).ok()?.parse().ok()
    }

    /// Whether `line` names this key and was signed with it. No byte of such a line can have been changed.
    pub fn has_signed_line(&self, line: &[u8]) -> bool {
        self.signed_part(line).is_some_and(|(message, signature)| self.has_signed(&message, &signature))
    }

    /// Whether each of `lines` names this key and was signed with it. That is much quicker than asking of each.
    pub fn has_signed_lines(&self, lines: &[Vec<u8>]) -> bool {
        let parts: Option<Vec<_>> = lines.iter().map(|line| self.signed_part(line)).collect();
        parts.is_some_and(|parts| self.has_signed_all(&parts))
    }

    /// What was signed of `line`, and the signature, if the line names this key.
    fn signed_part(&self, line: &[u8]) -> Option<(Vec<u8>, [u8; 64])> {
        let (members, key, signature) = split(line)?;
        let (mut named, mut bytes) = ([0; 32], [0; 64]);
        hex::decode_to_slice(key, &mut named).and(hex::decode_to_slice(signature, &mut bytes)).ok()?;
        (named == *self.as_bytes()).then(|| ([members, b"}"].concat(), bytes))
    }
}

/// The signed members, and the digits of the key and of the signature.
fn split(line: &[u8]) -> Option<(&[u8], &[u8], &[u8])> {
    let (members, trailer) = line.split_at(line.len().checked_sub(TRAILER_BYTES)?);
    let (key, rest) = trailer.strip_prefix(KEY_MEMBER)?.split_at(64);
    let signature = rest.strip_prefix(SIGNATURE_MEMBER)?.strip_suffix(b"\"}")?;
    (!key.iter().chain(signature).any(u8::is_ascii_uppercase)).then_some((members, key, signature))
}
