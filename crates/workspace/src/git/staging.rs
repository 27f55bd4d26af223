//! Turns a folder into a tree without running anything that the folder holds.
//!
//! `git add` and `git status` start git inside each nested repository, which obeys that repository's
//! own configuration. The plumbing used here never enters one.

use std::collections::BTreeSet;

use provost_core::GitId;
use provost_sandbox::{Error, TEMPORARY_PREFIX};

use crate::git::{Change, Git, joined, lossy, records};

/// Litter that tools leave behind, which is never part of a patch even if `.gitignore` forgets it.
const LITTER: [&str; 10] = [
    "__pycache__/",
    "*.pyc",
    ".pytest_cache/",
    ".mypy_cache/",
    ".ruff_cache/",
    ".hypothesis/",
    ".tox/",
    "*.egg-info/",
    ".coverage",
    "node_modules/",
];

/// A function that gets the paths that are about to be staged, and returns those that it has dealt with itself.
type Convert<'a> = &'a dyn Fn(&[&[u8]]) -> Result<BTreeSet<Vec<u8>>, Error>;

/// Brings the index of `git` up to date with its work tree, except for what `skip` names, nested
/// repositories, and new files in a virtual environment or a cache.
pub(crate) fn stage(
    git: &impl Git,
    skip: &dyn Fn(&str) -> bool,
    convert: Convert<'_>,
) -> Result<GitId, Error> {
    let changed = Change::parse_all(
        &git.run(&["diff-files", "--raw", "-z", "--no-renames", "--ignore-submodules=all"], b"")?,
    );
    let changed = changed.iter().filter(|change| !skip(&change.path));
    let (present, gone): (Vec<_>, Vec<_>) = changed.partition(|change| change.after.is_some());
    if !gone.is_empty() {
        git.run(
            &["update-index", "--force-remove", "-z", "--stdin"],
            &joined(gone.iter().map(|gone| gone.path_bytes())),
        )?;
    }
    let others = untracked(git)?;
    let marks: [&[u8]; 2] = [b"pyvenv.cfg", b"CACHEDIR.TAG"];
    let marked = records(&others).filter_map(|path| marks.iter().find_map(|mark| path.strip_suffix(*mark)));
    let generated: Vec<&[u8]> = marked.filter(|folder| folder.ends_with(b"/")).collect();
    let is_work =
        |path: &&[u8]| !path.ends_with(b"/") && !generated.iter().any(|folder| path.starts_with(folder));
    let new = records(&others).filter(is_work).filter(|path| !skip(&lossy(path)));
    let paths: Vec<&[u8]> = present.iter().map(|change| change.path_bytes()).chain(new).collect();
    let converted = if paths.is_empty() { BTreeSet::new() } else { convert(&paths)? };
    let update = joined(paths.into_iter().filter(|path| !converted.contains(*path)));
    if !update.is_empty() {
        git.run(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], &update)?;
    }
    git.id(&["write-tree"], b"")
}

/// The files that are neither tracked, ignored nor litter, as `-z` output.
fn untracked(git: &impl Git) -> Result<Vec<u8>, Error> {
    let temporary = format!("{TEMPORARY_PREFIX}*");
    let mut args = vec!["ls-files", "-z", "--others", "--exclude-standard"];
    args.extend(LITTER.into_iter().chain([temporary.as_str()]).flat_map(|pattern| ["-x", pattern]));
    git.run(&args, b"")
}

pub(crate) fn is_litter(name: &str) -> bool {
    let mut patterns = LITTER.iter().map(|pattern| pattern.trim_end_matches('/'));
    patterns.any(|pattern| pattern.strip_prefix('*').map_or(name == pattern, |ending| name.ends_with(ending)))
}
