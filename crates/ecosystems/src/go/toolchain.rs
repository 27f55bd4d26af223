//! Go's toolchain, caches and module proxy.

use super::NAME;
use crate::toolchains::{
    CacheUse, Search, Toolchains,
    mirrors::{last, settings_in, without_logins},
};

const GO_VARIABLES: [&str; 4] = ["GOPROXY", "GOPRIVATE", "GONOPROXY", "GOINSECURE"];

pub(super) fn find(found: &mut Toolchains, search: &Search<'_>) {
    let saved = settings_in(search.dir("XDG_CONFIG_HOME", ".config").map(|dir| dir.join("go/env")));
    for name in GO_VARIABLES {
        let value = search.host.var(name).or_else(|| last(&saved, name));
        found.online_env.extend(value.map(|value| (name.into(), without_logins(&value))));
    }
    let Some(go) = search.program("go") else { return };
    found.adopt(&go);
    found.witnesses.push((NAME, go));
    let modules = search.host.dir("GOMODCACHE").or_else(|| Some(search.dir("GOPATH", "go")?.join("pkg/mod")));
    found.cache("GOMODCACHE", modules, NAME, CacheUse::Installed);
    // Go names what it builds by content, so its cache cannot be stale.
    found.cache("GOCACHE", search.cache_dir("GOCACHE", "go-build"), NAME, CacheUse::Compiled);
    found.env.insert("GOSUMDB".into(), "off".into());
}
