//! One line of a chain: a signed action receipt.

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use provost_core::Digest;
use serde::Serialize;
use serde_json::Value;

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

/// Whether `line`, as [`Unsigned::sign`] lays it out, was signed with `key`.
pub(crate) fn is_signed_by(line: &[u8], key: &VerifyingKey) -> bool {
    let Some(signed) = line.len().checked_sub(TRAILER_BYTES).map(|end| [&line[..end], b"}"].concat()) else {
        return false;
    };
    let mut signature = [0; 64];
    hex::decode_to_slice(&line[line.len() - 130..line.len() - 2], &mut signature).is_ok()
        && key.verify_strict(&signed, &Signature::from_bytes(&signature)).is_ok()
}
