//! A line as its differences from a template, which is an earlier line with the same punctuation.
//!
//! Lines of one kind differ only in a few numbers, digests and the signature, so a delta is about a fifth of a line's size.
//! This shape is stored, in postcard's encoding after a zero byte. Never change it.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

/// A line in full begins with `{`.
const TAG: u8 = 0;

#[derive(Serialize, Deserialize)]
pub(crate) struct Delta {
    /// The template's place in the same chain. A template is stored in full.
    pub(crate) template: u64,
    /// After the last of these comes the rest of the template.
    edits: Vec<Edit>,
}

/// Copies `keep` bytes of the template, passes over `skip` more, and adds `text`.
#[derive(Serialize, Deserialize)]
struct Edit {
    keep: usize,
    skip: usize,
    text: Text,
}

#[derive(Serialize, Deserialize)]
enum Text {
    Plain(Vec<u8>),
    /// Each byte stands for two lowercase hex digits.
    Hex(Vec<u8>),
}

/// The runs of letters and digits in `line`, and the runs of other bytes between them.
fn runs(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.chunk_by(|one, next| one.is_ascii_alphanumeric() == next.is_ascii_alphanumeric())
}

/// The same for lines of `chain` that could serve as each other's template.
pub(crate) fn shape_of(chain: &str, line: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    (chain, Vec::from_iter(line.iter().copied().filter(|byte| !byte.is_ascii_alphanumeric())))
        .hash(&mut hasher);
    hasher.finish()
}

impl Delta {
    /// What turns `template`, which is the line at `place`, into `line`. `None` if their punctuation differs.
    pub(crate) fn between(place: u64, template: &[u8], line: &[u8]) -> Option<Self> {
        let (mut old_runs, mut edits, mut keep) = (runs(template), Vec::new(), 0);
        for new in runs(line) {
            let old = old_runs.next()?;
            if old == new {
                keep += old.len();
                continue;
            } else if !old[0].is_ascii_alphanumeric() || !new[0].is_ascii_alphanumeric() {
                return None;
            }
            let common = old.iter().zip(new).take_while(|(old, new)| old == new).count();
            // Digits pack in pairs.
            let common = common.saturating_sub((new.len() - common) % 2);
            let added = &new[common..];
            let digits = hex::decode(added).ok().filter(|_| !added.iter().any(u8::is_ascii_uppercase));
            let text = digits.map_or_else(|| Text::Plain(added.into()), Text::Hex);
            edits.push(Edit { keep: std::mem::take(&mut keep) + common, skip: old.len() - common, text });
        }
        old_runs.next().is_none().then_some(Self { template: place, edits })
    }

    /// `None` if `stored` is a line in full, or is damaged.
    pub(crate) fn read(stored: &[u8]) -> Option<Self> {
        postcard::from_bytes(stored.strip_prefix(&[TAG])?).ok()
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        postcard::to_extend(self, vec![TAG]).expect("a delta has an encoding")
    }

    /// The line. Where a damaged template is too short, quotes take its place, so that the digests can still be found.
    pub(crate) fn apply(&self, mut template: &[u8]) -> Vec<u8> {
        let mut line = Vec::with_capacity(template.len() + self.edits.len());
        for Edit { keep, skip, text } in &self.edits {
            line.extend_from_slice(template.get(..*keep).unwrap_or(b"\""));
            template = template.get(keep.saturating_add(*skip)..).unwrap_or_default();
            match text {
                Text::Plain(bytes) => line.extend_from_slice(bytes),
                Text::Hex(bytes) => {
                    line.extend(bytes.iter().flat_map(|byte| [byte >> 4, byte & 15].map(digit)))
                }
            }
        }
        line.extend_from_slice(template);
        line
    }
}

fn digit(value: u8) -> u8 {
    b"0123456789abcdef"[usize::from(value)]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Delta;

    #[test]
    fn the_stored_form_stays_as_it_is() {
        let (template, line) =
            (br#"{"seq":99,"kind":"tool","hash":"00ff"}"#, br#"{"seq":105,"kind":"model","hash":"0a1b"}"#);
        let stored = b"\0\x07\x03\x07\x02\0\x03105\x09\x04\0\x05model\x0a\x04\x01\x02\x0a\x1b";
        assert_eq!(Delta::between(7, template, line).unwrap().to_bytes(), stored);
        assert_eq!(Delta::read(stored).unwrap().apply(template), line);
        assert!(Delta::read(line).is_none() && Delta::between(7, template, br#"{"seq":[1]}"#).is_none());
    }

    proptest! {
        #[test]
        fn a_line_comes_back_byte_for_byte(words in prop::collection::vec(("[0-9a-gA]{1,9}", "[0-9a-gA]{1,9}", "[\":,é]{1,2}"), 1..20)) {
            let template: String = words.iter().map(|(old, _, mark)| format!("{mark}{old}")).collect();
            let line: String = words.iter().map(|(_, new, mark)| format!("{mark}{new}")).collect();
            let stored = Delta::between(0, template.as_bytes(), line.as_bytes()).unwrap().to_bytes();
            prop_assert_eq!(Delta::read(&stored).unwrap().apply(template.as_bytes()), line.as_bytes());
        }
    }
}
