//! The sandbox in which a store's git runs. It sees the run's folder, and starts when it is first needed.

use std::{
    cell::RefCell,
    fs,
    path::{Path, PathBuf},
    rc::Rc,
};

use provost_core::{GitId, Problem};
use provost_ecosystems::Toolchains;
use provost_sandbox::{Command, Error, Launcher, Mount, Sandbox, Spec};
use tempfile::TempDir;

use crate::{
    Listing, Repository,
    disk::{io_problem, remove_tree},
    git::{Git, failure},
    store::repository::OWN_ATTRIBUTES,
};

/// Where the run's folder is in the store's sandbox.
const RUN_DIR: &str = "/provost/run";

pub(crate) struct StoreSandbox {
    /// The run's folder.
    dir: PathBuf,
    pub(crate) scratch: TempDir,
    launcher: Rc<Launcher>,
    spec: Spec,
    running: RefCell<Option<Sandbox>>,
    /// The tree that was listed last. The search for secrets and the checks each ask for the judged tree.
    listed: RefCell<Option<(GitId, Listing)>>,
}

impl StoreSandbox {
    pub(crate) fn new(dir: &Path, launcher: Rc<Launcher>, toolchains: &Toolchains) -> Result<Self, Problem> {
        let all = dir.join("scratch");
        let scratch =
            fs::create_dir_all(&all).and_then(|()| tempfile::tempdir_in(all)).map_err(io_problem(dir))?;
        let (running, listed) = Default::default();
        Ok(Self { dir: dir.into(), scratch, launcher, spec: spec(dir, toolchains), running, listed })
    }

    pub(crate) fn scratch_dir(&self) -> Result<PathBuf, Problem> {
        tempfile::tempdir_in(self.scratch.path()).map(TempDir::keep).map_err(io_problem(&self.dir))
    }

    pub(crate) fn git<'a>(&'a self, index: Option<&'a Path>, work_tree: Option<&'a Path>) -> impl Git + 'a {
        StoreGit { sandbox: self, index, work_tree }
    }

    /// What the store's sandbox calls a path in the run's folder.
    pub(crate) fn inside(&self, path: &Path) -> String {
        Path::new(RUN_DIR).join(path.strip_prefix(&self.dir).unwrap_or(path)).to_string_lossy().into_owned()
    }

    pub(crate) fn run(&self, command: Command) -> Result<provost_sandbox::Finished, Error> {
        let mut sandbox = self.running.take().map_or_else(|| self.launcher.start(&self.spec), Ok)?;
        let finished = sandbox.run(command)?;
        self.running.replace(Some(sandbox));
        Ok(finished)
    }
}

impl Drop for StoreSandbox {
    fn drop(&mut self) {
        self.running.take();
        remove_tree(self.scratch.path());
    }
}

fn spec(dir: &Path, toolchains: &Toolchains) -> Spec {
    let repository = Repository::of(Path::new(RUN_DIR));
    let kept = [repository.objects(), repository.submodule_objects()].map(|dir| dir.display().to_string());
    let mut mounts = vec![Mount::Writable { from: dir.into(), to: RUN_DIR.into() }];
    mounts.extend_from_slice(&toolchains.mounts);
    let env = [
        ("PATH", toolchains.search_path(&[])),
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

struct StoreGit<'a> {
    sandbox: &'a StoreSandbox,
    index: Option<&'a Path>,
    work_tree: Option<&'a Path>,
}

impl Git for StoreGit<'_> {
    fn list(&self, tree: &GitId) -> Result<Listing, Error> {
        let known = self.sandbox.listed.take().filter(|(listed, _)| listed == tree);
        let listing = known.map_or_else(|| Listing::read(self, tree), |(_, listing)| Ok(listing))?;
        self.sandbox.listed.replace(Some((tree.clone(), listing.clone())));
        Ok(listing)
    }

    fn run(&self, args: &[&str], stdin: &[u8]) -> Result<Vec<u8>, Error> {
        let (sandbox, _span) = (self.sandbox, crate::git::trace(args, "store"));
        // With no work tree, an empty folder stands in, so that no attributes file is found.
        let dir = sandbox.inside(self.work_tree.unwrap_or(sandbox.scratch.path()));
        let mut env = vec![("GIT_WORK_TREE".to_owned(), dir.clone())];
        env.extend(self.index.map(|index| ("GIT_INDEX_FILE".to_owned(), sandbox.inside(index))));
        let git = Command::program([&["git"], args].concat());
        let finished = sandbox.run(Command { dir, env, stdin: stdin.into(), ..git })?;
        let said = match finished.exit {
            // Git only warns of a folder that it cannot read, and takes it to be unchanged.
            Some(0) if finished.stderr.contains("Permission denied") => finished.stderr,
            Some(0) if finished.output.dropped == 0 => return Ok(finished.output.bytes),
            Some(0) => format!("its output is over {} MiB", Command::MAX_PARSED_BYTES >> 20),
            Some(_) => finished.stderr,
            None => "it ran out of time".into(),
        };
        Err(failure(args, &said).into())
    }
}
