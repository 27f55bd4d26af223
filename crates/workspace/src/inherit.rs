//! Which of a checkout's untracked files a copy inherits: third-party dependencies, and nothing
//! that was built from the repository.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use provost_core::{PathGlobs, Problem, file_name};
use provost_ecosystems::{is_lock_file, is_venv, names_in};
use provost_sandbox::Error;

use crate::{
    Listing,
    disk::{copy_entry, io_problem},
    git::{Git, lossy, records, staging::is_litter},
};

/// Written by packaging tools from git's tags, not from the code, and needed to import the package.
const GENERATED: [&str; 4] = ["_version.py", "__version__.py", "version.py", "_version_meson.py"];

/// The untracked files and the topmost untracked folders, ignored or not.
pub(crate) fn untracked_roots(git: &impl Git) -> Result<Vec<String>, Error> {
    list(git, &[])
}

pub(crate) fn ignored_roots(git: &impl Git) -> Result<Vec<String>, Error> {
    list(git, &["--ignored", "--exclude-standard"])
}

fn list(git: &impl Git, filter: &[&str]) -> Result<Vec<String>, Error> {
    let output = git.run(&[&["ls-files", "-z", "--others", "--directory"], filter].concat(), b"")?;
    Ok(records(&output).map(|path| lossy(path).trim_end_matches('/').to_owned()).collect())
}

/// The files and links at or below `path`.
pub(crate) fn files_under(root: &Path, path: &str) -> Vec<String> {
    let place = root.join(path);
    match fs::symlink_metadata(&place) {
        Ok(found) if found.is_dir() => {
            let names = names_in(&place).into_iter().filter(|name| name != ".git" && name != "__pycache__");
            names.flat_map(|name| files_under(root, &format!("{path}/{name}"))).collect()
        }
        Ok(found) if found.is_file() || found.is_symlink() => vec![path.into()],
        _ => Vec::new(),
    }
}

fn is_dependency_folder(root: &Path, path: &str) -> bool {
    let dir = root.join(path);
    match file_name(path) {
        "node_modules" => dir.is_dir(),
        "vendor" => ["modules.txt", "autoload.php", "bundle"].iter().any(|marker| dir.join(marker).exists()),
        _ => is_venv(&dir),
    }
}

/// A folder that a package manager or cargo made.
pub(crate) fn is_generated_folder(root: &Path, path: &str) -> bool {
    is_dependency_folder(root, path) || root.join(path).join("CACHEDIR.TAG").is_file()
}

/// What copies inherit, by path in the repository, each with its place on the host.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inheritance {
    /// Mounted as overlays.
    pub(crate) folders: BTreeMap<String, PathBuf>,
    /// Copied.
    pub(crate) files: BTreeMap<String, PathBuf>,
    /// Ignored, and neither of those.
    pub(crate) left_out: Vec<String>,
}

pub(crate) struct Rules<'a> {
    pub(crate) base: &'a Listing,
    pub(crate) carry: PathGlobs,
    pub(crate) hidden: &'a PathGlobs,
}

impl Inheritance {
    /// Adds what the folder `root` offers. An earlier source wins over a later one.
    pub(crate) fn add(&mut self, root: &Path, untracked: &[String], ignored: &[String], rules: &Rules<'_>) {
        let free = |path: &str| !rules.base.occupies(path) && !rules.hidden.matches(path);
        for path in untracked.iter().filter(|path| free(path)) {
            let name = file_name(path);
            if is_dependency_folder(root, path) {
                self.folders.entry(path.clone()).or_insert_with(|| root.join(path));
                continue;
            }
            let is_ignored = ignored.binary_search(path).is_ok();
            let known = name.ends_with(".egg-info")
                || is_lock_file(name)
                || (is_ignored && GENERATED.contains(&name));
            let before = self.files.len();
            if known || !(rules.carry.is_empty() || is_generated_folder(root, path)) {
                for file in files_under(root, path)
                    .into_iter()
                    .filter(|file| free(file) && (known || rules.carry.matches(file)))
                {
                    self.files.entry(file.clone()).or_insert_with(|| root.join(file));
                }
            }
            let was_taken = self.files.len() > before || self.files.contains_key(path);
            if is_ignored && !was_taken && !is_litter(name) && !is_generated_folder(root, path) {
                self.left_out.push(path.clone());
            }
        }
    }

    /// Copies the files into `dir`, which must be new: nothing of a patch may be there to lead a write astray.
    pub(crate) fn copy_into(&self, dir: &Path) -> Result<(), Problem> {
        self.copied_files()
            .try_for_each(|(path, from)| copy_entry(from, &dir.join(path)).map_err(io_problem(from)))
    }

    /// The files for which a copy has a place.
    pub(crate) fn copied_files(&self) -> impl Iterator<Item = (&String, &PathBuf)> {
        // A link from one source could stand where another source has a folder.
        let under_link = |path: &str| {
            Path::new(path)
                .ancestors()
                .skip(1)
                .any(|parent| self.files.contains_key(&*parent.to_string_lossy()))
        };
        self.files.iter().filter(move |(path, _)| !under_link(path))
    }
}
