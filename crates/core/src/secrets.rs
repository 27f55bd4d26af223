//! Secret values that are known, and their removal from whatever is stored or sent to a model.

mod fingerprints;

use std::{borrow::Cow, fmt, ops::Range, sync::Arc};

use aho_corasick::{AhoCorasick, MatchKind};
use base64::{Engine, engine::general_purpose::STANDARD};
use fingerprints::Fingerprints;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// A shorter value would be found in ordinary text by chance.
const MIN_SECRET_BYTES: usize = 8;
/// The characters that are percent-encoded in a part of a URL.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// The characters that get a backslash from a shell's `export -p`, from its `printf %q`, and from Python's `repr`
/// within double and single quotes.
const BACKSLASHED: [&str; 4] = ["\\\"$`", "\\\"$`' !&()*,;<>?[]^{|}", "\\", "\\'"];
/// How the tokens of well-known services begin.
const TOKEN_STARTS: [&str; 14] = [
    "sk-",
    "sk_live_",
    "rk_live_",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "AKIA",
    "ASIA",
    "AIza",
    "eyJ",
];
const MIN_TOKEN_BYTES: usize = 20;

#[derive(Clone, Default)]
pub struct Secrets {
    values: Arc<Vec<String>>,
    finder: Option<AhoCorasick>,
    redacted: Arc<Fingerprints>,
}

impl Secrets {
    /// What stands in a secret's place.
    pub const MARK: &str = "[secret removed]";
    /// What stands in the place of a text that a person has redacted.
    pub const REDACTED: &str = "[redacted]";

    /// Each value is known as it is, as JSON, URLs, XML, shells and Python write it, in UTF-16 and in base64.
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        Self::default().with(values)
    }

    /// Adds `more` to the secrets.
    pub fn with(self, more: impl IntoIterator<Item = String>) -> Self {
        let mut values = Arc::unwrap_or_clone(self.values);
        values.extend(more.into_iter().filter(|value| Self::is_long_enough(value)));
        let mut forms: Vec<_> = values.iter().flat_map(|value| forms_of(value)).collect();
        forms.sort();
        forms.dedup();
        let finder = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&forms);
        let finder = (!forms.is_empty()).then(|| finder().expect("the values fit in memory"));
        Self { values: values.into(), finder, redacted: self.redacted }
    }

    /// A record by which `texts` can be recognised later, and from which they cannot be read back.
    pub fn fingerprint(texts: &[String], salt: [u8; 16]) -> Vec<u8> {
        fingerprints::record(texts, salt)
    }

    /// Adds the texts of a `record` that [`Secrets::fingerprint`] made. `None` if the record is damaged.
    pub fn with_redacted(mut self, record: &[u8]) -> Option<Self> {
        Arc::make_mut(&mut self.redacted).add(record).map(|()| self)
    }

    /// Whether `value` can be told from ordinary text. A shorter one is never treated as a secret.
    pub fn is_long_enough(value: &str) -> bool {
        value.len() >= MIN_SECRET_BYTES
    }

    /// Whether `word` has the shape of a well-known service's token.
    pub fn is_token(word: &str) -> bool {
        word.len() >= MIN_TOKEN_BYTES
            && word.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
            && TOKEN_STARTS.iter().any(|start| word.starts_with(start))
    }

    pub fn are_in(&self, bytes: &[u8]) -> bool {
        !self.places(bytes).is_empty()
    }

    /// Each occurrence of a secret in `bytes`.
    pub fn found_in<'a>(&self, bytes: &'a [u8]) -> Vec<&'a [u8]> {
        self.places(bytes).into_iter().map(|(place, _)| &bytes[place]).collect()
    }

    pub fn scrub<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let places = self.places(bytes);
        if places.is_empty() {
            return bytes.into();
        }
        let (mut scrubbed, mut from) = (Vec::with_capacity(bytes.len()), 0);
        for (place, mark) in places {
            // One that overlaps the one before shares its mark.
            if place.start >= from {
                scrubbed.extend_from_slice(&bytes[from..place.start]);
                scrubbed.extend_from_slice(mark.as_bytes());
            }
            from = from.max(place.end);
        }
        scrubbed.extend_from_slice(&bytes[from..]);
        scrubbed.into()
    }

    pub fn scrub_text(&self, text: String) -> String {
        match self.scrub(text.as_bytes()) {
            Cow::Borrowed(_) => text,
            Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
        }
    }

    /// Where `bytes` holds a secret, in order, each with the mark that replaces it.
    fn places(&self, bytes: &[u8]) -> Vec<(Range<usize>, &'static str)> {
        let values = self.finder.iter().flat_map(|finder| finder.find_iter(bytes));
        let mut places: Vec<_> = values.map(|found| (found.range(), Self::MARK)).collect();
        places.extend(self.redacted.find(bytes).into_iter().map(|place| (place, Self::REDACTED)));
        places.sort_by_key(|(place, _)| place.start);
        places
    }
}

fn forms_of(value: &str) -> Vec<Vec<u8>> {
    let quoted = serde_json::Value::from(value).to_string();
    let mut wide: Vec<u8> = value.encode_utf16().flat_map(u16::to_le_bytes).collect();
    // Without its last zero, ASCII in UTF-16 is found in either byte order.
    wide.pop_if(|last| *last == 0);
    let in_url = utf8_percent_encode(value, RESERVED).to_string();
    let mut forms = vec![value.into(), quoted[1..quoted.len() - 1].into(), in_url.into(), wide];
    forms.extend(escaped_forms_of(value).map(String::into_bytes));
    // Base64 takes three bytes at a time, and the value may start at any of the three.
    let whole_groups = (0..3).map(|skipped| value.as_bytes()[skipped..].as_chunks::<3>().0.as_flattened());
    let long_enough = whole_groups.filter(|groups| groups.len() >= MIN_SECRET_BYTES);
    forms.extend(long_enough.map(|groups| STANDARD.encode(groups).into()));
    forms
}

/// The forms that `value` has in the output of ordinary programs, which quote what they print.
fn escaped_forms_of(value: &str) -> impl Iterator<Item = String> {
    let with_backslashes = BACKSLASHED.map(|special| {
        value.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
    });
    let in_single_quotes = [r"'\''", r#"'"'"'"#].map(|quote| value.replace('\'', quote));
    let xml_text = value.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let xml_attribute = xml_text.replace('"', "&quot;");
    with_backslashes.into_iter().chain(in_single_quotes).chain([xml_text, xml_attribute])
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secrets")
    }
}

#[cfg(test)]
mod tests {
    use base64::{Engine, engine::general_purpose::STANDARD};

    use super::Secrets;

    #[test]
    fn a_value_is_removed_as_it_is_and_as_json_writes_it() {
        let secrets = Secrets::new(["dummy\"value-1".into(), "dummy\"value-1-longer".into(), "true".into()]);
        let text = r#"true dummy"value-1-longer {"a":"dummy\"value-1"}"#;
        assert_eq!(secrets.scrub_text(text.into()), r#"true [secret removed] {"a":"[secret removed]"}"#);
    }

    #[test]
    fn a_value_is_found_in_a_url_in_utf_16_and_anywhere_in_base64() {
        let value = "dummy value/12345";
        let secrets = Secrets::new([value.into()]);
        assert!(secrets.are_in(b"?key=dummy%20value%2F12345"));
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            assert!(secrets.are_in(&value.encode_utf16().flat_map(order).collect::<Vec<_>>()));
        }
        for user in ["a", "ab", "abc"] {
            assert!(secrets.are_in(STANDARD.encode(format!("{user}:{value}")).as_bytes()), "{user}");
        }
    }

    #[test]
    fn a_redacted_text_is_recognised_by_a_record_that_does_not_hold_it() {
        let record = Secrets::fingerprint(&["12 Medlar Lane".into(), "12 Medlar".into()], [7; 16]);
        assert!(!String::from_utf8_lossy(&record).contains("Medlar"));
        let secrets = Secrets::default().with_redacted(&record).unwrap().with(["Lane, Dummytown".into()]);
        let text = "12 Medlar Lane, Dummytown; 12 Medlow Lane; 12 Medlar";
        assert_eq!(secrets.scrub_text(text.into()), "[redacted]; 12 Medlow Lane; [redacted]");
        assert!(Secrets::default().with_redacted(b"[{").is_none());
    }
}
