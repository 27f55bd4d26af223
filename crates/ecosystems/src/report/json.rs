//! Parses JSON from a runner, which may be too deep or hold strings that are not valid Unicode.

use std::borrow::Cow;

use serde::de::DeserializeOwned;

use crate::report::{
    MAX_DEPTH,
    findings::{Read, Refusal},
};

pub(crate) fn parse<T: DeserializeOwned>(json: &str) -> Read<T> {
    check_depth(json)?;
    serde_json::from_str(&without_lone_surrogates(json))
        .map_err(|error| Refusal::malformed("JSON report", error))
}

/// Python and JavaScript write half of a surrogate pair as an escape, which no Rust string can hold.
fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    if !json.contains("\\ud") {
        return Cow::Borrowed(json);
    }
    let escape = pattern!(r"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})");
    escape.replace_all(json, |found: &regex::Captures| match found.get(1) {
        Some(lone) => format!("\\{}", lone.as_str()),
        None => found[0].to_owned(),
    })
}

/// serde limits the depth of what it builds, but not of what it skips.
fn check_depth(json: &str) -> Read {
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    for byte in json.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if in_string => escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(Refusal::too_deep());
        }
    }
    Ok(())
}
