//! Recognises files that tell tests what to expect, though they lie outside the tests' folders.

use provost_core::file_name;
use provost_ecosystems::{Role, Source, is_document, is_lock_file, is_manifest, module_name, role};
use provost_sandbox::Error;

use super::{Files, assertions::Test};

/// A word in a path that says that the file holds expected results.
const EXPECTING: [&str; 9] = [
    "golden",
    "goldens",
    "expected",
    "snapshot",
    "snapshots",
    "fixture",
    "fixtures",
    "approved",
    "baselines",
];
/// The names that a module has, less `_` and `-`, if it only helps tests.
const HELPING: [&str; 6] =
    ["testhelper", "testhelpers", "testutil", "testutils", "testsupport", "testcommon"];
/// If more files mention one, it is taken to be the product's.
const MAX_MENTIONS: usize = 100;

/// True if only tests use the file at `path`, and it is data or a helper. `source` is its code, if it is code.
pub(crate) fn is_oracle(path: &str, source: Option<&Source>, files: &Files<'_>) -> Result<bool, Error> {
    let name = file_name(path);
    let is_named_so = path.split(['/', '.', '_', '-']).any(|word| EXPECTING.contains(&word));
    let folder = path.rsplit('/').nth(1);
    let words: Vec<&str> = match source {
        None if is_manifest(name) || is_lock_file(name) || (is_document(path) && !is_named_so) => {
            return Ok(false);
        }
        // Code may find a data file by its folder, or add the extension itself.
        None => [name].into_iter().chain(folder).collect(),
        Some(source) if is_helper(path, source) => vec![module_name(path)],
        Some(_) => return Ok(false),
    };
    let mentions = files.with(&words)?;
    let mut is_used_by_tests = false;
    for user in mentions.iter().filter(|user| *user != path).take(MAX_MENTIONS) {
        let Some(code) = files.source(user) else {
            // A module that the documentation names is offered to others.
            if source.is_some() && is_document(user) {
                return Ok(false);
            }
            continue;
        };
        let is_mention = |token: &&provost_ecosystems::Token| {
            (source.is_some() || token.text.starts_with('"'))
                && words.iter().any(|word| token.text.contains(word))
        };
        for token in code.tokens().iter().filter(is_mention) {
            if role(user) <= Role::Mixed && !code.is_in_tests(token.line) {
                return Ok(false);
            }
            is_used_by_tests |= source.is_some() || is_named_so || token.text.contains(name);
        }
    }
    Ok(is_used_by_tests && mentions.len() <= MAX_MENTIONS)
}

/// True if the module is named as a helper of tests, or if most of what it defines is there to assert.
fn is_helper(path: &str, source: &Source) -> bool {
    let name = module_name(path).replace(['_', '-'], "").to_lowercase();
    let functions = || source.items().iter().filter(|item| item.scope.is_empty());
    let is_check = |name: &str| super::assertions::is_assertion(name) || name.starts_with("check");
    let asserting =
        functions().filter(|item| is_check(&item.name) && Test { source, item }.assertions() > 0).count();
    source.tests().next().is_none()
        && (HELPING.contains(&&*name)
            || name == "expected"
            || name == "golden"
            || 2 * asserting >= functions().count().max(1))
}
