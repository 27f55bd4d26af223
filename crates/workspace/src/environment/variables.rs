//! The variables that every sandbox of a repository has.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use provost_ecosystems::{Toolchains, offline_variables};

use crate::{SandboxSettings, environment::python_layout::PythonLayout};

const VARIABLES: [(&str, &str); 5] =
    [("CI", "true"), ("TERM", "dumb"), ("NO_COLOR", "1"), ("PAGER", "cat"), ("GIT_EDITOR", "true")];

/// Changes `env` for a sandbox that has a network. What the operator set stays.
pub(super) fn go_online(
    env: &mut BTreeMap<String, String>,
    settings: &SandboxSettings,
    toolchains: &Toolchains,
) {
    env.retain(|name, _| offline_variables().all(|(switch, _)| switch != name));
    env.remove("UV_NO_SYNC");
    // The network may not reach the registry, and what is cached must still install.
    env.insert("npm_config_prefer_offline".into(), "true".into());
    env.extend(toolchains.online_env.clone());
    env.extend(settings.env.clone());
}

pub(super) fn variables(
    root: &Path,
    settings: &SandboxSettings,
    toolchains: &Toolchains,
    python: &PythonLayout,
) -> BTreeMap<String, String> {
    let fixed = VARIABLES.into_iter().chain(provost_ecosystems::variables()).chain(offline_variables());
    let mut env: BTreeMap<String, String> = fixed.map(|(name, value)| (name.into(), value.into())).collect();
    env.extend(toolchains.env.clone());
    let named: Vec<PathBuf> =
        settings.read.iter().map(|dir| dir.join("bin")).filter(|dir| dir.is_dir()).collect();
    env.insert("PATH".into(), toolchains.search_path(&named));
    if !python.roots.is_empty() {
        let roots: Vec<_> =
            python.roots.iter().map(|folder| format!("{}/{folder}", root.display())).collect();
        env.insert(
            "PYTHONPATH".into(),
            roots.iter().map(|dir| dir.trim_end_matches('/')).collect::<Vec<_>>().join(":"),
        );
    }
    env.extend(settings.env.clone());
    env
}
