//! PHP's interpreter, and Composer with its cache and repositories, but not its logins.

use std::fs;

use provost_sandbox::HOME;
use serde_json::{Value, json};

use super::{NAME, Php, install::indexes};
use crate::{
    managers::managed_program,
    pins::Wanted,
    toolchains::{CacheUse, Search, Toolchains},
};

pub(super) fn find(found: &mut Toolchains, search: &Search<'_>) {
    if !found.is_image {
        let roots = [search.dir("PHPENV_ROOT", ".phpenv").map(|dir| dir.join("versions"))];
        // Debian installs each version under a name of its own.
        let numbered = found.pin(NAME).and_then(|pin| match &pin.wanted {
            Wanted::Series(version) => {
                search.program(&format!("php{}.{}", version.first()?, version.get(1)?))
            }
            Wanted::Named | Wanted::Range { .. } | Wanted::Any => None,
        });
        let managed = managed_program(&Php, "php", &roots, search, found);
        let Some(php) = managed.or(numbered).or_else(|| search.program("php")) else { return };
        found.adopt(&php);
        if let Some(name) = php.file_name().filter(|name| *name != "php") {
            found.alias("php", &name.to_string_lossy());
        }
        found.witnesses.push((NAME, php));
        ["composer", "phpunit"]
            .iter()
            .filter_map(|name| search.program(name))
            .for_each(|program| found.adopt(&program));
    }
    let homes = [
        search.dir("COMPOSER_HOME", ".composer"),
        search.dir("XDG_CONFIG_HOME", ".config").map(|dir| dir.join("composer")),
    ];
    let saved = homes.iter().flatten().find_map(|home| fs::read(home.join("config.json")).ok());
    if let Some(saved) = saved.and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok()) {
        let mut repositories = indexes(&saved["repositories"]);
        // A repository under the default one's name stands in its place.
        let replaced =
            ["packagist", "packagist.org"].into_iter().find(|name| saved["repositories"][name].is_object());
        repositories.extend(replaced.map(|name| json!({name: false})));
        let config = json!({"repositories": repositories, "config": {"secure-http": saved["config"]["secure-http"] != false}});
        found.files.push((format!("{HOME}/.composer/config.json"), config.to_string()));
    }
    found.env.insert("COMPOSER_HOME".into(), format!("{HOME}/.composer"));
    // Composer otherwise asks root whether it may run plugins.
    found.env.extend(
        ["COMPOSER_ALLOW_SUPERUSER", "COMPOSER_NO_INTERACTION"].map(|name| (name.into(), "1".into())),
    );
    found.cache(
        "COMPOSER_CACHE_DIR",
        search.cache_dir("COMPOSER_CACHE_DIR", "composer"),
        NAME,
        CacheUse::Download,
    );
}
