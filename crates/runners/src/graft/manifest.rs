//! Moves the runner's settings between two versions of a manifest, and leaves the rest.
//!
//! Each function returns `None` when the settings already agree or a version cannot be parsed.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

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
const PYPROJECT_KEYS: [&[&str]; 7] = [
    &["tool", "pytest"],
    &["tool", "tox"],
    &["tool", "hatch", "envs"],
    &["tool", "pdm", "scripts"],
    &["tool", "poe"],
    &["tool", "taskipy"],
    &["tool", "coverage"],
];
const PACKAGE_KEYS: [&str; 8] = ["scripts", "jest", "mocha", "vitest", "ava", "tap", "c8", "nyc"];

/// For a manifest that only the tests side has: the runner's settings alone, if they can stand alone.
pub(super) fn runner_part(name: &str, tests: &str) -> Option<String> {
    match name {
        "pyproject.toml" => pyproject("", tests),
        "setup.cfg" => setup_cfg("", tests),
        _ => None,
    }
}

pub(super) fn pyproject(code: &str, tests: &str) -> Option<String> {
    let (mut ours, theirs): (DocumentMut, DocumentMut) = (code.parse().ok()?, tests.parse().ok()?);
    let changed = PYPROJECT_KEYS.map(|keys| copy(ours.as_table_mut(), Some(theirs.as_table()), keys));
    changed.contains(&true).then(|| ours.to_string())
}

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

/// Makes the value at `keys` in `ours` what it is in `theirs`. True if that changed it.
fn copy(ours: &mut dyn TableLike, theirs: Option<&dyn TableLike>, keys: &[&str]) -> bool {
    let Some((key, rest)) = keys.split_first() else { return false };
    let wanted = theirs.and_then(|theirs| theirs.get(key));
    if rest.is_empty() {
        // An inline value is valid wherever it is put, whichever way the tables around it are written.
        let value = |item: Option<&Item>| item.and_then(|item| item.clone().into_value().ok());
        let (present, wanted) = (value(ours.get(key)), value(wanted));
        if present.as_ref().map(meaning) == wanted.as_ref().map(meaning) {
            return false;
        }
        ours.remove(key);
        if let Some(mut wanted) = wanted {
            wanted.decor_mut().clear();
            ours.insert(key, Item::Value(wanted));
        }
        return true;
    }
    let theirs = wanted.and_then(Item::as_table_like);
    if let Some(inner) = ours.get_mut(key) {
        return inner.as_table_like_mut().is_some_and(|inner| copy(inner, theirs, rest));
    }
    let mut inner = Table::new();
    inner.set_implicit(true);
    let changed = copy(&mut inner, theirs, rest);
    if changed {
        ours.insert(key, Item::Table(inner));
    }
    changed
}

/// A value without its layout, comments or order of keys. The parser bounds its depth.
fn meaning(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{:?}", text.value()),
        Value::Array(items) => format!("[{}]", items.iter().map(meaning).collect::<Vec<_>>().join(",")),
        Value::InlineTable(table) => {
            let mut entries: Vec<_> =
                table.iter().map(|(key, value)| format!("{key:?}={}", meaning(value))).collect();
            entries.sort();
            format!("{{{}}}", entries.join(","))
        }
        other => other.clone().decorated("", "").to_string(),
    }
}

pub(super) fn setup_cfg(code: &str, tests: &str) -> Option<String> {
    fn split(text: &str) -> (String, String) {
        let (mut product, mut runner, mut in_runner) = (String::new(), String::new(), false);
        for line in text.lines() {
            if line.starts_with('[') {
                in_runner =
                    pattern!(r"^\[(tool:pytest|pytest|tox:tox|testenv[^\]]*|nosetests|coverage:\w+)\]")
                        .is_match(line);
            }
            let part = if in_runner { &mut runner } else { &mut product };
            part.extend([line, "\n"]);
        }
        (product, runner)
    }
    let ((product, ours), (_, theirs)) = (split(code), split(tests));
    let filled = |line: &&str| !line.trim().is_empty();
    ours.lines().filter(filled).ne(theirs.lines().filter(filled)).then(|| product + &theirs)
}

pub(super) fn package(code: &str, tests: &str) -> Option<String> {
    let (Entries(mut ours), Entries(theirs)) =
        (serde_json::from_str(code).ok()?, serde_json::from_str(tests).ok()?);
    let setting = |entries: &[(String, &RawValue)], key: &str| {
        let raw = entries.iter().rfind(|(name, _)| name == key)?.1.get();
        Some(serde_json::from_str(raw).unwrap_or_else(|_| serde_json::Value::from(raw)))
    };
    if PACKAGE_KEYS.iter().all(|key| setting(&ours, key) == setting(&theirs, key)) {
        return None;
    }
    ours.retain(|(key, _)| !PACKAGE_KEYS.contains(&key.as_str()));
    ours.extend(theirs.into_iter().filter(|(key, _)| PACKAGE_KEYS.contains(&key.as_str())));
    let lines: Vec<_> =
        ours.iter().map(|(key, value)| format!("  {}: {value}", serde_json::Value::from(&**key))).collect();
    Some(format!("{{\n{}\n}}\n", lines.join(",\n")))
}

/// An object's members as they were written, since the order of keys under `exports` has a meaning.
struct Entries<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
