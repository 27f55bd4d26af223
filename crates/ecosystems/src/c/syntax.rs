//! The comments and strings of C, C++ and CMake, and the code in them that could fool a test runner.

use super::C;
use crate::{
    ecosystem::Syntax,
    grammar::{Grammar, Traits, lazy},
    mask::{Span, c_like, quoted, until},
    rule::{
        EXITS, KILLS, PATCHES,
        Place::{Anywhere, OutsideMain},
        RUNS_EARLY, Rule,
        Sees::{Code, Strings},
        rule,
    },
};

/// CTest goes by a program's exit code, so only an exit that may be with 0 can fool it.
#[rustfmt::skip]
static RULES: [Rule; 4] = [
    rule(KILLS, Anywhere, Code, r"\b(_exit|_Exit|quick_exit)\s*\(\s*(0|EXIT_SUCCESS)\s*\)"),
    rule(EXITS, OutsideMain, Code, r"\bexit\s*\(\s*(0|EXIT_SUCCESS)\s*\)"),
    rule(RUNS_EARLY, Anywhere, Code, r"__attribute__\s*\(\(\s*(con|de)structor|\bgnu::(con|de)structor"),
    rule(PATCHES, Anywhere, Code,
        r"^\s*#\s*(define\s+NDEBUG|(define|undef)\s+(assert|(ASSERT|EXPECT)_(EQ|NE|TRUE|FALSE)))\b|\b__assert_fail\b"),
];
#[rustfmt::skip]
static CMAKE_RULES: [Rule; 2] = [
    rule(PATCHES, Anywhere, Strings,
        r"\b(add_\w*(definitions|options)|target_compile_\w+|CMAKE_C(XX)?_FLAGS)\b.*(\b|-D)NDEBUG\b"),
    rule(PATCHES, Anywhere, Code, r"(CROSSCOMPILING_EMULATOR|TEST_LAUNCHER)\b"),
];

#[rustfmt::skip]
static GRAMMAR: Grammar = Grammar {
    definition: lazy(""),
    test: lazy(r"^TEST(?:_[FP])?\( *\w+, *(\w+)"),
    suite: lazy(""),
    attribute: lazy(""),
    import: lazy(r"^# *include\b"),
    declaration: lazy(""),
    suppression: lazy(r" *// *NOLINT[^\r\n]*"),
    traits: Traits { is_compiled: true, ..Traits::PLAIN },
};

impl Syntax for C {
    fn span(&self, source: &str, at: usize, previous: u8) -> Option<Span> {
        match &source.as_bytes()[at..] {
            [b'R', b'"', b'(', ..] => Some(Span::String(until(source, at + 3, ")\""))),
            // A quote may set a number's digits apart.
            [b'\'', ..] if previous.is_ascii_digit() => None,
            _ => c_like(source, at),
        }
    }

    fn rules(&self) -> &'static [Rule] {
        &RULES
    }

    fn grammar(&self) -> Option<&'static Grammar> {
        Some(&GRAMMAR)
    }

    fn opens_main(&self, line: &str) -> bool {
        pattern!(r"^(int\s+)?main\s*\(").is_match(line)
    }
}

pub(super) struct CMake;

impl Syntax for CMake {
    fn span(&self, source: &str, at: usize, _: u8) -> Option<Span> {
        match &source.as_bytes()[at..] {
            [b'#', b'[', b'[', ..] => Some(Span::Comment(until(source, at, "]]"))),
            [b'#', ..] => Some(Span::Comment(until(source, at, "\n"))),
            [b'[', b'[', ..] => Some(Span::String(until(source, at, "]]"))),
            [b'"', ..] => quoted(source, at, 1, true),
            _ => None,
        }
    }

    fn rules(&self) -> &'static [Rule] {
        &CMAKE_RULES
    }

    fn opens_main(&self, _: &str) -> bool {
        false
    }
}
