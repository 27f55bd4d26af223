//! Tells whether a change to a manifest is a change to what is installed.

use provost_core::file_name;
use provost_ecosystems::is_lock_file;
use provost_sandbox::Error;
use serde_json::Value;

use crate::{Change, Store};

/// The parts of a manifest that say what is installed have one of these in their names.
const DECLARING: &[&str] = &[
    "autoload",
    "build-system",
    "dependenc",
    "deps",
    "entry-points",
    "extras",
    "overrides",
    "packagemanager",
    "patch",
    "plugins",
    "require",
    "resolutions",
    "scripts",
    "sources",
    "workspaces",
];

/// The scripts that a package manager runs while it installs.
const INSTALL_SCRIPTS: [&str; 4] = ["preinstall", "install", "postinstall", "prepare"];

/// A manifest also holds scripts and tools' settings, whose change installs nothing.
pub(super) fn declares_otherwise(store: &Store, change: &Change) -> Result<bool, Error> {
    let name = file_name(&change.path);
    if is_lock_file(name) || !(name.ends_with(".toml") || name.ends_with(".json")) {
        return Ok(true);
    }
    let mut sides = [Vec::new(), Vec::new()];
    for (entry, found) in [&change.before, &change.after].into_iter().zip(&mut sides) {
        let bytes = store.read_file(entry.as_ref())?;
        bytes.and_then(|bytes| parse(name, &bytes)).inspect(|manifest| declarations("", manifest, found));
        found.sort_by(|one, other| one.0.cmp(&other.0));
    }
    Ok(sides[0] != sides[1])
}

fn parse(name: &str, bytes: &[u8]) -> Option<Value> {
    if name.ends_with(".json") { serde_json::from_slice(bytes).ok() } else { toml::from_slice(bytes).ok() }
}

fn declarations(place: &str, value: &Value, found: &mut Vec<(String, Value)>) {
    for (name, member) in value.as_object().into_iter().flatten() {
        let place = format!("{place}/{name}");
        // A project's own scripts are installed as programs. Those of a task runner are not.
        if name == "scripts" && !["/project/scripts", "/tool/poetry/scripts"].contains(&place.as_str()) {
            let run_by_installs = INSTALL_SCRIPTS.iter().filter_map(|it| Some((it, member.get(it)?)));
            found.extend(run_by_installs.map(|(name, script)| (format!("{place}/{name}"), script.clone())));
            continue;
        }
        let is_empty = member.as_object().is_some_and(|it| it.is_empty())
            || member.as_array().is_some_and(Vec::is_empty);
        if DECLARING.iter().any(|sign| name.to_lowercase().contains(sign)) && !is_empty {
            found.push((place, member.clone()));
        } else {
            declarations(&place, member, found);
        }
    }
}
