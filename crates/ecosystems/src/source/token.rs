//! Splits code into words, literals and signs.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A name or a keyword.
    Word,
    /// A number, a string or a truth value.
    Literal,
    Sign,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: TokenKind,
    /// As in the source, except that a string is always in one pair of double quotes.
    pub text: String,
    /// Counted from 1.
    pub line: u32,
    pub span: Range<usize>,
}

const LONG_SIGNS: [&str; 17] =
    ["===", "!==", "==", "!=", "<=", ">=", "&&", "||", "=>", "->", "::", "+=", "-=", "++", "--", ":=", "**"];

/// The tokens of `text`, which has no comments and whose `strings` are known.
pub(super) fn tokens(text: &str, strings: &[Range<usize>]) -> Vec<Token> {
    let (mut all, mut strings) = (Vec::new(), strings.iter().peekable());
    let (mut at, mut line) = (0, 1);
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..strings.peek().map_or(text.len(), |string| string.start.max(at))];
        let length_of = |belongs: &dyn Fn(char) -> bool| rest.find(|c| !belongs(c)).unwrap_or(rest.len());
        let string = strings.next_if(|string| string.start <= at);
        let (kind, length) = match string {
            Some(string) => (Some(TokenKind::Literal), string.end - at),
            None if first.is_whitespace() || first == '\u{feff}' => (None, first.len_utf8()),
            None if first.is_ascii_digit() => {
                let whole = length_of(&is_word);
                let fraction =
                    rest[whole..].strip_prefix('.').filter(|it| it.starts_with(|c: char| c.is_ascii_digit()));
                (
                    Some(TokenKind::Literal),
                    whole + fraction.map_or(0, |it| 1 + it.find(|c| !is_word(c)).unwrap_or(it.len())),
                )
            }
            None if is_word(first) => {
                let word = &rest[..length_of(&is_word)];
                let is_truth = ["true", "false", "True", "False"].contains(&word);
                (Some(if is_truth { TokenKind::Literal } else { TokenKind::Word }), word.len())
            }
            None => {
                let long = LONG_SIGNS.iter().find(|sign| rest.starts_with(**sign));
                (Some(TokenKind::Sign), long.map_or(first.len_utf8(), |sign| sign.len()))
            }
        };
        let (span, piece) = (at..at + length, &text[at..at + length]);
        let text = || if string.is_some() { in_double_quotes(piece) } else { piece.into() };
        all.extend(kind.map(|kind| Token { kind, text: text(), line, span }));
        line += piece.bytes().filter(|byte| *byte == b'\n').count() as u32;
        at += length;
    }
    all
}

fn in_double_quotes(string: &str) -> String {
    let inside = |quote: &&str| string.strip_prefix(quote)?.strip_suffix(quote);
    let text = ["\"\"\"", "'''", "\"", "'", "`"].iter().find_map(inside).unwrap_or(string);
    // Between backticks these signs mean something else, so such a string keeps its last one.
    let is_special = string.starts_with('`') && (text.contains("${") || text.contains('\\'));
    format!("\"{text}{}\"", if is_special { "`" } else { "" })
}
