//! Finds what `node_modules` may hold of the repository: copies of local packages, and the output of its install scripts.

use std::collections::{BTreeSet, VecDeque};

use provost_core::shell_quote;
use serde_json::Value;

use super::{
    install::{KINDS, local_path},
    workspace::{members, root_of},
};
use crate::{
    refresh::Refresh,
    shell::{and_parts, with_package_scripts},
    tree::{self, Tree, Within, entries, has, join},
};

pub(super) fn plan(tree: &dyn Tree, folders: &[String], refresh: &mut Refresh) {
    let roots: BTreeSet<&str> = folders.iter().filter_map(|folder| root_of(tree, folder)).collect();
    for root in roots {
        let folders = [root].into_iter().chain(members(tree, root));
        let packages: Vec<_> = folders.map(|folder| (folder, manifest(tree, folder))).collect();
        let settings = [".npmrc", "pnpm-workspace.yaml"].map(|name| tree::text(tree, &join(root, name)));
        let injects_all = settings.iter().any(|text| text.contains("inject"));
        for (folder, package) in &packages {
            add_copies(tree, folder, &packages, injects_all, refresh);
            add_scripts(tree, folder, package, refresh);
        }
    }
}

fn manifest(tree: &dyn Tree, folder: &str) -> Value {
    tree::json(tree, &join(folder, "package.json"))
}

/// Adds the local packages that `folder` depends on, directly or through one another. pnpm copies a member of the
/// workspace only if that is injected.
fn add_copies(
    tree: &dyn Tree,
    folder: &str,
    members: &[(&str, Value)],
    injects_all: bool,
    refresh: &mut Refresh,
) {
    let mut seen = BTreeSet::from([folder.to_owned()]);
    let mut waiting = VecDeque::from([(folder.to_owned(), Vec::new())]);
    while let Some((dependent, chain)) = waiting.pop_front() {
        let package = manifest(tree, &dependent);
        for (name, wanted) in KINDS.iter().flat_map(|kind| entries(&package[kind])) {
            let is_injected = injects_all || package["dependenciesMeta"][name]["injected"] == true;
            let member = members.iter().find(|(_, other)| is_injected && other["name"] == **name);
            let local = local_path(&dependent, wanted.as_str().unwrap_or_default());
            let source = local.or(member.map(|(folder, _)| (*folder).into()));
            if let Some(source) = source.filter(|source| has(tree, &join(source, "package.json"))) {
                let chain = [&chain[..], std::slice::from_ref(name)].concat();
                refresh.copy_node_package(&source, folder, &chain);
                waiting.extend(seen.insert(source.clone()).then_some((source, chain)));
            }
        }
    }
}

/// Adds the package's install scripts, less the parts that only install further things.
fn add_scripts(tree: &dyn Tree, folder: &str, package: &Value, refresh: &mut Refresh) {
    let installs_more = pattern!(
        r"\b(npm|pnpm|yarn|bun|lerna|playwright|cypress)\b.*\b(ci|i|install|bootstrap)\b|husky|yarn$"
    );
    for name in ["preinstall", "install", "postinstall", "prepare"] {
        let Some(script) = package["scripts"][name].as_str() else { continue };
        // The other three mostly build into the tree, where nothing is kept from an installation.
        let generates = || {
            let reach = with_package_scripts(script, &Within::new(tree, folder));
            pattern!(r"node_modules|generate|codegen").is_match(&reach)
        };
        if name != "postinstall" && !generates() {
            continue;
        }
        let mut parts = and_parts(script);
        parts.retain(|part| !installs_more.is_match(part));
        if !installs_more.is_match(script) {
            refresh.run(folder, &format!("npm run --ignore-scripts {name}"));
        } else if !parts.is_empty() {
            refresh.run(folder, &format!("npm exec --offline --call {}", shell_quote(&parts.join(" && "))));
        }
    }
}
