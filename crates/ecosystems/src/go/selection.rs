//! Turns a selection into the packages and the `-run` pattern that `assets/go/go.bash` gives to `go test`.

use std::collections::BTreeSet;

use crate::{
    focus::Selected,
    tree::{self, Tree, folder, has},
};

/// Linux refuses an argument of over 128 KiB.
const MAX_PATTERN_BYTES: usize = 100_000;

/// A line `package FOLDER` or `package IMPORT_PATH` for each package, and a line `run PATTERN` unless all their tests are to run.
pub(super) fn plan(selected: &Selected, tree: &dyn Tree, root: &str) -> Option<String> {
    let mut places = BTreeSet::new();
    let mut names = BTreeSet::new();
    for id in &selected.tests {
        // A subtest exists only while its parent runs, and the parent's result depends on all of them.
        if let Some(parts) = pattern!(r"^(?:(.+) > )?((?:Test|Example|Fuzz)\w*)(?:/\S*)?$").captures(id) {
            places.insert(parts.get(1).map_or("", |place| place.as_str()));
            names.insert(parts[2].to_owned());
        }
    }
    for path in selected.files.iter().filter(|path| path.ends_with("_test.go")) {
        if path.starts_with("../") || path.contains('\n') {
            return None;
        } else if has(tree, path) {
            places.insert(folder(path));
            names.extend(tests_for(tree, path));
        }
    }
    let packages =
        places.iter().map(|place| format!("package {}\npackage {place}\n", tree::join(root, place)));
    let pattern = format!("^({})$", Vec::from_iter(names).join("|"));
    let run = if pattern.len() > MAX_PATTERN_BYTES { String::new() } else { format!("run {pattern}\n") };
    Some(packages.collect::<String>() + &run)
}

/// The functions that run the tests in the file at `path`.
fn tests_for(tree: &dyn Tree, path: &str) -> Vec<String> {
    let declared = |text: &str| -> Vec<String> {
        let functions = pattern!(r"(?m)^\s*func\s+((?:Test|Example|Fuzz)\w*)\s*\(").captures_iter(text);
        functions.map(|function| function[1].to_owned()).filter(|name| name != "TestMain").collect()
    };
    let text = tree::text(tree, path);
    let own = declared(&text);
    // A suite's methods and Ginkgo's specs are run by a function that may be in any file of the package.
    if !own.is_empty() && !pattern!(r"(?m)^func\s*\([^)]*\)\s*Test|^var _ = \S*Describe").is_match(&text) {
        return own;
    }
    let siblings =
        tree.paths().iter().filter(|other| other.ends_with("_test.go") && folder(other) == folder(path));
    siblings.flat_map(|other| declared(&tree::text(tree, other))).collect()
}
