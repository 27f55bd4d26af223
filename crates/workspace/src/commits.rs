//! Makes the commit that is published, and moves a patch to another base.

use provost_core::{Base, GitId, Problem};
use provost_sandbox::Error;

use crate::{
    Store,
    git::{Git, lossy, records},
};

impl Store {
    /// The commit `id`, which may have been fetched into this store.
    pub fn base_at(&self, id: &GitId) -> Result<Base, Error> {
        Ok(Base {
            commit: id.clone(),
            tree: self.git(None, None).id(&["rev-parse", &format!("{id}^{{tree}}")], b"")?,
        })
    }

    /// `tree` as one commit on the base, under the name that the checkout's own commits would have.
    pub fn commit(&self, tree: &GitId, message: &str) -> Result<GitId, Error> {
        let setting = |key: &str| {
            let value = self.checkout.run(&["config", "--get", key], b"").ok()?;
            Some(format!("{key}={}", lossy(&value).trim()))
        };
        let identity: Vec<String> = ["user.name", "user.email"].into_iter().filter_map(setting).collect();
        let mut args: Vec<&str> = identity.iter().flat_map(|setting| ["-c", setting]).collect();
        args.extend(["commit-tree", tree.as_str(), "-p", self.base.commit.as_str()]);
        self.git(None, None).id(&args, message.as_bytes())
    }

    /// The change from the base to `tree`, made on `onto` instead. The files that conflict are named, and
    /// have git's markers in them.
    pub fn reapply(&self, tree: &GitId, onto: &Base) -> Result<(GitId, Vec<String>), Error> {
        let git = self.git(None, None);
        // Three commits of their own, so that the histories of the two bases play no part.
        let ancestor = git.id(&["commit-tree", self.base.tree.as_str(), "-m", "base"], b"")?;
        for (name, tree) in [("new-base", &onto.tree), ("patch", tree)] {
            let commit = git.id(&["commit-tree", tree.as_str(), "-p", ancestor.as_str(), "-m", name], b"")?;
            git.run(&["update-ref", &format!("refs/heads/{name}"), commit.as_str()], b"")?;
        }
        // Git's exit code for a conflict is 1.
        let merge = "alias.reapply=!git merge-tree --write-tree --name-only --no-messages -z new-base patch || test $? = 1";
        let merged = git.run(&["-c", merge, "reapply"], b"");
        let needs_newer = |why: String| {
            Problem::new("cannot_reapply", why, "moving a patch to a new base needs git 2.38 or later")
        };
        let output = merged.map_err(|error| match error {
            Error::Unavailable(problem) if problem.code == "git_failed" => {
                needs_newer(problem.message).into()
            }
            other => other,
        })?;
        let mut parts = records(&output).map(lossy);
        let merged = parts
            .next()
            .and_then(|id| GitId::parse(&id))
            .ok_or_else(|| needs_newer("git gave no merged tree".into()))?;
        Ok((merged, parts.collect()))
    }
}
