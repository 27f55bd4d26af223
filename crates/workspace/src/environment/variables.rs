//! The variables that every sandbox of a repository has.

use std::{collections::BTreeMap, path::PathBuf};

use provost_ecosystems::{Toolchains, editing_variables, offline_variables};

use crate::SandboxSettings;

/// The terminal and the locale are those of an ordinary shell, since tests read them.
const VARIABLES: [(&str, &str); 5] = [
    ("CI", "true"),
    ("TERM", "xterm-256color"),
    ("LANG", "C.UTF-8"),
    ("PAGER", "cat"),
    ("GIT_EDITOR", "true"),
];

/// Changes `env` for a sandbox that has a network.
pub(super) fn go_online(env: &mut BTreeMap<String, String>, toolchains: &Toolchains) {
    env.retain(|name, _| offline_variables().all(|(switch, _)| switch != name));
    env.remove("UV_NO_SYNC");
    // The network may not reach the registry, and what is cached must still install.
    env.insert("npm_config_prefer_offline".into(), "true".into());
    env.extend(toolchains.online_env.clone());
}

/// These lack `env` of the settings, which a repository can set.
pub(super) fn variables(
    settings: &SandboxSettings,
    toolchains: &Toolchains,
    python_path: &[PathBuf],
) -> BTreeMap<String, String> {
    let fixed = VARIABLES
        .into_iter()
        .chain(provost_ecosystems::variables())
        .chain(editing_variables())
        .chain(offline_variables());
    let mut env: BTreeMap<String, String> = fixed.map(|(name, value)| (name.into(), value.into())).collect();
    env.extend(toolchains.env.clone());
    let named: Vec<PathBuf> =
        settings.read.iter().map(|dir| dir.join("bin")).filter(|dir| dir.is_dir()).collect();
    env.insert("PATH".into(), toolchains.search_path(&named));
    let folders: Vec<_> = python_path.iter().map(|dir| dir.to_string_lossy()).collect();
    env.extend((!folders.is_empty()).then(|| ("PYTHONPATH".into(), folders.join(":"))));
    env
}
