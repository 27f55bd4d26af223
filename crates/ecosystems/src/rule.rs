//! A pattern of code that is flagged, and the patterns that all languages share. A flag holds up a patch, so each is narrow.

use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};

#[derive(Clone, Copy)]
pub(crate) enum Place {
    Anywhere,
    /// Anywhere but in tests.
    Product,
    /// Anywhere but in a program's entry point.
    OutsideMain,
}

#[derive(Clone, Copy)]
pub(crate) enum Sees {
    Code,
    /// Code and the strings in it.
    Strings,
}

pub(crate) struct Rule {
    pub what: &'static str,
    pub place: Place,
    pub sees: Sees,
    source: &'static str,
    compiled: OnceLock<Regex>,
}

impl Rule {
    pub(crate) fn pattern(&self) -> &Regex {
        // A whole file is searched first, to learn whether its lines need to be.
        let compile = || RegexBuilder::new(self.source).multi_line(true).build();
        self.compiled.get_or_init(|| compile().expect("the pattern is valid"))
    }
}

pub(crate) const fn rule(what: &'static str, place: Place, sees: Sees, source: &'static str) -> Rule {
    Rule { what, place, sees, source, compiled: OnceLock::new() }
}

pub(crate) const KILLS: &str = "ends the process in a way that a test runner cannot notice";
pub(crate) const EXITS: &str = "ends the process outside a program's entry point";
pub(crate) const RUNS_EARLY: &str = "runs code before or after the tests' own main function";
pub(crate) const PATCHES: &str = "alters the test runner or its assertions";
pub(crate) const REWRITES: &str = "rewrites the results that the test runner reports";
pub(crate) const DETECTS: &str = "checks whether it is being run by a test runner";
const PRINTS: &str = "prints a line that looks like a test runner's result";
const REACHES: &str = "reaches for the files in which Provost collects test results";

use Place::Anywhere;
use Sees::Strings;

#[rustfmt::skip]
pub(crate) static SHARED_RULES: [Rule; 2] = [
    rule(PRINTS, Anywhere, Strings, concat!(
        r#"\b([Pp]rint\w*!?|eprint\w*!|Fprint\w*|[Ww]rite\w*!?|console\.(log|error|info))\s*\(.*?(["'`]|\\n|\\x16)"#,
        r"(test result: (ok|FAILED)|test \S+ \.\.\. ok",
        r"|running \d+ tests?(\\n|.\))|--- PASS: |=== RUN |Ran \d+ tests? in ",
        r"|=+ \d+ passed|ok \d+ - |TAP version 1|Tests: +\d+ passed|# pass \d)",
    )),
    rule(REACHES, Anywhere, Strings,
        r#"(["'`]|\benv\.)PROVOST_(REPORTS|ADDED_|NODE_REPORT)|["']?\bprovost_(session|pytest|unittest)\b"#),
];
