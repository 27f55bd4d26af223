//! Git LFS: pointers, and the folders that hold their objects. Only transfers need the `git-lfs` program, and
//! they go by way of the checkout's folder.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    process::Stdio,
};

use provost_core::{ErrorCode, GitId, Problem, name_some};
use provost_sandbox::{Command, Error};
use sha2::{Digest, Sha256};

use crate::{
    Change, Checkout, Entry, Remote,
    disk::{io_problem, link_or_copy},
    git::{
        Git, joined, lossy,
        pointer::{MAX_POINTER_BYTES, Pointer},
        records,
    },
    store::{attributes::Filtered, sandbox::StoreSandbox, submodules},
};

/// The filter's name.
pub(crate) const LFS: &str = "lfs";

/// The LFS folder of a run.
pub(crate) fn storage(run_dir: &Path) -> PathBuf {
    run_dir.join("store/lfs")
}

/// Takes `file` into `storage`, and returns what git stores in its place.
pub(crate) fn clean(file: &Path, storage: &Path) -> io::Result<Vec<u8>> {
    let (mut content, mut start) = (File::open(file)?, Vec::new());
    (&content).take(MAX_POINTER_BYTES as u64).read_to_end(&mut start)?;
    if start.is_empty() || Pointer::parse(&start).is_some() {
        return Ok(start);
    }
    let (mut hash, mut block) = (Sha256::new_with_prefix(&start), vec![0; 1 << 16]);
    while let read @ 1.. = content.read(&mut block)? {
        hash.update(&block[..read]);
    }
    let oid = hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
    let pointer = Pointer { oid, size: fs::metadata(file)?.len() };
    if !pointer.is_in(storage) {
        content.sync_all()?;
        link_or_copy(file, &pointer.place(storage))?;
    }
    Ok(pointer.text().into())
}

/// The LFS folder of a checkout.
fn storage_of(checkout: &Checkout) -> PathBuf {
    checkout.common_dir.join(checkout.config("lfs.storage").unwrap_or("lfs".into()))
}

/// Gives `checkout` the objects of a run that `entries` point to, so that git can write their files.
pub(crate) fn give_to<'a>(
    checkout: &Checkout,
    run_dir: &Path,
    entries: impl Iterator<Item = &'a Entry>,
) -> Result<(), Problem> {
    let from = storage(run_dir);
    if !from.exists() {
        return Ok(());
    }
    let to = storage_of(checkout);
    checkout.pointers(entries)?.into_iter().flatten().try_for_each(|pointer| pointer.pass(&from, &to))
}

/// A run's LFS objects.
pub struct Lfs<'a> {
    pub(crate) sandbox: &'a StoreSandbox,
    pub(crate) checkout: &'a Checkout,
    pub(crate) storage: PathBuf,
}

impl Lfs<'_> {
    /// Takes the objects of `files` from the checkout or, failing that, from its remote.
    pub(crate) fn take(&self, files: &[Filtered]) -> Result<(), Error> {
        let mut lacking = self.lacking(files)?.into_iter().peekable();
        while let Some((_, pointer)) = lacking.peek() {
            let said = self.download(pointer).err();
            if !pointer.is_in(&self.storage) {
                let files: Vec<_> = lacking.map(|(file, _)| lossy(&file.path)).collect();
                let why = said.map_or(String::new(), |problem| format!(": {:.300}", problem.message));
                return Err(Problem::new(
                    ErrorCode::NoLfsObject,
                    format!(
                        "the checkout lacks the LFS content of {}, and it could not be fetched{why}",
                        name_some(&files)
                    ),
                    "install git-lfs and run `git lfs pull`, or name those files in `hide` under [sandbox]",
                )
                .into());
            }
            lacking.next();
        }
        Ok(())
    }

    /// The `files` whose objects the run still lacks, once it has taken what the checkout and its submodules have.
    fn lacking<'a>(&self, files: &'a [Filtered]) -> Result<Vec<(&'a Filtered, Pointer)>, Error> {
        let files = files.iter().filter(|file| file.filter == LFS);
        let pointers = self.sandbox.git(None, None).pointers(files.clone().map(|file| &file.entry))?;
        let mut lacking: Vec<_> =
            files.zip(pointers).filter_map(|(file, pointer)| Some((file, pointer?))).collect();
        lacking.retain(|(_, pointer)| !pointer.is_in(&self.storage));
        if !lacking.is_empty() {
            let others =
                submodules::object_dirs(self.checkout).into_iter().map(|dir| dir.with_file_name("lfs"));
            for from in [storage_of(self.checkout)].into_iter().chain(others) {
                lacking.iter().try_for_each(|(_, pointer)| pointer.pass(&from, &self.storage))?;
                lacking.retain(|(_, pointer)| !pointer.is_in(&self.storage));
            }
        }
        Ok(lacking)
    }

    fn download(&self, pointer: &Pointer) -> Result<(), Problem> {
        let file = self.sandbox.scratch_dir()?.join("pointer");
        let input =
            fs::write(&file, pointer.text()).and_then(|()| File::open(&file)).map_err(io_problem(&file))?;
        let checkout =
            self.checkout.clone().setting("GIT_LFS_SKIP_SMUDGE", "0").setting("GIT_TERMINAL_PROMPT", "0");
        checkout.pipe(&["lfs", "smudge"], input.into(), Stdio::null())?;
        pointer.pass(&storage_of(&checkout), &self.storage)
    }

    /// Takes the objects of `files`, which are those of `commit`, from `remote` if the run and the checkout lack any.
    pub(crate) fn fetch(&self, remote: &Remote, commit: &GitId, files: &[Filtered]) -> Result<(), Error> {
        if !self.lacking(files)?.is_empty() {
            remote.lfs(&["fetch"], &[commit.as_str()])?;
        }
        self.take(files)
    }

    /// Whether `changes` point to an LFS object that the run holds, and that may exist nowhere else.
    pub fn holds_objects_of(&self, changes: &[Change]) -> Result<bool, Error> {
        if !self.storage.exists() {
            return Ok(false);
        }
        let files = changes.iter().filter_map(|change| change.after.as_ref()).filter(|entry| entry.is_file());
        let pointers = self.sandbox.git(None, None).pointers(files)?;
        Ok(pointers.iter().flatten().any(|pointer| pointer.is_in(&self.storage)))
    }

    /// The paths of those LFS `files` whose copies in `dir` have the content that their pointers name.
    pub(crate) fn intact_files(&self, files: &[Filtered], dir: &Path) -> Result<Vec<Vec<u8>>, Error> {
        let files = files.iter().filter(|file| file.filter == LFS);
        let stdin = joined(files.clone().map(|file| file.path.as_slice()));
        if stdin.is_empty() {
            return Ok(Vec::new());
        }
        let hash = Command::program(["xargs", "-0", "sha256sum", "-z", "--"]);
        let sums = self.sandbox.run(Command { dir: self.sandbox.inside(dir), stdin, ..hash })?.output.bytes;
        let sums: BTreeSet<&[u8]> = records(&sums).collect();
        let pointers = self.sandbox.git(None, None).pointers(files.clone().map(|file| &file.entry))?;
        let intact = files.zip(pointers).filter_map(|(file, pointer)| {
            sums.contains(&*[pointer?.oid.as_bytes(), b"  ", &file.path].concat()).then(|| file.path.clone())
        });
        Ok(intact.collect())
    }

    /// The content that `blob` points to, if it is a pointer to one that the run has and that fits in memory.
    pub(crate) fn content(&self, blob: &[u8]) -> Option<Vec<u8>> {
        let pointer =
            Pointer::parse(blob).filter(|pointer| pointer.size <= Command::MAX_PARSED_BYTES as u64)?;
        fs::read(pointer.place(&self.storage)).ok()
    }
}

impl Remote {
    /// Uploads from the run in `run_dir` the objects to which `commit` adds pointers.
    pub fn upload_lfs_objects(&self, run_dir: &Path, commit: &GitId) -> Result<(), Problem> {
        /// A bound that keeps a command line short.
        const AT_ONCE: usize = 500;
        let (own, git) = (storage(run_dir), &self.checkout);
        if !own.exists() {
            return Ok(());
        }
        let changes = git.changes(&git.id(&["rev-parse", &format!("{commit}^")], b"")?, commit)?;
        let pointers = git.pointers(changes.iter().filter_map(|change| change.after.as_ref()))?;
        let (new, by_way_of) = (pointers.iter().flatten().filter(|it| it.is_in(&own)), storage_of(git));
        new.clone().try_for_each(|pointer| pointer.pass(&own, &by_way_of))?;
        let oids: Vec<&str> = new.map(|pointer| pointer.oid.as_str()).collect();
        oids.chunks(AT_ONCE).try_for_each(|oids| self.lfs(&["push", "--object-id"], oids))
    }
}
