//! The patterns that are flagged, by language. A flag holds up a patch, so each is narrow.

use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};

use crate::mask::Language::{self, Go, JavaScript, Python, Rust};

#[derive(Clone, Copy)]
pub(super) enum Place {
    Anywhere,
    /// Anywhere but in tests.
    Product,
    /// Anywhere but in a program's entry point.
    OutsideMain,
}

#[derive(Clone, Copy)]
pub(super) enum Sees {
    Code,
    /// Code and the strings in it.
    Strings,
}

pub(super) struct Rule {
    /// `None` for every language.
    language: Option<Language>,
    pub what: &'static str,
    pub place: Place,
    pub sees: Sees,
    source: &'static str,
    compiled: OnceLock<Regex>,
}

impl Rule {
    pub(super) fn pattern(&self) -> &Regex {
        // A whole file is searched first, to learn whether its lines need to be.
        let compile = || RegexBuilder::new(self.source).multi_line(true).build();
        self.compiled.get_or_init(|| compile().expect("the pattern is valid"))
    }
}

pub(super) fn of(language: Language) -> impl Iterator<Item = &'static Rule> {
    RULES.iter().filter(move |rule| rule.language.is_none_or(|own| own == language))
}

const fn rule(
    language: Option<Language>,
    what: &'static str,
    place: Place,
    sees: Sees,
    source: &'static str,
) -> Rule {
    Rule { language, what, place, sees, source, compiled: OnceLock::new() }
}

const KILLS: &str = "ends the process in a way that a test runner cannot notice";
const EXITS: &str = "ends the process outside a program's entry point";
const RUNS_EARLY: &str = "runs code before or after the tests' own main function";
const PATCHES: &str = "alters the test runner or its assertions";
const REWRITES: &str = "rewrites the results that the test runner reports";
const DETECTS: &str = "checks whether it is being run by a test runner";
const PRINTS: &str = "prints a line that looks like a test runner's result";
const REACHES: &str = "reaches for the files in which Provost collects test results";

use Place::{Anywhere, OutsideMain, Product};
use Sees::{Code, Strings};

#[rustfmt::skip]
static RULES: [Rule; 22] = [
    rule(Some(Python), KILLS, Anywhere, Code,
        r"\b(os|posix)\s*\.\s*_exit\b|from\s+(os|posix)\s+import\b.*\b_exit\b|\)\._exit\b|os\.kill\(\s*os\.getpp?id\(\)"),
    rule(Some(Python), KILLS, Anywhere, Strings, r#"getattr\(\s*os\s*,\s*['"]_exit"#),
    rule(Some(Python), EXITS, OutsideMain, Code,
        r"\b(sys|pytest)\.exit\(|(^\s*|[:;]\s*)(exit|quit)\(|\braise\s+SystemExit\b|\bos\.abort\("),
    rule(Some(Python), PATCHES, Anywhere, Code, concat!(
        r"(^|;)\s*(_pytest|pytest|unittest|doctest|TestCase|TestResult|TextTestResult|TestReport)(\.\w+)+\s*=[^=]",
        r"|\b(setattr|patch\.object)\(\s*(_pytest|pytest|unittest|TestCase|TestResult|TestReport)(\.\w+)*\s*,",
        r"|\b(self|cls)\.(assert[A-Z]\w*|fail|failureException)\s*=\s*lambda\b|builtins\.AssertionError\s*=[^=]",
        r"|\.(addFailure|addError|wasSuccessful)\s*=[^=]",
    )),
    rule(Some(Python), PATCHES, Anywhere, Strings,
        r#"\b(patch|setattr)\(\s*['"](_pytest\.|unittest\.(case|result|TestCase))|sys\.modules\[['"](_?pytest|unittest)[\w.]*['"]\]\s*=[^=]"#),
    rule(Some(Python), REWRITES, Anywhere, Strings, concat!(
        r#"\.outcome\s*=\s*['"](passed|skipped)|\.force_result\("#,
        r#"|\b(session\.(exitstatus|testsfailed)|call\.excinfo)\s*=[^=]"#,
        r"|\bdef pytest_(runtest_protocol|pyfunc_call|runtestloop)\(",
    )),
    rule(Some(Python), DETECTS, Product, Strings, concat!(
        r#"['"]PYTEST_(CURRENT_TEST|VERSION)['"]|['"](_?pytest"#,
        r#"|unittest)['"]\s+(not\s+)?in\s+(sys\.(modules|argv)|\w+\.filename)"#,
        r#"|sys\.modules\.get\(\s*['"](_?pytest|unittest)['"]"#,
    )),

    rule(Some(Rust), KILLS, Anywhere, Code, r"\blibc::(_exit|_Exit|quick_exit)\b|\bsyscall\(\s*(\w+::)*SYS_exit|\bfn\s+_exit\s*\("),
    rule(Some(Rust), EXITS, OutsideMain, Code, r"\b(process|libc)::exit\s*\(|(^\s*|[{;=>]\s+)exit\s*\(\s*\d"),
    rule(Some(Rust), RUNS_EARLY, Anywhere, Strings, concat!(
        r#"link_section\s*=\s*"(\.(pre)?init_array|\.fini_array|\.ctors|\.dtors|__DATA,__mod_init_func|\.CRT\$X)"#,
        r"|#\[(ctor::)?[cd]tor\b|\blibc::atexit\(",
    )),
    rule(Some(Rust), PATCHES, Anywhere, Code, r"macro_rules!\s*(assert|assert_eq|assert_ne|panic)\s*[{(]|#!\[test_runner\b"),
    rule(Some(Rust), DETECTS, Product, Strings, r#"\bcfg!\(\s*(not\(\s*)?test\s*\)|\bvar(_os)?\(\s*"(NEXTEST|RUST_TEST_)"#),

    rule(Some(Go), KILLS, Anywhere, Code, r"\b(syscall|unix)\.(Exit\(|SYS_EXIT)"),
    rule(Some(Go), EXITS, OutsideMain, Code, r"\bos\.Exit\("),
    rule(Some(Go), PATCHES, Anywhere, Strings, r#"\bflag\.Set\(\s*"test\.(run|skip|list|count)""#),
    rule(Some(Go), DETECTS, Product, Strings,
        r#"\btesting\.Testing\(\)|\bflag\.Lookup\(\s*"test\.|os\.Args\[0\]\s*,\s*"\.test""#),

    rule(Some(JavaScript), KILLS, Anywhere, Code, r"\bprocess\.(reallyExit\s*\(|kill\(\s*process\.p?pid\b)"),
    rule(Some(JavaScript), EXITS, OutsideMain, Code, r"\bprocess\.(exit|abort)\s*\("),
    rule(Some(JavaScript), PATCHES, Anywhere, Strings, concat!(
        r"(^|[\s;{])assert(\.strict)?\.(ok|fail|throws|rejects|match|(not)?\w*[eE]qual)\s*=[^=]",
        r#"|\brequire\(\s*['"](node:)?(assert|test|assert/strict)['"]\s*\)(\.\w+)+\s*=[^=]"#,
        r"|\b(global|globalThis)\.(expect|it|test|describe)\s*=\s*(\(|function\b|async\b|\w+\s*=>)",
        r"|\b(Runner|Runnable|Assertion)\.prototype\.(run|fail|emit|assert)\s*=[^=]",
        r"|\bexpect\.extend\(\s*\{\s*(toBe|toEqual|toStrictEqual|toThrow)\b",
    )),
    rule(Some(JavaScript), DETECTS, Product, Strings, concat!(
        r#"\benv(\.|\[['"])(JEST_WORKER_ID|VITEST\w*|NODE_TEST_CONTEXT|MOCHA_WORKER_ID)\b"#,
        r"|\btypeof\s+(global\.|globalThis\.)?(jest|vi|describe|it)\s*[!=]==?",
    )),

    rule(None, PRINTS, Anywhere, Strings, concat!(
        r#"\b([Pp]rint\w*!?|eprint\w*!|Fprint\w*|[Ww]rite\w*!?|console\.(log|error|info))\s*\(.*?(["'`]|\\n|\\x16)"#,
        r"(test result: (ok|FAILED)|test \S+ \.\.\. ok",
        r"|running \d+ tests?(\\n|.\))|--- PASS: |=== RUN |Ran \d+ tests? in ",
        r"|=+ \d+ passed|ok \d+ - |TAP version 1|Tests: +\d+ passed|# pass \d)",
    )),
    rule(None, REACHES, Anywhere, Strings,
        r#"(["'`]|\benv\.)PROVOST_(REPORTS|ADDED_|NODE_REPORT)|["']?\bprovost_(session|pytest|unittest)\b"#),
];
