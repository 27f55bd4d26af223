//! Go's toolchain, caches and module proxy.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{Go, NAME};
use crate::{
    managers::managed_program,
    pins::{Version, version_of},
    toolchains::{
        CacheUse, Search, Toolchains,
        mirrors::{last, settings_in, without_logins},
        names_in,
    },
};

const GO_VARIABLES: [&str; 4] = ["GOPROXY", "GOPRIVATE", "GONOPROXY", "GOINSECURE"];

pub(super) fn find(found: &mut Toolchains, search: &Search<'_>) {
    let saved = settings_in(search.dir("XDG_CONFIG_HOME", ".config").map(|dir| dir.join("go/env")));
    for name in GO_VARIABLES {
        let value = search.host.var(name).or_else(|| last(&saved, name));
        found.online_env.extend(value.map(|value| (name.into(), without_logins(&value))));
    }
    let modules = search.host.dir("GOMODCACHE").or_else(|| Some(search.dir("GOPATH", "go")?.join("pkg/mod")));
    let (usual, pin) = (search.program("go"), found.pin(NAME).cloned());
    let fits =
        |go: &PathBuf| pin.as_ref().zip(version_at(go)).is_some_and(|(pin, version)| pin.admits(&version));
    // The toolchains that the go command has downloaded lie among the modules.
    let downloads = modules.iter().map(|dir| dir.join("golang.org"));
    let mut downloaded =
        downloads.flat_map(|dir| names_in(&dir).into_iter().map(move |name| dir.join(name).join("bin/go")));
    let roots = [search.host.home().map(|home| home.join("sdk"))];
    let pinned = (usual.clone().filter(fits))
        .or_else(|| managed_program(&Go, "go", &roots, search, found))
        .or_else(|| downloaded.find(fits));
    if !found.is_image {
        let Some(go) = pinned.or(usual) else { return };
        found.adopt(&go);
        found.witnesses.push((NAME, go));
    }
    // The toolchain has been chosen, and no other can be downloaded.
    found.env.insert("GOTOOLCHAIN".into(), "local".into());
    found.cache("GOMODCACHE", modules, NAME, CacheUse::Installed);
    // Go names what it builds by content, so its cache cannot be stale.
    found.cache("GOCACHE", search.cache_dir("GOCACHE", "go-build"), NAME, CacheUse::Compiled);
    found.env.insert("GOSUMDB".into(), "off".into());
}

fn version_at(go: &Path) -> Option<Version> {
    version_of(&fs::read_to_string(go.canonicalize().ok()?.ancestors().nth(2)?.join("VERSION")).ok()?)
}
