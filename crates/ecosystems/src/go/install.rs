//! Plans the download of a module's or a workspace's dependencies.

use std::collections::BTreeSet;

use super::NAME;
use crate::{
    install::{Install, place},
    refresh::Refresh,
    tree::{self, Tree, ancestors, file_name, has, join, own_files, resolve},
};

/// The folders of the modules that `go.work` in `folder` uses, or else the folder itself if it is a module.
pub(super) fn modules(tree: &dyn Tree, folder: &str) -> Vec<String> {
    let work = tree::text(tree, &join(folder, "go.work"));
    let lines = pattern!(r#"(?m)^\s*(?:use\s+)?"?([\w./-]+)"?\s*(?://.*)?$"#).captures_iter(&work);
    let mut modules: Vec<String> = lines.filter_map(|line| resolve(folder, &line[1])).collect();
    modules.extend(work.is_empty().then(|| folder.into()));
    modules.retain(|module| has(tree, &join(module, "go.mod")));
    modules
}

/// The folders of the workspaces or modules that `folders` are in.
fn roots<'a>(tree: &dyn Tree, folders: &'a [String]) -> BTreeSet<&'a str> {
    let nearest = |folder, name| ancestors(folder).find(|above| has(tree, &join(above, name)));
    folders.iter().filter_map(|folder| nearest(folder, "go.work").or(nearest(folder, "go.mod"))).collect()
}

pub(super) fn plans(tree: &dyn Tree, folders: &[String]) -> Vec<Install> {
    roots(tree, folders).into_iter().filter_map(|root| plan(tree, root)).collect()
}

/// A `vendor` folder that is not committed holds a copy of each module that `replace` takes from the repository.
pub(super) fn plan_refresh(tree: &dyn Tree, folders: &[String], refresh: &mut Refresh) {
    let replaced = pattern!(r"(?m)^\s*(?:replace\s+)?([\w.~/-]+)(?:\s+v\S+)?\s+=>\s+(\.\S*)");
    for root in roots(tree, folders).into_iter().filter(|it| !has(tree, &join(it, "vendor/modules.txt"))) {
        let manifests = modules(tree, root).into_iter().map(|module| join(&module, "go.mod"));
        for manifest in manifests.chain([join(root, "go.work")]) {
            for line in replaced.captures_iter(&tree::text(tree, &manifest)) {
                let source = resolve(tree::folder(&manifest), &line[2]);
                if let Some(source) = source.filter(|source| has(tree, &join(source, "go.mod"))) {
                    refresh.copy(&source, &join(root, &format!("vendor/{}", &line[1])));
                }
            }
        }
    }
}

fn plan(tree: &dyn Tree, root: &str) -> Option<Install> {
    let mut install = Install {
        language: NAME,
        summary: format!("Go modules{}", place(root)),
        folder: root.into(),
        script: include_str!("../../assets/go/install.bash"),
        fills_cache: true,
        ..Install::default()
    };
    for module in modules(tree, root) {
        let manifest = tree::text(tree, &join(&module, "go.mod"));
        let required = pattern!(r"(?m)^\s*(?:require\s+)?([\w.~/-]+\.[\w.~/-]+)\s+(v\S+)\s*(?://.*)?$");
        install
            .packages
            .extend(required.captures_iter(&manifest).map(|line| (line[1].into(), line[2].into())));
    }
    if install.packages.is_empty() || has(tree, &join(root, "vendor/modules.txt")) {
        return None;
    }
    // A `replace` may lead to any module of the repository.
    let is_input = |path: &&str| ["go.mod", "go.sum", "go.work", "go.work.sum"].contains(&file_name(path));
    own_files(tree).filter(is_input).for_each(|path| install.show(tree, path));
    let examples =
        tree.paths().iter().filter(|path| file_name(path) == "go.mod" && !install.shown.contains_key(*path));
    let examples: Vec<_> = examples.filter_map(|path| Some((path.clone(), tree.read(path)?))).collect();
    install.shown.extend(examples);
    Some(install)
}
