//! Where a repository keeps its Python packages, so that they load from the copy and nowhere else.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::installed::{self, InstalledCopy};
use crate::tree::{Tree, file_name, join};

pub(super) const PROJECT_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
const SOURCE_FOLDERS: [&str; 3] = ["src/", "lib/", "python/"];
/// Names that are not what a project installs.
const SIDE_NAMES: [&str; 14] = [
    "benchmarks",
    "conftest.py",
    "doc",
    "docs",
    "example",
    "examples",
    "fixtures",
    "setup.py",
    "test",
    "testdata",
    "testing",
    "tests",
    "third_party",
    "vendor",
];
/// How deep in a monorepo a project is looked for, in folders.
const MAX_PROJECT_DEPTH: usize = 2;

#[derive(Clone, Debug, Default)]
pub struct PythonLayout {
    /// The folders to import from, each empty or ending in `/`.
    pub roots: Vec<String>,
    /// The packages and modules below those folders, as an installation would name them.
    pub names: BTreeSet<String>,
    /// The folders of the projects.
    projects: Vec<String>,
}

impl PythonLayout {
    pub fn of(tree: &dyn Tree) -> Self {
        let folders_with = |name: &'static str| {
            tree.paths()
                .iter()
                .filter(move |path| file_name(path) == name)
                .filter_map(move |path| path.strip_suffix(name))
        };
        let is_side = |path: &str| path.split('/').any(|part| SIDE_NAMES.contains(&part));
        let mut projects: BTreeSet<&str> = PROJECT_FILES.iter().flat_map(|name| folders_with(name)).collect();
        projects.retain(|folder| folder.matches('/').count() <= MAX_PROJECT_DEPTH && !is_side(folder));
        projects.insert("");
        let packages: BTreeSet<&str> = folders_with("__init__.py").collect();
        let is_topmost = |package: &str| {
            let mut parents = package.match_indices('/').map(|(end, _)| &package[..=end]);
            parents.all(|parent| parent == package || !packages.contains(parent))
        };
        let names_below = |root: &str| -> Vec<String> {
            let folders = packages
                .iter()
                .filter(|package| is_topmost(package))
                .filter_map(|package| package.strip_prefix(root));
            let files = tree.paths().iter().filter_map(|path| path.strip_prefix(root));
            let modules = files.filter(|name| name.ends_with(".py") && !name.contains('/'));
            let names = folders.map(|folder| folder.trim_end_matches('/')).chain(modules);
            names.filter(|name| !name.is_empty() && !is_side(name)).map(str::to_owned).collect()
        };
        let mut layout = Self::default();
        for project in projects {
            layout.projects.push(project.trim_end_matches('/').into());
            let nested = SOURCE_FOLDERS.iter().map(|folder| format!("{project}{folder}"));
            let candidates =
                nested.chain([project.to_owned()]).filter(|root| !packages.contains(root.as_str()));
            if let Some((root, names)) =
                candidates.map(|root| (root.clone(), names_below(&root))).find(|found| !found.1.is_empty())
            {
                layout.roots.push(root);
                layout.names.extend(names);
            }
        }
        layout
    }

    /// Adds what the folders `sites` hold as copies of the projects in `tree`, which sandboxes have at `root`. Such a
    /// copy may be of an older version, or of a package that lies in no usual place.
    pub fn add_installed(&mut self, tree: &dyn Tree, root: &Path, sites: &[PathBuf]) {
        for InstalledCopy { name, project } in installed::copies(tree, &self.projects, root, sites) {
            let file = if name.ends_with(".py") { name.clone() } else { join(&name, "__init__.py") };
            let folders = tree.paths().iter().filter_map(|path| path.strip_suffix(&file));
            let within = folders.filter(|it| it.is_empty() || it.ends_with('/'));
            let source = within.filter(|it| Path::new(it).starts_with(&project)).min_by_key(|it| it.len());
            if self.names.insert(name) {
                self.roots.extend(source.map(str::to_owned).filter(|source| !self.roots.contains(source)));
            }
        }
    }
}
