//! Plans the download of a workspace's crates.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{NAME, toolchain::package_sources};
use crate::{
    install::{Install, place},
    tree::{self, Tree, ancestors, entries, extension, file_name, has, join},
};

const KINDS: [&str; 3] = ["dependencies", "dev-dependencies", "build-dependencies"];

pub(super) fn plans(tree: &dyn Tree, folders: &[String]) -> Vec<Install> {
    let root_of = |folder| {
        let mut crates = ancestors(folder).filter(|above| has(tree, &join(above, "Cargo.toml")));
        let nearest = crates.clone().next();
        crates.find(|above| tree::toml(tree, &join(above, "Cargo.toml"))["workspace"].is_object()).or(nearest)
    };
    let roots: BTreeSet<&str> = folders.iter().filter_map(|folder| root_of(folder)).collect();
    roots.into_iter().filter_map(|root| plan(tree, root)).collect()
}

fn plan(tree: &dyn Tree, root: &str) -> Option<Install> {
    let lock = join(root, "Cargo.lock");
    let mut install = Install {
        language: NAME,
        summary: format!("Rust crates{}", place(root)),
        folder: root.into(),
        script: include_str!("../../assets/rust/install.bash"),
        handed_over: vec![lock.clone()],
        fills_cache: true,
        ..Install::default()
    };
    for config in
        ancestors(root).flat_map(|above| [".cargo/config.toml", ".cargo/config"].map(|it| join(above, it)))
    {
        if entries(&tree::toml(tree, &config)["source"]).any(|(_, source)| source["directory"].is_string()) {
            return None;
        }
        // The rest of cargo's configuration can name programs.
        let sources = package_sources(&tree::text(tree, &config)).unwrap_or_default();
        install.show_as(tree, &config, |_| sources.into());
    }
    install.show(tree, &lock);
    for path in tree.paths() {
        if file_name(path) == "Cargo.toml" {
            install.show(tree, path);
            let manifest = tree::toml(tree, path);
            let tables = entries(&manifest["target"])
                .map(|(_, table)| table)
                .chain([&manifest, &manifest["workspace"]]);
            let named = tables.flat_map(|table| KINDS.iter().flat_map(|kind| entries(&table[kind])));
            install
                .packages
                .extend(named.filter_map(|(name, source)| Some((name.clone(), remote(source)?.into()))));
        } else if extension(path) == "rs" {
            // Cargo reads a manifest only if the files of its targets exist.
            install.shown.insert(path.clone(), Vec::new());
        }
    }
    (!install.packages.is_empty()).then_some(install)
}

/// The version or address of a dependency that is not in the repository.
fn remote(source: &Value) -> Option<&str> {
    source
        .as_str()
        .or(source["git"].as_str())
        .or(source["version"].as_str())
        .filter(|_| source["path"].is_null())
}
