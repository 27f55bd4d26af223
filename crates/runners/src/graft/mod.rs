//! Combines the product code of one version of a file with the tests of another.

mod manifest;
mod python;
mod rust;
mod rust_items;

use std::ops::Range;

use crate::role::{Role, is_ambiguous_script, is_python_test_name, may_shadow_runner, role};
use crate::tree::{extension, file_name};

/// The file at `path` with the product code of `code`, and the tests, test data and runner
/// configuration of `tests`. `None` is an absent file.
///
/// If the two agree on their tests side, or cannot be parsed, the result is `code` byte for byte.
pub fn graft(path: &str, code: Option<&[u8]>, tests: Option<&[u8]>) -> Option<Vec<u8>> {
    let whole = match role(path) {
        Role::Source => code,
        Role::Test | Role::RunnerConfig => tests,
        Role::Mixed if code == tests => code,
        Role::Mixed if is_wholly_tests(path, code, tests) => tests,
        Role::Mixed => match mixed(path, code, tests) {
            Some(grafted) => return Some(grafted.into_bytes()),
            None => code,
        },
    };
    whole.map(<[u8]>::to_vec)
}

/// For a name that tests and products both use, the contents decide.
fn is_wholly_tests(path: &str, code: Option<&[u8]>, tests: Option<&[u8]>) -> bool {
    // The tests side decides where it has the file, so that emptying a test file does not make it product.
    let text = String::from_utf8_lossy(tests.or(code).unwrap_or_default());
    let name = file_name(path);
    if name.starts_with("vite.config.") {
        let configures_tests =
            |bytes| pattern!(r"\btest\s*:|vitest").is_match(&String::from_utf8_lossy(bytes));
        code.into_iter().chain(tests).any(configures_tests)
    } else if is_ambiguous_script(path) {
        pattern!(r#"(?m)^\s*(describe|it|test)(\.\w+)?\(\s*['"`]|['"](node:test|tape|tap|ava|vitest)['"]"#)
            .is_match(&text)
    } else if extension(path) == "rs" {
        rust::is_test_file(path, &text) || code.is_none() && rust::may_serve_tests(path, &text)
    } else if is_python_test_name(name) || name.starts_with("test") && path.contains("/test/") {
        pattern!(r"(?m)^(async )?def test_|^\s+(async )?def test\w*\(self").is_match(&text)
    } else {
        may_shadow_runner(path) && (code.is_none() || tests.is_none())
    }
}

/// `None` leaves `code` as it is.
fn mixed(path: &str, code: Option<&[u8]>, tests: Option<&[u8]>) -> Option<String> {
    let name = file_name(path);
    let is_new = tests.is_none();
    let tests = std::str::from_utf8(tests.unwrap_or_default()).ok()?;
    let Some(code) = code else {
        return manifest::runner_part(name, tests);
    };
    let code = std::str::from_utf8(code).ok()?;
    match (name, extension(path)) {
        // A new package is wholly the patch's, and its tests may not run at all under other settings.
        ("Cargo.toml" | "package.json", _) if is_new => None,
        ("Cargo.toml", _) => manifest::cargo(code, tests),
        ("package.json", _) => manifest::package(code, tests),
        ("pyproject.toml", _) => manifest::pyproject(code, tests),
        ("setup.cfg", _) => manifest::setup_cfg(code, tests),
        (_, "rs") => rust::graft(code, tests),
        (_, "py") => python::graft(code, tests),
        _ => None,
    }
}

struct Edit {
    range: Range<usize>,
    text: String,
}

/// Applies edits that do not overlap. Insertions at one place keep their order. `None` if there are none.
fn apply(source: &str, mut edits: Vec<Edit>) -> Option<String> {
    if edits.is_empty() {
        return None;
    }
    edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
    let (mut result, mut at) = (String::with_capacity(source.len()), 0);
    for Edit { range, text } in edits {
        result.push_str(source.get(at..range.start)?);
        result.push_str(&text);
        at = range.end;
    }
    Some(result + source.get(at..)?)
}
