//! What surrounds a copy of the repository: toolchains, dependencies, caches and variables.

mod compiled;
mod specs;
mod variables;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use provost_core::{Artifact, Digest, GitId, PathGlobs, Problem, Secrets, name_some};
use provost_sandbox::{Caps, Command, Error, Mount, Network, Sandbox};
use serde::{Deserialize, Serialize};

use self::{compiled::Compiled, variables::variables};
use crate::{
    Listing, Manifest, Store, Toolchains,
    git::file_name,
    hidden_values,
    inherit::{self, Inheritance, LOCK_FILES, Rules},
    manifest::witness,
    python_layout::PythonLayout,
    setup,
    toolchains::{CacheUse, Language},
};

/// The most cargo workspaces in one repository that get a `target/` of their own.
const MAX_CARGO_WORKSPACES: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SandboxSettings {
    pub setup: Option<String>,
    pub build: Option<String>,
    pub carry: Vec<String>,
    pub read: Vec<PathBuf>,
    pub hide: Vec<String>,
    pub env: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Caps::is_default")]
    pub caps: Caps,
}

/// What an environment may reach, and what it must keep out of all that it reports.
#[derive(Clone, Default)]
pub struct Reach {
    /// For `setup` and for fetching dependencies. Checks never have it.
    pub network: Option<Arc<dyn Network>>,
    pub secrets: Vec<String>,
}

/// What the worker's sandbox gets beyond the repository's environment.
#[derive(Clone, Default)]
pub struct Extras {
    pub network: Option<Arc<dyn Network>>,
    pub mounts: Vec<Mount>,
    pub env: BTreeMap<String, String>,
    /// Text files, by absolute path.
    pub files: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Worker,
    Setup,
    Verifier,
    /// A tool server, which may change nothing.
    Tool,
}

pub struct Environment {
    pub(crate) base: Listing,
    root: PathBuf,
    settings: SandboxSettings,
    toolchains: Toolchains,
    languages: Vec<Language>,
    inheritance: Inheritance,
    python: PythonLayout,
    /// Cargo's `target/` folders, relative to the root.
    targets: Vec<String>,
    manifest: Manifest,
    /// Absent if nothing is compiled, or if the cache cannot be written.
    compiled: Option<Compiled>,
    network: Option<Arc<dyn Network>>,
    secrets: Secrets,
}

impl Environment {
    pub fn prepare(store: &Store, settings: &SandboxSettings, cache: &Path) -> Result<Self, Error> {
        Self::prepare_with(store, settings, cache, Reach::default())
    }

    /// Looks at the host and the checkout, and runs `setup` unless its result is in `cache`.
    pub fn prepare_with(
        store: &Store,
        settings: &SandboxSettings,
        cache: &Path,
        reach: Reach,
    ) -> Result<Self, Error> {
        let secrets = Secrets::new(reach.secrets.into_iter().chain(hidden_values::find(store)?));
        let assemble = |base, inheritance, setup| Self {
            network: reach.network.clone(),
            secrets: secrets.clone(),
            ..Self::assemble(store, settings, base, inheritance, setup)
        };
        let (base, checkout) = (store.list(&store.base.tree)?, &store.checkout);
        let carry = PathGlobs::new(&settings.carry)
            .map_err(|error| Problem::new("bad_glob", error.to_string(), ""))?;
        let rules = Rules { base: &base, carry, hidden: &store.hidden };
        let untracked = inherit::untracked_roots(checkout)?;
        let ignored = if untracked.is_empty() { Vec::new() } else { inherit::ignored_roots(checkout)? };
        let mut from_checkout = Inheritance::default();
        from_checkout.add(checkout.root(), &untracked, &ignored, &rules);
        let Some(command) = &settings.setup else {
            return Ok(assemble(base, from_checkout, None).with_compiled(store, cache));
        };
        from_checkout.folders.clear();
        let bare = assemble(base.clone(), from_checkout, None);
        let made = setup::prepared(store, &bare, command, cache)?;
        let mut both = Inheritance::default();
        both.add(&made.root, &made.untracked, &made.ignored, &rules);
        both.add(checkout.root(), &untracked, &ignored, &rules);
        Ok(assemble(base, both, Some(made.key)).with_compiled(store, cache))
    }

    fn assemble(
        store: &Store,
        settings: &SandboxSettings,
        base: Listing,
        inheritance: Inheritance,
        setup: Option<Digest>,
    ) -> Self {
        let (root, host) = (store.checkout.root().to_owned(), &store.checkout.host);
        let mut toolchains = store.toolchains.clone();
        let venvs = inheritance.folders.iter().filter(|(_, dir)| inherit::is_venv(dir));
        let activated = host.dir("VIRTUAL_ENV");
        let rank = |path: &str| {
            (activated != Some(root.join(path)), path.contains('/'), path != ".venv", path != "venv")
        };
        let mut venvs: Vec<_> = venvs.collect();
        venvs.sort_by_key(|(path, _)| rank(path));
        // The best is adopted last, and so comes first.
        for (path, dir) in venvs.into_iter().rev() {
            toolchains.adopt_venv(dir, &root.join(path), dir.starts_with(&root));
        }
        let mut workspaces: Vec<&str> = base.folders_with("Cargo.toml").collect();
        let all = workspaces.clone();
        workspaces.retain(|folder| !all.iter().any(|outer| outer != folder && folder.starts_with(outer)));
        let targets =
            workspaces.iter().map(|folder| format!("{folder}target")).filter(|target| !base.occupies(target));
        let (languages, python) = (Language::used_in(&base), PythonLayout::of(&base));

        let installed =
            inheritance.folders.values().flat_map(|dir| [dir.clone(), dir.join(".package-lock.json")]);
        let on_host =
            installed.chain(inheritance.files.values().cloned()).chain(toolchains.witnesses(&languages));
        // What `setup` made is covered by its key, and its cache may be deleted without harm.
        let made_by_setup =
            |path: &PathBuf| setup.is_some_and(|key| path.iter().any(|part| *part == *key.to_string()));
        let locks = base.iter().filter(|(path, _)| LOCK_FILES.contains(&file_name(path)));
        let manifest = Manifest {
            provost: env!("CARGO_PKG_VERSION").into(),
            env: variables(&root, settings, &toolchains, &python),
            lock_files: locks.map(|(path, entry)| (path.to_owned(), entry.id.to_string())).collect(),
            witnesses: witness(
                on_host.chain(settings.read.iter().cloned()).filter(|path| !made_by_setup(path)),
            ),
            root: root.clone(),
            settings: settings.clone(),
            setup,
        };
        let targets = targets.take(MAX_CARGO_WORKSPACES).collect();
        Self {
            base,
            root,
            settings: settings.clone(),
            toolchains,
            languages,
            inheritance,
            python,
            targets,
            manifest,
            compiled: None,
            network: None,
            secrets: Secrets::default(),
        }
    }

    fn with_compiled(mut self, store: &Store, cache: &Path) -> Self {
        if self.layered().iter().any(|layered| layered.usage == CacheUse::Compiled) {
            self.compiled =
                Compiled::open(cache, Artifact::json(&(&store.base.tree, &self.manifest)).digest()).ok();
        }
        self
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The values that were given, and those in the files that `hide` names.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    pub fn base(&self) -> &Listing {
        &self.base
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn build_command(&self) -> Option<&str> {
        self.settings.build.as_deref()
    }

    /// Whether sandboxes have a program or Python module of this name.
    pub fn has(&self, name: &str) -> bool {
        self.toolchains.has(name)
            || self.inheritance.folders.values().any(|dir| dir.join(".bin").join(name).exists())
    }

    /// Ignored paths in the checkout that no copy has.
    pub fn left_out(&self) -> &[String] {
        &self.inheritance.left_out
    }

    /// A shell line that prints the version of each toolchain that the repository uses.
    pub fn version_probe(&self) -> String {
        self.languages
            .iter()
            .map(|language| format!("{} 2>/dev/null; ", language.version_command()))
            .collect()
    }

    /// What a verdict in this environment cannot vouch for.
    pub fn limits(&self) -> Vec<String> {
        let mut limits = Vec::new();
        let layered = self.layered().into_iter().filter(|layered| layered.usage != CacheUse::Download);
        let shared: Vec<_> =
            layered.filter(|layered| layered.host.as_ref().is_some_and(|host| *host == layered.to)).collect();
        let names: Vec<_> = shared
            .iter()
            .map(|it| it.to.strip_prefix(&self.root).unwrap_or(&it.to).to_string_lossy())
            .collect();
        if !names.is_empty() {
            limits.push(format!(
                "dependencies came from folders on this machine, which can change unseen: {}",
                name_some(&names)
            ));
        }
        let submodules: Vec<_> =
            self.base.iter().filter(|(_, entry)| entry.is_submodule()).map(|(path, _)| path).collect();
        if !submodules.is_empty() {
            limits.push(format!("submodules were empty: {}", name_some(&submodules)));
        }
        limits
    }

    pub fn start_worker(&self, store: &Store) -> Result<Sandbox, Error> {
        self.start_worker_with(store, Extras::default())
    }

    /// Starts the worker's sandbox on its workspace, which is made first if it does not exist.
    pub fn start_worker_with(&self, store: &Store, extras: Extras) -> Result<Sandbox, Error> {
        store.make_workspace(|dir| self.inheritance.copy_into(dir))?;
        let mut spec = self.spec(store, &store.workspace(), &store.dir.join("overlays"), Purpose::Worker)?;
        self.connect(&mut spec, extras.network);
        spec.mounts.extend(extras.mounts);
        spec.env.extend(extras.env);
        spec.files.extend(extras.files);
        store.launcher.start(&spec)
    }

    pub fn snapshot(&self, store: &Store) -> Result<GitId, Error> {
        store.snapshot(&|path| self.inheritance.files.contains_key(path))
    }

    /// What the worker made or changed that its latest snapshot leaves out, apart from tools' own litter.
    pub fn left_out_of_snapshot(&self, store: &Store) -> Result<Vec<String>, Error> {
        let workspace = store.workspace();
        let size = |path: &Path| path.symlink_metadata().map(|found| (found.len(), found.is_file())).ok();
        let is_as_carried = |path: &String| {
            let (Some(original), copy) = (self.inheritance.files.get(path), workspace.join(path)) else {
                return false;
            };
            size(original) == size(&copy)
                && (copy.is_symlink() || fs::read(original).ok() == fs::read(copy).ok())
        };
        let is_work = |path: &String| {
            let name = file_name(path);
            let is_litter =
                crate::staging::is_litter(name) || LOCK_FILES.contains(&name) || store.hidden.matches(path);
            !is_litter
                && !inherit::files_under(&workspace, path)
                    .iter()
                    .all(|file| is_as_carried(file) || store.hidden.matches(file))
        };
        Ok(store.beyond_snapshot()?.into_iter().filter(is_work).collect())
    }

    /// Starts a fresh sandbox on a new copy of `tree` under `dir`. Also returns the copy's index.
    pub fn start_copy(
        &self,
        store: &Store,
        tree: &GitId,
        dir: &Path,
        purpose: Purpose,
    ) -> Result<(Sandbox, PathBuf), Error> {
        let copy = dir.join("tree");
        self.inheritance.copy_into(&copy)?;
        let index = store.check_out(tree, &copy)?;
        let mut spec = self.spec(store, &copy, &dir.join("overlays"), purpose)?;
        self.connect(&mut spec, self.network.clone().filter(|_| purpose == Purpose::Setup));
        let mut sandbox = store.launcher.start(&spec)?;
        let packages = self.inheritance.folders.keys().filter(|path| file_name(path) == "node_modules");
        let folders: Vec<&str> = packages
            .filter(|_| store.launcher.has_overlays())
            .chain(&self.targets)
            .map(String::as_str)
            .collect();
        if !folders.is_empty() {
            let script = ["bash", "-O", "extglob", "-c", include_str!("clean.sh"), "clean"];
            let cleaned = sandbox.run(Command::program([&script[..], &folders].concat()))?;
            if cleaned.exit != Some(0) {
                let message = format!(
                    "earlier build output could not be kept from the verifier: {}",
                    cleaned.stderr.trim()
                );
                return Err(Problem::new(
                    "stale_build",
                    message,
                    "remove it from the checkout, as `cargo clean` does",
                )
                .into());
            }
        }
        Ok((sandbox, index))
    }

    /// Keeps the third-party code that a finished copy of the *base* under `dir` compiled, so that
    /// later sandboxes need not. A patch's copy must never be kept: its code could have written anything.
    pub fn keep_compiled(&self, dir: &Path) {
        for layered in self.layered().iter().filter(|layered| layered.usage == CacheUse::Compiled) {
            let name = layered.name();
            self.compiled
                .iter()
                .for_each(|kept| kept.keep(&name, &dir.join("overlays").join(&name).join("upper")));
        }
    }
}
