//! Plans the download of a module's or a workspace's dependencies.

use std::collections::BTreeSet;

use super::NAME;
use crate::{
    install::{Install, place},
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

pub(super) fn plans(tree: &dyn Tree, folders: &[String]) -> Vec<Install> {
    let nearest = |folder, name| ancestors(folder).find(|above| has(tree, &join(above, name)));
    let roots = folders.iter().filter_map(|folder| nearest(folder, "go.work").or(nearest(folder, "go.mod")));
    roots.collect::<BTreeSet<_>>().into_iter().filter_map(|root| plan(tree, root)).collect()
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
