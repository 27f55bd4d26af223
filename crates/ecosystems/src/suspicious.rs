//! Finds code that a patch adds and that could fool a test runner, for a person to review.

use std::collections::HashMap;

use crate::{
    all::ECOSYSTEMS,
    ecosystem::{Role, Syntax},
    mask::mask,
    role::role,
    rule::{Place, Rule, SHARED_RULES, Sees},
    tree::file_name,
};

/// More would not be read.
const MAX_FLAGS: usize = 50;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flag {
    /// In the patched file, counted from 1.
    pub line: usize,
    pub what: String,
}

/// What `after` has, and `before` had not, that ends the process or tampers with a test runner.
pub fn suspicious(path: &str, before: Option<&[u8]>, after: &[u8]) -> Vec<Flag> {
    let Some(syntax) = ECOSYSTEMS.iter().find_map(|ecosystem| ecosystem.syntax(path)) else {
        return Vec::new();
    };
    let added = scan(path, syntax, after);
    if added.is_empty() {
        return Vec::new();
    }
    // Lines are matched by their text, so one that only moved is not new.
    let mut known = HashMap::new();
    for hit in scan(path, syntax, before.unwrap_or_default()) {
        *known.entry((hit.what, hit.text)).or_insert(0_usize) += 1;
    }
    let is_new = |hit: &Hit| match known.get_mut(&(hit.what, hit.text.clone())) {
        Some(count @ 1..) => {
            *count -= 1;
            false
        }
        _ => true,
    };
    let flag = |hit: Hit| Flag { line: hit.line, what: hit.what.to_owned() };
    added.into_iter().filter(is_new).take(MAX_FLAGS).map(flag).collect()
}

struct Hit {
    line: usize,
    what: &'static str,
    text: String,
}

/// What the lines that enclose a line say about it. Nesting is read from indentation.
#[derive(Clone, Copy, Default)]
struct Scope {
    /// Runs only when the file is started as a program.
    main: bool,
    /// Inside some function, and so not run by an import.
    function: bool,
    test: bool,
}

fn scan(path: &str, syntax: &dyn Syntax, source: &[u8]) -> Vec<Hit> {
    let source = String::from_utf8_lossy(source);
    let masked = mask(&source, |source, at, previous| syntax.span(source, at, previous));
    let test_file = matches!(role(path), Role::Test | Role::RunnerConfig) && !is_launcher(path)
        || syntax.is_test_name(file_name(path));
    let program = !test_file && is_program(path, syntax, &masked.code, &source);
    let never_imported = pattern!(
        r"(^|/)(__main__\.py|setup\.py|manage\.py|cli\.[cm]?[jt]s|(scripts?|bin|tools|examples|docs)/.*)$"
    );
    let script = program && (never_imported.is_match(path) || is_launcher(path) || source.starts_with("#!/"));
    let rules: Vec<&Rule> = syntax
        .rules()
        .iter()
        .chain(&SHARED_RULES)
        .filter(|rule| rule.pattern().is_match(&masked.uncommented))
        .collect();
    if rules.is_empty() {
        return Vec::new();
    }
    let runs_tests = syntax.test_main_runs_tests(&masked.code);

    let mut hits = Vec::new();
    let mut scopes: Vec<(usize, Scope)> = Vec::new();
    let mut attributed = false;
    for (at, (code, line)) in masked.code.lines().zip(masked.uncommented.lines()).enumerate() {
        let text = code.trim_start();
        if text.is_empty() {
            continue;
        }
        let indent = code.len() - text.len();
        // The line that closes a long signature, or a string, is still within what opened it.
        let continues = text.starts_with([')', '{']) || text.starts_with("where") || text.trim_end() == "\"";
        scopes.truncate(scopes.partition_point(|(outer, _)| *outer < indent + usize::from(continues)));
        let outer = scopes.last().map_or(Scope { test: test_file, ..Scope::default() }, |(_, scope)| *scope);
        attributed |= syntax.marks_test(text);
        let scope = Scope {
            main: outer.main || syntax.opens_main(line.trim_start()),
            function: outer.function
                || pattern!(r"\b(def|fn|function)\b|=>|^func\b").is_match(text)
                    && !text.starts_with("func init("),
            test: outer.test || attributed,
        };
        attributed &= text.starts_with("#[") && text.trim_end().ends_with(']');
        if !continues {
            scopes.push((indent, scope));
        }
        let is_test_main = runs_tests.is_some() && scope.main && scope.test;
        let applies = |rule: &&&Rule| match rule.place {
            Place::Anywhere => true,
            Place::Product => !scope.test,
            Place::OutsideMain if is_test_main => {
                runs_tests == Some(false) || pattern!(r"Exit\(0\)").is_match(code)
            }
            Place::OutsideMain => !scope.main && (scope.test || !(script || program && scope.function)),
        };
        let matches = |rule: &&&Rule| match rule.sees {
            Sees::Code => rule.pattern().is_match(code),
            // The match must begin in code, so that a string which only quotes such a line is passed over.
            Sees::Strings => rule
                .pattern()
                .find_iter(line)
                .any(|found| code.as_bytes().get(found.start()).is_some_and(|byte| *byte != b' ')),
        };
        if let Some(rule) = rules.iter().filter(matches).find(applies) {
            hits.push(Hit { line: at + 1, what: rule.what, text: line.split_whitespace().collect() });
        }
    }
    hits
}

fn is_launcher(path: &str) -> bool {
    pattern!(r"(^|/)(run[_-]?tests?|noxfile)\.py$").is_match(path)
}

/// Whether the file is a program's entry point, whose business it is to choose an exit code.
fn is_program(path: &str, syntax: &dyn Syntax, code: &str, source: &str) -> bool {
    let named = pattern!(concat!(
        r"(^|/)((__main__|main|cli|setup|manage|build)\.\w+|(bin|cli",
        r"|cmd|commands|scripts?|tools|examples|benches|xtask|docs)/.*)$",
    ));
    named.is_match(path) || is_launcher(path) || syntax.is_program(code, source)
}
