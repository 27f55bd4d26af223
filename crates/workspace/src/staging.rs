//! Turns a folder into a tree without running anything that the folder holds.
//!
//! `git add` and `git status` start git inside each nested repository, which obeys that repository's
//! own configuration. The plumbing used here never enters one.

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

pub(crate) struct Staged {
    pub(crate) tree: GitId,
    /// Repositories nested in the folder, which are left out.
    pub(crate) nested: Vec<String>,
}

/// Brings the index of `git` up to date with its work tree, except for what `skip` names.
pub(crate) fn stage(git: &impl Git, skip: &dyn Fn(&str) -> bool) -> Result<Staged, Error> {
    let changed = Change::parse_all(
        &git.run(&["diff-files", "--raw", "-z", "--no-renames", "--ignore-submodules=all"], b"")?,
    );
    let changed = changed.iter().filter(|change| !skip(&change.path));
    let (present, gone): (Vec<_>, Vec<_>) = changed.partition(|change| change.after.is_some());
    if !gone.is_empty() {
        git.run(
            &["update-index", "--force-remove", "-z", "--stdin"],
            &joined(gone.iter().map(|gone| &gone.raw_path[..])),
        )?;
    }
    let others = untracked(git)?;
    let others = records(&others).filter(|path| !skip(&lossy(path)));
    let (nested, new): (Vec<_>, Vec<_>) = others.partition(|path| path.ends_with(b"/"));
    let update = joined(present.iter().map(|change| &change.raw_path[..]).chain(new));
    if !update.is_empty() {
        git.run(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], &update)?;
    }
    Ok(Staged { tree: git.id(&["write-tree"], b"")?, nested: nested.into_iter().map(lossy).collect() })
}

/// The files that are neither tracked, ignored nor litter, as `-z` output.
pub(crate) fn untracked(git: &impl Git) -> Result<Vec<u8>, Error> {
    let temporary = format!("{TEMPORARY_PREFIX}*");
    let mut args = vec!["ls-files", "-z", "--others", "--exclude-standard"];
    args.extend(LITTER.into_iter().chain([temporary.as_str()]).flat_map(|pattern| ["-x", pattern]));
    git.run(&args, b"")
}

pub(crate) fn is_litter(name: &str) -> bool {
    let mut patterns = LITTER.iter().map(|pattern| pattern.trim_end_matches('/'));
    patterns.any(|pattern| pattern.strip_prefix('*').map_or(name == pattern, |ending| name.ends_with(ending)))
}
