//! Node.js: a version manager's installation, or whichever is on PATH.

use std::{fs, path::PathBuf};

use provost_sandbox::HOME;

use super::{JavaScript, NAME};
use crate::{
    managers::managed_program,
    toolchains::{
        CacheUse, Search, Toolchains,
        mirrors::{last, settings_in, without_logins},
        newest_version,
    },
};

pub(super) fn find(found: &mut Toolchains, search: &Search<'_>) {
    found.cache("npm_config_cache", search.dir("npm_config_cache", ".npm"), NAME, CacheUse::Download);
    if found.is_image {
        return;
    }
    let roots = [
        search.dir("NVM_DIR", ".nvm").map(|dir| dir.join("versions/node")),
        search.dir("FNM_DIR", ".local/share/fnm").map(|dir| dir.join("node-versions")),
        search.dir("VOLTA_HOME", ".volta").map(|dir| dir.join("tools/image/node")),
        search.dir("NODENV_ROOT", ".nodenv").map(|dir| dir.join("versions")),
    ];
    let pinned = managed_program(&JavaScript, "node", &roots, search, found)
        .or_else(|| search.pinned(".nvmrc").and_then(|version| from_nvm(search, &version)));
    // A shell that has not loaded nvm has none of its versions on PATH.
    let Some(node) = pinned.or_else(|| search.program("node")).or_else(|| from_nvm(search, "default")) else {
        return;
    };
    found.adopt(&node);
    found.witnesses.push((NAME, node));
}

/// `wanted` is a version, its first parts, or an alias.
fn from_nvm(search: &Search<'_>, wanted: &str) -> Option<PathBuf> {
    let root = search.dir("NVM_DIR", ".nvm")?;
    let alias =
        |name: &String| Some(fs::read_to_string(root.join("alias").join(name)).ok()?.trim().to_owned());
    let version = std::iter::successors(Some(wanted.trim().to_owned()), alias).take(4).last()?;
    let prefix =
        newest_version(&root.join("versions/node"), &format!("v{}", version.trim_start_matches('v')))?;
    Some(prefix.join("bin/node"))
}

/// The address goes in a file, so that the repository's own `.npmrc` still wins.
pub(super) fn find_mirror(found: &mut Toolchains, search: &Search<'_>) {
    let variable = |name: &str| search.host.var(name).or_else(|| search.host.var(&name.to_uppercase()));
    let own = variable("npm_config_userconfig")
        .map(PathBuf::from)
        .or_else(|| Some(search.host.home()?.join(".npmrc")));
    let mut saved = settings_in(["/etc/npmrc".into()].into_iter().chain(own));
    saved.extend(variable("npm_config_registry").map(|address| ("registry".into(), address)));
    found.ca_files.extend(last(&saved, "cafile").map(PathBuf::from));
    saved.retain(|(key, _)| key == "registry" || (key.starts_with('@') && key.ends_with(":registry")));
    if !saved.is_empty() {
        let lines = saved.iter().map(|(key, address)| format!("{key}={}\n", without_logins(address)));
        found.files.push((format!("{HOME}/.npmrc"), lines.collect()));
    }
}
