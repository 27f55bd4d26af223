//! The view of a repository that detection and the readers are given.

use std::collections::BTreeMap;

pub(crate) use provost_core::file_name;

/// A git tree, or the folder of it in which a check runs. Paths are relative, with `/`.
pub trait Tree {
    /// Every file, sorted.
    fn paths(&self) -> &[String];
    fn read(&self, path: &str) -> Option<Vec<u8>>;
}

/// A tree held in memory.
#[derive(Clone, Debug, Default)]
pub struct MemoryTree {
    paths: Vec<String>,
    files: BTreeMap<String, Vec<u8>>,
}

impl<P: Into<String>, C: Into<Vec<u8>>> FromIterator<(P, C)> for MemoryTree {
    fn from_iter<I: IntoIterator<Item = (P, C)>>(files: I) -> Self {
        let files: BTreeMap<_, _> =
            files.into_iter().map(|(path, bytes)| (path.into(), bytes.into())).collect();
        Self { paths: files.keys().cloned().collect(), files }
    }
}

impl Tree for MemoryTree {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.files.get(path).cloned()
    }
}

/// One folder of a tree, as a tree.
pub(crate) struct Within<'a> {
    tree: &'a dyn Tree,
    prefix: String,
    paths: Vec<String>,
}

impl<'a> Within<'a> {
    pub(crate) fn new(tree: &'a dyn Tree, folder: &str) -> Self {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let paths =
            tree.paths().iter().filter_map(|path| path.strip_prefix(&prefix)).map(str::to_owned).collect();
        Self { tree, prefix, paths }
    }
}

impl Tree for Within<'_> {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    fn read(&self, path: &str) -> Option<Vec<u8>> {
        self.tree.read(&format!("{}{path}", self.prefix))
    }
}

pub(crate) fn has(tree: &dyn Tree, path: &str) -> bool {
    tree.paths().binary_search_by(|known| known.as_str().cmp(path)).is_ok()
}

/// A file's text, or nothing if it is absent.
pub(crate) fn text(tree: &dyn Tree, path: &str) -> String {
    let bytes = if has(tree, path) { tree.read(path) } else { None };
    encoding_rs::UTF_8.decode(&bytes.unwrap_or_default()).0.into_owned()
}

/// A JSON file's value, or null if it is absent or malformed.
pub(crate) fn json(tree: &dyn Tree, path: &str) -> serde_json::Value {
    serde_json::from_str(&text(tree, path)).unwrap_or_default()
}

/// A TOML file's value, or null if it is absent or malformed.
pub(crate) fn toml(tree: &dyn Tree, path: &str) -> serde_json::Value {
    toml::from_str(&text(tree, path)).unwrap_or_default()
}

/// The strings in an array. Any other value has none.
pub(crate) fn strings(value: &serde_json::Value) -> impl Iterator<Item = &str> {
    value.as_array().into_iter().flatten().filter_map(serde_json::Value::as_str)
}

/// The members of an object. Any other value has none.
pub(crate) fn entries(value: &serde_json::Value) -> impl Iterator<Item = (&String, &serde_json::Value)> {
    value.as_object().into_iter().flatten()
}

/// `start` and each folder above it, up to the root.
pub(crate) fn ancestors(start: &str) -> impl Iterator<Item = &str> + Clone {
    std::iter::successors(Some(start), |inner| (!inner.is_empty()).then(|| folder(inner)))
}

/// The path from the root of what `folder` calls `relative`, unless that is outside the tree.
pub(crate) fn resolve(folder: &str, relative: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            name => parts.push(name),
        }
    }
    (!relative.starts_with('/')).then(|| parts.join("/"))
}

/// The folders below `root` that have a `manifest`, and that a workspace's `globs` name. A leading `!` excludes.
pub(crate) fn members<'a>(tree: &'a dyn Tree, root: &str, globs: &[String], manifest: &str) -> Vec<&'a str> {
    let matcher = |excludes: bool| {
        let globs = globs.iter().filter(|glob| glob.starts_with('!') == excludes);
        let paths = globs.filter_map(|glob| resolve(root, glob.trim_start_matches('!')));
        let patterns: Vec<_> = paths.map(|path| format!("/{}", join(&path, manifest))).collect();
        provost_core::PathGlobs::new(&patterns).unwrap_or_default()
    };
    let (included, excluded) = (matcher(false), matcher(true));
    let manifests =
        tree.paths().iter().filter(|path| file_name(path) == manifest && !path.contains("node_modules/"));
    let named = manifests.filter(|path| included.matches(path) && !excluded.matches(path));
    named.map(|path| folder(path)).filter(|member| *member != root).collect()
}

pub(crate) fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub(crate) fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

pub(crate) fn join(folder: &str, path: &str) -> String {
    if folder.is_empty() || path.is_empty() { format!("{folder}{path}") } else { format!("{folder}/{path}") }
}

/// Files opened to see how a project's tests are written.
pub(crate) const MAX_SAMPLES: usize = 12;

/// The files that are the project's own, and not those of a dependency, a fixture or an example.
pub(crate) fn own_files(tree: &dyn Tree) -> impl Iterator<Item = &str> {
    const FOREIGN: [&str; 7] =
        ["node_modules", "vendor", "third_party", "site-packages", "testdata", "fixtures", "examples"];
    let own =
        |path: &&str| folder(path).split('/').all(|part| !part.starts_with('.') && !FOREIGN.contains(&part));
    tree.paths().iter().map(String::as_str).filter(own)
}

/// A project below one of these is no part of what the repository ships.
const ASIDE: [&str; 16] = [
    "__tests__",
    "bench",
    "benches",
    "benchmark",
    "benchmarks",
    "demo",
    "demos",
    "docs",
    "e2e",
    "example",
    "fuzz",
    "playground",
    "template",
    "templates",
    "test",
    "tests",
];

pub(crate) fn is_aside(folder: &str) -> bool {
    folder.split('/').any(|part| ASIDE.contains(&part))
}

/// The CI workflows whose names say that they run the tests.
pub(crate) fn test_workflows(tree: &dyn Tree) -> impl Iterator<Item = &str> {
    let is_for_tests = |name: &str| pattern!(r"^([\w-]*tests?|ci)\.ya?ml$").is_match(name);
    tree.paths()
        .iter()
        .map(String::as_str)
        .filter(move |path| path.strip_prefix(".github/workflows/").is_some_and(is_for_tests))
}
