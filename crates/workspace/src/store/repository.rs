//! What a run keeps of the repository that it started in, so that nothing done to the checkout can strand it.
//!
//! The history that its base reaches is packed apart from all else in the checkout, such as stashes and other
//! branches, and is the only history that a sandbox is given.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::{MetadataExt, symlink},
    path::{Path, PathBuf},
    time::SystemTime,
};

use provost_core::{ErrorCode, GitId, Problem};
use provost_ecosystems::names_in;
use serde::{Deserialize, Serialize};

use crate::{
    Checkout, Host, Shipment, Store,
    checkout::history_cache,
    disk::{io_problem, link_all},
    git::{Git, lossy},
    store::submodules,
};

/// The names under which a run keeps the attributes that are the checkout's own, and the user's own.
pub(crate) const OWN_ATTRIBUTES: [&str; 2] = ["info-attributes", "user-attributes"];

/// The folder `repository` in a run's folder.
pub struct Repository {
    dir: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Facts {
    shipment: Shipment,
    /// The identity of the checkout's root folder.
    folder: Option<FolderId>,
}

/// What a folder keeps when it is renamed, and no other ever has.
#[derive(PartialEq, Serialize, Deserialize)]
struct FolderId(u64, SystemTime);

impl FolderId {
    fn of(folder: &Path) -> Option<Self> {
        let found = folder.symlink_metadata().ok()?;
        Some(Self(found.ino(), found.created().ok()?))
    }
}

impl Repository {
    pub fn of(run_dir: &Path) -> Self {
        Self { dir: run_dir.join("repository") }
    }

    /// Takes from `checkout` the history of `commit`, and gives the run's store all that it lacks of `trees` and of
    /// the trees that it has. Does nothing the second time.
    pub(crate) fn take(
        &self,
        checkout: &Checkout,
        commit: &GitId,
        trees: &[&GitId],
        cache: &Path,
    ) -> Result<(), Problem> {
        let (run_dir, store) = (self.run_dir(), Store::objects_in(self.run_dir()));
        if !store.exists() {
            let hint = "`provost diff` and `provost apply` still have its patch";
            return Err(Problem::new(
                ErrorCode::ContentRemoved,
                "the run's git objects have been removed",
                hint,
            ));
        }
        let _ =
            symlink(format!("../../repository/{}", OWN_ATTRIBUTES[0]), run_dir.join("store/info/attributes"));
        if self.dir.exists() {
            return Ok(());
        }
        let scratch = tempfile::tempdir_in(run_dir).map_err(io_problem(run_dir))?;
        let (draft, checkout) = (Self::of(scratch.path()), checkout.clone().also_reading([store.clone()]));
        history_cache::link(&checkout, commit, cache, &draft.objects())?;
        let shipment = checkout.shipment(commit)?;
        let tags: String = shipment.tag_ids().map(|id| format!("{id}\n")).collect();
        if !tags.is_empty() {
            checkout.pack_into(&draft.objects(), &[], &tags)?;
        }
        let own_tree = checkout.tree_of(commit)?;
        let trees: BTreeSet<&GitId> =
            trees.iter().copied().filter(|id| *id != commit).chain([&own_tree]).collect();
        let mut wanted: BTreeSet<String> =
            trees.iter().filter(|it| ***it != own_tree).map(|it| it.to_string()).collect();
        if names_in(&store).iter().any(|name| name != "info") {
            wanted.extend(checkout.objects_in(&store)?);
        }
        if !wanted.is_empty() {
            checkout.keep_in(&store, &Vec::from_iter(wanted), commit)?;
        }
        for tree in trees {
            draft.take_submodules(&checkout, tree, cache)?;
        }
        let facts = serde_json::to_vec(&Facts { shipment, folder: FolderId::of(checkout.root()) });
        let finish = || {
            fs::write(draft.dir.join("facts.json"), facts?)?;
            fs::File::open(draft.dir.join("facts.json"))?.sync_all()?;
            for (name, text) in own_attributes(&checkout) {
                fs::write(draft.dir.join(name), text)?;
            }
            fs::create_dir_all(draft.submodule_objects())?;
            // Another process that reads the run may have been quicker.
            fs::rename(&draft.dir, &self.dir).or_else(|error| self.dir.exists().then_some(()).ok_or(error))
        };
        finish().map_err(io_problem(&self.dir))
    }

    /// Takes the history of each submodule of `tree` whose commit the checkout has.
    pub(crate) fn take_submodules(
        &self,
        checkout: &Checkout,
        tree: &GitId,
        cache: &Path,
    ) -> Result<(), Problem> {
        let dirs = submodules::object_dirs(checkout);
        if dirs.is_empty() {
            return Ok(());
        }
        let scratch = tempfile::tempdir_in(self.run_dir()).map_err(io_problem(&self.dir))?;
        let all = submodules::as_one_repository(checkout, dirs, scratch.path())?;
        for commit in submodules::commits(&checkout.list(tree)?, &all) {
            history_cache::link(&all, &commit, cache, &self.submodule_objects())?;
        }
        Ok(())
    }

    /// `checkout`, reading the run's objects too.
    pub fn lend_to(&self, checkout: Checkout) -> Checkout {
        checkout.also_reading([Store::objects_in(self.run_dir()), self.objects(), self.submodule_objects()])
    }

    /// Gives this run all that `other` has, if it has anything.
    pub(crate) fn share(&self, other: &Self) -> Result<(), Problem> {
        if self.dir.exists() || !other.dir.exists() {
            return Ok(());
        }
        let share = || {
            let draft = tempfile::tempdir_in(self.run_dir())?;
            link_all(&other.dir, draft.path()).and_then(|()| fs::rename(&draft, &self.dir))
        };
        share().map_err(io_problem(&self.dir))
    }

    /// The checkout that the run started in, which was at `place`. If it has been renamed, it is found beside that
    /// place or around `cwd`.
    pub fn checkout(&self, place: &Path, cwd: &Path, host: &Host) -> Option<Checkout> {
        let at = |root: &Path| Checkout::discover(root, host).ok().filter(|found| found.root() == root);
        at(&place.canonicalize().unwrap_or(place.into())).or_else(|| {
            let beside = place.parent().and_then(|parent| fs::read_dir(parent).ok()).into_iter().flatten();
            let mut roots =
                cwd.ancestors().map(PathBuf::from).chain(beside.flatten().map(|entry| entry.path()));
            let folder = self.facts().ok()?.folder?;
            at(&roots.find(|root| FolderId::of(root).as_ref() == Some(&folder))?.canonicalize().ok()?)
        })
    }

    /// Whether the run started in the folder that is now called `root`.
    pub fn started_in(&self, root: &Path) -> bool {
        self.facts().is_ok_and(|facts| facts.folder.is_some() && facts.folder == FolderId::of(root))
    }

    /// Whether `checkout` has the run's `base`, or one of the commits before it.
    pub fn is_of(&self, checkout: &Checkout, base: &GitId) -> bool {
        let first = self.lend_to(checkout.clone()).run(&["rev-list", "--max-parents=0", base.as_str()], b"");
        let first = lossy(&first.unwrap_or_default());
        first.lines().chain([base.as_str()]).any(|commit| checkout.resolve(commit).is_ok())
    }

    /// A repository to use once the checkout is gone, with its remotes and none of its untracked files.
    pub fn stand_in(&self, host: &Host) -> Result<Option<Checkout>, Problem> {
        if !self.dir.exists() {
            return Ok(None);
        }
        let dir = self.run_dir().join("stand-in");
        if !dir.exists() {
            let draft = tempfile::tempdir_in(self.run_dir()).map_err(io_problem(&dir))?;
            let (mut shipment, packs) = (self.facts()?.shipment, self.objects().join("pack"));
            shipment.packs = names_in(&packs).into_iter().filter(|name| name.ends_with(".pack")).collect();
            shipment.unload(draft.path(), host, |name, _| Ok(packs.join(name)))?;
            fs::rename(&draft, &dir)
                .or_else(|error| dir.exists().then_some(()).ok_or(error))
                .map_err(io_problem(&dir))?;
        }
        Checkout::discover(&dir, host).map(Some)
    }

    /// The commit whose history this is.
    pub(crate) fn commit(&self) -> Result<GitId, Problem> {
        Ok(self.facts()?.shipment.commit)
    }

    /// The tags of the history, as lines of `packed-refs`, and the commits at which it is cut off.
    pub(crate) fn tags_and_shallow(&self) -> Result<(String, String), Problem> {
        self.facts().map(|facts| (facts.shipment.tags, facts.shipment.shallow))
    }

    fn facts(&self) -> Result<Facts, Problem> {
        let file = self.dir.join("facts.json");
        fs::read(&file).and_then(|text| Ok(serde_json::from_slice(&text)?)).map_err(io_problem(&file))
    }

    /// One of the attributes files in [`OWN_ATTRIBUTES`], or nothing.
    pub(crate) fn attributes(&self, name: &str) -> String {
        lossy(&fs::read(self.dir.join(name)).unwrap_or_default())
    }

    pub(crate) fn objects(&self) -> PathBuf {
        self.dir.join("objects")
    }

    pub(crate) fn submodule_objects(&self) -> PathBuf {
        self.dir.join("submodules")
    }

    fn run_dir(&self) -> &Path {
        self.dir.parent().unwrap_or(&self.dir)
    }
}

/// The attributes that no commit holds.
fn own_attributes(checkout: &Checkout) -> impl Iterator<Item = (&'static str, Vec<u8>)> {
    let set = checkout.run(&["config", "--type=path", "--get", "core.attributesFile"], b"").ok();
    let usual = || {
        let config =
            checkout.host.dir("XDG_CONFIG_HOME").or_else(|| Some(checkout.host.dir("HOME")?.join(".config")));
        config.unwrap_or_default().join("git/attributes")
    };
    let user = set.map_or_else(usual, |path| checkout.root().join(lossy(&path).trim()));
    let files = [checkout.common_dir.join("info/attributes"), user];
    OWN_ATTRIBUTES.into_iter().zip(files.map(|file| fs::read(file).unwrap_or_default()))
}
