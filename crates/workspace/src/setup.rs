//! Runs `setup` once on the base, and keeps what it made under the digest of its inputs.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use provost_core::{Artifact, Digest, Problem};
use provost_sandbox::{Command, Error};
use serde::{Deserialize, Serialize};

use crate::{
    Environment, Purpose, Store,
    disk::{io_problem, remove_tree},
    git::file_name,
    inherit::{self, LOCK_FILES},
};

const TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// Files that say what is to be installed. So do lock files, and any file that the command names.
const MANIFESTS: [&str; 12] = [
    ".npmrc",
    "Cargo.toml",
    "Gemfile",
    "Makefile",
    "Pipfile",
    "composer.json",
    "go.mod",
    "package.json",
    "pnpm-workspace.yaml",
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
];

/// The folder in which `setup` ran, and what it left there.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Prepared {
    #[serde(skip)]
    pub(crate) root: PathBuf,
    pub(crate) key: Digest,
    pub(crate) untracked: Vec<String>,
    pub(crate) ignored: Vec<String>,
}

/// `bare` is the environment without any of the checkout's dependency folders.
pub(crate) fn prepared(
    store: &Store,
    bare: &Environment,
    command: &str,
    cache: &Path,
) -> Result<Prepared, Error> {
    let is_input = |path: &str| {
        let name = file_name(path);
        MANIFESTS.contains(&name)
            || LOCK_FILES.contains(&name)
            || path.contains("requirements")
            || command.contains(path)
            || [".whl", ".tgz"].iter().any(|archive| name.ends_with(archive))
    };
    let inputs: Vec<_> = bare.base.iter().filter(|(path, _)| is_input(path)).collect();
    let key = Artifact::json(&(inputs, bare.manifest())).digest();
    let dir = cache.join("setup").join(key.to_string());
    if !dir.exists() {
        let draft = store.scratch_dir()?;
        let made = run(store, bare, command, &draft, key)?;
        fs::write(draft.join("made.json"), Artifact::json(&made).bytes()).map_err(io_problem(&draft))?;
        remove_tree(&draft.join("overlays"));
        // If another run got there first, its folder serves as well.
        let moved = fs::create_dir_all(cache.join("setup")).and_then(|()| fs::rename(&draft, &dir));
        moved.or_else(|error| if dir.exists() { Ok(()) } else { Err(error) }).map_err(io_problem(&dir))?;
    }
    let made = fs::read(dir.join("made.json"))
        .ok()
        .and_then(|bytes| serde_json::from_slice::<Prepared>(&bytes).ok());
    let damaged = || {
        Problem::new(
            "cache_damaged",
            "the cached result of `setup` is damaged",
            format!("delete {}", dir.display()),
        )
    };
    Ok(Prepared { root: dir.join("tree"), ..made.ok_or_else(damaged)? })
}

fn run(store: &Store, bare: &Environment, command: &str, dir: &Path, key: Digest) -> Result<Prepared, Error> {
    let (mut sandbox, index) = bare.start_copy(store, &store.base.tree, dir, Purpose::Setup)?;
    let mut finished = sandbox.run(Command::shell(command, TIMEOUT, MAX_OUTPUT_BYTES))?;
    finished.output.bytes = bare.secrets().scrub(&finished.output.bytes).into_owned();
    drop(sandbox);
    if finished.exit != Some(0) {
        let how = finished.exit.map_or("ran out of time".into(), |code| format!("exited with {code}"));
        let message = format!("the set-up command `{command}` {how}:\n{}", finished.output.tail(2000));
        let hint =
            "it has no network and only this machine's package caches, so run it once in the checkout first";
        return Err(Problem::new("setup_failed", message, hint).into());
    }
    let root = dir.join("tree");
    let git = store.git(Some(&index), Some(&root));
    // A link that it made is not to be followed on the host.
    let is_plain = |path: &String| {
        let place = root.join(path);
        !place.is_symlink() && !place.join("pyvenv.cfg").is_symlink()
    };
    let untracked = inherit::untracked_roots(&git)?.into_iter().filter(is_plain).collect();
    let ignored = inherit::ignored_roots(&git)?;
    Ok(Prepared { root: root.clone(), key, untracked, ignored })
}
