//! Plans the installation of a package's or a workspace's dependencies with npm, pnpm or Yarn.

use std::collections::BTreeSet;

use super::{
    NAME,
    workspace::{LOCK_FILES, Manager, manager, members, root_of},
};
use crate::{
    install::{Install, place},
    tree::{self, Tree, entries, has, join, resolve},
};

pub(super) const KINDS: [&str; 3] = ["dependencies", "devDependencies", "optionalDependencies"];

pub(super) fn plans(tree: &dyn Tree, folders: &[String]) -> Vec<Install> {
    let roots: BTreeSet<&str> = folders.iter().filter_map(|folder| root_of(tree, folder)).collect();
    roots.into_iter().filter_map(|root| plan(tree, root)).collect()
}

fn plan(tree: &dyn Tree, root: &str) -> Option<Install> {
    let (manager, members) = (manager(tree, root), members(tree, root));
    let (package, version) = release(tree, root, &manager);
    let mut install = Install {
        language: NAME,
        summary: format!("Node packages{}, with {}", place(root), manager.name),
        folder: root.into(),
        script: include_str!("../../assets/node/install.bash"),
        helpers: assets!["node/installed.cjs", "node/drop-remote.cjs"].into(),
        env: variables(root, manager.name, package),
        ..Install::default()
    };
    let packages: Vec<&str> = [root].into_iter().chain(members.iter().copied()).collect();
    for folder in &packages {
        add_package(&mut install, tree, folder);
        install.handed_over.push(join(folder, "node_modules"));
    }
    if install.packages.is_empty() && manager.pinned.is_none() {
        return None;
    }
    let lock = LOCK_FILES.iter().find(|(file, name)| *name == manager.name && has(tree, &join(root, file)));
    lock.inspect(|(file, _)| install.show(tree, &join(root, file)));
    install.handed_over.extend(LOCK_FILES[..2].iter().map(|(file, _)| join(root, file)));
    install.show(tree, &join(root, "pnpm-workspace.yaml"));
    let patches = tree.paths().iter().filter(|path| path.ends_with(".patch") && path.contains("patches/"));
    patches.for_each(|path| install.show(tree, path));
    for (file, keep) in [(".npmrc", npm_settings as fn(&str) -> String), (".yarnrc.yml", yarn_settings)] {
        let kept = keep(&tree::text(tree, &join(root, file)));
        install.show_as(tree, &join(root, file), |_| kept.into());
    }
    install.set("manager", manager.name);
    install.set("package", package);
    install.set("version", &version);
    install.set("pinned", manager.pinned.as_deref().unwrap_or_default());
    install.set("lock", lock.map_or("", |(file, _)| file));
    install.set("folders", &packages.join("\n"));
    Some(install)
}

/// Adds the manifest in `folder`, with the local packages and archives that it names.
fn add_package(install: &mut Install, tree: &dyn Tree, folder: &str) {
    let manifest = join(folder, "package.json");
    if install.shown.contains_key(&manifest) || !has(tree, &manifest) {
        return;
    }
    let mut package = tree::json(tree, &manifest);
    // Some package managers run a member's `prepare` script whatever they are told.
    let scripts = package.as_object_mut().and_then(|members| members.remove("scripts"));
    install.show_as(
        tree,
        &manifest,
        |bytes| if scripts.is_some() { package.to_string().into() } else { bytes },
    );
    for (name, wanted) in KINDS.iter().flat_map(|kind| entries(&package[kind])) {
        let wanted = wanted.as_str().unwrap_or_default();
        install.packages.insert(name.clone(), wanted.into());
        if let Some(path) = local_path(folder, wanted) {
            install.show(tree, &path);
            add_package(install, tree, &path);
        }
    }
}

/// The path from the root of a dependency that the package in `folder` takes from the repository.
pub(super) fn local_path(folder: &str, wanted: &str) -> Option<String> {
    let found = pattern!(r"^(?:file:|link:|portal:)(.*)|^(\.\.?/.*)").captures(wanted)?;
    resolve(folder, found.get(1).or(found.get(2))?.as_str())
}

/// The package and version of the manager that wrote the lock file, for a machine that lacks it.
fn release(tree: &dyn Tree, root: &str, manager: &Manager) -> (&'static str, String) {
    let text = |name| tree::text(tree, &join(root, name));
    let guess = || match manager.name {
        "pnpm" => match pattern!(r"lockfileVersion: '?(\d)").captures(&text("pnpm-lock.yaml")) {
            Some(found) if &found[1] == "5" => "7".into(),
            Some(found) if &found[1] == "6" => "8".into(),
            _ => "10".into(),
        },
        "yarn" => match pattern!(r"yarn-(\d+\.\d+\.\d+)\.c?js").captures(&text(".yarnrc.yml")) {
            Some(found) => found[1].into(),
            None if text("yarn.lock").contains("\n__metadata:") => "4".into(),
            None => "1".into(),
        },
        _ => String::new(),
    };
    let version: String = manager.pinned.clone().unwrap_or_else(guess);
    let is_modern_yarn = manager.name == "yarn" && version.split('.').next() != Some("1");
    (if is_modern_yarn { "@yarnpkg/cli-dist" } else { manager.name }, version)
}

/// What keeps a package manager from fetching another version of itself, or installing again before each script.
fn variables(root: &str, manager: &str, package: &str) -> Vec<(&'static str, String)> {
    let state = format!("$ROOT/{}", join(root, "node_modules/.yarn-install-state.gz"));
    let variables: &[(&'static str, &str)] = match manager {
        "pnpm" => &[
            ("npm_config_manage_package_manager_versions", "false"),
            ("npm_config_store_dir", "/provost/downloads/store"),
            ("pnpm_config_store_dir", "/provost/downloads/store"),
            ("pnpm_config_pm_on_fail", "ignore"),
            ("pnpm_config_verify_deps_before_run", "false"),
            ("npm_config_verify_deps_before_run", "false"),
        ],
        "yarn" if package != manager => &[
            ("YARN_IGNORE_PATH", "1"),
            // Only `node_modules` is kept from an installation, so Plug'n'Play cannot be used.
            ("YARN_NODE_LINKER", "node-modules"),
            ("YARN_INSTALL_STATE_PATH", &state),
            ("YARN_ENABLE_TELEMETRY", "0"),
        ],
        "yarn" => &[("YARN_IGNORE_PATH", "1")],
        _ => &[],
    };
    variables.iter().map(|(name, value)| (*name, (*value).into())).collect()
}

/// The settings that say what is installed and where. Others can name a program or hold a token.
fn npm_settings(text: &str) -> String {
    let harmless = pattern!(concat!(
        r"^\s*((@[\w.-]+:)?registry|[\w-]*(peer|hoist|workspace|dedupe|lockfile)[\w-]*(\[\])?",
        r"|node-linker|install-(links|strategy)|resolution-mode|package-lock|force)\s*=",
    ));
    text.split(['\r', '\n']).filter(|line| harmless.is_match(line)).map(|line| format!("{line}\n")).collect()
}

fn yarn_settings(text: &str) -> String {
    let harmless = pattern!(
        r"^(nm\w+|npm(RegistryServer|Scopes)|packageExtensions|catalogs?|compressionLevel|supportedArchitectures|enableTransparentWorkspaces):"
    );
    let mut keeps = false;
    let filled = text
        .split(['\r', '\n'])
        .filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'));
    let lines = filled.filter(|line| {
        keeps = if line.starts_with(' ') { keeps } else { harmless.is_match(line) };
        keeps && !line.contains("npmAuth")
    });
    lines.map(|line| format!("{line}\n")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_brings_a_setting_that_names_code_to_the_fetch() {
        let yarn = "nmMode: classic\n\"plugins\":\n  - ./p\nnpmScopes:\n  a:\n    npmAuthToken: dummy\r? plugins\n: [./p]\n";
        assert_eq!(yarn_settings(yarn), "nmMode: classic\nnpmScopes:\n  a:\n");
        assert_eq!(npm_settings("hoist=true\rgit=./p\r\nnode-options=-r ./p\n"), "hoist=true\n");
    }
}
