//! Cleans and bounds the text that runners print.

use std::borrow::Cow;

const MAX_DETAIL_BYTES: usize = 2000;
const LAST_WORDS_LINES: usize = 12;

/// Text with no terminal escapes, which some runners print whatever they are told.
pub(super) fn plain(bytes: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(bytes);
    if text.contains('\x1b') { Cow::Owned(without_escapes(&text).into_owned()) } else { text }
}

fn without_escapes(text: &str) -> Cow<'_, str> {
    pattern!(r"\x1b(\[[0-9;?]*[A-Za-z]|\(B)").replace_all(text, "")
}

/// Keeps both ends of a long message, since some runners put the cause first and others last.
pub(super) fn bounded(text: &str) -> String {
    let text = if text.contains('\x1b') { without_escapes(text) } else { Cow::Borrowed(text) };
    let text = text.trim();
    if text.len() <= MAX_DETAIL_BYTES {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(MAX_DETAIL_BYTES * 2 / 5);
    let tail = text.ceil_char_boundary(text.len() - MAX_DETAIL_BYTES * 3 / 5);
    format!("{}\n…\n{}", &text[..head], &text[tail..])
}

/// The end of the output, to follow a reason that says nothing was reported.
pub(super) fn last_words(output: &str) -> String {
    let output = output.trim_end();
    let start = output.rmatch_indices('\n').nth(LAST_WORDS_LINES - 1).map_or(0, |(at, _)| at + 1);
    if output.is_empty() { String::new() } else { format!("; the output ends:\n{}", &output[start..]) }
}

pub(super) fn push_line(text: &mut String, line: &str) {
    text.push_str(line);
    text.push('\n');
}

/// The whole line around the byte at `at`.
pub(super) fn line_at(text: &str, at: usize) -> &str {
    let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    text[start..].lines().next().unwrap_or_default().trim()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_message_keeps_its_start_and_its_end() {
        let short = bounded(&format!("first {} last", "é".repeat(5000)));
        assert!(short.starts_with("first") && short.ends_with("last") && short.len() <= 2048);
    }
}
