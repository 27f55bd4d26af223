//! Reads TOML however it was saved, and explains a mistake by its line.

use provost_core::{ErrorCode, Problem, decode_text, syntax_hint};
use serde::de::DeserializeOwned;

pub(super) fn parse<T: DeserializeOwned>(name: &str, bytes: &[u8]) -> Result<T, Problem> {
    let text = decode_text(name, bytes)?;
    toml::from_str(&text).map_err(|error| {
        let (said, hint) = explain(error.message().trim());
        let Some(at) = error.span().map(|span| text.floor_char_boundary(span.start)) else {
            return Problem::new(ErrorCode::BadSettings, format!("{name}: {said}"), hint);
        };
        let number = text[..at].matches('\n').count() + 1;
        let line = text.lines().nth(number - 1).unwrap_or_default();
        Problem::new(
            ErrorCode::BadSettings,
            format!("{name}, line {number}: {said}\n  {line:.200}"),
            if said.starts_with("missing field") { hint } else { syntax_hint(&text, number, &hint) },
        )
    })
}

/// Serde's message in our words, and a hint.
fn explain(message: &str) -> (String, String) {
    let kind = [("unknown field", "key"), ("unknown variant", "value")]
        .into_iter()
        .find(|(start, _)| message.starts_with(start));
    let mut quoted = message.split('`').skip(1).step_by(2);
    let (Some((_, kind)), Some(found)) = (kind, quoted.next()) else {
        let hint = match message {
            _ if message.contains("expected a sequence") => {
                "write a list as [\"a\", \"b\"], and each check under [[check]]"
            }
            _ if message.contains("expected a nonzero") => "give a whole number, of at least 1",
            _ => "",
        };
        return (message.into(), hint.into());
    };

    let known: Vec<&str> = quoted.collect();
    let likeness = |known: &str| strsim::jaro_winkler(&found.to_lowercase(), known);
    let nearest = known
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .filter(|nearest| likeness(nearest) > 0.7);
    let hint = nearest.map_or_else(
        || format!("the {kind}s here are {}", known.join(", ")),
        |nearest| format!("did you mean `{nearest}`?"),
    );
    (format!("unknown {kind} `{found}`"), hint)
}
