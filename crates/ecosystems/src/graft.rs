//! Combines the product code of one version of a file with the tests of another.

use crate::{
    all::ECOSYSTEMS,
    ecosystem::{Role, Versions},
    role::role,
};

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
    ECOSYSTEMS.iter().any(|ecosystem| ecosystem.is_wholly_tests(&Versions { path, code, tests }, &text))
}

/// `None` leaves `code` as it is.
fn mixed(path: &str, code: Option<&[u8]>, tests: Option<&[u8]>) -> Option<String> {
    let (code, tests) =
        (code.map(str::from_utf8).transpose().ok()?, tests.map(str::from_utf8).transpose().ok()?);
    ECOSYSTEMS.iter().find_map(|ecosystem| ecosystem.graft(path, code, tests))
}
