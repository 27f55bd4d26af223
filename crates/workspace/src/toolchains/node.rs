//! Node.js: nvm's versions, or whichever is on PATH.

use std::{fs, path::PathBuf};

use super::{CacheUse, Language, Search, Toolchains, newest_version};

impl Toolchains {
    pub(super) fn detect_node(&mut self, search: &Search<'_>) {
        let pinned = search.pinned(".nvmrc").and_then(|version| from_nvm(search, &version));
        // A shell that has not loaded nvm has none of its versions on PATH.
        let Some(node) = pinned.or_else(|| search.program("node")).or_else(|| from_nvm(search, "default"))
        else {
            return;
        };
        self.adopt(&node);
        self.witnesses.push((Language::Node, node));
        self.cache(
            "npm_config_cache",
            search.dir("npm_config_cache", ".npm"),
            Language::Node,
            CacheUse::Download,
        );
    }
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
