//! Recognises files that tell tests what to expect, though they lie outside the tests' folders.

use provost_core::file_name;
use provost_ecosystems::{
    Item, Role, Source, Token, is_document, is_lock_file, is_manifest, module_name, role,
};
use provost_sandbox::Error;

use super::{
    Files,
    assertions::{Test, is_assertion},
};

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
const HELPING: [&str; 8] =
    ["testhelper", "testhelpers", "testutil", "testutils", "testsupport", "testcommon", "expected", "golden"];
/// The extensions of files that hold data, and so are not programs that tests run.
const DATA: [&str; 11] = ["txt", "json", "jsonl", "yaml", "yml", "csv", "tsv", "xml", "out", "snap", "dat"];
/// If more files mention one, it is taken to be the product's.
const MAX_MENTIONS: usize = 100;

/// Why a file that only tests use is taken to be an oracle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Oracle {
    /// Its path says so.
    Named,
    /// It is data, or is mostly assertions. The product's files can look like that too.
    Likely,
}

/// `None` unless only tests use the file at `path`, and it is data or a helper. `source` is its code, if it is code.
pub(crate) fn oracle(
    path: &str,
    source: Option<&Source>,
    files: &Files<'_>,
) -> Result<Option<Oracle>, Error> {
    let (name, module) = (file_name(path), module_name(path).replace(['_', '-'], "").to_lowercase());
    let is_data = name.rsplit_once('.').is_some_and(|(_, extension)| DATA.contains(&extension));
    let kind = match source {
        None if is_manifest(name) || is_lock_file(name) => return Ok(None),
        None if path.split(['/', '.', '_', '-']).any(|word| EXPECTING.contains(&word)) => Oracle::Named,
        None if is_data && !is_document(path) => Oracle::Likely,
        Some(source) if source.tests().next().is_some() => return Ok(None),
        Some(_) if HELPING.contains(&&*module) => Oracle::Named,
        Some(source) if mostly_asserts(source) => Oracle::Likely,
        _ => return Ok(None),
    };
    Ok(is_only_for_tests(path, source, kind, files)?.then_some(kind))
}

fn is_only_for_tests(
    path: &str,
    source: Option<&Source>,
    kind: Oracle,
    files: &Files<'_>,
) -> Result<bool, Error> {
    let name = file_name(path);
    let words: Vec<&str> = match source {
        // Code may find a data file by its folder, or add the extension itself.
        None => [name].into_iter().chain(path.rsplit('/').nth(1)).collect(),
        Some(_) => vec![module_name(path)],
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
        let is_mention = |token: &&Token| {
            (source.is_some() || token.text.starts_with('"'))
                && words.iter().any(|word| token.text.contains(word))
        };
        for token in code.tokens().iter().filter(is_mention) {
            if role(user) <= Role::Mixed && !code.is_in_tests(token.line) {
                return Ok(false);
            }
            is_used_by_tests |= source.is_some() || kind == Oracle::Named || token.text.contains(name);
        }
    }
    Ok(is_used_by_tests && mentions.len() <= MAX_MENTIONS)
}

/// True if most of what the module defines is there to assert, and returns nothing.
fn mostly_asserts(source: &Source) -> bool {
    let functions = || source.items().iter().filter(|item| item.scope.is_empty());
    let only_asserts = |item: &&Item| {
        let returns =
            |two: &[Token]| two[0].text == "return" && two[1].line == two[0].line && two[1].text != ";";
        (is_assertion(&item.name) || item.name.starts_with("check"))
            && Test { source, item }.assertions() > 0
            && !source.tokens_of(item).windows(2).any(returns)
    };
    2 * functions().filter(only_asserts).count() >= functions().count().max(1)
}
