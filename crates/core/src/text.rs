//! Turns a file that a person or their tool saved into text. Every such file passes through here.

use std::{
    borrow::Cow,
    io::{self, Read},
};

use encoding_rs::UTF_8;

use crate::{ErrorCode, Problem};

/// All that the caller's `source` holds. More than `max_bytes` is an error, since a cut would be misread.
pub fn read_within(name: &str, source: io::Result<impl Read>, max_bytes: usize) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    source
        .and_then(|source| source.take(max_bytes as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Problem::new(ErrorCode::BadUsage, format!("{name}: {error}"), "check the path"))?;
    if bytes.len() > max_bytes {
        let (count, unit) = match max_bytes {
            _ if max_bytes.is_multiple_of(1 << 20) => (max_bytes >> 20, "MiB"),
            _ if max_bytes.is_multiple_of(1 << 10) => (max_bytes >> 10, "KiB"),
            _ => (max_bytes, "bytes"),
        };
        let message = format!("{name} is larger than {count} {unit}");
        return Err(Problem::new(
            ErrorCode::BadUsage,
            message,
            "check that this is the file you meant, or shorten it",
        ));
    }
    Ok(bytes)
}

/// Decodes as the byte order mark says, or else as UTF-8. The text has no mark, and `\n` for every line end.
pub fn decode_text(name: &str, bytes: &[u8]) -> Result<String, Problem> {
    let (text, malformed) = decode(bytes);
    match text.find(|letter| letter == '\0' || (malformed && letter == char::REPLACEMENT_CHARACTER)) {
        None => Ok(text.into_owned()),
        Some(at) => {
            let message =
                format!("{name}, line {}: this is not UTF-8 text", text[..at].matches('\n').count() + 1);
            Err(Problem::new(ErrorCode::BadSettings, message, "save the file as UTF-8"))
        }
    }
}

/// Decodes as [`decode_text`] does, except that a stray byte spoils only itself.
pub fn decode_lossily(bytes: &[u8]) -> Cow<'_, str> {
    decode(bytes).0
}

/// The hint for a line that did not parse: what pasting most likely left in it, and then the `usual` one.
pub fn syntax_hint(text: &str, line: usize, usual: &str) -> String {
    let slip = match text.lines().nth(line.saturating_sub(1)).unwrap_or_default().trim_ascii_start() {
        line if line.starts_with("```") => "take away the Markdown fence",
        line if line.starts_with(['#', '/']) => "take away the comment, which this format does not allow",
        line if line.contains(['“', '”', '‘', '’', '\u{a0}', '\u{200b}']) => {
            "use plain quotes and spaces"
        }
        _ => return usual.into(),
    };
    if usual.is_empty() { slip.into() } else { format!("{slip}; {usual}") }
}

fn decode(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (mut text, _, malformed) = UTF_8.decode(bytes);
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    (text, malformed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_reads_the_same_in_every_encoding_and_with_every_line_end() {
        for end in ["\n", "\r\n", "\r"] {
            let plain = format!("a = 'é'{end}b = '🦀'{end}");
            let marked = format!("\u{feff}{plain}");
            let wide = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
            for bytes in
                [plain.into_bytes(), marked.clone().into(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)]
            {
                assert_eq!(decode_text("f", &bytes).unwrap(), "a = 'é'\nb = '🦀'\n", "{bytes:?}");
            }
        }
    }

    #[test]
    fn utf_16_without_its_mark_is_refused_and_not_guessed() {
        assert_eq!(decode_text("f", b"a\0=\0").unwrap_err().message, "f, line 1: this is not UTF-8 text");
    }

    #[test]
    fn what_is_not_text_is_named_by_its_line() {
        for bytes in [&b"one\rcaf\xe9"[..], b"one\r\ntwo\0"] {
            assert_eq!(decode_text("f", bytes).unwrap_err().message, "f, line 2: this is not UTF-8 text");
        }
        assert_eq!(decode_lossily(b"caf\xe9\r\n"), "caf\u{fffd}\n");
    }

    #[test]
    fn what_pasting_left_in_a_line_is_named() {
        let hint = |line| syntax_hint("```json\n  // note\na\u{a0}= 1\nb = ", line, "see the manual");
        assert_eq!(hint(1), "take away the Markdown fence; see the manual");
        assert!(hint(2).starts_with("take away the comment") && hint(3).starts_with("use plain quotes"));
        assert_eq!([hint(4), hint(5)], ["see the manual"; 2]);
    }

    #[test]
    fn a_source_is_read_up_to_its_limit_and_an_endless_one_is_refused() {
        assert_eq!(read_within("f", Ok(&b"abc"[..]), 3).unwrap(), b"abc");
        let refusal = |limit| read_within("f", Ok(io::repeat(b'a')), limit).unwrap_err().message;
        assert_eq!(
            [refusal(2 << 10), refusal(1 << 20)],
            ["f is larger than 2 KiB", "f is larger than 1 MiB"]
        );
    }
}
