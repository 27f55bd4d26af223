//! PHP's comments and strings, and the code in it that could fool a test runner.

use super::Php;
use crate::{
    ecosystem::Syntax,
    mask::{Span, c_like, until},
    rule::{
        DETECTS, EXITS, PATCHES,
        Place::{Anywhere, OutsideMain, Product},
        Rule,
        Sees::{Code, Strings},
        rule,
    },
};

#[rustfmt::skip]
static RULES: [Rule; 3] = [
    rule(EXITS, OutsideMain, Code, r"(^|[^\w$>:])(exit|die)\s*[(;]"),
    rule(PATCHES, Anywhere, Code, r"\bnamespace\s+PHPUnit\b"),
    rule(DETECTS, Product, Strings, r#"\b(defined|class_exists)\(\s*["']?\\?(PHPUNIT_|PHPUnit\\)"#),
];

impl Syntax for Php {
    fn span(&self, source: &str, at: usize, _: u8) -> Option<Span> {
        match &source.as_bytes()[at..] {
            [b'#', b'[', ..] => None,
            [b'#', ..] => Some(Span::Comment(until(source, at, "\n"))),
            _ => c_like(source, at),
        }
    }

    fn rules(&self) -> &'static [Rule] {
        &RULES
    }

    fn opens_main(&self, _: &str) -> bool {
        false
    }
}
