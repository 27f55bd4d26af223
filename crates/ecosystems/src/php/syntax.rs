//! PHP's comments and strings, and the code in it that could fool a test runner.

use super::Php;
use crate::{
    ecosystem::Syntax,
    grammar::{Grammar, Traits, lazy},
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

#[rustfmt::skip]
static GRAMMAR: Grammar = Grammar {
    definition: lazy(r"^(?:(?:public|protected|private|static|final|abstract) +)*(?:function|class|interface|trait) +(\w+)"),
    test: lazy(r"^(?:public +)?function +(test\w*)"),
    suite: lazy(""),
    attribute: lazy(r"^#\["),
    import: lazy(r"^(use [\w\\]+( as \w+)?;|namespace |<\?php$)"),
    declaration: lazy(""),
    suppression: lazy(r" *// *(@phpstan-ignore|phpcs:(ignore|disable))[^\r\n]*| */\*\*? *@(phpstan-ignore|psalm-suppress).*?\*/"),
    traits: Traits { ids_name_files: true, ..Traits::PLAIN },
};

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

    fn grammar(&self) -> Option<&'static Grammar> {
        Some(&GRAMMAR)
    }

    fn opens_main(&self, _: &str) -> bool {
        false
    }
}
