//! Gives a tree that changes dependencies an environment of its own, with none of the worker's installs.

use std::path::Path;

use provost_core::{Artifact, Digest, GitId, file_name};
use provost_sandbox::Error;

use super::Environment;
use crate::{
    Listing, Store,
    environment::{dependencies, dependencies::Plan, setup},
    inherit::Inheritance,
};

/// What a tree needs installed.
pub struct Reinstall {
    /// The same for trees that need the same.
    pub key: Digest,
    plan: Plan,
    command: String,
}

impl Reinstall {
    /// The changed files that call for it.
    pub fn because(&self) -> &[String] {
        &self.plan.because
    }

    /// What an installation that succeeded leaves unproven.
    pub fn caveat(&self) -> &'static str {
        if self.plan.has_python {
            "Python packages that it no longer names could still be imported"
        } else {
            "any install scripts ran unchecked"
        }
    }
}

impl Environment {
    /// `None` if `tree`, which holds `listing`, has the base's dependencies.
    pub fn needs_reinstall(
        &self,
        store: &Store,
        tree: &GitId,
        listing: &Listing,
    ) -> Result<Option<Reinstall>, Error> {
        let changes = store.changes(&store.base.tree, tree)?;
        let (plan, command) = match &self.settings.setup {
            Some(command) => {
                let inputs =
                    changes.iter().map(|change| &change.path).filter(|path| setup::is_input(path, command));
                (Plan { because: inputs.cloned().collect(), ..Plan::default() }, command.clone())
            }
            None => {
                let plan = dependencies::plan(store, &changes, listing, &|path| {
                    self.inheritance.folders.contains_key(path)
                })?;
                let steps: Vec<&str> = plan.steps.iter().map(String::as_str).collect();
                let command = steps.join(" && ");
                (plan, command)
            }
        };
        let inputs: Vec<_> = plan.because.iter().map(|path| (path, listing.get(path))).collect();
        let key = Artifact::json(&inputs).digest();
        Ok((!plan.because.is_empty()).then_some(Reinstall { key, plan, command }))
    }

    /// Installs in a copy of `tree` under `dir`, which must outlast the result. The inner error is what the
    /// installer said. Nothing is cached, since a patch's code may have run.
    pub fn reinstall(
        &self,
        store: &Store,
        tree: &GitId,
        needed: &Reinstall,
        dir: &Path,
    ) -> Result<Result<Self, String>, Error> {
        let listing = store.list(tree)?;
        let is_replaced = |path: &str| {
            let is_below = needed.plan.node_folders.iter().any(|folder| path.starts_with(folder));
            self.settings.setup.is_some() || (file_name(path) == "node_modules" && is_below)
        };
        let mut kept = self.inheritance.clone();
        kept.folders.retain(|path, _| !is_replaced(path) && !listing.occupies(path));
        let python_packages = needed.plan.has_python.then(|| dir.join("python-packages"));
        let derive = |inheritance: Inheritance, fetched| Self {
            network: self.network.clone(),
            secrets: self.secrets.clone(),
            compiled: self.compiled.clone(),
            python_packages: python_packages.clone(),
            fetched,
            ..Self::assemble(store, &self.settings, listing.clone(), inheritance, None)
        };
        let made =
            match setup::run(store, &derive(kept.clone(), None), tree, &needed.command, dir, needed.key)? {
                Ok(made) => made,
                Err(said) => return Ok(Err(said)),
            };
        let rules = Self::rules(store, &self.settings, &listing)?;
        let mut fresh = Inheritance::default();
        fresh.add(&made.root, &made.untracked, &made.ignored, &rules);
        // In the installer's copy, a folder that was kept is only an empty place to mount it on.
        fresh.folders.append(&mut kept.folders);
        kept.files.append(&mut fresh.files);
        Ok(Ok(derive(Inheritance { folders: fresh.folders, ..kept }, Some(dir.join("overlays")))))
    }
}
