//! A package or a workspace: its members, and the package manager that it uses.

use crate::tree::{self, Tree, ancestors, has, join, strings};

pub(super) const LOCK_FILES: [(&str, &str); 4] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("npm-shrinkwrap.json", "npm"),
    ("package-lock.json", "npm"),
];

pub(super) struct Manager {
    pub(super) name: &'static str,
    /// The version that `packageManager` gives.
    pub(super) pinned: Option<String>,
}

pub(super) fn manager(tree: &dyn Tree, root: &str) -> Manager {
    let package = tree::json(tree, &join(root, "package.json"));
    let named = pattern!(r"^(\w+)@(\d+(?:\.\d+){0,2}(?:-[\w.]+)?)(\+|$)")
        .captures(package["packageManager"].as_str().unwrap_or_default());
    if let Some(named) = named
        && let Some((_, name)) = LOCK_FILES.iter().find(|(_, name)| **name == named[1])
    {
        return Manager { name, pinned: Some(named[2].into()) };
    }
    let signs = LOCK_FILES.iter().chain(&[("pnpm-workspace.yaml", "pnpm"), (".yarnrc.yml", "yarn")]);
    let name =
        signs.into_iter().find(|(file, _)| has(tree, &join(root, file))).map_or("npm", |(_, name)| name);
    Manager { name, pinned: None }
}

/// The folders of the members of the workspace at `root`.
pub(super) fn members<'a>(tree: &'a dyn Tree, root: &str) -> Vec<&'a str> {
    let package = tree::json(tree, &join(root, "package.json"));
    let listed = strings(&package["workspaces"]).chain(strings(&package["workspaces"]["packages"]));
    let mut globs: Vec<String> = listed.map(str::to_owned).collect();
    let settings = tree::text(tree, &join(root, "pnpm-workspace.yaml"));
    if let Some(list) = pattern!(r"(?m)^packages:(.*(?:\n(?:[ \t#\]-].*|\r?))*)").captures(&settings) {
        let lines = list[1].lines().filter_map(|line| line.split('#').next());
        let items = lines.flat_map(|line| line.trim().trim_start_matches("- ").split(','));
        let items =
            items.map(|item| item.trim_matches([' ', '[', ']', '\'', '"'])).filter(|item| !item.is_empty());
        globs.extend(items.map(str::to_owned));
    }
    tree::members(tree, root, &globs, "package.json")
}

/// The folder in which the packages that `folder` uses are installed.
pub(super) fn root_of<'a>(tree: &dyn Tree, folder: &'a str) -> Option<&'a str> {
    let package = ancestors(folder).find(|above| has(tree, &join(above, "package.json")))?;
    ancestors(package).skip(1).find(|above| members(tree, above).contains(&package)).or(Some(package))
}
