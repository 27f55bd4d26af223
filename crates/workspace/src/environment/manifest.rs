//! The description of an environment, whose digest a verdict is bound to.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use provost_core::Digest;
use provost_ecosystems::names_in;
use serde::{Deserialize, Serialize};

use crate::SandboxSettings;

/// A larger file is known by its size and time, not by its content.
const MAX_HASHED_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub(crate) provost: String,
    pub(crate) root: PathBuf,
    pub(crate) settings: SandboxSettings,
    pub(crate) env: BTreeMap<String, String>,
    /// The git ids of the base's lock files.
    pub(crate) lock_files: BTreeMap<String, String>,
    /// The digest of the inputs of `setup`.
    pub(crate) setup: Option<Digest>,
    /// Toolchains, installed packages and carried files on the host, each with a mark that changes with it.
    pub(crate) witnesses: BTreeMap<PathBuf, String>,
}

impl Manifest {
    /// The host paths that are no longer as they were.
    pub fn changed(&self) -> Vec<String> {
        let changed = self.witnesses.iter().filter(|(path, was)| mark(path) != **was);
        changed.map(|(path, _)| path.display().to_string()).collect()
    }
}

pub(crate) fn witness(paths: impl IntoIterator<Item = PathBuf>) -> BTreeMap<PathBuf, String> {
    paths.into_iter().filter(|path| path.to_str().is_some()).map(|path| (path.clone(), mark(&path))).collect()
}

/// A folder is known by the names in it, which for installed packages hold their versions.
fn mark(path: &Path) -> String {
    match fs::metadata(path) {
        Ok(found) if found.is_dir() => {
            let mut names = names_in(path);
            names.retain(|name| !name.starts_with('.') && name != "__pycache__");
            Digest::of(names.join("/")).to_string()
        }
        Ok(found) if found.is_file() && found.len() <= MAX_HASHED_BYTES => {
            Digest::of(fs::read(path).unwrap_or_default()).to_string()
        }
        Ok(found) => format!("{} bytes at {}", found.len(), found.mtime()),
        Err(_) => "absent".into(),
    }
}
