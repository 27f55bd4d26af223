//! Moves a patch to a newer commit of the remote's branch.

use std::path::Path;

use provost_core::{Base, GitId};
use provost_sandbox::Error;

use crate::{
    Remote, Store,
    git::{Git, merge::merge},
    store::unpushed::unpushed_in,
};

impl Remote {
    /// Fetches `branch`, and keeps in `store` all of its commit `id` that the run lacks.
    pub fn fetch_base(&self, store: &Store, branch: &str, id: &GitId, cache: &Path) -> Result<Base, Error> {
        // Git fetches only what the checkout lacks, so the rest is taken from there.
        let fetched = store.scratch_dir()?;
        self.fetch(branch, &fetched)?;
        let checkout = store.repository.lend_to(store.checkout.clone()).also_reading([fetched]);
        checkout.keep_in(&Store::objects_in(&store.dir), &[id.to_string()], &store.origin)?;
        store.repository.take_submodules(&checkout, id, cache)?;
        store.lfs().fetch(self, id, &store.attributes().filtered(id, "")?)?;
        Ok(Base { commit: id.clone(), tree: store.git(None, None).tree_of(id)? })
    }
}

/// A patch, made on another base.
pub struct Rebased {
    pub tree: GitId,
    /// The files that conflict, which have git's markers in them.
    pub conflicts: Vec<String>,
    /// The files whose unpushed content the patch takes along.
    pub unpushed: Vec<String>,
}

impl Rebased {
    /// The change from the store's base to `tree`, made on `onto` instead.
    pub fn of(store: &Store, tree: &GitId, onto: &Base) -> Result<Self, Error> {
        let (git, base) = (store.git(None, None), &store.base);
        let label = |side: usize, commit: GitId| {
            let name = ["new-base", "patch"][side];
            git.run(&["update-ref", &format!("refs/heads/{name}"), commit.as_str()], b"")?;
            Ok(name.to_owned())
        };
        let merged = merge(&git, &base.tree, [&onto.tree, tree], label)?;
        let unpushed = unpushed_in(store, tree, onto, &merged)?;
        Ok(Self { tree: merged.tree, conflicts: merged.conflicts, unpushed })
    }
}
