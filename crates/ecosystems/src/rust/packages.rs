//! What the manifests in a tree say of its packages.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::tree::{self, Tree, ancestors, entries, file_name, folder, strings};

/// Each package's manifest, by its folder.
pub(super) struct Packages(BTreeMap<String, Value>);

impl Packages {
    pub(super) fn new(tree: &dyn Tree) -> Self {
        let manifests = tree
            .paths()
            .iter()
            .filter(|path| file_name(path) == "Cargo.toml" && !path.starts_with("vendor/"));
        let read = manifests.map(|path| (folder(path).to_owned(), tree::toml(tree, path)));
        Self(read.filter(|(_, manifest)| manifest["package"].is_object()).collect())
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(folder, manifest)| (folder.as_str(), manifest))
    }

    /// The folder and the manifest of the package that holds `path`.
    pub(super) fn holding(&self, path: &str) -> Option<(&str, &Value)> {
        let (folder, manifest) = ancestors(folder(path)).find_map(|above| self.0.get_key_value(above))?;
        Some((folder, manifest))
    }

    /// The folders of the packages whose code may run in the compiler, in a build script, or in another language's process.
    pub(super) fn running_unseen(&self) -> BTreeSet<&str> {
        let is_loaded = |lib: &Value| {
            lib["proc-macro"] == true
                || lib["proc_macro"] == true
                || strings(&lib["crate-type"]).any(|kind| !["lib", "rlib"].contains(&kind))
        };
        let mut names: Vec<&str> =
            self.0.values().flat_map(|it| dependencies(it, "build-dependencies")).collect();
        let loaded = self.0.values().filter(|manifest| is_loaded(&manifest["lib"]));
        names.extend(loaded.filter_map(|manifest| manifest["package"]["name"].as_str()));
        let mut folders = BTreeSet::new();
        while let Some(name) = names.pop() {
            for (folder, manifest) in self.all().filter(|(_, manifest)| manifest["package"]["name"] == name) {
                if folders.insert(folder) {
                    names.extend(dependencies(manifest, "dependencies"));
                }
            }
        }
        folders
    }
}

fn dependencies<'a>(manifest: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a str> {
    let tables = entries(&manifest["target"]).map(|(_, table)| table).chain([manifest]);
    tables
        .flat_map(move |table| entries(&table[kind]))
        .map(|(name, source)| source["package"].as_str().unwrap_or(name))
}

/// The targets of one kind, such as `test`, that a manifest declares.
pub(super) fn declared<'a>(manifest: &'a Value, kind: &str) -> &'a [Value] {
    match &manifest[kind] {
        Value::Array(targets) => targets,
        Value::Null => &[],
        target => std::slice::from_ref(target),
    }
}
