//! The mounts, variables and files of a sandbox around a copy, for each purpose.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use provost_broker::Broker;
use provost_core::{Digest, Problem};
use provost_ecosystems::{CacheUse, Toolchains, cache_only_variables, editing_variables, is_venv, names_in};
use provost_sandbox::{Error, Fallback, HOME, Mount, Network, Spec};

use super::{Purpose, Sandboxes, variables};
use crate::{Store, disk::io_problem, store::history};

/// A folder whose writes stay in the sandbox.
pub(super) struct Layered {
    pub(super) to: PathBuf,
    pub(super) host: Option<PathBuf>,
    pub(super) usage: CacheUse,
}

impl Sandboxes {
    /// A sandbox for a tool server. It sees the workspace, which is made first if it does not exist, and can
    /// change nothing but caches of its own that end with `store`.
    pub fn tool_spec(&self, store: &Store) -> Result<Spec, Error> {
        store.make_workspace(&self.inheritance)?;
        let mut spec = self.spec(store, &store.workspace(), &store.scratch_dir()?, Purpose::Tool)?;
        for mount in spec.mounts.iter_mut().filter(|mount| mount.to().starts_with(&self.root)) {
            let (from, to) = match &*mount {
                Mount::Writable { from, to } => (from.clone(), to.clone()),
                Mount::Overlay { layers, to, .. } if !layers.is_empty() => (layers[0].clone(), to.clone()),
                _ => continue,
            };
            // A mount needs a place, which cannot be made inside a sandbox that may not write.
            let place = store.workspace().join(to.strip_prefix(&self.root).unwrap_or(&to));
            let parent = place.parent().and_then(|parent| parent.canonicalize().ok());
            if parent
                .zip(store.workspace().canonicalize().ok())
                .is_some_and(|(real, all)| real.starts_with(all))
            {
                let _ = fs::create_dir(place);
            }
            *mount = Mount::ReadOnly { from, to };
        }
        Ok(spec)
    }

    /// Gives `spec` a network, if there is one, and lets its package managers use it.
    pub fn connect(&self, spec: &mut Spec, network: Option<Arc<dyn Network>>) {
        if is_open(&network) {
            variables::go_online(&mut spec.env, &self.toolchains);
            spec.env.extend(self.settings.env.clone());
        }
        spec.network = network;
        self.toolchains.add_certificates(spec);
    }

    /// What goes before a command to have it try the network, if set-up has one that allows no host.
    pub(super) fn asking_prefix(&self) -> Option<Vec<String>> {
        self.network.as_ref().filter(|network| !network.allows_any_host())?;
        let (offline, mut online) = (self.variables(), self.variables());
        variables::go_online(&mut online, &self.toolchains);
        online.extend(self.settings.env.clone());
        let unset = offline.keys().filter(|name| !online.contains_key(*name)).map(|name| format!("-u{name}"));
        let changed = online.iter().filter(|(name, value)| offline.get(*name) != Some(value));
        Some(
            ["env".into()]
                .into_iter()
                .chain(unset)
                .chain(changed.map(|(name, value)| format!("{name}={value}")))
                .collect(),
        )
    }

    pub(super) fn layered(&self) -> Vec<Layered> {
        let existing = |dir: &Path| dir.is_dir().then(|| dir.to_owned());
        let folders = self
            .inheritance
            .folders
            .iter()
            .map(|(path, dir)| (self.root.join(path), dir.clone(), CacheUse::Installed));
        let targets =
            self.targets.iter().map(|path| (self.root.join(path), self.root.join(path), CacheUse::Compiled));
        let caches = self.toolchains.caches.iter().filter(|cache| self.languages.contains(cache.language));
        let caches = caches.map(|cache| {
            let is_ignored =
                cache.usage == CacheUse::Installed && self.ignores_caches_of == Some(cache.language);
            Layered {
                to: cache.dir.clone(),
                host: existing(&cache.dir).filter(|_| !is_ignored),
                usage: cache.usage,
            }
        });
        let in_copy =
            folders.chain(targets).map(|(to, host, usage)| Layered { to, host: existing(&host), usage });
        in_copy.chain(caches).collect()
    }

    pub(super) fn spec(
        &self,
        store: &Store,
        copy: &Path,
        scratch: &Path,
        purpose: Purpose,
    ) -> Result<Spec, Problem> {
        let mut mounts = vec![Mount::Writable { from: copy.into(), to: self.root.clone() }];
        if purpose != Purpose::Inspection {
            mounts.extend(history::mounts(store));
        }
        mounts.extend(self.toolchain_mounts(&self.toolchains));
        let is_shown = |layered: &Layered| match layered.usage {
            CacheUse::Installed => true,
            // A download cache can hold a package that was built from this repository.
            CacheUse::Download => !matches!(purpose, Purpose::Verifier | Purpose::Inspection),
            CacheUse::Compiled => !matches!(purpose, Purpose::Tool | Purpose::Inspection),
        };
        let writes_dependencies = !matches!(purpose, Purpose::Tool | Purpose::Inspection);
        let for_dependencies = if writes_dependencies { Fallback::Copy } else { Fallback::ReadOnly };
        for layered in self.layered().into_iter().filter(is_shown) {
            let fallback = match layered.usage {
                CacheUse::Installed if layered.to.starts_with(&self.root) => for_dependencies,
                CacheUse::Installed if purpose != Purpose::Setup || !is_open(&self.network) => {
                    Fallback::ReadOnly
                }
                CacheUse::Installed if self.layers(&layered).len() > usize::from(layered.host.is_some()) => {
                    Fallback::ReadOnly
                }
                CacheUse::Installed | CacheUse::Compiled | CacheUse::Download => Fallback::Empty,
            };
            let (layers, scratch) = (self.layers(&layered), scratch.join(layered.name()));
            mounts.push(Mount::Overlay { layers, scratch, to: layered.to, fallback });
        }
        let parts =
            self.installations.iter().flat_map(|it| [(it.kept(), &*it.kept_at), (it.dir.join("home"), HOME)]);
        for (dir, to) in parts.filter(|(dir, _)| !names_in(dir).is_empty()) {
            let fallback = if to == HOME { Fallback::Copy } else { for_dependencies };
            let scratch = scratch.join(format!("{:.16}", Digest::of(dir.as_os_str().as_encoded_bytes())));
            mounts.push(Mount::Overlay { layers: vec![dir], scratch, to: to.into(), fallback });
        }
        mounts.extend(self.mask_installed_copies(&store.dir)?);

        let (mut env, mut files) = (self.variables_for(purpose, &mounts), self.toolchains.files.clone());
        let has_own_identity = self.installations.iter().any(|it| it.dir.join("home/.gitconfig").exists());
        if matches!(purpose, Purpose::Worker | Purpose::Verifier) && !has_own_identity {
            // Tests commit in repositories of their own, and count on the identity that a developer has.
            files.push((format!("{HOME}/.gitconfig"), history::IDENTITY.into()));
        }
        if !self.targets.is_empty() {
            // The wrapper's path is part of cargo's name for all that it builds from the workspace. With one
            // that is this sandbox's alone, nothing built elsewhere can pass as fresh, whatever its time.
            let wrapper = format!("/provost/rustc-{:.16}", Digest::of(copy.as_os_str().as_encoded_bytes()));
            files.push((wrapper.clone(), "#!/bin/sh\nexec \"$@\"\n".into()));
            env.insert("RUSTC_WORKSPACE_WRAPPER".into(), wrapper);
            env.extend((purpose != Purpose::Worker).then(|| ("CARGO_INCREMENTAL".into(), "0".into())));
        }
        Ok(Spec {
            root: self.root_fs(),
            mounts,
            env,
            files,
            workdir: self.root.clone(),
            network: None,
            caps: self.settings.caps.clone(),
        })
    }

    /// The variables of a sandbox that has `mounts`. Those that the settings name are never taken out.
    fn variables_for(&self, purpose: Purpose, mounts: &[Mount]) -> BTreeMap<String, String> {
        let kept = self.installations.iter().map(|made| made.kept());
        let has_venv = self.inheritance.folders.values().cloned().chain(kept).any(|dir| is_venv(&dir));
        let dropped: Vec<&str> = match purpose {
            Purpose::Setup => vec!["UV_NO_SYNC"],
            Purpose::Worker if !has_venv => vec!["UV_NO_SYNC"],
            Purpose::Verifier => {
                editing_variables().chain(cache_only_variables()).map(|(name, _)| name).collect()
            }
            Purpose::Worker | Purpose::Tool | Purpose::Inspection => Vec::new(),
        };
        // A program could not write to a cache that is not mounted. Without the variable, it makes one in the home folder.
        let is_absent_cache = |dir: &Path| {
            self.toolchains.caches.iter().any(|it| it.dir == dir) && mounts.iter().all(|it| it.to() != dir)
        };
        let mut env = self.variables();
        env.retain(|name, value| {
            self.settings.env.contains_key(name)
                || !(dropped.contains(&name.as_str()) || is_absent_cache(Path::new(value)))
        });
        if matches!(purpose, Purpose::Worker | Purpose::Verifier) {
            let for_services = self.settings.services.iter().flat_map(|service| service.env.clone());
            env.extend(for_services.filter(|(name, _)| !self.settings.env.contains_key(name)));
        }
        env
    }

    /// A sandbox for a package manager that has a network. It has the machine's toolchains, none of the repository's
    /// variables, and of its files only a folder of manifests, if that is given. With the folder come a place for what is
    /// written to the caches, and whether the caches of installed packages start as they are or empty.
    pub(super) fn download_spec(&self, project: Option<(&Path, &Path, bool)>) -> Spec {
        let mut spec = Spec {
            root: self.root_fs(),
            mounts: self.toolchain_mounts(&self.machine).collect(),
            env: variables::variables(&self.settings, &self.machine, &[]),
            files: self.machine.files.clone(),
            workdir: "/tmp".into(),
            network: None,
            caps: self.settings.caps.clone(),
        };
        variables::go_online(&mut spec.env, &self.machine);
        for layered in self.layered().into_iter().filter(|it| !it.to.starts_with(&self.root)) {
            let Some((_, scratch, is_filled)) = project.filter(|_| layered.usage != CacheUse::Compiled)
            else {
                spec.mounts.push(Mount::Empty { to: layered.to });
                continue;
            };
            // An installation that is cached must hold all that it needs, since the user's cache may be cleaned.
            let layers = if is_filled || layered.usage == CacheUse::Download {
                self.layers(&layered)
            } else {
                Vec::new()
            };
            let scratch = scratch.join(layered.name());
            spec.mounts.push(Mount::Overlay { layers, scratch, to: layered.to, fallback: Fallback::Empty });
        }
        if let Some((manifests, ..)) = project {
            spec.mounts.push(Mount::Writable { from: manifests.into(), to: self.root.clone() });
            spec.workdir.clone_from(&self.root);
        }
        spec
    }

    pub(super) fn connect_downloads(&self, spec: &mut Spec, broker: &Broker) {
        spec.network = Some(broker.network(None));
        self.machine.add_certificates(spec);
    }

    fn toolchain_mounts(&self, toolchains: &Toolchains) -> impl Iterator<Item = Mount> {
        let for_builds = toolchains.build_mounts.iter().filter(|it| !it.to().starts_with(&self.root));
        toolchains.mounts.iter().chain(for_builds).cloned().chain(self.settings.read.iter().map(Mount::same))
    }

    /// What lies beneath a sandbox's own writes to a folder, lowest first.
    fn layers(&self, layered: &Layered) -> Vec<PathBuf> {
        let is_cache = !layered.to.starts_with(&self.root) && layered.usage == CacheUse::Installed;
        let fetched =
            self.installations.iter().map(|it| it.dir.join("overlays").join(layered.name()).join("upper"));
        let fetched = fetched.filter(|upper| is_cache && !names_in(upper).is_empty());
        let compiled = self.compiled.as_ref().and_then(|kept| kept.layer(&layered.name()));
        layered.host.iter().filter_map(|dir| dir.canonicalize().ok()).chain(fetched).chain(compiled).collect()
    }

    /// An installed copy of the project's own Python code would be tested in place of the patch.
    fn mask_installed_copies(&self, run_dir: &Path) -> Result<Vec<Mount>, Problem> {
        let (mut masks, mut seen) = (Vec::new(), BTreeSet::new());
        for (host, inside) in self.toolchains.site_dirs.iter().filter(|(_, inside)| seen.insert(inside)) {
            for name in &self.python.names {
                let from = match fs::symlink_metadata(host.join(name)) {
                    Ok(found) if found.is_dir() => masking_package(run_dir)?,
                    Ok(found) if found.is_file() => masking_package(run_dir)?.join("__init__.py"),
                    _ => continue,
                };
                masks.push(Mount::ReadOnly { from, to: inside.join(name) });
            }
        }
        Ok(masks)
    }
}

/// A package that imports as if it were absent, which an empty folder or file would not.
fn masking_package(run_dir: &Path) -> Result<PathBuf, Problem> {
    let package = run_dir.join("masked");
    if !package.exists() {
        // Another thread may be here too, so the folder appears whole. The first to rename it wins.
        let draft = tempfile::tempdir_in(run_dir).map_err(io_problem(run_dir))?;
        fs::write(draft.path().join("__init__.py"), include_str!("masked.py"))
            .map_err(io_problem(run_dir))?;
        fs::rename(draft.path(), &package)
            .or_else(|error| if package.exists() { Ok(()) } else { Err(error) })
            .map_err(io_problem(&package))?;
    }
    Ok(package)
}

pub(super) fn is_open(network: &Option<Arc<dyn Network>>) -> bool {
    network.as_ref().is_some_and(|network| network.allows_any_host())
}

impl Layered {
    pub(super) fn name(&self) -> String {
        format!("{:.16}", Digest::of(self.to.as_os_str().as_encoded_bytes()))
    }
}
