//! What surrounds a copy of the repository: toolchains, dependencies, caches and variables.

mod compiled;
mod variables;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use provost_core::{Artifact, Digest, GitId, PathGlobs, Problem, name_some};
use provost_sandbox::{Command, Error, Mount, Sandbox, Spec};
use serde::{Deserialize, Serialize};

use self::{compiled::Compiled, variables::variables};
use crate::{
    Listing, Manifest, Store, Toolchains,
    disk::io_problem,
    git::file_name,
    history,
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Worker,
    Setup,
    Verifier,
}

/// A folder whose writes stay in the sandbox.
struct Layered {
    to: PathBuf,
    host: Option<PathBuf>,
    usage: CacheUse,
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
}

impl Environment {
    /// Looks at the host and the checkout, and runs `setup` unless its result is in `cache`.
    pub fn prepare(store: &Store, settings: &SandboxSettings, cache: &Path) -> Result<Self, Error> {
        let (base, checkout) = (store.list(&store.base.tree)?, &store.checkout);
        let carry = PathGlobs::new(&settings.carry)
            .map_err(|error| Problem::new("bad_glob", error.to_string(), ""))?;
        let rules = Rules { base: &base, carry, hidden: &store.hidden };
        let untracked = inherit::untracked_roots(checkout)?;
        let ignored = if untracked.is_empty() { Vec::new() } else { inherit::ignored_roots(checkout)? };
        let mut from_checkout = Inheritance::default();
        from_checkout.add(checkout.root(), &untracked, &ignored, &rules);
        let Some(command) = &settings.setup else {
            return Ok(Self::assemble(store, settings, base, from_checkout, None).with_compiled(store, cache));
        };
        from_checkout.folders.clear();
        let bare = Self::assemble(store, settings, base.clone(), from_checkout, None);
        let made = setup::prepared(store, &bare, command, cache)?;
        let mut both = Inheritance::default();
        both.add(&made.root, &made.untracked, &made.ignored, &rules);
        both.add(checkout.root(), &untracked, &ignored, &rules);
        Ok(Self::assemble(store, settings, base, both, Some(made.key)).with_compiled(store, cache))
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

    /// Starts the worker's sandbox on its workspace, which is made first if it does not exist.
    pub fn start_worker(&self, store: &Store) -> Result<Sandbox, Error> {
        store.make_workspace(|dir| self.inheritance.copy_into(dir))?;
        store.launcher.start(&self.spec(
            store,
            &store.workspace(),
            &store.dir.join("overlays"),
            Purpose::Worker,
        )?)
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
        let mut sandbox =
            store.launcher.start(&self.spec(store, &copy, &dir.join("overlays"), purpose)?)?;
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

    fn layered(&self) -> Vec<Layered> {
        let existing = |dir: &Path| dir.is_dir().then(|| dir.to_owned());
        let folders = self
            .inheritance
            .folders
            .iter()
            .map(|(path, dir)| (self.root.join(path), dir.clone(), CacheUse::Installed));
        let targets =
            self.targets.iter().map(|path| (self.root.join(path), self.root.join(path), CacheUse::Compiled));
        let caches = self.toolchains.caches.iter().filter(|cache| self.languages.contains(&cache.language));
        let caches = caches.map(|cache| (cache.dir.clone(), cache.dir.clone(), cache.usage));
        folders
            .chain(targets)
            .chain(caches)
            .map(|(to, host, usage)| Layered { to, host: existing(&host), usage })
            .collect()
    }

    fn spec(&self, store: &Store, copy: &Path, scratch: &Path, purpose: Purpose) -> Result<Spec, Problem> {
        let mut mounts = vec![Mount::Writable { from: copy.into(), to: self.root.clone() }];
        mounts.extend(history::mounts(store));
        mounts.extend_from_slice(&self.toolchains.mounts);
        mounts.extend(self.settings.read.iter().map(Mount::same));
        // A download cache can hold a package that was built from this repository.
        for layered in self
            .layered()
            .into_iter()
            .filter(|it| it.usage != CacheUse::Download || purpose != Purpose::Verifier)
        {
            let compiled = self.compiled.as_ref().and_then(|kept| kept.layer(&layered.name()));
            let layers =
                layered.host.iter().filter_map(|dir| dir.canonicalize().ok()).chain(compiled).collect();
            let (scratch, must_be_writable) =
                (scratch.join(layered.name()), layered.usage != CacheUse::Installed);
            mounts.push(Mount::Overlay { layers, scratch, to: layered.to, must_be_writable });
        }
        mounts.extend(self.mask_installed_copies(&store.dir)?);

        let (mut env, mut files) = (self.manifest.env.clone(), self.toolchains.files.clone());
        if purpose == Purpose::Setup {
            env.remove("UV_NO_SYNC");
        }
        if !self.targets.is_empty() {
            // The wrapper's path is part of cargo's name for all that it builds from the workspace. With one
            // that is this sandbox's alone, nothing built elsewhere can pass as fresh, whatever its time.
            let wrapper = format!("/provost/rustc-{:.16}", Digest::of(copy.as_os_str().as_encoded_bytes()));
            files.push((wrapper.clone(), "#!/bin/sh\nexec \"$@\"\n".into()));
            env.insert("RUSTC_WORKSPACE_WRAPPER".into(), wrapper);
            env.extend((purpose != Purpose::Worker).then(|| ("CARGO_INCREMENTAL".into(), "0".into())));
        }
        Ok(Spec { mounts, env, files, workdir: self.root.clone() })
    }

    /// An installed copy of the project's own Python code would be tested in place of the patch.
    fn mask_installed_copies(&self, run_dir: &Path) -> Result<Vec<Mount>, Problem> {
        let (empty, mut masks, mut seen) = (run_dir.join("empty"), Vec::new(), BTreeSet::new());
        for (host, inside) in self.toolchains.site_dirs.iter().filter(|(_, inside)| seen.insert(inside)) {
            for name in &self.python.names {
                match fs::symlink_metadata(host.join(name)) {
                    Ok(found) if found.is_dir() => masks.push(Mount::Empty { to: inside.join(name) }),
                    Ok(found) if found.is_file() => {
                        fs::write(&empty, "").map_err(io_problem(&empty))?;
                        masks.push(Mount::ReadOnly { from: empty.clone(), to: inside.join(name) });
                    }
                    _ => {}
                }
            }
        }
        Ok(masks)
    }
}

impl Layered {
    fn name(&self) -> String {
        format!("{:.16}", Digest::of(self.to.as_os_str().as_encoded_bytes()))
    }
}
