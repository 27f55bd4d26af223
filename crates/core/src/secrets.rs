//! Secret values that are known, and their removal from whatever is stored or sent to a model.

use std::{borrow::Cow, fmt};

use aho_corasick::{AhoCorasick, MatchKind};

/// A shorter value would be found in ordinary text by chance.
const MIN_SECRET_BYTES: usize = 8;

#[derive(Clone, Default)]
pub struct Secrets(Option<AhoCorasick>);

impl Secrets {
    /// What stands in a secret's place.
    pub const MARK: &str = "[secret removed]";

    /// Each value is known as it is, and as JSON writes it. Any other encoding of it passes unseen.
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let mut forms = Vec::new();
        for value in values.into_iter().filter(|value| value.len() >= MIN_SECRET_BYTES) {
            let quoted = serde_json::Value::from(value.as_str()).to_string();
            forms.extend([quoted[1..quoted.len() - 1].to_owned(), value]);
        }
        let finder = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&forms);
        Self((!forms.is_empty()).then(|| finder().expect("the values fit in memory")))
    }

    pub fn are_in(&self, bytes: &[u8]) -> bool {
        self.0.as_ref().is_some_and(|finder| finder.is_match(bytes))
    }

    pub fn scrub<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let Some(finder) = self.0.as_ref().filter(|finder| finder.is_match(bytes)) else {
            return bytes.into();
        };
        finder.replace_all_bytes(bytes, &vec![Self::MARK; finder.patterns_len()]).into()
    }

    pub fn scrub_text(&self, text: String) -> String {
        match self.scrub(text.as_bytes()) {
            Cow::Borrowed(_) => text,
            Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
        }
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secrets")
    }
}

#[cfg(test)]
mod tests {
    use super::Secrets;

    #[test]
    fn a_value_is_removed_as_it_is_and_as_json_writes_it() {
        let secrets = Secrets::new(["dummy\"value-1".into(), "dummy\"value-1-longer".into(), "true".into()]);
        let text = r#"true dummy"value-1-longer {"a":"dummy\"value-1"}"#;
        assert_eq!(secrets.scrub_text(text.into()), r#"true [secret removed] {"a":"[secret removed]"}"#);
    }
}
