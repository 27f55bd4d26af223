//! Reads which modules an environment holds as copies of the repository's own projects.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::requirements::{Requirements, normalise};
use crate::{
    toolchains::names_in,
    tree::{Tree, ancestors, folder, join},
};

/// The most of one file of a distribution's metadata that is read, in bytes.
const MAX_METADATA_BYTES: u64 = 16 << 20;

/// A package or a module that was installed from the repository, and not in place.
pub(super) struct InstalledCopy {
    /// Its path below `site-packages`.
    pub(super) name: String,
    /// The folder of the project that it came from.
    pub(super) project: String,
}

/// The copies in the folders `sites`. A distribution counts if it has the name of a project in `projects`, which are
/// folders of `tree`, or if it was built from a folder below `root`.
pub(super) fn copies(
    tree: &dyn Tree,
    projects: &[String],
    root: &Path,
    sites: &[PathBuf],
) -> Vec<InstalledCopy> {
    let mut known = Requirements::default();
    projects.iter().for_each(|project| known.add_project(tree, project));
    let mut found = Vec::new();
    for site in sites {
        for entry in names_in(site).iter().filter(|entry| entry.ends_with(".dist-info")) {
            let facts = site.join(entry);
            let origin: Value =
                serde_json::from_str(&read(&facts.join("direct_url.json"))).unwrap_or_default();
            let name = normalise(entry.split('-').next().unwrap_or_default());
            let named = known.projects.iter().find(|(_, project)| project.name == name);
            let project = built_from(&origin, root).or(named.map(|(folder, _)| folder.clone()));
            if let Some(project) = project.filter(|_| origin["dir_info"]["editable"] != true) {
                let names = modules(&read(&facts.join("RECORD")));
                found.extend(names.into_iter().map(|name| InstalledCopy { name, project: project.clone() }));
            }
        }
    }
    found
}

/// An install script may have left anything in a file's place, so only a plain one is read.
fn read(file: &Path) -> String {
    let is_plain = file.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_METADATA_BYTES);
    if is_plain { fs::read_to_string(file).unwrap_or_default() } else { String::new() }
}

/// The folder below `root` that `origin`, a `direct_url.json`, names.
fn built_from(origin: &Value, root: &Path) -> Option<String> {
    let encoded =
        origin["url"].as_str()?.strip_prefix("file://").filter(|_| origin["dir_info"].is_object())?;
    let mut parts = encoded.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (code, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(code, 16).ok()?);
        bytes.extend(rest.as_bytes());
    }
    Some(Path::new(&String::from_utf8(bytes).ok()?).strip_prefix(root).ok()?.to_str()?.into())
}

/// The outermost packages in a `RECORD`, and the modules that are in none.
fn modules(record: &str) -> BTreeSet<String> {
    let is_module = pattern!(r"^(\w+/)*\w+\.py$");
    let files: BTreeSet<&str> = record
        .lines()
        .filter_map(|line| line.split(',').next())
        .filter(|path| is_module.is_match(path))
        .collect();
    let is_package = |dir: &&str| !dir.is_empty() && files.contains(&*join(dir, "__init__.py"));
    files
        .iter()
        .map(|file| ancestors(folder(file)).filter(is_package).last().unwrap_or(file).to_owned())
        .collect()
}
