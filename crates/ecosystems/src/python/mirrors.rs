//! Where pip and uv look for packages, without any login.

use std::{
    fs,
    path::{Path, PathBuf},
};

use provost_sandbox::HOME;
use toml::{Table, Value};

use crate::toolchains::{
    Search, Toolchains,
    mirrors::{last, settings_in, without_logins},
    names_in,
};

const PIP_KEYS: [&str; 5] = ["index-url", "extra-index-url", "trusted-host", "find-links", "no-index"];
const UV_VARIABLES: [&str; 6] = [
    "UV_DEFAULT_INDEX",
    "UV_INDEX",
    "UV_INDEX_URL",
    "UV_EXTRA_INDEX_URL",
    "UV_INDEX_STRATEGY",
    "UV_INSECURE_HOST",
];
const UV_KEYS: [&str; 5] = ["index", "index-url", "extra-index-url", "index-strategy", "allow-insecure-host"];
const PACKAGE_ENDINGS: [&str; 5] = [".whl", ".tar.gz", ".zip", ".html", ".metadata"];

pub(super) fn find_pip_mirror(found: &mut Toolchains, search: &Search<'_>) {
    let files = [
        Some("/etc/pip.conf".into()),
        search.host.home().map(|home| home.join(".pip/pip.conf")),
        search.dir("XDG_CONFIG_HOME", ".config").map(|dir| dir.join("pip/pip.conf")),
        search.host.dir("PIP_CONFIG_FILE"),
    ];
    let mut saved = settings_in(files.into_iter().flatten());
    saved.iter_mut().for_each(|(key, _)| *key = key.replace('_', "-"));
    for key in PIP_KEYS {
        let name = format!("PIP_{}", key.to_uppercase().replace('-', "_"));
        let Some(value) = search.host.var(&name).or_else(|| last(&saved, key)) else { continue };
        let folders = value.split_whitespace().map(|place| Path::new(place.trim_start_matches("file://")));
        folders.filter(|dir| holds_only_packages(dir)).for_each(|dir| found.mount(dir));
        found.env.insert(name, without_logins(&value));
    }
    found.ca_files.extend(last(&saved, "cert").map(PathBuf::from));
}

pub(super) fn find_uv_mirror(found: &mut Toolchains, search: &Search<'_>) {
    for name in UV_VARIABLES {
        found.env.extend(search.host.var(name).map(|value| (name.into(), without_logins(&value))));
    }
    let own = search.dir("XDG_CONFIG_HOME", ".config").map(|dir| dir.join("uv/uv.toml"));
    let mut files =
        search.host.dir("UV_CONFIG_FILE").into_iter().chain(own).chain(["/etc/uv/uv.toml".into()]);
    let Some(mut config) = files.find_map(|file| fs::read_to_string(file).ok()?.parse::<Table>().ok()) else {
        return;
    };
    config.retain(|key, _| UV_KEYS.contains(&key));
    config.iter_mut().for_each(|(_, value)| drop_logins(value));
    found.files.push((format!("{HOME}/.config/uv/uv.toml"), config.to_string()));
}

/// A folder with anything else in it could be the home folder.
fn holds_only_packages(dir: &Path) -> bool {
    let names = if dir.is_absolute() { names_in(dir) } else { Vec::new() };
    !names.is_empty() && names.iter().all(|name| PACKAGE_ENDINGS.iter().any(|ending| name.ends_with(ending)))
}

fn drop_logins(value: &mut Value) {
    match value {
        Value::String(text) => *text = without_logins(text),
        Value::Array(items) => items.iter_mut().for_each(drop_logins),
        Value::Table(members) => members.iter_mut().for_each(|(_, member)| drop_logins(member)),
        _ => {}
    }
}
