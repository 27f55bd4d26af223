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

pub(crate) fn has(tree: &dyn Tree, path: &str) -> bool {
    tree.paths().binary_search_by(|known| known.as_str().cmp(path)).is_ok()
}

/// A file's text, or nothing if it is absent.
pub(crate) fn text(tree: &dyn Tree, path: &str) -> String {
    let bytes = if has(tree, path) { tree.read(path) } else { None };
    String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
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
