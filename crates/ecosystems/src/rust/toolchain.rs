//! Rust: rustup's toolchains and cargo's caches, without cargo's credentials.

use std::{
    fs,
    path::{Path, PathBuf},
};

use provost_sandbox::Mount;
use toml::{Table, Value};

use super::NAME;
use crate::{
    pins::version_of,
    toolchains::{
        Cache, CacheUse, Search, Toolchains,
        mirrors::{last, settings_in, without_logins},
        names_in,
    },
};

pub(super) fn find(found: &mut Toolchains, search: &Search<'_>) {
    if found.is_image {
        return use_cargo_home(found, "/provost/cargo".into(), search.dir("CARGO_HOME", ".cargo"));
    }
    let Some(cargo) = search.program("cargo") else { return };
    let Some((bin, prefix)) = cargo.parent().and_then(|bin| Some((bin, bin.parent()?))) else { return };
    let mut cargo_home = search.dir("CARGO_HOME", ".cargo");
    if bin.join("rustup").exists() {
        found.mount(bin);
        found.add_bin_dir(bin);
        let beside = prefix.with_file_name(".rustup");
        let homes = search.dir("RUSTUP_HOME", ".rustup").into_iter().chain([beside]);
        homes
            .into_iter()
            .find(|home| home.join("toolchains").is_dir())
            .inspect(|home| adopt_rustup(found, home, search));
        cargo_home = cargo_home
            .filter(|home| home.is_dir())
            .or_else(|| prefix.ends_with(".cargo").then(|| prefix.into()));
    } else if prefix.join("lib/rustlib").is_dir() {
        found.mount(prefix);
        found.add_bin_dir(bin);
    }
    found.witnesses.push((NAME, bin.join("rustc")));
    let Some(home) = cargo_home else { return };
    // Subcommands such as nextest are found there.
    found.mount(&home.join("bin"));
    found.build_mounts.extend(Some(home.join("bin")).filter(|bin| bin.is_dir()).map(Mount::same));
    // The same path as on the host, since cargo rebuilds a dependency whose source has moved.
    use_cargo_home(found, home.clone(), Some(home));
}

/// Has cargo keep its caches at `home`, and take packages from where it does for the user, whose home is `users`.
fn use_cargo_home(found: &mut Toolchains, home: PathBuf, users: Option<PathBuf>) {
    found.env.insert("CARGO_HOME".into(), home.to_string_lossy().into_owned());
    // Cargo keeps its locks at the top of its home.
    found.build_mounts.push(Mount::Empty { to: home.clone() });
    for dir in ["registry", "git"].map(|name| home.join(name)) {
        found.caches.push(Cache { dir, language: NAME, usage: CacheUse::Installed });
    }
    let config = users.and_then(|users| fs::read_to_string(users.join("config.toml")).ok());
    if let Some(sources) = config.and_then(|text| package_sources(&text)) {
        found.files.push((home.join("config.toml").to_string_lossy().into_owned(), sources));
    }
}

fn adopt_rustup(found: &mut Toolchains, home: &Path, search: &Search<'_>) {
    found.mount(home);
    found.env.insert("RUSTUP_HOME".into(), home.to_string_lossy().into_owned());
    found.env.extend(search.host.var("RUSTUP_TOOLCHAIN").map(|name| ("RUSTUP_TOOLCHAIN".into(), name)));
    let toolchains = home.join("toolchains");
    if let Some(pin) = found.pin(NAME).cloned() {
        let installed = names_in(&toolchains);
        // A toolchain's name is its channel and its platform, and a dated one has a year between them.
        let is_named = |name: &&String| {
            name.strip_prefix(&format!("{}-", pin.text)).is_some_and(|rest| !rest.starts_with("20"))
        };
        let named = installed.iter().find(is_named).inspect(|_| found.found_by_name.push(NAME));
        let numbered = installed.iter().filter(|name| version_of(name).is_some_and(|it| pin.admits(&it)));
        let usual = last(&settings_in([home.join("settings.toml")]), "default_toolchain");
        let chosen = named.or(numbered.max_by_key(|name| version_of(name))).cloned().or(usual);
        found.env.extend(chosen.map(|name| ("RUSTUP_TOOLCHAIN".into(), name)));
    }
    let compilers = names_in(&toolchains).into_iter().map(|name| toolchains.join(name).join("bin/rustc"));
    found.witnesses.extend(compilers.chain([home.join("settings.toml")]).map(|path| (NAME, path)));
}

/// The part of cargo's configuration that says where packages come from, without which its cache
/// cannot be found. Tokens and logins stay out.
pub(super) fn package_sources(config: &str) -> Option<String> {
    let mut config: Table = config.parse().ok()?;
    config.retain(|section, _| matches!(section, "source" | "registries"));
    let entries = config
        .iter_mut()
        .filter_map(|(_, section)| section.as_table_mut())
        .flat_map(|section| section.iter_mut());
    for entry in entries.filter_map(|(_, entry)| entry.as_table_mut()) {
        let is_address = |key: &str| matches!(key, "index" | "registry" | "replace-with");
        entry.retain(|key, value| match value {
            Value::String(text) if is_address(key) => {
                *text = without_logins(text);
                true
            }
            _ => false,
        });
    }
    (!config.is_empty()).then(|| config.to_string())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mirror_is_kept_and_tokens_are_not() {
        let config = "[source.crates-io]\nreplace-with = 'own'\n[registries.own]\nindex = 'sparse+http://127.0.0.1/'\n\
                      token = 'dummy'\n[registry]\ntoken = 'dummy'\n[env]\nKEY = 'dummy'\n";
        let kept = super::package_sources(config).unwrap();
        assert!(
            kept.contains("replace-with") && kept.contains("127.0.0.1") && !kept.contains("dummy"),
            "{kept}"
        );
    }
}
