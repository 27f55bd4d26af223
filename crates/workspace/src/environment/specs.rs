//! The mounts, variables and files of a sandbox around a copy, for each purpose.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use provost_core::{Digest, Problem};
use provost_ecosystems::{CacheUse, is_venv, names_in};
use provost_sandbox::{Error, Mount, Network, RootFs, Spec};

use super::{Environment, Purpose, variables};
use crate::{Store, disk::io_problem, environment::dependencies::PYTHON_PACKAGES, store::history};

/// A folder whose writes stay in the sandbox.
pub(super) struct Layered {
    pub(super) to: PathBuf,
    pub(super) host: Option<PathBuf>,
    pub(super) usage: CacheUse,
}

impl Environment {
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
            variables::go_online(&mut spec.env, &self.settings, &self.toolchains);
        }
        spec.network = network;
        self.toolchains.add_certificates(spec);
    }

    /// What goes before a command to have it try the network, if set-up has one that allows no host.
    pub(crate) fn asking_prefix(&self) -> Option<Vec<String>> {
        self.network.as_ref().filter(|network| !network.allows_any_host())?;
        let (offline, mut online) = (&self.manifest.env, self.manifest.env.clone());
        variables::go_online(&mut online, &self.settings, &self.toolchains);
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
        let caches = caches.map(|cache| (cache.dir.clone(), cache.dir.clone(), cache.usage));
        folders
            .chain(targets)
            .chain(caches)
            .map(|(to, host, usage)| Layered { to, host: existing(&host), usage })
            .collect()
    }

    pub(super) fn spec(
        &self,
        store: &Store,
        copy: &Path,
        scratch: &Path,
        purpose: Purpose,
    ) -> Result<Spec, Problem> {
        let mut mounts = vec![Mount::Writable { from: copy.into(), to: self.root.clone() }];
        mounts.extend(history::mounts(store));
        mounts.extend_from_slice(&self.toolchains.mounts);
        mounts.extend(
            self.toolchains.build_mounts.iter().filter(|it| !it.to().starts_with(&self.root)).cloned(),
        );
        mounts.extend(self.settings.read.iter().map(Mount::same));
        // A download cache can hold a package that was built from this repository.
        for layered in self
            .layered()
            .into_iter()
            .filter(|it| it.usage != CacheUse::Download || purpose != Purpose::Verifier)
            .filter(|it| it.usage != CacheUse::Compiled || purpose != Purpose::Tool)
        {
            let compiled = self.compiled.as_ref().and_then(|kept| kept.layer(&layered.name()));
            let is_cache = !layered.to.starts_with(&self.root);
            let fetched = self.fetched.as_ref().map(|overlays| overlays.join(layered.name()).join("upper"));
            let fetched = fetched.filter(|upper| {
                is_cache && layered.usage == CacheUse::Installed && !names_in(upper).is_empty()
            });
            let on_host = layered.host.iter().filter_map(|dir| dir.canonicalize().ok());
            let layers = on_host.chain(fetched).chain(compiled).collect();
            let will_fetch = is_cache && purpose == Purpose::Setup && is_open(&self.network);
            let (scratch, must_be_writable) =
                (scratch.join(layered.name()), layered.usage != CacheUse::Installed || will_fetch);
            mounts.push(Mount::Overlay { layers, scratch, to: layered.to, must_be_writable });
        }
        mounts.extend(self.mask_installed_copies(&store.dir)?);

        let (mut env, mut files) = (self.manifest.env.clone(), self.toolchains.files.clone());
        let has_venv = self.inheritance.folders.values().any(|dir| is_venv(dir));
        if purpose == Purpose::Setup || (purpose == Purpose::Worker && !has_venv) {
            env.retain(|name, _| name != "UV_NO_SYNC" || self.settings.env.contains_key(name));
        } else if self.python_packages.is_some() {
            env.insert("UV_NO_SYNC".into(), "1".into());
        }
        if let Some(from) = self.python_packages.clone() {
            fs::create_dir_all(&from).map_err(io_problem(&from))?;
            let to = PYTHON_PACKAGES.into();
            mounts.push(if purpose == Purpose::Setup {
                Mount::Writable { from, to }
            } else {
                Mount::ReadOnly { from, to }
            });
            // The project's own folders stay ahead of any installed copy of it.
            let search_path = env.entry("PYTHONPATH".into()).or_default();
            *search_path = format!("{search_path}:{PYTHON_PACKAGES}").trim_start_matches(':').into();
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
            root: RootFs::default(),
            mounts,
            env,
            files,
            workdir: self.root.clone(),
            network: None,
            caps: self.settings.caps.clone(),
        })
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

pub(super) fn is_open(network: &Option<Arc<dyn Network>>) -> bool {
    network.as_ref().is_some_and(|network| network.allows_any_host())
}

impl Layered {
    pub(super) fn name(&self) -> String {
        format!("{:.16}", Digest::of(self.to.as_os_str().as_encoded_bytes()))
    }
}
