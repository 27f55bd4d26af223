//! Moves the runner's settings between two versions of a manifest. The result is `None` if they agree, or if a version
//! cannot be parsed.

use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::graft_toml::copy;

const CARGO_KEYS: [&[&str]; 8] = [
    &["test"],
    &["package", "autotests"],
    &["lib", "test"],
    &["lib", "doctest"],
    &["lib", "harness"],
    &["workspace", "default-members"],
    &["profile", "test"],
    &["package", "metadata", "nextest"],
];

pub(super) fn cargo(code: &str, tests: &str) -> Option<String> {
    let (mut ours, theirs): (DocumentMut, DocumentMut) = (code.parse().ok()?, tests.parse().ok()?);
    // A setting must not conjure up the package, library or workspace that it belongs to.
    let applies = |keys: &&&[&str]| match keys[0] {
        "profile" => true,
        "workspace" => ours.contains_key("workspace"),
        _ => ours.contains_key("package"),
    };
    let keys: Vec<_> = CARGO_KEYS.iter().filter(applies).collect();
    let mut changed = false;
    for keys in keys {
        changed |= copy(ours.as_table_mut(), Some(theirs.as_table()), keys);
    }
    for kind in ["bin", "example", "bench"] {
        let name = |target: &Table| target.get("name").and_then(Item::as_str).map(str::to_owned);
        let their_targets = theirs.get(kind).and_then(Item::as_array_of_tables);
        for target in ours
            .get_mut(kind)
            .and_then(Item::as_array_of_tables_mut)
            .into_iter()
            .flat_map(|all| all.iter_mut())
        {
            let twin = their_targets.into_iter().flatten().find(|twin| name(twin) == name(target));
            // A binary that the other side leaves undeclared has the default settings. Other targets are new.
            if twin.is_some() || kind == "bin" {
                for key in ["test", "harness"] {
                    changed |= copy(target, twin.map(|twin| twin as &dyn TableLike), &[key]);
                }
            }
        }
    }
    changed.then(|| ours.to_string())
}
