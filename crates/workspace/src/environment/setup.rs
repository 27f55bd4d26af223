//! Runs `setup` once on the base, and keeps what it made under the digest of its inputs.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use provost_core::{Artifact, Digest, ErrorCode, GitId, Problem, file_name};
use provost_ecosystems::{is_lock_file, is_manifest};
use provost_sandbox::{Command, Error};
use serde::{Deserialize, Serialize};

use crate::{Environment, Purpose, Store, disk::io_problem, inherit};

const TIMEOUT: Duration = Duration::from_secs(30 * 60);
const ASKING_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// Files that say what is to be installed. So do the ecosystems' manifests, lock files, and any file that the command names.
const OTHER_MANIFESTS: [&str; 7] =
    [".npmrc", "Gemfile", "Makefile", "Pipfile", "composer.json", "pnpm-workspace.yaml", "setup.cfg"];

/// The folder in which `setup` ran, and what it left there.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Prepared {
    #[serde(skip)]
    pub(crate) root: PathBuf,
    pub(crate) key: Digest,
    pub(crate) untracked: Vec<String>,
    pub(crate) ignored: Vec<String>,
}

/// Whether what `command` installs can depend on the file `path`.
pub(crate) fn is_input(path: &str, command: &str) -> bool {
    let name = file_name(path);
    OTHER_MANIFESTS.contains(&name)
        || is_manifest(name)
        || is_lock_file(name)
        || path.contains("requirements")
        || command.contains(path)
        || [".whl", ".tgz"].iter().any(|archive| name.ends_with(archive))
}

/// `bare` is the environment without any of the checkout's dependency folders.
pub(crate) fn prepared(
    store: &Store,
    bare: &Environment,
    command: &str,
    cache: &Path,
) -> Result<Prepared, Error> {
    let inputs: Vec<_> = bare.base.iter().filter(|(path, _)| is_input(path, command)).collect();
    let key = Artifact::json(&(inputs, bare.manifest())).digest();
    let dir = cache.join("setup").join(key.to_string());
    if !dir.exists() {
        let draft = store.scratch_dir()?;
        let made = run(store, bare, &store.base.tree, command, &draft, key)?.map_err(|said| {
            let hint = "it has this machine's package caches and only the hosts in `allow_hosts` under [sandbox], so \
                        name its registry there, or run it once in the checkout first";
            Problem::new(ErrorCode::SetupFailed, format!("the set-up command `{command}` {said}"), hint)
        })?;
        fs::write(draft.join("made.json"), Artifact::json(&made).bytes()).map_err(io_problem(&draft))?;
        bare.drop_caches(&draft);
        bare.drop_private(store, &draft)?;
        // If another run got there first, its folder serves as well.
        let moved = fs::create_dir_all(cache.join("setup")).and_then(|()| fs::rename(&draft, &dir));
        moved.or_else(|error| if dir.exists() { Ok(()) } else { Err(error) }).map_err(io_problem(&dir))?;
    }
    let made = fs::read(dir.join("made.json"))
        .ok()
        .and_then(|bytes| serde_json::from_slice::<Prepared>(&bytes).ok());
    let damaged = || {
        Problem::new(
            ErrorCode::CacheDamaged,
            "the cached result of `setup` is damaged",
            format!("delete {}", dir.display()),
        )
    };
    Ok(Prepared { root: dir.join("tree"), ..made.ok_or_else(damaged)? })
}

/// Runs `command` on a copy of `tree` under `dir`. The inner error tells how it failed.
pub(crate) fn run(
    store: &Store,
    bare: &Environment,
    tree: &GitId,
    command: &str,
    dir: &Path,
    key: Digest,
) -> Result<Result<Prepared, String>, Error> {
    let (mut sandbox, index) = bare.start_copy(store, tree, dir, Purpose::Setup)?;
    let mut finished = sandbox.run(Command::shell(command, TIMEOUT, MAX_OUTPUT_BYTES))?;
    finished.output.bytes = bare.secrets().scrub(&finished.output.bytes).into_owned();
    let has_failed = finished.exit.is_some_and(|code| code != 0) && finished.exceeded.is_none();
    if let Some(prefix) = bare.asking_prefix().filter(|_| has_failed && *tree == store.base.tree) {
        // The caches were not enough. This try is refused, and so shows which hosts it would need.
        let mut again = Command::shell(command, ASKING_TIMEOUT, 0);
        again.argv.splice(0..0, prefix);
        sandbox.run(again)?;
    }
    drop(sandbox);
    if finished.exit != Some(0) {
        let how = match (finished.exceeded, finished.exit) {
            (Some(cap), _) => format!("was killed, as {cap}"),
            (None, Some(code)) => format!("exited with {code}"),
            (None, None) => "ran out of time".into(),
        };
        return Ok(Err(format!("{how}:\n{}", finished.output.tail(2000))));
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
    Ok(Ok(Prepared { root: root.clone(), key, untracked, ignored }))
}
