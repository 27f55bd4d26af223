//! Plans the installation of Composer's packages.

use serde_json::{Map, Value, json};

use super::{MANIFEST, NAME};
use crate::{
    install::{Install, place},
    refresh::Refresh,
    toolchains::mirrors::without_logins,
    tree::{self, Tree, entries, has, join},
};

/// The members of a manifest that choose packages. The others can name programs, and folders to write to.
const CHOOSING: [&str; 9] = [
    "name",
    "version",
    "require",
    "require-dev",
    "conflict",
    "replace",
    "provide",
    "minimum-stability",
    "prefer-stable",
];

pub(super) fn plan(tree: &dyn Tree, root: &str) -> Option<Install> {
    let [path, lock, vendor] = [MANIFEST, "composer.lock", "vendor"].map(|name| join(root, name));
    let manifest = tree::json(tree, &path);
    if !manifest.is_object() || has(tree, &join(&vendor, "autoload.php")) {
        return None;
    }
    let mut install = Install {
        language: NAME,
        summary: format!("Composer packages{}", place(root)),
        folder: root.into(),
        script: include_str!("../../assets/php/install.bash"),
        handed_over: vec![vendor, lock.clone()],
        ..Install::default()
    };
    let required = entries(&manifest["require"]).chain(entries(&manifest["require-dev"]));
    install
        .packages
        .extend(required.filter_map(|(name, versions)| Some((name.clone(), versions.as_str()?.into()))));
    let mut shown: Map<_, _> = entries(&manifest)
        .filter(|(key, _)| CHOOSING.contains(&key.as_str()))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    shown.insert("repositories".into(), indexes(&manifest["repositories"]).into());
    shown.extend(
        manifest["config"].get("platform").map(|platform| ("config".into(), json!({"platform": platform}))),
    );
    install.show_as(tree, &path, |_| Value::Object(shown).to_string().into());
    install.show_as(tree, &lock, |bytes| only_archives(&bytes).to_string().into());
    Some(install)
}

/// Composer may copy the packages of a `path` repository into `vendor`, where it would otherwise link them.
pub(super) fn plan_refresh(tree: &dyn Tree, root: &str, refresh: &mut Refresh) {
    if has(tree, &join(root, "vendor/autoload.php")) {
        return;
    }
    let listed = &tree::json(tree, &join(root, MANIFEST))["repositories"];
    let repositories = entries(listed).map(|(_, it)| it).chain(listed.as_array().into_iter().flatten());
    let local = repositories.filter(|it| it["type"] == "path").filter_map(|it| it["url"].as_str());
    for source in tree::members(tree, root, &Vec::from_iter(local.map(str::to_owned)), MANIFEST) {
        if let Some(name) = tree::json(tree, &join(source, MANIFEST))["name"].as_str() {
            refresh.copy(source, &join(root, &format!("vendor/{name}")));
        }
    }
}

/// The repositories that are indexes on the web, and the switches that turn one off. Any other kind starts a program.
pub(super) fn indexes(repositories: &Value) -> Vec<Value> {
    let named =
        entries(repositories).map(|(name, it)| if *it == false { json!({name: false}) } else { it.clone() });
    let kept = |repository: Value| match repository["url"].as_str() {
        Some(url) if repository["type"] == "composer" && url.starts_with("http") => {
            Some(json!({"type": "composer", "url": without_logins(url)}))
        }
        _ => (entries(&repository).map(|(_, value)| value).eq([&Value::Bool(false)])).then_some(repository),
    };
    named.chain(repositories.as_array().into_iter().flatten().cloned()).filter_map(kept).collect()
}

/// A lock file without the addresses that Composer would hand to git and its like.
fn only_archives(lock: &[u8]) -> Value {
    let mut lock: Value = serde_json::from_slice(lock).unwrap_or_default();
    for kind in ["packages", "packages-dev"] {
        let packages = lock.get_mut(kind).and_then(Value::as_array_mut).into_iter().flatten();
        for package in packages.filter_map(Value::as_object_mut) {
            package.remove("source");
            package.remove("transport-options");
        }
    }
    lock
}
