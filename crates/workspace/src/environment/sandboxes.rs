//! What surrounds every copy of one tree: its toolchains, dependencies and variables.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use provost_core::{Artifact, Digest, file_name};
use provost_ecosystems::{
    Languages, Pin, Projects, PythonLayout, Toolchains, adopt_venv, find_toolchains, is_lock_file, is_venv,
};
use provost_image::Image;
use provost_sandbox::{HOME, Network, RootFs};

use super::{
    SandboxSettings,
    cache::CacheEntry,
    files::TreeFiles,
    image,
    installation::Installation,
    manifest::{Manifest, witness},
    variables::variables,
};
use crate::{
    Listing, Store,
    inherit::{Inheritance, Rules},
};

/// The most cargo workspaces in one repository that get a `target/` of their own.
const MAX_CARGO_WORKSPACES: usize = 16;

/// Starts the sandboxes of one environment.
#[derive(Clone)]
pub struct Sandboxes {
    pub(super) root: PathBuf,
    pub(super) image: Option<Image>,
    pub(super) settings: SandboxSettings,
    /// The machine's toolchains.
    pub(super) machine: Toolchains,
    /// The machine's toolchains, behind the repository's virtual environments and what was installed.
    pub(super) toolchains: Toolchains,
    pub(super) languages: Languages,
    pub(super) python: PythonLayout,
    /// Cargo's `target/` folders, relative to the root.
    pub(super) targets: Vec<String>,
    pub(super) inheritance: Inheritance,
    pub(super) installations: Vec<Installation>,
    /// Absent if nothing is compiled, or if the cache cannot be written.
    pub(super) compiled: Option<Arc<CacheEntry>>,
    /// The network for `setup`. Checks never have it.
    pub(super) network: Option<Arc<dyn Network>>,
    /// The language whose packages in the user's caches are out of sight.
    pub(super) ignores_caches_of: Option<&'static str>,
    /// The script that renews what dependency folders hold of the repository's own files.
    pub(super) refresh: String,
    activated: Option<PathBuf>,
}

impl Sandboxes {
    pub(super) fn new(
        store: &Store,
        settings: &SandboxSettings,
        files: &TreeFiles<'_>,
        pins: &[Pin],
        image: Option<Image>,
        mut inheritance: Inheritance,
        network: Option<Arc<dyn Network>>,
    ) -> Self {
        let (checkout, tree) = (&store.checkout, files.listing);
        let machine = if let Some(image) = &image {
            // The checkout's packages were installed for this machine's interpreters and libraries.
            inheritance.folders.clear();
            image::toolchains(image, &checkout.host, pins)
        } else {
            let mut found = find_toolchains(&checkout.host, Some(checkout.root()), pins);
            let servers = settings.services.iter().flat_map(|service| &service.program);
            servers.for_each(|program| found.add_program(&checkout.host, program));
            found
        };
        let mut workspaces: Vec<&str> = tree.folders_with("Cargo.toml").collect();
        let all = workspaces.clone();
        workspaces.retain(|folder| !all.iter().any(|outer| outer != folder && folder.starts_with(outer)));
        let targets =
            workspaces.iter().map(|folder| format!("{folder}target")).filter(|target| !tree.occupies(target));
        Self {
            root: checkout.place().to_owned(),
            image,
            settings: settings.clone(),
            toolchains: machine.clone(),
            machine,
            languages: Languages::used_in(tree.paths()),
            python: PythonLayout::of(files),
            targets: targets.take(MAX_CARGO_WORKSPACES).collect(),
            inheritance,
            installations: Vec::new(),
            compiled: None,
            network,
            ignores_caches_of: None,
            refresh: String::new(),
            activated: checkout.host.dir("VIRTUAL_ENV"),
        }
        .with_programs()
    }

    /// These sandboxes with what `made` holds, which goes ahead of what the checkout has.
    pub(super) fn with(&self, made: Installation, rules: &Rules<'_>) -> Self {
        let mut inheritance = Inheritance::default();
        inheritance.add(&made.tree(), &made.untracked, &made.ignored, rules);
        // In the installer's copy, a folder that was inherited is only an empty place to mount it on.
        inheritance.folders.retain(|_, dir| !provost_ecosystems::names_in(dir).is_empty());
        inheritance
            .left_out
            .retain(|path| !self.inheritance.folders.contains_key(path) && !self.targets.contains(path));
        let mut all = self.without_folders(|path| made.replaces.iter().any(|replaced| replaced == path));
        all.inheritance.folders.append(&mut inheritance.folders);
        all.inheritance.files.append(&mut inheritance.files);
        all.inheritance.left_out.append(&mut inheritance.left_out);
        all.installations.push(made);
        all.with_programs()
    }

    /// These sandboxes, in which nothing that was installed from the repository can stand in for the tree, whoever
    /// installed it. `files` is the tree that it was installed for.
    pub(super) fn following_the_tree(mut self, files: &TreeFiles<'_>, projects: &Projects) -> Self {
        self.refresh = projects.refresh(files);
        if self.languages.contains("python") {
            let sites: Vec<_> = self.toolchains.site_dirs.iter().map(|(host, _)| host.clone()).collect();
            self.python.add_installed(files, &self.root, &sites);
        }
        self
    }

    /// These sandboxes, for the build of `made`, whose folders are in its copy already.
    pub(super) fn while_building(&self, made: &Installation) -> Self {
        let mut all = self.without_folders(|path| made.replaces.iter().any(|replaced| replaced == path));
        all.installations.push(made.clone());
        all
    }

    pub(super) fn without_folders(&self, is_dropped: impl Fn(&str) -> bool) -> Self {
        let mut fewer = self.clone();
        fewer.inheritance.folders.retain(|path, _| !is_dropped(path));
        fewer.with_programs()
    }

    fn with_programs(mut self) -> Self {
        let mut toolchains = self.machine.clone();
        let is_own = |dir: &Path| !self.installations.iter().any(|made| dir.starts_with(&made.dir));
        let rank = |path: &str| {
            (
                self.activated != Some(self.root.join(path)),
                path.contains('/'),
                path != ".venv",
                path != "venv",
            )
        };
        let mut venvs: Vec<_> = self.inheritance.folders.iter().filter(|(_, dir)| is_venv(dir)).collect();
        venvs.sort_by_key(|(path, _)| rank(path));
        // The best is adopted last, and so comes first.
        let (own, made): (Vec<_>, Vec<_>) = venvs.into_iter().rev().partition(|(_, dir)| is_own(dir));
        for (path, dir) in own {
            adopt_venv(&mut toolchains, dir, &self.root.join(path), dir.starts_with(&self.root));
        }
        for made in &self.installations {
            let (kept, inside, home) = (made.kept(), Path::new(&made.kept_at), made.dir.join("home"));
            if home.exists() {
                toolchains.put_first(&home.join(".local"), &Path::new(HOME).join(".local"));
            }
            if is_venv(&kept) {
                adopt_venv(&mut toolchains, &kept, inside, false);
            } else if kept.join("bin").exists() {
                toolchains.put_first(&kept, inside);
            }
            toolchains.env.extend(made.env.clone());
        }
        for (path, dir) in made {
            adopt_venv(&mut toolchains, dir, &self.root.join(path), false);
        }
        self.toolchains = toolchains;
        self
    }

    /// The variables of every sandbox around a copy.
    pub(super) fn variables(&self) -> BTreeMap<String, String> {
        let roots = self.python.roots.iter().map(|folder| self.root.join(folder).components().collect());
        // A command may name the interpreter of the user's own environment, which must see what was added to it.
        let is_added = |inside: &&PathBuf| {
            self.installations.iter().any(|it| it.extends && inside.starts_with(&it.kept_at))
        };
        let added = self.toolchains.site_dirs.iter().map(|(_, inside)| inside).filter(is_added).cloned();
        let mut env = variables(&self.settings, &self.toolchains, &Vec::from_iter(roots.chain(added)));
        env.extend(self.settings.env.clone());
        env
    }

    pub(super) fn root_fs(&self) -> RootFs {
        self.image.as_ref().map_or(RootFs::Machine, |image| RootFs::Image(image.root.clone()))
    }

    /// The addresses of the mirrors that the operator's package managers are set to.
    pub(super) fn mirrors(&self) -> impl Iterator<Item = &str> {
        self.machine.mirrors().into_iter()
    }

    /// All that an installation for `language` takes from this machine and the settings.
    pub(super) fn toolchain_marks(&self, language: &str) -> Digest {
        let programs = witness(self.machine.programs(language));
        let SandboxSettings { env, read, image, .. } = &self.settings;
        let Toolchains { env: found, online_env, files, .. } = &self.machine;
        Artifact::json(&(&self.root, programs, (env, read, image), (found, online_env, files))).digest()
    }

    pub(super) fn manifest(&self, tree: &Listing) -> Manifest {
        let installed =
            self.inheritance.folders.values().flat_map(|dir| [dir.clone(), dir.join(".package-lock.json")]);
        let on_host = (installed.chain(self.inheritance.files.values().cloned()))
            .chain(self.toolchains.witnesses(|name| self.languages.contains(name)))
            .chain(self.settings.read.iter().cloned());
        // The cache may be deleted without harm, so what is in it counts by its content and not by its place.
        let (cached, others): (Vec<_>, Vec<_>) =
            on_host.partition(|path| self.installations.iter().any(|made| path.starts_with(&made.dir)));
        let keys: Vec<_> = self.installations.iter().map(|made| made.key).collect();
        let contents =
            Vec::from_iter(witness(cached.into_iter().filter(|path| !path.is_symlink())).into_values());
        let locks = tree.iter().filter(|(path, _)| is_lock_file(file_name(path)));
        Manifest {
            provost: env!("CARGO_PKG_VERSION").into(),
            env: self.variables(),
            lock_files: locks.map(|(path, entry)| (path.to_owned(), entry.id.to_string())).collect(),
            witnesses: witness(others),
            root: self.root.clone(),
            settings: self.settings.clone(),
            setup: (!keys.is_empty()).then(|| Artifact::json(&(keys, contents)).digest()),
        }
    }

    /// Whether sandboxes have a program or Python module of this name.
    pub fn has(&self, name: &str) -> bool {
        self.toolchains.has(name)
            || self.inheritance.folders.values().any(|dir| dir.join(".bin").join(name).exists())
    }
}
