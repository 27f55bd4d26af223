//! Chooses the tests to run on the two mixed trees. When in doubt, it chooses them all.

use std::collections::BTreeSet;

use provost_core::Selection;
use provost_ecosystems::{LineKind, Role, Source, Token, module_name, role};
use provost_sandbox::Error;

use super::{Edit, Files, TestChanges, leaks::leaks_state, renames::Fit};

/// The tests to run on each mixed tree, or `None` for the whole suite.
pub(crate) struct Selections {
    pub(crate) base_tests: Option<Selection>,
    pub(crate) new_tests: Option<Selection>,
}

/// `ids` are those of the base's tests, and `red` the ones that did not pass.
pub(crate) fn select(
    changes: &TestChanges<'_>,
    files: &Files<'_>,
    ids: &BTreeSet<String>,
    red: &BTreeSet<String>,
) -> Result<Selections, Error> {
    let is_empty = |edit: &Edit| edit.is_code() && edit.hunks.is_empty() && role(&edit.path) == Role::Test;
    let support: Vec<&Edit> =
        changes.edits.iter().filter(|edit| !edit.holds_tests() && !is_empty(edit)).collect();
    let is_config = |edit: &Edit| role(&edit.path) == Role::RunnerConfig;
    let (mut old, mut new) = (Selection::default(), Selection::default());
    let mut reaches_others = support
        .iter()
        .any(|edit| edit.old_path.is_some() || edit.is_code() || role(&edit.path) != Role::Test);
    for (edit, around) in
        changes.edits.iter().zip(&changes.surroundings).filter(|(edit, _)| edit.holds_tests())
    {
        let source = edit.after.as_ref().or(edit.before.as_ref());
        let (is_compiled, is_changed) =
            (source.is_some_and(Source::is_compiled), *around != Fit::Same || !edit.exists);
        reaches_others |=
            is_config(edit) || leaks_state(edit) || (is_changed && source.is_some_and(Source::shares_folder));
        let mut own = changes
            .pairs
            .iter()
            .filter(|pair| pair.old.edit.path == edit.path && !pair.is_untouched())
            .peekable();
        let added = || changes.added.iter().filter(|placed| placed.edit.path == edit.path);
        let is_in_added_test = |line| {
            added().any(|placed| placed.test.item.lines.contains(&line))
                || source.is_some_and(|it| matches!(it.kind_of(line), LineKind::Blank | LineKind::Joint))
        };
        // Where tests were only added, a second build is not worth its time.
        let only_adds =
            is_compiled && !is_changed && own.peek().is_none() && edit.new_lines().all(is_in_added_test);
        old.files.extend(edit.old_path.clone().filter(|_| !only_adds));
        old.tests.extend(own.flat_map(|pair| pair.old.ids(ids)).cloned());
        new.files.extend(edit.exists.then(|| edit.path.clone()));
        if edit.old_path.is_some() && (is_changed || !is_compiled) {
            let Some(users) = users_of(&edit.path, files)? else {
                reaches_others = true;
                continue;
            };
            old.files.extend(users.clone());
            new.files.extend(users);
        }
    }
    // A test that turns green must do so without anything that came with the patch's tests.
    if !changes.edits.is_empty() {
        old.tests.extend(red.iter().cloned());
    }
    Ok(Selections {
        base_tests: (!reaches_others).then_some(old),
        new_tests: (!reaches_others && support.is_empty()).then_some(new),
    })
}

/// The test files that import the one at `path`, at any remove. `None` if a file that holds no tests does.
fn users_of(path: &str, files: &Files<'_>) -> Result<Option<BTreeSet<String>>, Error> {
    let (mut users, mut waiting) = (BTreeSet::new(), vec![path.to_owned()]);
    while let Some(used) = waiting.pop() {
        let name = module_name(&used);
        let may_use = |user: &String| {
            *user != used && user != path && (role(user) > Role::Mixed || role(path) == Role::Mixed)
        };
        for user in files.with(&[name])?.into_iter().filter(may_use) {
            let Some(source) = files.source(&user) else { continue };
            // A string names a file, which a test file's name tells from the module that it tests.
            let stem = provost_core::file_name(&used).rsplit_once('.').map_or(name, |(stem, _)| stem);
            let names_it = |token: &Token| {
                token.text == name && stem == name || token.text.starts_with('"') && token.text.contains(stem)
            };
            if !source.imports().flatten().any(names_it) || users.contains(&user) {
                continue;
            } else if source.tests().next().is_none() {
                return Ok(None);
            }
            users.insert(user.clone());
            waiting.push(user);
        }
    }
    Ok(Some(users))
}
