//! What surrounds a copy of the repository: toolchains, dependencies, caches and variables.

mod compiled;
pub(crate) mod dependencies;
pub(crate) mod manifest;
mod private;
pub(crate) mod python_layout;
mod reinstall;
pub(crate) mod secret_values;
pub(crate) mod setup;
mod specs;
mod start;
mod variables;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use provost_core::{Artifact, Digest, ErrorCode, GitId, PathGlobs, Problem, Secrets, file_name, name_some};
use provost_ecosystems::{CacheUse, Languages, Toolchains, adopt_venv, is_lock_file, is_venv};
use provost_sandbox::{Caps, Error, Mount, Network};
use serde::{Deserialize, Serialize};

pub use self::reinstall::Reinstall;
use self::{compiled::Compiled, variables::variables};
use crate::{
    Listing, Manifest, Store,
    environment::{manifest::witness, python_layout::PythonLayout},
    inherit,
    inherit::{Inheritance, Rules},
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
    /// The network for `setup` and for fetching dependencies. Checks never have it.
    pub network: Option<Arc<dyn Network>>,
    pub secrets: Secrets,
    /// True if the base was taken from the working tree, so that it may hold secrets that were never committed.
    pub base_is_uncommitted: bool,
    /// The tree to judge, in a run that has no worker. It may come from the working tree, and hold such secrets too.
    pub judged: Option<GitId>,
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
    languages: Languages,
    inheritance: Inheritance,
    /// What was carried into a workspace that existed already, which the checkout may no longer have.
    carried_earlier: BTreeMap<String, PathBuf>,
    python: PythonLayout,
    /// Cargo's `target/` folders, relative to the root.
    targets: Vec<String>,
    manifest: Manifest,
    /// Absent if nothing is compiled, or if the cache cannot be written.
    compiled: Option<Arc<Compiled>>,
    network: Option<Arc<dyn Network>>,
    secrets: Secrets,
    withheld: Secrets,
    /// The overlays of the sandbox that installed the dependencies, with what it fetched into packages' caches.
    fetched: Option<PathBuf>,
    /// A folder of Python packages that were installed for this tree alone.
    python_packages: Option<PathBuf>,
    empty_submodules: Vec<String>,
}

impl Environment {
    /// Looks at the host and the checkout, and runs `setup` unless its result is in `cache`.
    pub fn prepare(
        store: &Store,
        settings: &SandboxSettings,
        cache: &Path,
        reach: Reach,
    ) -> Result<Self, Error> {
        store.admit_filters(&store.base.tree)?;
        let (base, checkout) = (store.list(&store.base.tree)?, &store.checkout);
        let lacking = store.submodules(&base)?.into_iter().filter(|submodule| submodule.listing.is_none());
        let empty_submodules: Vec<_> = lacking.map(|submodule| submodule.path).collect();
        let rules = Self::rules(store, settings, &base)?;
        let untracked = inherit::untracked_roots(checkout)?;
        let ignored = if untracked.is_empty() { Vec::new() } else { inherit::ignored_roots(checkout)? };
        let mut from_checkout = Inheritance::default();
        from_checkout.add(checkout.root(), &untracked, &ignored, &rules);
        let carried_earlier = store.carried().files(&rules);
        let values = secret_values::find(
            store,
            &rules,
            &from_checkout,
            &carried_earlier,
            &settings.read,
            reach.base_is_uncommitted,
        )?;
        let withheld = reach.secrets.with(values);
        let in_patch = reach.judged.map(|tree| secret_values::in_judged_tree(store, &base, &tree));
        let secrets = withheld.clone().with(in_patch.transpose()?.unwrap_or_default());
        let assemble = |base, inheritance, setup| Self {
            network: reach.network.clone(),
            secrets: secrets.clone(),
            withheld: withheld.clone(),
            carried_earlier: carried_earlier.clone(),
            empty_submodules: empty_submodules.clone(),
            ..Self::assemble(store, settings, base, inheritance, setup)
        };
        let Some(command) = &settings.setup else {
            return Ok(assemble(base, from_checkout, None).with_compiled(store, cache));
        };
        from_checkout.folders.clear();
        let bare = assemble(base.clone(), from_checkout, None);
        let made = setup::prepared(store, &bare, command, cache)?;
        let mut both = Inheritance::default();
        both.add(&made.root, &made.untracked, &made.ignored, &rules);
        both.add(checkout.root(), &untracked, &ignored, &rules);
        let fetched = Some(made.root.with_file_name("overlays"));
        Ok(Self { fetched, ..assemble(base, both, Some(made.key)) }.with_compiled(store, cache))
    }

    fn rules<'a>(
        store: &'a Store,
        settings: &SandboxSettings,
        base: &'a Listing,
    ) -> Result<Rules<'a>, Problem> {
        let carry = PathGlobs::new(&settings.carry)
            .map_err(|error| Problem::new(ErrorCode::BadGlob, error.to_string(), ""))?;
        Ok(Rules { base, carry, hidden: &store.hidden })
    }

    fn assemble(
        store: &Store,
        settings: &SandboxSettings,
        base: Listing,
        inheritance: Inheritance,
        setup: Option<Digest>,
    ) -> Self {
        let (root, host) = (store.checkout.place().to_owned(), &store.checkout.host);
        let mut toolchains = store.toolchains.clone();
        let venvs = inheritance.folders.iter().filter(|(_, dir)| is_venv(dir));
        let activated = host.dir("VIRTUAL_ENV");
        let rank = |path: &str| {
            (activated != Some(root.join(path)), path.contains('/'), path != ".venv", path != "venv")
        };
        let mut venvs: Vec<_> = venvs.collect();
        venvs.sort_by_key(|(path, _)| rank(path));
        // The best is adopted last, and so comes first.
        for (path, dir) in venvs.into_iter().rev() {
            adopt_venv(&mut toolchains, dir, &root.join(path), dir.starts_with(&root));
        }
        let mut workspaces: Vec<&str> = base.folders_with("Cargo.toml").collect();
        let all = workspaces.clone();
        workspaces.retain(|folder| !all.iter().any(|outer| outer != folder && folder.starts_with(outer)));
        let targets =
            workspaces.iter().map(|folder| format!("{folder}target")).filter(|target| !base.occupies(target));
        let (languages, python) = (Languages::used_in(base.paths()), PythonLayout::of(&base));

        let installed =
            inheritance.folders.values().flat_map(|dir| [dir.clone(), dir.join(".package-lock.json")]);
        let on_host = installed
            .chain(inheritance.files.values().cloned())
            .chain(toolchains.witnesses(|name| languages.contains(name)));
        // What `setup` made is covered by its key, and its cache may be deleted without harm.
        let made_by_setup =
            |path: &PathBuf| setup.is_some_and(|key| path.iter().any(|part| *part == *key.to_string()));
        let locks = base.iter().filter(|(path, _)| is_lock_file(file_name(path)));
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
            carried_earlier: BTreeMap::new(),
            python,
            targets,
            manifest,
            compiled: None,
            network: None,
            secrets: Secrets::default(),
            withheld: Secrets::default(),
            fetched: None,
            python_packages: None,
            empty_submodules: Vec::new(),
        }
    }

    fn with_compiled(mut self, store: &Store, cache: &Path) -> Self {
        if self.layered().iter().any(|layered| layered.usage == CacheUse::Compiled) {
            self.compiled =
                Compiled::open(cache, Artifact::json(&(&store.base.tree, &self.manifest)).digest())
                    .ok()
                    .map(Arc::new);
        }
        self
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The values that were given, and those in hidden files, carried files and activation scripts.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// The secrets that a patch may not add. Those in a patch that is only judged are masked in the record, and
    /// are not among these.
    pub fn withheld(&self) -> &Secrets {
        &self.withheld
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
        self.languages.version_probe()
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
        if !self.empty_submodules.is_empty() {
            limits.push(format!(
                "these submodules were empty, as the checkout lacks their commits (`git submodule update --init \
                 --recursive` fetches them): {}",
                name_some(&self.empty_submodules)
            ));
        }
        limits
    }

    pub fn snapshot(&self, store: &Store) -> Result<GitId, Error> {
        store.snapshot(&|path| self.is_carried(path))
    }

    /// Lays children's work into the workspace, whose snapshot is `from`. Doing so twice does no harm.
    pub fn merge(&self, store: &Store, from: &GitId, to: &GitId) -> Result<(), Error> {
        store.make_workspace(&self.inheritance)?;
        store.advance_workspace(from, to)
    }

    /// What the worker made or changed that its latest snapshot leaves out, apart from tools' own litter.
    pub fn left_out_of_snapshot(&self, store: &Store) -> Result<Vec<String>, Error> {
        let workspace = store.workspace();
        let size = |path: &Path| path.symlink_metadata().map(|found| (found.len(), found.is_file())).ok();
        let is_as_carried = |path: &String| {
            let copy = workspace.join(path);
            self.inheritance.files.get(path).into_iter().chain(self.carried_earlier.get(path)).any(
                |original| {
                    size(original) == size(&copy)
                        && (copy.is_symlink() || fs::read(original).ok() == fs::read(&copy).ok())
                },
            )
        };
        let is_work = |path: &String| {
            let name = file_name(path);
            let is_litter =
                crate::git::staging::is_litter(name) || is_lock_file(name) || store.hidden.matches(path);
            // Only in a submodule can a file that is gone be beyond the snapshot.
            let is_gone = size(&workspace.join(path)).is_none();
            let mut files = inherit::files_under(&workspace, path).into_iter();
            !is_litter && (is_gone || !files.all(|file| is_as_carried(&file) || store.hidden.matches(&file)))
        };
        Ok(store.beyond_snapshot()?.into_iter().filter(is_work).collect())
    }
}
