//! Tells code from comments and strings, so that a search for code is not fooled by either.

use std::ops::Range;

/// Views of a source file in which every byte keeps its offset and every line its number.
pub(crate) struct Masked {
    /// With comments, and what is inside strings, turned to spaces.
    pub code: String,
    /// The source with only its comments turned to spaces.
    pub uncommented: String,
    /// Each string, with its quotes.
    pub strings: Vec<Range<usize>>,
}

/// A comment or a string, by the offset of its end.
pub(crate) enum Span {
    Comment(usize),
    String(usize),
}

pub(crate) fn mask(source: &str, span: impl Fn(&str, usize, u8) -> Option<Span>) -> Masked {
    let bytes = source.as_bytes();
    let (mut code, mut uncommented, mut strings) = (bytes.to_vec(), bytes.to_vec(), Vec::new());
    let blank =
        |view: &mut [u8]| view.iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    let (mut at, mut previous) = (0, b'\n');
    while at < bytes.len() {
        match span(source, at, previous) {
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

/// The offset after the first `end` at or beyond `from`.
pub(crate) fn until(source: &str, from: usize, end: &str) -> usize {
    source[from..].find(end).map_or(source.len(), |found| from + found + end.len())
}

/// The string that opens at `at` with a quote of `width` bytes, in which a backslash escapes.
pub(crate) fn quoted(source: &str, at: usize, width: usize, multiline: bool) -> Option<Span> {
    let bytes = source.as_bytes();
    Some(Span::String(closing(bytes, at + width, &bytes[at..at + width], multiline)))
}

/// The comment or string that begins at `at`, in a language that writes them as C does.
pub(crate) fn c_like(source: &str, at: usize) -> Option<Span> {
    match &source.as_bytes()[at..] {
        [b'/', b'/', ..] => Some(Span::Comment(until(source, at, "\n"))),
        [b'/', b'*', ..] => Some(Span::Comment(until(source, at + 2, "*/"))),
        [b'"' | b'\'', ..] => quoted(source, at, 1, false),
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
