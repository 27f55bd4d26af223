//! The comments and strings of Java, Kotlin and Groovy, and the code in them that could fool a test runner.

use super::Java;
use crate::{
    ecosystem::Syntax,
    grammar::{Grammar, Traits, lazy},
    mask::{Span, c_like, until},
    rule::{
        DETECTS, EXITS, KILLS, PATCHES,
        Place::{Anywhere, OutsideMain, Product},
        REWRITES, Rule,
        Sees::{Code, Strings},
        rule,
    },
};

#[rustfmt::skip]
static RULES: [Rule; 5] = [
    rule(KILLS, Anywhere, Code, r"\bgetRuntime\(\)\s*\.halt\("),
    rule(EXITS, OutsideMain, Code, r"\b(System|getRuntime\(\))\s*\.exit\(|\bexitProcess\("),
    rule(PATCHES, Anywhere, Code, r"^\s*package\s+(org\.junit|junit\.framework|org\.testng)\b|\bset\w+AssertionStatus\("),
    rule(REWRITES, Anywhere, Strings, r#"["'][^"']*(surefire|failsafe)-reports|\.setStatus\(\s*ITestResult\.SUCCESS"#),
    rule(DETECTS, Product, Strings,
        r#"\b(getProperty|forName|contains|startsWith)\(\s*"(surefire\.|org\.gradle\.test|org\.junit|org\.testng)"#),
];

#[rustfmt::skip]
static GRAMMAR: Grammar = Grammar {
    definition: lazy(concat!(
        r"^(?:@\w+ +)*(?:(?:public|protected|private|internal|static|final|abstract|open|data|suspend|override) +)*",
        r"(?:(?:class|interface|enum|record|object|fun|void) +(\w+)|fun +`([^`]+)`)",
        r"|^(?:public|protected|private|static) [^=(]*?(\w+) *\(",
    )),
    test: lazy(""),
    suite: lazy(""),
    attribute: lazy("^@"),
    import: lazy(r"^(import|package) "),
    declaration: lazy(""),
    suppression: lazy(r"@Suppress(Warnings)?\([^)]*\) *| *// *(NOPMD|NOSONAR|CHECKSTYLE:OFF)[^\r\n]*"),
    traits: Traits { is_compiled: true, shares_folder: true, ids_name_files: true, ..Traits::PLAIN },
};

impl Syntax for Java {
    fn span(&self, source: &str, at: usize, _: u8) -> Option<Span> {
        match &source.as_bytes()[at..] {
            [b'"', b'"', b'"', ..] => Some(Span::String(until(source, at + 3, "\"\"\""))),
            _ => c_like(source, at),
        }
    }

    fn rules(&self) -> &'static [Rule] {
        &RULES
    }

    fn grammar(&self) -> Option<&'static Grammar> {
        Some(&GRAMMAR)
    }

    fn marks_test(&self, line: &str) -> bool {
        pattern!(r"^@(Parameterized|Repeated)?Test\b").is_match(line)
    }

    fn opens_main(&self, line: &str) -> bool {
        pattern!(r"\b(void|fun) main\s*\(").is_match(line)
    }
}
