//! Resolves an image's paths as if its root were `/`.
//!
//! The kernel would follow an absolute link out of the root, so it is only ever given paths whose folders are no
//! links. That is sound because nothing else writes to a root while it is unpacked, and nothing does afterwards.

use std::{
    ffi::OsString,
    fs,
    path::{Component, Path, PathBuf},
};

use provost_core::Problem;

use crate::error::{corrupt, outside_root, quoted, too_large};

/// The most links that are followed in one path, as in Linux.
const MAX_LINKS: usize = 40;
/// The most folders in a path. Removing a tree takes a file descriptor for each level.
const MAX_DEPTH: usize = 256;

/// The place of `path` below `root`, with every link in it followed. The place need not exist.
pub(crate) fn resolve(root: &Path, path: &Path) -> Result<PathBuf, Problem> {
    let (mut place, mut depth, mut links) = (root.to_owned(), 0, 0);
    let mut pending: Vec<_> = steps(path).collect();
    while let Some(step) = pending.pop() {
        if step == ".." {
            depth = usize::checked_sub(depth, 1).ok_or_else(|| outside_root(path))?;
            place.pop();
            continue;
        }
        place.push(step);
        let Ok(target) = fs::read_link(&place) else {
            depth += 1;
            if depth > MAX_DEPTH {
                return Err(too_large(format!("a path is more than {MAX_DEPTH} folders deep")));
            }
            continue;
        };
        links += 1;
        if links > MAX_LINKS {
            return Err(corrupt(format!("`{}` leads through too many links", quoted(path.display()))));
        }
        place.pop();
        if target.is_absolute() {
            (place, depth) = (root.to_owned(), 0);
        }
        pending.extend(steps(&target));
    }
    Ok(place)
}

/// The place of `path` below `root`, where a link at its end is not followed.
pub(crate) fn resolve_entry(root: &Path, path: &Path) -> Result<PathBuf, Problem> {
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        return resolve(root, path);
    };
    match resolve(root, parent) {
        Ok(folder) => Ok(folder.join(name)),
        Err(problem) if problem == outside_root(parent) => Err(outside_root(path)),
        Err(problem) => Err(problem),
    }
}

/// The names and `..`s of `path`, last first.
fn steps(path: &Path) -> impl Iterator<Item = OsString> {
    let steps =
        path.components().rev().filter(|step| matches!(step, Component::Normal(_) | Component::ParentDir));
    steps.map(|step| step.as_os_str().to_owned())
}
