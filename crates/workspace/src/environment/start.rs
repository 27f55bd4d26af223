//! Starts the sandboxes of an environment, and keeps what is worth keeping when they have ended.

use std::{
    fs,
    path::{Path, PathBuf},
};

use provost_core::{ErrorCode, GitId, Problem, file_name};
use provost_ecosystems::{CacheUse, names_in};
use provost_sandbox::{Command, Error, Sandbox, Spec};

use super::{Extras, Purpose, Sandboxes, installation::TIMEOUT, services, specs::is_open};
use crate::{
    Store,
    disk::{io_problem, remove_tree},
};

/// Where the wheels in pip's cache are linked under their names.
const CACHED_WHEELS: &str = "/provost/wheels";

impl Sandboxes {
    /// Makes the worker's workspace ahead of its first use.
    pub fn prepare_workspace(&self, store: &Store) {
        store.prepare_workspace(&self.inheritance);
    }

    /// Starts the worker's sandbox on its workspace, which is made first if it does not exist.
    pub fn start_worker(&self, store: &Store, extras: Extras) -> Result<Sandbox, Error> {
        store.make_workspace(&self.inheritance)?;
        let mut spec = self.spec(store, &store.workspace(), &store.dir.join("overlays"), Purpose::Worker)?;
        self.connect(&mut spec, extras.network);
        spec.mounts.extend(extras.mounts);
        spec.env.extend(extras.env);
        spec.files.extend(extras.files);
        let mut sandbox = self.start(store, spec, Purpose::Worker)?;
        // If this fails, the worker meets the same failure when it runs the tests.
        self.refresh(&mut sandbox)?;
        let hint = "mend it under [[sandbox.service]]; `provost setup` tries it";
        self.start_services(&mut sandbox)?.map_err(|why| Problem::new(ErrorCode::SetupFailed, why, hint))?;
        Ok(sandbox)
    }

    /// Renews, from the tree in `sandbox`, what its dependency folders hold of the repository's own files. False if one of
    /// the project's install scripts failed, which may have left what it wrote for the base.
    pub fn refresh(&self, sandbox: &mut Sandbox) -> Result<bool, Error> {
        let script = format!("{}\ntest -z \"$failed\"", self.refresh);
        Ok(self.refresh.is_empty() || sandbox.run(Command::shell(&script, TIMEOUT, 0))?.exit == Some(0))
    }

    /// Starts each service afresh in `sandbox`, and waits until it is ready. The inner error tells of one that is not.
    pub fn start_services(&self, sandbox: &mut Sandbox) -> Result<Result<(), String>, Error> {
        services::start(&self.settings.services, sandbox)
    }

    /// Makes a new copy of `tree` under `dir`, and gives the sandbox for it and the copy's index.
    pub(super) fn copy_spec(
        &self,
        store: &Store,
        tree: &GitId,
        dir: &Path,
        purpose: Purpose,
    ) -> Result<(Spec, PathBuf), Error> {
        let copy = dir.join("tree");
        self.inheritance.copy_into(&copy)?;
        let index = store.check_out(tree, &copy)?;
        let mut spec = self.spec(store, &copy, &dir.join("overlays"), purpose)?;
        self.connect(&mut spec, self.network.clone().filter(|_| purpose == Purpose::Setup));
        Ok((spec, index))
    }

    /// Starts a fresh sandbox for checks, on a new copy of `tree` under `dir`.
    pub fn start_verifier(&self, store: &Store, tree: &GitId, dir: &Path) -> Result<Sandbox, Error> {
        let mut sandbox =
            self.start(store, self.copy_spec(store, tree, dir, Purpose::Verifier)?.0, Purpose::Verifier)?;
        self.clean(&mut sandbox)?;
        Ok(sandbox)
    }

    /// Removes from the inherited folders all that was built from the repository.
    pub(super) fn clean(&self, sandbox: &mut Sandbox) -> Result<(), Error> {
        let packages = self.inheritance.folders.keys().filter(|path| file_name(path) == "node_modules");
        let folders: Vec<&str> = packages.chain(&self.targets).map(String::as_str).collect();
        if !folders.is_empty() {
            let script = ["bash", "-O", "extglob", "-c", include_str!("clean.sh"), "clean"];
            let cleaned = sandbox.run(Command::program([&script[..], &folders].concat()))?;
            if cleaned.exit != Some(0) {
                let message = format!(
                    "earlier build output could not be kept from the verifier: {}",
                    cleaned.stderr.trim()
                );
                return Err(Problem::new(
                    ErrorCode::StaleBuild,
                    message,
                    "remove it from the checkout, as its owner if that is not you",
                )
                .into());
            }
        }
        Ok(())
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

    /// Removes from a finished copy under `dir` what it wrote to caches, apart from the packages that code needs to run.
    pub(super) fn drop_caches(&self, dir: &Path) {
        for layered in self.layered().iter().filter(|layered| layered.usage != CacheUse::Installed) {
            remove_tree(&dir.join("overlays").join(layered.name()));
        }
    }

    /// Removes from a finished copy of the base under `dir` the files that may hold secrets, and that later copies
    /// get from elsewhere: those that git filters, and the carried ones that are unchanged.
    pub(super) fn drop_private(&self, store: &Store, dir: &Path) -> Result<(), Error> {
        let tree = dir.join("tree").canonicalize().map_err(io_problem(dir))?;
        // A link that was made in the copy is not to be followed on the host.
        let is_plain = |copy: &Path| copy.canonicalize().is_ok_and(|real| real == copy && real.is_file());
        let carried = self.inheritance.files.iter().map(|(path, original)| (tree.join(path), original));
        let unchanged = carried
            .filter(|(copy, original)| is_plain(copy) && fs::read(copy).ok() == fs::read(original).ok());
        let filtered = store
            .attributes()
            .filtered(&store.base.tree, "")?
            .into_iter()
            .map(|file| tree.join(file.as_path()));
        for copy in filtered.filter(|copy| is_plain(copy)).chain(unchanged.map(|(copy, _)| copy)) {
            // One in a folder that `setup` made read-only stays until the cache is pruned.
            let _ = fs::remove_file(copy);
        }
        Ok(())
    }

    pub(super) fn start(&self, store: &Store, mut spec: Spec, purpose: Purpose) -> Result<Sandbox, Error> {
        let installs_offline =
            !is_open(&spec.network) && purpose != Purpose::Verifier && self.languages.contains("python");
        let has_wheels = |cache: &String| {
            names_in(Path::new(cache)).iter().any(|name| name.starts_with("http") || name == "wheels")
        };
        let Some(cache) =
            spec.env.get("PIP_CACHE_DIR").cloned().filter(|cache| installs_offline && has_wheels(cache))
        else {
            return store.launcher.start(&spec);
        };
        let links = spec.env.entry("PIP_FIND_LINKS".into()).or_default();
        *links = format!("{links} {CACHED_WHEELS}").trim().into();
        let mut sandbox = store.launcher.start(&spec)?;
        // If this fails, pip names what it cannot find.
        sandbox.run(Command::program([
            "python3",
            "-I",
            "-S",
            "-c",
            include_str!("cached_wheels.py"),
            &cache,
            CACHED_WHEELS,
        ]))?;
        Ok(sandbox)
    }
}
