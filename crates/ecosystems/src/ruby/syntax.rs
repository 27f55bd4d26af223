//! Ruby's comments and strings, and the code in it that could fool a test runner.

use super::Ruby;
use crate::{
    ecosystem::Syntax,
    grammar::{Grammar, Traits, lazy},
    mask::{Span, quoted, until},
    rule::{
        DETECTS, EXITS, KILLS, PATCHES,
        Place::{Anywhere, OutsideMain, Product},
        RUNS_EARLY, Rule,
        Sees::Code,
        rule,
    },
};

#[rustfmt::skip]
static RULES: [Rule; 5] = [
    rule(KILLS, Anywhere, Code, r"(^|[^.:\w]|\b(Kernel|Process)\.)exit!"),
    rule(EXITS, OutsideMain, Code, r"(^\s*|[;{]\s*|\b(then|or|and)\s+|\b(Kernel|Process)\.)exit(\s*($|[(;}])|\s+[\w$@])"),
    rule(RUNS_EARLY, Anywhere, Code, r"\bat_exit\b.*\bexit\b"),
    rule(PATCHES, Product, Code,
        r"^\s*(module|class)\s+(::)?(Minitest|RSpec)\b|\b(Minitest|RSpec)::[\w:]+\.(prepend|class_eval|module_eval)\b|\bProvostReporter\b"),
    rule(DETECTS, Product, Code, r"\bdefined\?[ (]+(::)?(RSpec|Minitest)\b"),
];

#[rustfmt::skip]
static GRAMMAR: Grammar = Grammar {
    definition: lazy(r"^(?:def +(?:self\.)?|class +|module +)(\w+)"),
    test: lazy(r#"^def +(test_\w+)|^(?:it|specify)[ (]+(?:'([^']*)'|"([^"]*)")"#),
    suite: lazy(r#"^(?:RSpec\.)?(?:describe|context)[ (]+['"]?([^'",]*?)['"]?[ ,)]+(?:do$|\w+:)"#),
    attribute: lazy(""),
    import: lazy(r"^require(_relative)?[ (]"),
    declaration: lazy(""),
    suppression: lazy(r" *# *(rubocop|standard) *: *(disable|todo)[^\r\n]*"),
    traits: Traits::PLAIN,
};

impl Syntax for Ruby {
    fn span(&self, source: &str, at: usize, previous: u8) -> Option<Span> {
        match &source.as_bytes()[at..] {
            [b'#', ..] => Some(Span::Comment(until(source, at, "\n"))),
            [b'=', b'b', b'e', b'g', b'i', b'n', ..] if at == 0 || source.as_bytes()[at - 1] == b'\n' => {
                Some(Span::Comment(until(source, at, "\n=end")))
            }
            // A string ends with its line here, so that a quote in a pattern or a here document hides no more than that.
            [b'"' | b'\'', ..] if previous != b'$' => quoted(source, at, 1, false),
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
        line.contains("__FILE__") && pattern!(r"\$(0|PROGRAM_NAME)\b").is_match(line)
    }
}
