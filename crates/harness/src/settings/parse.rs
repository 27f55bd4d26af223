//! Reads TOML however it was saved, and explains a mistake by its line.

use provost_core::Problem;
use serde::de::DeserializeOwned;

/// The largest settings file.
pub(super) const MAX_FILE_BYTES: u64 = 1 << 20;

pub(super) fn parse<T: DeserializeOwned>(name: &str, bytes: &[u8]) -> Result<T, Problem> {
    let text = decode(name, bytes)?;
    toml::from_str(&text).map_err(|error| {
        let (said, hint) = explain(error.message().trim());
        let Some(at) = error.span().map(|span| text.floor_char_boundary(span.start)) else {
            return Problem::new("bad_settings", format!("{name}: {said}"), hint);
        };
        let number = text[..at].matches('\n').count() + 1;
        let line = text.lines().nth(number - 1).unwrap_or_default();
        let typographic =
            line.contains(['“', '”', '‘', '’', '\u{a0}']).then(|| "use plain quotes and spaces".to_owned());
        Problem::new(
            "bad_settings",
            format!("{name}, line {number}: {said}\n  {line:.200}"),
            typographic.filter(|_| hint.is_empty()).unwrap_or(hint),
        )
    })
}

/// A byte order mark chooses UTF-8 or UTF-16. Line ends within a multi-line string become `\n`.
pub fn decode(name: &str, bytes: &[u8]) -> Result<String, Problem> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if let Some(at) = text.find(['\u{fffd}', '\0']).filter(|_| malformed || text.contains('\0')) {
        let message =
            format!("{name}, line {}: this is not UTF-8 text", text[..at].matches('\n').count() + 1);
        return Err(Problem::new("bad_settings", message, "save the file as UTF-8"));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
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
