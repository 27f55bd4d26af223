//! What an installer or a `setup` command has left, and how that is kept in the cache.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::Duration,
};

use provost_core::{Artifact, Digest, ErrorCode, Problem};
use provost_sandbox::{Error, Finished};
use serde::{Deserialize, Serialize};

use super::cache::{CacheEntry, INSTALLATIONS};
use crate::{
    Store,
    disk::{io_problem, remove_tree},
    inherit,
};

pub(super) const TIMEOUT: Duration = Duration::from_secs(30 * 60);
pub(super) const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// How much of a failed installer's output is quoted.
const MAX_QUOTED_BYTES: usize = 2000;
/// How often a run looks whether another has finished the installation that both need.
const TURN_POLL: Duration = Duration::from_millis(100);

/// An installation, or else how the installer failed.
pub(super) type Attempt = Result<Installation, String>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Installation {
    /// Holds the copy in which it was made as `tree`, the folder `kept`, the package caches' layers as `overlays` and,
    /// after a `setup` command, its `home`.
    #[serde(skip)]
    pub(super) dir: PathBuf,
    /// Where sandboxes have `kept`.
    pub(super) kept_at: String,
    pub(super) env: BTreeMap<String, String>,
    /// The checkout's folders in whose place it stands.
    pub(super) replaces: Vec<String>,
    /// True if it holds only what the user's own packages lack.
    pub(super) extends: bool,
    pub(super) untracked: Vec<String>,
    pub(super) ignored: Vec<String>,
    /// What a verdict that rests on it should say.
    pub(super) notes: Vec<String>,
    #[serde(skip)]
    pub(super) key: Option<Digest>,
    #[serde(skip)]
    pub(super) _entry: Option<Arc<CacheEntry>>,
}

impl Installation {
    pub(super) fn kept(&self) -> PathBuf {
        self.dir.join("kept")
    }

    pub(super) fn tree(&self) -> PathBuf {
        self.dir.join("tree")
    }

    /// Lists what the installer added to its copy, whose index is `index`.
    pub(super) fn survey(&mut self, store: &Store, index: &Path) -> Result<(), Error> {
        let root = self.tree();
        let git = store.git(Some(index), Some(&root));
        // A link that it made is not to be followed on the host.
        let is_plain =
            |path: &String| !root.join(path).is_symlink() && !root.join(path).join("pyvenv.cfg").is_symlink();
        self.untracked = inherit::untracked_roots(&git)?.into_iter().filter(is_plain).collect();
        self.ignored = inherit::ignored_roots(&git)?;
        for link in ["pyvenv.cfg", "notes", "bin", "lib"]
            .map(|name| self.kept().join(name))
            .iter()
            .filter(|it| it.is_symlink())
        {
            fs::remove_file(link).map_err(io_problem(link))?;
        }
        Ok(())
    }

    /// The installation that `cache` has under `key`, if any.
    pub(super) fn cached(cache: &Path, key: Digest) -> Result<Option<Self>, Problem> {
        let is_there = CacheEntry::place(cache, INSTALLATIONS, key).join("made").exists();
        is_there
            .then(|| Self::load(CacheEntry::open(cache, INSTALLATIONS, key).map_err(io_problem(cache))?, key))
            .transpose()
    }

    /// The installation under `key`, which `make` makes in an empty folder unless this or another run has. It enters
    /// the cache in one step, so a kill leaves nothing half made.
    pub(super) fn made_once(
        store: &Store,
        cache: &Path,
        key: Digest,
        make: impl FnOnce(&Path) -> Result<Attempt, Error>,
    ) -> Result<Attempt, Error> {
        let entry = CacheEntry::open(cache, INSTALLATIONS, key).map_err(io_problem(cache))?;
        let (dir, turn) =
            (entry.dir.join("made"), File::create(entry.dir.join("turn")).map_err(io_problem(cache))?);
        while matches!(turn.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            if store.launcher.is_halted() {
                return Err(Error::Halted);
            }
            thread::sleep(TURN_POLL);
        }
        if !dir.exists() {
            let draft = store.scratch_dir()?;
            let made = match make(&draft)? {
                Ok(made) => made,
                Err(said) => {
                    remove_tree(&draft);
                    return Ok(Err(said));
                }
            };
            fs::write(draft.join("made.json"), Artifact::json(&made).bytes()).map_err(io_problem(&draft))?;
            fs::rename(&draft, &dir).map_err(io_problem(&dir))?;
        }
        Ok(Ok(Self::load(entry, key)?))
    }

    fn load(entry: CacheEntry, key: Digest) -> Result<Self, Problem> {
        let dir = entry.dir.join("made");
        let made = fs::read(dir.join("made.json"))
            .ok()
            .and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        let hint = format!("delete {}", entry.dir.display());
        let made = made
            .ok_or_else(|| Problem::new(ErrorCode::CacheDamaged, "a cached installation is damaged", hint))?;
        Ok(Self { dir, key: Some(key), _entry: Some(Arc::new(entry)), ..made })
    }
}

/// How a command failed, and its last words.
pub(super) fn failure(finished: &Finished) -> String {
    let how = match (finished.exceeded, finished.exit) {
        (Some(cap), _) => format!("was killed, as {cap}"),
        (None, Some(code)) => format!("exited with {code}"),
        (None, None) => "ran out of time".into(),
    };
    format!("{how}:\n{}", provost_ecosystems::without_escapes(&finished.output.tail(MAX_QUOTED_BYTES)))
}
