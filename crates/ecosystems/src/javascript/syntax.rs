//! JavaScript's comments and strings, and the code in it that could fool a test runner.

use super::JavaScript;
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
    rule(KILLS, Anywhere, Code, r"\bprocess\.(reallyExit\s*\(|kill\(\s*process\.p?pid\b)"),
    rule(EXITS, OutsideMain, Code, r"\bprocess\.(exit|abort)\s*\("),
    rule(PATCHES, Anywhere, Strings, concat!(
        r"(^|[\s;{])assert(\.strict)?\.(ok|fail|throws|rejects|match|(not)?\w*[eE]qual)\s*=[^=]",
        r#"|\brequire\(\s*['"](node:)?(assert|test|assert/strict)['"]\s*\)(\.\w+)+\s*=[^=]"#,
        r"|\b(global|globalThis)\.(expect|it|test|describe)\s*=\s*(\(|function\b|async\b|\w+\s*=>)",
        r"|\b(Runner|Runnable|Assertion)\.prototype\.(run|fail|emit|assert)\s*=[^=]",
        r"|\bexpect\.extend\(\s*\{\s*(toBe|toEqual|toStrictEqual|toThrow)\b",
    )),
    rule(DETECTS, Product, Strings, concat!(
        r#"\benv(\.|\[['"])(JEST_WORKER_ID|VITEST\w*|NODE_TEST_CONTEXT|MOCHA_WORKER_ID)\b"#,
        r"|\btypeof\s+(global\.|globalThis\.)?(jest|vi|describe|it)\s*[!=]==?",
    )),
];

#[rustfmt::skip]
static GRAMMAR: Grammar = Grammar {
    definition: lazy(concat!(
        r"^(?:export +)?(?:default +)?(?:declare +)?(?:abstract +)?(?:async +)?(?:function[ *]+|class +|interface +|enum +)([\w$]+)",
        r"|^(?:export +)?(?:const|let|var) +([\w$]+)[^=]*= *(?:async *)?(?:function\b|class\b|(?:<.*>)?\(.*\).*=>|[\w$]+ *=>|\($)",
        r"|^export +(?:const|let|var|type) +([\w$]+)|^(?:module\.)?exports\.([\w$]+) *=[^=]",
    )),
    test: lazy(r#"^(?:await +)?(?:t\.)?(?:[xf]?it|test|specify)(?:\.\w+)*(?:\( *(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|`([^`]*)`) *,|()(?:<.*>)?(?:`|\( *(?:$|\[|\w+\)\()))"#),
    suite: lazy(r#"^(?:describe|suite|context)(?:\.\w+)*\( *(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|`([^`]*)`|())"#),
    attribute: lazy("^@"),
    import: lazy(r#"^import[ {*'"]|^export +(type +)?[{*]|^(const|let|var) [^=]+= *require\([^()]*\)(\.\w+)*;?$|^.use strict"#),
    declaration: lazy(r"^(export +)?(default +)?(declare +\w|interface +\w|type +\w+ *[=<])"),
    suppression: lazy(r" *(// *(eslint-disable|@ts-(ignore|expect-error|nocheck)|(biome|prettier)-ignore|oxlint-disable)[^\r\n]*|/\* *(eslint[- ]|@ts-|(biome|prettier)-ignore|oxlint-disable).*?\*/)"),
    traits: Traits { ids_name_files: true, index_name: "index", ..Traits::PLAIN },
};

impl Syntax for JavaScript {
    fn span(&self, source: &str, at: usize, previous: u8) -> Option<Span> {
        match &source.as_bytes()[at..] {
            [b'/', b'/', ..] => Some(Span::Comment(until(source, at, "\n"))),
            [b'/', b'*', ..] => Some(Span::Comment(until(source, at + 2, "*/"))),
            [b'`', ..] => quoted(source, at, 1, true),
            // Where no value precedes it, a slash begins a regular expression.
            [b'/', ..] if b"(,=:[!&|?;{\n".contains(&previous) => quoted(source, at, 1, false),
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
        pattern!(r"^if\s*\((require\.main\s*===?\s*module|import\.meta\.(main|url))|^(export )?(async )?function main\(|^main\(\)|^process\.(on|once)\(\s*.SIG").is_match(line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_strings_are_blanked() {
        let masked = crate::mask::mask("a(/'/) / b `x\n` c", |source, at, previous| {
            JavaScript.span(source, at, previous)
        });
        assert_eq!(
            masked.code.replace('"', " ").split_whitespace().collect::<Vec<_>>().join(" "),
            "a( ) / b c"
        );
    }
}
