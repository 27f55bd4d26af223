//! Gives a tree that changes dependencies or pins sandboxes of its own, with none of the worker's installs.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use provost_core::{Artifact, Digest, GitId};
use provost_ecosystems::{Install, Pin, Projects, is_pin_file};
use provost_sandbox::Error;

use super::{
    Environment, Provided, Sandboxes,
    declarations::declares_otherwise,
    files::TreeFiles,
    installer::Own,
    provision::{Provision, check_pins},
    rules,
    setup::{self, Setup},
};
use crate::{Change, Listing, Store, disk::io_problem};

/// What a tree needs installed.
pub struct Reinstall {
    /// The same for trees that need the same.
    pub key: Digest,
    /// The changed files that call for it.
    pub because: Vec<String>,
    /// Each dependency that the tree adds, removes or takes in other versions.
    pub dependencies: Vec<String>,
    /// True if the user's own packages serve on, so that one which the tree no longer names can still be used.
    pub extends: bool,
    pins: Vec<Pin>,
    /// Each with whether it differs from the base's.
    installs: Vec<(bool, Install)>,
}

impl Environment {
    /// `None` if `tree`, which holds `listing`, has the base's dependencies.
    pub fn needs_reinstall(
        &self,
        store: &Store,
        tree: &GitId,
        listing: &Listing,
    ) -> Result<Option<Reinstall>, Error> {
        let (settings, mut changes) = (&self.sandboxes.settings, store.changes(&store.base.tree, tree)?);
        let of_base = |path: &String| self.provided.iter().any(|it| it.install.inputs.contains(path));
        // A new file can be an input that the base's plans do not know.
        let may_be_new = |change: &Change| change.before.is_none() && !self.provided.is_empty();
        let command = settings.setup.as_deref().unwrap_or_default();
        changes.retain(|it| setup::is_input(&it.path, command) || of_base(&it.path) || may_be_new(it));
        if changes.is_empty() {
            return Ok(None);
        }
        let files = TreeFiles::new(store, listing, &self.from_checkout.files);
        let projects = Projects::of(&files, &self.reach.checks);
        let pins = projects.pins(&files);
        let is_repinned = !pins.iter().filter(|pin| pin.is_binding).eq(self.sandboxes.machine.binding_pins());
        let plans = settings.setup.is_none();
        let installs = if plans { projects.installs(&files, &self.sandboxes.machine) } else { Vec::new() };
        let mut because = Vec::new();
        for change in changes {
            let is_input =
                of_base(&change.path) || installs.iter().any(|install| install.inputs.contains(&change.path));
            let repins = is_repinned && is_pin_file(&change.path);
            if settings.setup.is_some() || repins || (is_input && declares_otherwise(store, &change)?) {
                because.push(change.path);
            }
        }
        if because.is_empty() {
            return Ok(None);
        }
        let differs = |install: &Install| {
            let before = self.provided_like(install).into_iter().flat_map(|it| &it.install.inputs);
            is_repinned || install.inputs.iter().chain(before).any(|path| because.contains(path))
        };
        let installs: Vec<_> = installs.into_iter().map(|install| (differs(&install), install)).collect();
        let before = self.provided.iter().flat_map(|it| &it.install.packages).collect();
        let inputs: Vec<_> = because.iter().map(|path| (path, listing.get(path))).collect();
        Ok(Some(Reinstall {
            key: Artifact::json(&inputs).digest(),
            dependencies: differences(&before, &installs.iter().flat_map(|(_, it)| &it.packages).collect()),
            extends: installs
                .iter()
                .any(|(differs, install)| *differs && self.is_own(install) && install.handed_over.is_empty()),
            because,
            pins,
            installs,
        }))
    }

    /// Installs under `dir`, which must outlast the result. The inner error says what failed. Nothing is cached, since a
    /// patch's code may have run.
    pub fn reinstall(
        &self,
        store: &Store,
        tree: &GitId,
        needed: &Reinstall,
        dir: &Path,
    ) -> Result<Result<Sandboxes, String>, Error> {
        let (listing, Sandboxes { settings, network, compiled, image, .. }) =
            (store.list(tree)?, &self.sandboxes);
        let (files, rules) =
            (TreeFiles::new(store, &listing, &self.from_checkout.files), rules(store, settings, &listing)?);
        let own = Sandboxes::new(
            store,
            settings,
            &files,
            &needed.pins,
            image.clone(),
            self.from_checkout.clone(),
            network.clone(),
        );
        let mut sandboxes = own.without_folders(|path| {
            let is_of = |install: &Install| install.handed_over.iter().any(|folder| folder == path);
            let is_spent = self.provided.iter().any(|it| is_of(&it.install))
                && !needed.installs.iter().any(|it| is_of(&it.1));
            settings.setup.is_some() || listing.occupies(path) || is_spent
        });
        sandboxes.compiled.clone_from(compiled);
        if let Some(made) = self.created.clone() {
            sandboxes = sandboxes.with(made, &rules);
        }
        if let Some(command) = &settings.setup {
            match (Setup { store, sandboxes: &sandboxes, command, secrets: &self.secrets }).run(tree, dir)? {
                Ok(made) => sandboxes = sandboxes.with(made, &rules),
                Err(said) => return Ok(Err(format!("The set-up command {said}"))),
            }
        }
        if let Err((why, _)) = check_pins(store, &sandboxes)? {
            return Ok(Err(why));
        }
        let provision =
            Provision { store, rules: &rules, broker: self.reach.broker.as_ref(), secrets: &self.secrets };
        for (index, (differs, install)) in needed.installs.iter().enumerate() {
            let of_base = self.provided_like(install).and_then(|it| it.installation.clone());
            if let Some(made) = of_base.filter(|_| !differs || install.fills_cache) {
                sandboxes = sandboxes.with(made, &rules);
            }
            let installer = provision.installer(&sandboxes, install, tree, self.is_own(install))?;
            let may_be_whole = installer.extends || install.fills_cache;
            if !differs || (may_be_whole && matches!(installer.check()?, Own::Whole)) {
                continue;
            }
            if settings.never_installs {
                return Ok(Err("`install` under [sandbox] is false.".into()));
            }
            let dir = dir.join(index.to_string());
            fs::create_dir(&dir).map_err(io_problem(&dir))?;
            match installer.install(&dir)? {
                Ok(made) => sandboxes = sandboxes.with(made, &rules),
                Err(said) => return Ok(Err(format!("The installer {said}"))),
            }
        }
        sandboxes = sandboxes.following_the_tree(&files, &Projects::of(&files, &self.reach.checks));
        // What the tree has removed may still be installed.
        sandboxes.python.names.extend(self.sandboxes.python.names.iter().cloned());
        Ok(Ok(sandboxes))
    }

    fn provided_like(&self, install: &Install) -> Option<&Provided> {
        self.provided
            .iter()
            .find(|it| (it.install.language, &it.install.folder) == (install.language, &install.folder))
    }

    /// Whether the base has the user's own packages for the project of `install`.
    fn is_own(&self, install: &Install) -> bool {
        self.provided_like(install).is_none_or(|it| it.installation.as_ref().is_none_or(|made| made.extends))
    }
}

fn differences(before: &BTreeMap<&String, &String>, after: &BTreeMap<&String, &String>) -> Vec<String> {
    let describe = |name: &&String| match (before.get(name), after.get(name)) {
        (None, Some(versions)) => Some(format!("adds {name} {versions}").trim_end().into()),
        (Some(_), None) => Some(format!("removes {name}")),
        (Some(old), Some(new)) if old != new => Some(format!("changes {name} from {old} to {new}")),
        _ => None,
    };
    before.keys().chain(after.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(describe).collect()
}
