//! The variables that every sandbox of a repository has.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use crate::{SandboxSettings, Toolchains, python_layout::PythonLayout};

const VARIABLES: [(&str, &str); 13] = [
    ("CI", "true"),
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    // Python trusts a cached module whose source has the same size and second, as it has after a quick edit.
    ("PYTHONDONTWRITEBYTECODE", "1"),
    // There is no network, and without these the package managers wait for one.
    ("CARGO_NET_OFFLINE", "true"),
    ("RUSTUP_AUTO_INSTALL", "0"),
    ("PIP_RETRIES", "0"),
    ("UV_OFFLINE", "1"),
    ("npm_config_offline", "true"),
    ("npm_config_update_notifier", "false"),
    ("GOPROXY", "off"),
];

pub(super) fn variables(
    root: &Path,
    settings: &SandboxSettings,
    toolchains: &Toolchains,
    python: &PythonLayout,
) -> BTreeMap<String, String> {
    let mut env: BTreeMap<String, String> = VARIABLES.map(|(name, value)| (name.into(), value.into())).into();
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
