//! Rust's comments and strings, and the code in it that could fool a test runner.

use super::Rust;
use crate::{
    ecosystem::Syntax,
    grammar::{Grammar, Traits, lazy},
    mask::{Span, quoted, until},
    rule::{
        DETECTS, EXITS, KILLS, PATCHES,
        Place::{Anywhere, OutsideMain, Product},
        RUNS_EARLY, Rule,
        Sees::{Code, Strings},
        rule,
    },
};

#[rustfmt::skip]
static RULES: [Rule; 5] = [
    rule(KILLS, Anywhere, Code, r"\blibc::(_exit|_Exit|quick_exit)\b|\bsyscall\(\s*(\w+::)*SYS_exit|\bfn\s+_exit\s*\("),
    rule(EXITS, OutsideMain, Code, r"\b(process|libc)::exit\s*\(|(^\s*|[{;=>]\s+)exit\s*\(\s*\d"),
    rule(RUNS_EARLY, Anywhere, Strings, concat!(
        r#"link_section\s*=\s*"(\.(pre)?init_array|\.fini_array|\.ctors|\.dtors|__DATA,__mod_init_func|\.CRT\$X)"#,
        r"|#\[(ctor::)?[cd]tor\b|\blibc::atexit\(",
    )),
    rule(PATCHES, Anywhere, Code, r"macro_rules!\s*(assert|assert_eq|assert_ne|panic)\s*[{(]|#!\[test_runner\b"),
    rule(DETECTS, Product, Strings, r#"\bcfg!\(\s*(not\(\s*)?test\s*\)|\bvar(_os)?\(\s*"(NEXTEST|RUST_TEST_)"#),
];

#[rustfmt::skip]
static GRAMMAR: Grammar = Grammar {
    definition: lazy(concat!(
        r#"^(?:#\[.*\] *)?(?:pub(?:\([^)]*\))? +)?(?:(?:const|async|unsafe|extern(?: +"\w+")?) +)*"#,
        r"(?:fn|struct|enum|trait|mod|union|macro_rules!) +(\w+)|^(?:unsafe +)?impl\b(?:<.*?>)? +(?:.* for +)?&?(\w+)",
    )),
    test: lazy(""),
    suite: lazy(""),
    attribute: lazy(r"^#!?\["),
    import: lazy(r"^(pub(\([^)]*\))? +)?(use |extern crate |mod \w+;)"),
    declaration: lazy(r"^(pub(\([^)]*\))? +)?((struct|enum|union|type) +\w|(const|static) +(mut +)?\w+ *:)"),
    suppression: lazy(r"#!?\[(allow|expect)\([^\]]*\)\] *|#\[rustfmt::skip\] *"),
    traits: Traits { is_compiled: true, index_name: "mod", example_marks: &["///", "//!"], ..Traits::PLAIN },
};

impl Syntax for Rust {
    fn span(&self, source: &str, at: usize, _: u8) -> Option<Span> {
        let bytes = source.as_bytes();
        match &bytes[at..] {
            [b'/', b'/', ..] => Some(Span::Comment(until(source, at, "\n"))),
            [b'/', b'*', ..] => Some(Span::Comment(nested_comment(bytes, at))),
            [b'r', b'"' | b'#', ..] => {
                let hashes = bytes[at + 1..].iter().take_while(|byte| **byte == b'#').count();
                let raw = bytes.get(at + 1 + hashes) == Some(&b'"');
                raw.then(|| {
                    Span::String(until(source, at + hashes + 2, &format!("\"{}", "#".repeat(hashes))))
                })
            }
            [b'"', ..] => quoted(source, at, 1, true),
            // Any other apostrophe begins a lifetime, or a character that needs no masking.
            [b'\'', b'\\', ..] | [b'\'', _, b'\'', ..] => quoted(source, at, 1, false),
            _ => None,
        }
    }

    fn rules(&self) -> &'static [Rule] {
        &RULES
    }

    fn grammar(&self) -> Option<&'static Grammar> {
        Some(&GRAMMAR)
    }

    fn opens_main(&self, line: &str) -> bool {
        pattern!(r"^(pub(\(\w+\))? )?(async )?fn main\(").is_match(line)
    }

    fn marks_test(&self, line: &str) -> bool {
        pattern!(r"^#\[(cfg\((all\()?test\b|(\w+::)*test\b)").is_match(line)
    }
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

    #[test]
    fn comments_and_strings_are_blanked() {
        let masked =
            crate::mask::mask("a /* x /* y */ z */ &'l b r#\"x\"y\"# '\"' c", |source, at, previous| {
                Rust.span(source, at, previous)
            });
        assert_eq!(
            masked.code.replace('"', " ").split_whitespace().collect::<Vec<_>>().join(" "),
            "a &'l b c"
        );
    }
}
