//! Whose signatures count: the keys that the reader gave, and those that hand-overs link to them.

use provost_journal::{Handover, PublicKey, SignedHead};

use super::{Flaw, HANDOVERS, folder::Folder};

const MAX_HANDOVERS: usize = 1000;
/// A head is about 420 bytes, and somewhat more with spaces.
const MAX_HEAD_BYTES: usize = 1024;

pub(super) struct Trust {
    given: Vec<PublicKey>,
    retired: Vec<PublicKey>,
    pub(super) handovers: Vec<Handover>,
    /// The key of the latest line, which the next most likely shares.
    latest: Option<PublicKey>,
}

impl Trust {
    pub(super) fn read(bundle: &Folder, given: &[PublicKey], retired: &[PublicKey]) -> Result<Self, Flaw> {
        let mut handovers: Vec<Handover> = Vec::new();
        if let Some(mut lines) = bundle.lines(HANDOVERS)? {
            while lines.advance()? {
                let handover = serde_json::from_slice(&lines.line).ok().filter(Handover::is_genuine);
                match handover {
                    _ if handovers.len() == MAX_HANDOVERS => {
                        return Err(lines
                            .flaw("oversized", format!("there are more than {MAX_HANDOVERS} hand-overs")));
                    }
                    Some(next) if handovers.last().is_none_or(|last| last.to == next.from) => {
                        handovers.push(next)
                    }
                    _ => {
                        return Err(lines.flaw(
                            "bad_handover",
                            "it is no hand-over that both keys signed, from the key before",
                        ));
                    }
                }
            }
        }
        Ok(Self { given: given.into(), retired: retired.into(), handovers, latest: None })
    }

    /// A key's place in the succession, oldest first.
    pub(super) fn rank(&self, key: PublicKey) -> Option<usize> {
        let first = self.handovers.first().map(|handover| handover.from);
        first
            .into_iter()
            .chain(self.handovers.iter().map(|handover| handover.to))
            .position(|known| known == key)
    }

    /// With no key given, the first that the bundle names stands in, to see whether it agrees with itself.
    pub(super) fn admit(&mut self, key: PublicKey) -> Result<(), (&'static str, String)> {
        if self.given.is_empty() {
            self.given.push(key);
        }
        let is_linked =
            self.rank(key).is_some() && self.given.iter().any(|given| self.rank(*given).is_some());
        if is_linked || self.given.contains(&key) || self.retired.contains(&key) {
            return Ok(());
        }
        Err(("foreign_key", format!("it is signed with the key {key}, which is not trusted")))
    }

    /// A retired key may have been retired because it was lost. It counts only under the signature of a key
    /// that was given, or that came after one.
    pub(super) fn admit_as_last_word(&mut self, key: PublicKey) -> Result<(), (&'static str, String)> {
        self.admit(key)?;
        let succeeds = |given: &PublicKey| {
            self.rank(*given).zip(self.rank(key)).is_some_and(|(given, key)| given <= key)
        };
        if self.given.contains(&key) || self.given.iter().any(succeeds) {
            return Ok(());
        }
        Err((
            "retired_key",
            format!(
                "it is signed with the key {key}, which was retired before the trusted one; give that key too if you trust it"
            ),
        ))
    }

    /// The key that signed `line`.
    pub(super) fn signer(&mut self, line: &[u8]) -> Result<PublicKey, (&'static str, String)> {
        if let Some(key) = self.latest.filter(|key| key.has_signed_line(line)) {
            return Ok(key);
        }
        let key = PublicKey::named_in(line)
            .ok_or(("malformed", "it does not end with a key and a signature".into()))?;
        if !key.has_signed_line(line) {
            return Err((
                "bad_signature",
                "its signature does not match, so it was changed after it was signed".into(),
            ));
        }
        self.admit(key)?;
        Ok(*self.latest.insert(key))
    }
}

/// The heads in any text, such as a file of them or the body of a pull request.
pub fn heads_in(text: &[u8]) -> Vec<SignedHead> {
    let head_at = |start: usize| {
        let window = &text[start..text.len().min(start + MAX_HEAD_BYTES)];
        serde_json::Deserializer::from_slice(window).into_iter().next()?.ok()
    };
    (0..text.len()).filter(|at| text[*at] == b'{').filter_map(head_at).collect()
}
