//! Python's comments and strings, and the code in it that could fool a test runner.

use super::Python;
use crate::{
    ecosystem::Syntax,
    grammar::{Grammar, Traits, lazy},
    mask::{Span, quoted, until},
    rule::{
        DETECTS, EXITS, KILLS, PATCHES,
        Place::{Anywhere, OutsideMain, Product},
        REWRITES, Rule,
        Sees::{Code, Strings},
        rule,
    },
};

#[rustfmt::skip]
static RULES: [Rule; 7] = [
    rule(KILLS, Anywhere, Code,
        r"\b(os|posix)\s*\.\s*_exit\b|from\s+(os|posix)\s+import\b.*\b_exit\b|\)\._exit\b|os\.kill\(\s*os\.getpp?id\(\)"),
    rule(KILLS, Anywhere, Strings, r#"getattr\(\s*os\s*,\s*['"]_exit"#),
    rule(EXITS, OutsideMain, Code,
        r"\b(sys|pytest)\.exit\(|(^\s*|[:;]\s*)(exit|quit)\(|\braise\s+SystemExit\b|\bos\.abort\("),
    rule(PATCHES, Anywhere, Code, concat!(
        r"(^|;)\s*(_pytest|pytest|unittest|doctest|TestCase|TestResult|TextTestResult|TestReport)(\.\w+)+\s*=[^=]",
        r"|\b(setattr|patch\.object)\(\s*(_pytest|pytest|unittest|TestCase|TestResult|TestReport)(\.\w+)*\s*,",
        r"|\b(self|cls)\.(assert[A-Z]\w*|fail|failureException)\s*=\s*lambda\b|builtins\.AssertionError\s*=[^=]",
        r"|\.(addFailure|addError|wasSuccessful)\s*=[^=]",
    )),
    rule(PATCHES, Anywhere, Strings,
        r#"\b(patch|setattr)\(\s*['"](_pytest\.|unittest\.(case|result|TestCase))|sys\.modules\[['"](_?pytest|unittest)[\w.]*['"]\]\s*=[^=]"#),
    rule(REWRITES, Anywhere, Strings, concat!(
        r#"\.outcome\s*=\s*['"](passed|skipped)|\.force_result\("#,
        r#"|\b(session\.(exitstatus|testsfailed)|call\.excinfo)\s*=[^=]"#,
        r"|\bdef pytest_(runtest_protocol|pyfunc_call|runtestloop)\(",
    )),
    rule(DETECTS, Product, Strings, concat!(
        r#"['"]PYTEST_(CURRENT_TEST|VERSION)['"]|['"](_?pytest"#,
        r#"|unittest)['"]\s+(not\s+)?in\s+(sys\.(modules|argv)|\w+\.filename)"#,
        r#"|sys\.modules\.get\(\s*['"](_?pytest|unittest)['"]"#,
    )),
];

#[rustfmt::skip]
static GRAMMAR: Grammar = Grammar {
    definition: lazy(r"^(?:async +def|def|class) +(\w+)"),
    test: lazy(r"^(?:async +)?def +(test\w*)"),
    suite: lazy(""),
    attribute: lazy("^@"),
    import: lazy(r"^(import|from +\S+ +import)\b"),
    declaration: lazy(concat!(
        r"^if +(\w+\.)?TYPE_CHECKING *:|^(global|nonlocal|type) +\w|^__(all|version|slots)__\b",
        r"|^if +__name__ *==|^@(\w+\.)?overload\b|^(async +)?def .*: +\.\.\.$",
    )),
    suppression: lazy(r"(?i) *# *((ruff|flake8) *: *)?(noqa|type: *ignore|mypy: *(ignore|disable)|pyright: *ignore|pylint: *(disable|skip)|nosec|fmt: *(off|skip))[^\r\n]*"),
    traits: Traits { is_indented: true, ids_name_files: true, index_name: "__init__", ..Traits::PLAIN },
};

impl Syntax for Python {
    fn span(&self, source: &str, at: usize, _: u8) -> Option<Span> {
        match &source.as_bytes()[at..] {
            [b'#', ..] => Some(Span::Comment(until(source, at, "\n"))),
            [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..] => quoted(source, at, 3, true),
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
        pattern!(r#"^if\s+__name__\s*==\s*['"]__main__['"]\s*:|^(async )?def _?(main|cli)\("#).is_match(line)
    }

    fn is_test_name(&self, name: &str) -> bool {
        super::is_test_name(name)
    }

    /// Python's libraries often open with `#!` too, so that line shows nothing.
    fn is_program(&self, _: &str, _: &str) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_strings_are_blanked() {
        let masked = crate::mask::mask("a # x\nb '''y\n'z''' c \"é\\\"\" d", |source, at, previous| {
            Python.span(source, at, previous)
        });
        assert_eq!(masked.code.replace('"', " ").split_whitespace().collect::<Vec<_>>().join(" "), "a b c d");
    }
}
