//! Tells code from comments and strings, so that a search for code is not fooled by either.

use std::ops::Range;

use crate::tree::extension;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Python,
    Rust,
    Go,
    JavaScript,
}

impl Language {
    pub(crate) fn of(path: &str) -> Option<Self> {
        match extension(path) {
            "py" => Some(Self::Python),
            "rs" => Some(Self::Rust),
            "go" => Some(Self::Go),
            "js" | "cjs" | "mjs" | "jsx" | "ts" | "cts" | "mts" | "tsx" => Some(Self::JavaScript),
            _ => None,
        }
    }
}

/// Views of a source file in which every byte keeps its offset and every line its number.
pub(crate) struct Masked {
    /// With comments, and what is inside strings, turned to spaces.
    pub code: String,
    /// With only comments turned to spaces.
    pub uncommented: String,
    /// Each string, with its quotes.
    pub strings: Vec<Range<usize>>,
}

enum Span {
    Comment(usize),
    String(usize),
}

pub(crate) fn mask(source: &str, language: Language) -> Masked {
    let bytes = source.as_bytes();
    let (mut code, mut uncommented, mut strings) = (bytes.to_vec(), bytes.to_vec(), Vec::new());
    let blank =
        |view: &mut [u8]| view.iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    let (mut at, mut previous) = (0, b'\n');
    while at < bytes.len() {
        match span(source, at, previous, language) {
            Some(Span::Comment(end)) => {
                blank(&mut code[at..end]);
                blank(&mut uncommented[at..end]);
                at = end;
            }
            Some(Span::String(end)) => {
                blank(&mut code[at..end]);
                code[at] = b'"';
                if code[end - 1] != b'\n' {
                    code[end - 1] = b'"';
                }
                strings.push(at..end);
                (at, previous) = (end, b'"');
            }
            None => {
                previous = if bytes[at].is_ascii_whitespace() { previous } else { bytes[at] };
                at += 1;
            }
        }
    }
    let text = |view| String::from_utf8(view).expect("spans begin and end at character boundaries");
    Masked { code: text(code), uncommented: text(uncommented), strings }
}

/// The comment or string that begins at `at`. `previous` is the last byte of code before it.
fn span(source: &str, at: usize, previous: u8, language: Language) -> Option<Span> {
    use Language::{Go, JavaScript, Python, Rust};
    let bytes = source.as_bytes();
    let until = |from: usize, end: &str| {
        source[from..].find(end).map_or(source.len(), |found| from + found + end.len())
    };
    let quoted =
        |quote: &[u8], multiline| Some(Span::String(closing(bytes, at + quote.len(), quote, multiline)));
    match (language, &bytes[at..]) {
        (Python, [b'#', ..]) | (Rust | Go | JavaScript, [b'/', b'/', ..]) => {
            Some(Span::Comment(until(at, "\n")))
        }
        (Rust, [b'/', b'*', ..]) => Some(Span::Comment(nested_comment(bytes, at))),
        (Go | JavaScript, [b'/', b'*', ..]) => Some(Span::Comment(until(at + 2, "*/"))),
        (Python, [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..]) => quoted(&bytes[at..at + 3], true),
        (Rust, [b'r', b'"' | b'#', ..]) => {
            let hashes = bytes[at + 1..].iter().take_while(|byte| **byte == b'#').count();
            let raw = bytes.get(at + 1 + hashes) == Some(&b'"');
            raw.then(|| Span::String(until(at + hashes + 2, &format!("\"{}", "#".repeat(hashes)))))
        }
        (Rust, [b'"', ..]) => quoted(b"\"", true),
        // Any other apostrophe begins a lifetime, or a character that needs no masking.
        (Rust, [b'\'', b'\\', ..] | [b'\'', _, b'\'', ..]) => quoted(b"'", false),
        (Rust, _) => None,
        (Go, [b'`', ..]) => Some(Span::String(until(at + 1, "`"))),
        (JavaScript, [b'`', ..]) => quoted(b"`", true),
        // Where no value precedes it, a slash begins a regular expression.
        (JavaScript, [b'/', ..]) if b"(,=:[!&|?;{\n".contains(&previous) => quoted(b"/", false),
        (_, [b'"' | b'\'', ..]) => quoted(&bytes[at..=at], false),
        _ => None,
    }
}

fn closing(bytes: &[u8], mut at: usize, quote: &[u8], multiline: bool) -> usize {
    while at < bytes.len() {
        match bytes[at] {
            b'\\' => at += 2,
            b'\n' if !multiline => return at,
            _ if bytes[at..].starts_with(quote) => return at + quote.len(),
            _ => at += 1,
        }
    }
    bytes.len()
}

fn nested_comment(bytes: &[u8], mut at: usize) -> usize {
    let mut depth = 0_usize;
    while at < bytes.len() {
        match &bytes[at..] {
            [b'/', b'*', ..] => (depth, at) = (depth + 1, at + 2),
            [b'*', b'/', ..] if depth == 1 => return at + 2,
            [b'*', b'/', ..] => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
    bytes.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(source: &str, language: Language) -> String {
        mask(source, language).code.replace('"', " ").split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn comments_and_strings_are_blanked_in_each_language() {
        assert_eq!(words("a # x\nb '''y\n'z''' c \"é\\\"\" d", Language::Python), "a b c d");
        assert_eq!(words("a /* x /* y */ z */ &'l b r#\"x\"y\"# '\"' c", Language::Rust), "a &'l b c");
        assert_eq!(words("a `x\\` b '\\'' c // x", Language::Go), "a b c");
        assert_eq!(words("a(/'/) / b `x\n` c", Language::JavaScript), "a( ) / b c");
    }
}
