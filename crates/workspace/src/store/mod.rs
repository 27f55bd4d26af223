//! A run's own git repository, in which snapshots are trees. It reads the history that the run keeps,
//! and its git runs only in a sandbox, under a configuration that nobody else writes.

pub(crate) mod attributes;
pub(crate) mod carried;
pub(crate) mod commits;
pub(crate) mod delegation;
pub(crate) mod filters;
pub(crate) mod history;
pub(crate) mod lfs;
pub(crate) mod repository;
pub(crate) mod submodules;
pub(crate) mod telling_lines;
pub(crate) mod unpushed;
pub(crate) mod watch;
use std::{
    cell::RefCell,
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    rc::Rc,
};

use provost_core::{Base, ErrorCode, GitId, PathGlobs, Problem, Seed};
use provost_ecosystems::{Toolchains, find_toolchains};
use provost_sandbox::{Command, Error, Launcher, Mount, Sandbox, Spec};
use tempfile::TempDir;

use crate::{
    Change, Checkout, Entry, Listing, Repository, Watch,
    disk::{copy_index, io_problem, remove_tree},
    git::{Git, failure, joined, lossy, records, staging},
    inherit,
    inherit::Inheritance,
    store::{attributes::OWN_ATTRIBUTES, history::History},
};

/// Where the run's folder is in the store's sandbox.
const RUN_DIR: &str = "/provost/run";

/// Where a run's work stands on.
#[derive(Clone, Debug)]
pub struct Start {
    pub base: Base,
    /// The commit that the run began on. The base is another once the work has been moved.
    pub origin: GitId,
    /// What the workspace is made from, if not from the base.
    pub seed: Option<Seed>,
    /// Other trees that the run needs, of which the checkout may hold parts.
    pub trees: Vec<GitId>,
    /// The tree whose patch is judged, in a run that has no worker.
    pub judged: Option<GitId>,
}

impl Start {
    /// Work that begins on a commit of the checkout.
    pub fn at(base: Base) -> Self {
        Self { origin: base.commit.clone(), base, seed: None, trees: Vec::new(), judged: None }
    }
}

pub struct Store {
    pub(crate) dir: PathBuf,
    pub(crate) checkout: Checkout,
    pub(crate) base: Base,
    /// The commit whose history `repository` holds.
    pub(crate) origin: GitId,
    pub(crate) repository: Repository,
    seed: Option<Seed>,
    pub(crate) hidden: PathGlobs,
    pub(crate) launcher: Rc<Launcher>,
    pub(crate) toolchains: Toolchains,
    pub(crate) filter_indexes: RefCell<BTreeMap<GitId, Option<PathBuf>>>,
    sandbox: RefCell<Option<Sandbox>>,
    scratch: TempDir,
}

impl Store {
    /// Makes an empty store in the run's folder, and returns its object folder.
    pub fn create(dir: &Path, checkout: &Checkout) -> Result<PathBuf, Problem> {
        let store = dir.join("store");
        let settings = "[core]\n\tfsync = loose-object\n\tfsyncMethod = batch\n\tquotePath = false\n";
        history::write_git_dir(&store, checkout, settings).map_err(io_problem(&store))?;
        Ok(Self::objects_in(dir))
    }

    pub fn objects_in(dir: &Path) -> PathBuf {
        dir.join("store/objects")
    }

    /// The first time, the run takes what it needs of `checkout`, by way of `cache`.
    pub fn open(
        dir: &Path,
        checkout: Checkout,
        start: Start,
        hide: &[String],
        cache: &Path,
        launcher: Rc<Launcher>,
    ) -> Result<Self, Problem> {
        let hidden = PathGlobs::ignoring_case(hide)
            .map_err(|error| Problem::new(ErrorCode::BadGlob, error.to_string(), ""))?;
        let (repository, seed) = (Repository::of(dir), start.seed.iter().map(|seed| &seed.tree));
        let trees: Vec<&GitId> =
            seed.chain(&start.trees).chain([&start.base.tree, &start.base.commit]).collect();
        repository.take(&checkout, &start.origin, &trees, cache)?;
        let origin = repository.commit()?;
        let scratch = dir.join("scratch");
        let scratch = fs::create_dir_all(&scratch)
            .and_then(|()| tempfile::tempdir_in(scratch))
            .map_err(io_problem(dir))?;
        let toolchains = find_toolchains(&checkout.host, Some(checkout.root()));
        Ok(Self {
            dir: dir.into(),
            filter_indexes: RefCell::default(),
            checkout,
            repository,
            base: start.base,
            origin,
            seed: start.seed,
            hidden,
            launcher,
            toolchains,
            sandbox: RefCell::new(None),
            scratch,
        })
    }

    /// Removes what earlier processes left in the run's folder. Only the holder of its lease may.
    pub fn sweep(&self) {
        let others = fs::read_dir(self.dir.join("scratch")).into_iter().flatten().flatten();
        others
            .map(|entry| entry.path())
            .filter(|path| path != self.scratch.path())
            .for_each(|path| remove_tree(&path));
    }

    pub fn base(&self) -> &Base {
        &self.base
    }

    pub fn launcher(&self) -> &Launcher {
        &self.launcher
    }

    /// A new, empty folder that lasts at most as long as this value.
    pub fn scratch_dir(&self) -> Result<PathBuf, Problem> {
        tempfile::tempdir_in(self.scratch.path()).map(TempDir::keep).map_err(io_problem(&self.dir))
    }

    pub(crate) fn workspace(&self) -> PathBuf {
        self.dir.join("workspace")
    }

    /// The index of the workspace as it was made. It appears last, so it also marks the workspace as whole.
    fn workspace_index(&self) -> PathBuf {
        self.dir.join(format!("workspace-{}.index", self.seed.as_ref().map_or(0, |seed| seed.seq)))
    }

    fn first_tree(&self) -> &GitId {
        self.seed.as_ref().map_or(&self.base.tree, |seed| &seed.tree)
    }

    /// Whether the worker's copy has yet to be made, and will be the base.
    pub fn is_untouched(&self) -> bool {
        !self.workspace_index().exists() && *self.first_tree() == self.base.tree
    }

    pub fn watch(&self) -> Watch {
        Watch::new(self.workspace())
    }

    /// What `tree` holds, less what is hidden.
    pub fn list(&self, tree: &GitId) -> Result<Listing, Error> {
        Ok(self.git(None, None).list(tree)?.retain(|path| !self.hidden.matches(path)))
    }

    /// An LFS file is read as its content.
    pub fn read(&self, blob: &GitId) -> Result<Vec<u8>, Error> {
        let stored = self.git(None, None).blob(blob)?;
        Ok(self.lfs_content(&stored).unwrap_or(stored))
    }

    /// `None` for what is absent, a link or a submodule.
    pub fn read_file(&self, entry: Option<&Entry>) -> Result<Option<Vec<u8>>, Error> {
        entry.filter(|entry| entry.is_file()).map(|entry| self.read(&entry.id)).transpose()
    }

    pub fn write(&self, bytes: &[u8]) -> Result<GitId, Error> {
        self.git(None, None).id(&["hash-object", "-w", "--no-filters", "--stdin"], bytes)
    }

    pub fn changes(&self, from: &GitId, to: &GitId) -> Result<Vec<Change>, Error> {
        self.git(None, None).changes(from, to)
    }

    /// A patch that `git apply` takes, binary files included.
    pub fn patch(&self, from: &GitId, to: &GitId) -> Result<Vec<u8>, Error> {
        let args = [
            "diff-tree",
            "-p",
            "--binary",
            "--no-renames",
            "--no-ext-diff",
            "--no-textconv",
            from.as_str(),
            to.as_str(),
        ];
        self.git(None, None).run(&args, b"")
    }

    /// `tree` with the path of each change set to the entry beside it, or removed.
    pub fn edit(&self, tree: &GitId, edits: &[(&Change, Option<Entry>)]) -> Result<GitId, Error> {
        if edits.is_empty() {
            return Ok(tree.clone());
        }
        let index = self.scratch_dir()?.join("index");
        let git = self.git(Some(&index), None);
        git.run(&["read-tree", tree.as_str()], b"")?;
        git.set_entries(tree, edits.iter().map(|(change, entry)| (*change, entry.as_ref())))?;
        git.id(&["write-tree"], b"")
    }

    /// Writes `tree` into `dir`, over what is there, with a `.git` of its own. Returns its index.
    pub(crate) fn check_out(&self, tree: &GitId, dir: &Path) -> Result<PathBuf, Error> {
        fs::create_dir_all(dir).map_err(io_problem(dir))?;
        let index = self.write_files(tree, dir, "")?;
        self.fill_submodules(tree, dir)?;
        History::of(self)?.install(&dir.join(".git"), &self.checkout).map_err(io_problem(dir))?;
        Ok(index)
    }

    /// Writes what is shown of `tree` into `dir`, which is at `prefix` in the repository. Returns its index.
    pub(crate) fn write_files(&self, tree: &GitId, dir: &Path, prefix: &str) -> Result<PathBuf, Error> {
        let index = self.scratch_dir()?.join("index");
        let git = self.git(Some(&index), Some(dir));
        let smudged = self.smudge(&self.filtered(tree, prefix)?, prefix)?;
        if self.hidden.is_empty() {
            git.run(&smudged.with(&["read-tree", "--reset", "-u", tree.as_str()]), b"")?;
        } else {
            git.run(&["read-tree", tree.as_str()], b"")?;
            let all = git.run(&["ls-files", "-z"], b"")?;
            let shown =
                joined(records(&all).filter(|path| !self.hidden.matches(format!("{prefix}{}", lossy(path)))));
            git.run(&smudged.with(&["checkout-index", "--force", "-u", "-z", "--stdin"]), &shown)?;
        }
        Ok(index.clone())
    }

    /// Makes the worker's copy of the base, with the files that it inherits, unless it exists.
    pub(crate) fn make_workspace(&self, inheritance: &Inheritance) -> Result<(), Error> {
        if self.workspace_index().exists() {
            return Ok(());
        }
        let dir = self.workspace();
        remove_tree(&dir);
        remove_tree(&self.dir.join("overlays"));
        self.carry_in(inheritance)?;
        let index = self.check_out(self.first_tree(), &dir)?;
        Ok(fs::rename(index, self.workspace_index()).map_err(io_problem(&dir))?)
    }

    /// The workspace as it is now. The worker's own `.git` plays no part. Hidden paths stay as the
    /// base has them, and so do those that `skip` names.
    pub(crate) fn snapshot(&self, skip: &dyn Fn(&str) -> bool) -> Result<GitId, Error> {
        if !self.workspace_index().exists() {
            return Ok(self.first_tree().clone());
        }
        let (index, workspace) = (self.snapshot_index(), self.workspace());
        let stage = || {
            copy_index(&self.workspace_index(), &index).map_err(io_problem(&index))?;
            let git = self.git(Some(&index), Some(&workspace));
            staging::stage(&git, &|path| self.hidden.matches(path) || skip(path), &|paths| {
                self.stage_filtered(&index, paths)
            })
        };
        stage().or_else(|error| match error {
            // A worker can leave a file that its owner may not read.
            Error::Unavailable(_) => self
                .run(Command::program(["chmod", "-R", "u+rX", &self.inside(&workspace)]))
                .and_then(|_| stage()),
            other => Err(other),
        })
    }

    /// What the workspace holds beyond its latest snapshot.
    pub(crate) fn beyond_snapshot(&self) -> Result<Vec<String>, Error> {
        let (index, workspace) = (self.snapshot_index(), self.workspace());
        if !index.exists() {
            return Ok(Vec::new());
        }
        let untracked = inherit::untracked_roots(&self.git(Some(&index), Some(&workspace)))?;
        Ok([untracked, self.changed_in_submodules(self.first_tree(), &workspace)?].concat())
    }

    fn snapshot_index(&self) -> PathBuf {
        self.scratch.path().join("snapshot.index")
    }

    pub(crate) fn git<'a>(&'a self, index: Option<&'a Path>, work_tree: Option<&'a Path>) -> impl Git + 'a {
        StoreGit { store: self, index, work_tree }
    }

    /// What the store's sandbox calls a path in the run's folder.
    pub(crate) fn inside(&self, path: &Path) -> String {
        Path::new(RUN_DIR).join(path.strip_prefix(&self.dir).unwrap_or(path)).to_string_lossy().into_owned()
    }

    /// The operator's git with the run's objects, for commands that read only objects.
    pub(crate) fn objects_on_host(&self) -> Checkout {
        self.repository.lend_to(self.checkout.clone())
    }

    pub(crate) fn run(&self, command: Command) -> Result<provost_sandbox::Finished, Error> {
        let mut sandbox = match self.sandbox.take() {
            Some(running) => running,
            None => self.launcher.start(&self.spec())?,
        };
        let finished = sandbox.run(command)?;
        self.sandbox.replace(Some(sandbox));
        Ok(finished)
    }

    fn spec(&self) -> Spec {
        let kept =
            [self.repository.objects(), self.repository.submodule_objects()].map(|dir| self.inside(&dir));
        let mut mounts = vec![Mount::Writable { from: self.dir.clone(), to: RUN_DIR.into() }];
        mounts.extend_from_slice(&self.toolchains.mounts);
        let env = [
            ("PATH", self.toolchains.search_path(&[])),
            ("GIT_DIR", format!("{RUN_DIR}/store")),
            ("GIT_ALTERNATE_OBJECT_DIRECTORIES", kept.join(":")),
            ("GIT_CONFIG_COUNT", "1".into()),
            ("GIT_CONFIG_KEY_0", "core.attributesFile".into()),
            ("GIT_CONFIG_VALUE_0", format!("{RUN_DIR}/repository/{}", OWN_ATTRIBUTES[1])),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            ("GIT_LITERAL_PATHSPECS", "1".into()),
            ("LC_ALL", "C".into()),
        ];
        let env = env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        Spec { mounts, env, workdir: RUN_DIR.into(), ..Spec::default() }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.sandbox.take();
        remove_tree(self.scratch.path());
    }
}

struct StoreGit<'a> {
    store: &'a Store,
    index: Option<&'a Path>,
    work_tree: Option<&'a Path>,
}

impl Git for StoreGit<'_> {
    fn run(&self, args: &[&str], stdin: &[u8]) -> Result<Vec<u8>, Error> {
        let (store, _span) = (self.store, crate::git::trace(args, "store"));
        // With no work tree, an empty folder stands in, so that no attributes file is found.
        let dir = store.inside(self.work_tree.unwrap_or(store.scratch.path()));
        let mut env = vec![("GIT_WORK_TREE".to_owned(), dir.clone())];
        env.extend(self.index.map(|index| ("GIT_INDEX_FILE".to_owned(), store.inside(index))));
        let finished = store.run(Command {
            dir,
            env,
            stdin: stdin.into(),
            ..Command::program([&["git"], args].concat())
        })?;
        match finished.exit {
            // Git only warns of a folder that it cannot read, and takes it to be unchanged.
            Some(0) if finished.stderr.contains("Permission denied") => {
                Err(failure(args, &finished.stderr).into())
            }
            Some(0) if finished.output.dropped == 0 => Ok(finished.output.bytes),
            Some(0) => {
                Err(failure(args, &format!("its output is over {} MiB", Command::MAX_PARSED_BYTES >> 20))
                    .into())
            }
            Some(_) => Err(failure(args, &finished.stderr).into()),
            None => Err(failure(args, "it ran out of time").into()),
        }
    }
}
