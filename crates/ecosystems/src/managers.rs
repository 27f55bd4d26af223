//! Finds a toolchain among the installations of version managers, whose shims cannot run in a sandbox.

use std::{
    fs,
    path::{Path, PathBuf},
};

use provost_sandbox::find_program;

use crate::{
    ecosystem::Ecosystem,
    pin_files::{MISE_FILES, TOOL_VERSIONS, shared_pin},
    pins::{Pin, Wanted, version_of},
    toolchains::{Search, Toolchains, names_in},
};

/// Where an installation keeps its programs. Some managers nest it in a further folder.
const BIN_DIRS: [&str; 3] = ["bin", "go/bin", "installation/bin"];

/// The path of `program` in the installation that the repository pins or, if it pins none, that the user's asdf or mise
/// would choose. `own_roots` are the folders in which the language's own managers keep a folder for each version.
pub(crate) fn managed_program(
    ecosystem: &dyn Ecosystem,
    program: &str,
    own_roots: &[Option<PathBuf>],
    search: &Search<'_>,
    found: &mut Toolchains,
) -> Option<PathBuf> {
    if found.is_image {
        return None;
    }
    let first = find_program(program, search.dirs.clone());
    let shimmed =
        first.as_deref().and_then(Path::parent).filter(|dir| dir.ends_with("shims")).and_then(Path::parent);
    let users_own =
        || shimmed.filter(|manager| manager.join("installs").is_dir()).and(users_pin(ecosystem, search));
    let pin = found.pin(ecosystem.name()).cloned().or_else(users_own)?;

    let mise = search
        .host
        .dir("MISE_DATA_DIR")
        .or_else(|| Some(search.dir("XDG_DATA_HOME", ".local/share")?.join("mise")));
    let managers =
        [shimmed.map(Path::to_owned), search.dir("ASDF_DATA_DIR", ".asdf"), mise].into_iter().flatten();
    let tools = ecosystem.names().tool_names;
    let shared =
        managers.flat_map(|manager| tools.iter().map(move |tool| manager.join("installs").join(tool)));
    let roots = shimmed
        .map(|manager| manager.join("versions"))
        .into_iter()
        .chain(own_roots.iter().flatten().cloned());
    let mut installed: Vec<(String, PathBuf)> = (roots.chain(shared))
        .flat_map(|root| names_in(&root).into_iter().map(move |name| (name.clone(), root.join(name))))
        .filter_map(|(name, dir)| Some((name, find_program(program, BIN_DIRS.map(|bin| dir.join(bin)))?)))
        .collect();
    if let Some(at) = installed.iter().position(|(name, _)| *name == pin.text) {
        found.found_by_name.push(ecosystem.name());
        return Some(installed.swap_remove(at).1);
    }
    installed
        .retain(|(name, _)| pin.wanted != Wanted::Any && version_of(name).is_some_and(|it| pin.admits(&it)));
    installed.sort_by_key(|(name, _)| version_of(name));
    // Packages lag behind the newest release, so of an open range the oldest is the safest.
    let is_open = matches!(pin.wanted, Wanted::Range { below: None, .. });
    if is_open { installed.into_iter().next() } else { installed.pop() }.map(|(_, program)| program)
}

fn users_pin(ecosystem: &dyn Ecosystem, search: &Search<'_>) -> Option<Pin> {
    let files = || MISE_FILES.into_iter().chain([TOOL_VERSIONS]);
    let nearest = files().map(|name| (name, search.pinned(name)));
    let global = files()
        .map(|name| (name, search.host.home().and_then(|home| fs::read_to_string(home.join(name)).ok())));
    let mut pins = nearest.chain(global).filter_map(|(name, text)| {
        Some(ecosystem.pin(name, &shared_pin(name, &text?, ecosystem.names().tool_names)?))
    });
    pins.next()
}
