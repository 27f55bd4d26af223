//! Finds where a patch, once moved to the remote's branch, would carry content of commits that were never pushed.

use std::collections::BTreeSet;

use provost_core::{Base, GitId};
use provost_sandbox::Error;

use crate::{
    Change, Store,
    git::{Git, lossy, records},
};

/// A shorter line, such as a closing bracket, gives nothing away.
const MIN_TELLING_BYTES: usize = 4;

impl Store {
    /// The files whose unpushed content the patch to `tree` would take along to `onto`. Git's merge leaves such
    /// content behind unless the file is among its `conflicts`, or the worker copied it to a new one.
    pub fn unpushed_in(&self, tree: &GitId, onto: &Base, conflicts: &[String]) -> Result<Vec<String>, Error> {
        let git = self.git(None, None);
        let empty = git.id(&["mktree"], b"")?;
        // With no ancestor in common, nothing of the base is known to be public.
        let common = git.id(&["merge-base", self.base.commit.as_str(), onto.commit.as_str()], b"");
        let not_there: BTreeSet<String> =
            git.changes(&onto.tree, &self.base.tree)?.into_iter().map(|it| it.path).collect();
        let mut unpushed = git.changes(common.as_ref().unwrap_or(&empty), &self.base.tree)?;
        unpushed.retain(|change| change.after.is_some() && not_there.contains(&change.path));
        if unpushed.is_empty() {
            return Ok(Vec::new());
        }
        let patch = git.changes(&self.base.tree, tree)?;
        let is_touched = |path: &String| patch.iter().any(|change| change.path == *path);
        // A conflict is named by its path on the remote, which an unpushed commit may have renamed.
        let is_renamed = conflicts.iter().any(|path| !is_touched(path));
        let paths = unpushed.iter().map(|change| &change.path);
        let mut found: BTreeSet<String> = paths
            .filter(|path| conflicts.contains(path) || (is_renamed && is_touched(path)))
            .cloned()
            .collect();

        let tree_of = |changes: Vec<&Change>| {
            self.edit(
                &empty,
                &changes.into_iter().map(|change| (change, change.after.clone())).collect::<Vec<_>>(),
            )
        };
        // A file that the worker only moved is merged as a rename, without what was not pushed.
        let is_kept =
            |path: &String| !patch.iter().any(|change| change.path == *path && change.after.is_none());
        let sources =
            tree_of(unpushed.iter().filter(|it| it.before.is_none() || is_kept(&it.path)).collect())?;
        let is_new =
            |change: &&Change| change.after.is_some() && !unpushed.iter().any(|it| it.path == change.path);
        let copies = tree_of(patch.iter().filter(is_new).collect())?;
        let similar = [
            "diff-tree",
            "-r",
            "-z",
            "-M",
            "--name-status",
            "--diff-filter=R",
            sources.as_str(),
            copies.as_str(),
        ];
        let pairs: Vec<String> = records(&git.run(&similar, b"")?).map(lossy).collect();
        // Files can be alike in what is public, or in having nothing in them.
        let lines = |tree: &GitId, path: &str| -> BTreeSet<Vec<u8>> {
            let content = git.run(&["cat-file", "blob", &format!("{tree}:{path}")], b"").unwrap_or_default();
            content.split(|byte| *byte == b'\n').map(|line| line.trim_ascii().to_vec()).collect()
        };
        for [_, source, copy] in pairs.as_chunks().0 {
            let private = &lines(&self.base.tree, source) - &lines(&onto.tree, source);
            let added = &lines(tree, copy) - &lines(&onto.tree, copy);
            if private.intersection(&added).any(|line| line.len() >= MIN_TELLING_BYTES) {
                found.insert(source.clone());
            }
        }
        Ok(found.into_iter().collect())
    }
}
