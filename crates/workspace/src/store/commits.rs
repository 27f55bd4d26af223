//! Makes the commit that is published, and moves a patch to another base.

use std::path::Path;

use provost_core::{Base, GitId};
use provost_sandbox::Error;

use crate::{
    Remote, Store,
    git::{Git, lossy, merge::merge},
};

impl Store {
    /// Fetches `branch`, and keeps all of its commit `id` that the run lacks.
    pub fn fetch_base(&self, remote: &Remote, branch: &str, id: &GitId, cache: &Path) -> Result<Base, Error> {
        // Git fetches only what the checkout lacks, so the rest is taken from there.
        let fetched = self.scratch_dir()?;
        remote.fetch(branch, &fetched)?;
        let checkout = self.objects_on_host().also_reading([fetched]);
        checkout.keep_in(&Self::objects_in(&self.dir), [id.as_str()].into_iter(), &self.origin)?;
        self.repository.take_submodules(&checkout, id, cache)?;
        self.fetch_lfs_objects(remote, id)?;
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
        let label = |side: usize, commit: GitId| {
            let name = ["new-base", "patch"][side];
            git.run(&["update-ref", &format!("refs/heads/{name}"), commit.as_str()], b"")
                .map(|_| name.to_owned())
        };
        let merged = merge(&git, &self.base.tree, [&onto.tree, tree], label)?;
        Ok((merged.tree, merged.conflicts))
    }
}
