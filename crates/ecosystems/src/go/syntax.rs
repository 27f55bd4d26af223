//! Go's comments and strings, and the code in it that could fool a test runner.

use super::Go;
use crate::{
    ecosystem::Syntax,
    grammar::{Grammar, Traits, lazy},
    mask::{Span, quoted, until},
    rule::{
        DETECTS, EXITS, KILLS, PATCHES,
        Place::{Anywhere, OutsideMain, Product},
        Rule,
        Sees::{Code, Strings},
        rule,
    },
};

#[rustfmt::skip]
static RULES: [Rule; 4] = [
    rule(KILLS, Anywhere, Code, r"\b(syscall|unix)\.(Exit\(|SYS_EXIT)"),
    rule(EXITS, OutsideMain, Code, r"\bos\.Exit\("),
    rule(PATCHES, Anywhere, Strings, r#"\bflag\.Set\(\s*"test\.(run|skip|list|count)""#),
    rule(DETECTS, Product, Strings,
        r#"\btesting\.Testing\(\)|\bflag\.Lookup\(\s*"test\.|os\.Args\[0\]\s*,\s*"\.test""#),
];

#[rustfmt::skip]
static GRAMMAR: Grammar = Grammar {
    definition: lazy(r"^func +(?:\([^)]*\) *)?(\w+)|^type +(\w+)"),
    test: lazy(r"^func +((?:Test|Example|Fuzz)\w*)\((?:\)|\w+ \*testing\.[TF]\))"),
    suite: lazy(""),
    attribute: lazy(""),
    import: lazy(r"^(import|package)\b"),
    declaration: lazy(r"^(type|const)\b"),
    suppression: lazy(r" *// *(nolint|lint:(file-)?ignore|#nosec|revive:disable)[^\r\n]*"),
    traits: Traits { is_compiled: true, shares_folder: true, hooks: &["init", "TestMain"], ..Traits::PLAIN },
};

impl Syntax for Go {
    fn span(&self, source: &str, at: usize, _: u8) -> Option<Span> {
        match &source.as_bytes()[at..] {
            [b'/', b'/', ..] => Some(Span::Comment(until(source, at, "\n"))),
            [b'/', b'*', ..] => Some(Span::Comment(until(source, at + 2, "*/"))),
            [b'`', ..] => Some(Span::String(until(source, at + 1, "`"))),
            [b'"' | b'\'', ..] => quoted(source, at, 1, false),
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
        pattern!(r"^func (main|TestMain|Execute)\(").is_match(line)
    }

    fn is_program(&self, code: &str, source: &str) -> bool {
        source.starts_with("#!/") || pattern!(r"(?m)^package main\b").is_match(code)
    }

    fn test_main_runs_tests(&self, code: &str) -> Option<bool> {
        Some(pattern!(r"\b\w+\.Run\(\)|\.(Run)?Main\(m\b|\(m\)").is_match(code))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_strings_are_blanked() {
        let masked =
            crate::mask::mask("a `x\\` b '\\'' c // x", |source, at, previous| Go.span(source, at, previous));
        assert_eq!(masked.code.replace('"', " ").split_whitespace().collect::<Vec<_>>().join(" "), "a b c");
    }
}
