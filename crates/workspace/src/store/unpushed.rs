//! Finds where a patch, once moved to the remote's branch, would carry content of commits that were never pushed.

use std::collections::BTreeSet;

use provost_core::{Base, GitId};
use provost_sandbox::Error;

use crate::{
    Change, Store,
    git::{Git, lossy, merge::Merged, records},
    store::telling_lines::Lines,
};

/// The files whose unpushed content the patch to `tree` takes along when it is moved to `onto`, where it makes
/// `moved`. Git's merge leaves such content behind unless it meets conflicts, or the worker copied it.
pub(crate) fn unpushed_in(
    store: &Store,
    tree: &GitId,
    onto: &Base,
    moved: &Merged,
) -> Result<Vec<String>, Error> {
    let git = store.git(None, None);
    // With no ancestor in common, nothing of the base is known to be public.
    let common = git.id(&["merge-base", store.base.commit.as_str(), onto.commit.as_str()], b"");
    let common = common.or_else(|_| git.id(&["mktree"], b""))?;
    if common == store.base.commit && store.base.tree == git.tree_of(&common)? {
        return Ok(Vec::new());
    }
    let not_there: BTreeSet<String> =
        git.changes(&onto.tree, &store.base.tree)?.into_iter().map(|it| it.path).collect();
    let mut unpushed = git.changes(&common, &store.base.tree)?;
    unpushed.retain(|change| change.after.is_some() && not_there.contains(&change.path));
    let mut found = in_conflict(&git, &unpushed, &store.base.tree, tree, &moved.conflicts)?;

    let mut added = Lines::default();
    for change in git.changes(&onto.tree, &moved.tree)? {
        added.extend(Lines::added_by(store, &change)?);
    }
    let mut seen = BTreeSet::new();
    for change in unpushed.into_iter().chain(changes_of_each_commit(&git, &store.base, onto)) {
        let Some(blob) = change.after.as_ref().map(|entry| entry.id.clone()) else { continue };
        if found.contains(&change.path) || !seen.insert(blob) {
            continue;
        }
        let mut shared = match Lines::added_by(store, &change) {
            Ok(lines) => lines.shared_with(&added),
            // A partial clone lacks old files, and then the worker could not read them either.
            Err(Error::Unavailable(_)) => {
                let after = store.read_file(change.after.as_ref()).ok().flatten();
                Lines::of(&after.unwrap_or_default()).shared_with(&added)
            }
            Err(other) => return Err(other),
        };
        shared.drop_those_of(store, &[&onto.tree, &common]);
        if shared.is_telling() {
            found.insert(change.path);
        }
    }
    Ok(found.into_iter().collect())
}

/// The paths of those `unpushed` changes that one of `conflicts` is about, under whichever name.
fn in_conflict(
    git: &impl Git,
    unpushed: &[Change],
    base: &GitId,
    tree: &GitId,
    conflicts: &[String],
) -> Result<BTreeSet<String>, Error> {
    if conflicts.is_empty() {
        return Ok(BTreeSet::new());
    }
    let patch = git.changes(base, tree)?;
    let is_touched = |path: &String| patch.iter().any(|change| change.path == *path);
    // A conflict is named by its path on the remote, which an unpushed commit may have renamed.
    let is_renamed = conflicts.iter().any(|path| !is_touched(path));
    // If the worker renamed the file, the conflict is named by the new path.
    let flags = ["diff-tree", "-r", "-z", "-M", "-l0", "--name-status", "--diff-filter=R"];
    let list = [&flags[..], &[base.as_str(), tree.as_str()]].concat();
    let renames: Vec<String> = records(&git.run(&list, b"")?).map(lossy).collect();
    let was_moved_into_one = |path: &String| {
        renames.as_chunks().0.iter().any(|[_, old, new]| old == path && conflicts.contains(new))
    };
    let is_in_conflict = |path: &&String| {
        conflicts.contains(path) || was_moved_into_one(path) || (is_renamed && is_touched(path))
    };
    Ok(unpushed.iter().map(|change| &change.path).filter(is_in_conflict).cloned().collect())
}

/// What each commit that `onto` lacks has changed, since the worker can restore what a later one removed. A history
/// that is cut short may give nothing.
fn changes_of_each_commit(git: &impl Git, base: &Base, onto: &Base) -> Vec<Change> {
    let each = ["diff-tree", "--stdin", "--no-commit-id", "--root", "-r", "--raw", "-z", "--no-renames"];
    let commits = git.run(&["rev-list", base.commit.as_str(), "--not", onto.commit.as_str()], b"");
    Change::parse_all(&commits.and_then(|commits| git.run(&each, &commits)).unwrap_or_default())
}
