//! Git's filters. A run's trees hold what git would store, and its copies what git would check out.
//!
//! LFS is done here. Any other filter is a program that only the operator's git configuration names. It runs on the
//! host, in the checkout, and is given a file's bytes and its path.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    os::unix::{ffi::OsStringExt, fs::PermissionsExt},
    path::{Path, PathBuf},
    process::Stdio,
};

use provost_core::{Digest, ErrorCode, GitId, Problem, name_some};
use provost_sandbox::{Command, Error};

use crate::{
    Checkout, Entry, Store,
    disk::{io_problem, link_or_copy, remove_tree},
    git::{Git, as_path, index_line, joined, lossy, records},
    store::{
        attributes::{Filtered, filters_of},
        lfs,
        lfs::LFS,
    },
};

const MAX_FILTER_SECONDS: u32 = 600;

/// The commands of a filter. With no `smudge`, a file is checked out as it is stored.
struct Program {
    clean: String,
    smudge: Option<String>,
}

/// `None` if it is not configured, or only as a long-running process.
fn filter_program(checkout: &Checkout, name: &str) -> Option<Program> {
    let setting = |key: &str| checkout.config(&format!("filter.{name}.{key}")).filter(|it| !it.is_empty());
    let program = Program { clean: setting("clean")?, smudge: setting("smudge") };
    setting("process").is_none().then_some(program)
}

fn run_filter(
    checkout: &Checkout,
    command: &str,
    path: &[u8],
    from: &Path,
    to: &Path,
) -> Result<(), Problem> {
    let script: Vec<_> = command.split("%%").map(|part| part.replace("%f", "\"$0\"")).collect();
    let mut filter = checkout.program("timeout");
    filter.args(["--foreground", &MAX_FILTER_SECONDS.to_string(), "sh", "-c", &script.join("%")]);
    filter.arg(std::ffi::OsString::from_vec(path.into())).stderr(Stdio::piped());
    let ended = File::open(from).and_then(|from| filter.stdin(from).stdout(File::create(to)?).output());
    let ended = ended.map_err(io_problem(to))?;
    ended.status.success().then_some(()).ok_or_else(|| {
        let said = format!("{:.500}", lossy(&ended.stderr).trim());
        Problem::new(
            ErrorCode::FilterFailed,
            format!("git's filter failed on {} ({}): {said}", lossy(path), ended.status),
            "make it work in the checkout, or name its files in `hide` under [sandbox]",
        )
    })
}

impl Store {
    /// Refuses a tree whose files cannot be had as git would check them out, and takes its LFS objects.
    pub fn admit_filters(&self, tree: &GitId) -> Result<(), Error> {
        let (large, others): (Vec<_>, Vec<_>) =
            self.attributes().filtered(tree, "")?.into_iter().partition(|it| it.filter == LFS);
        let names: BTreeSet<&str> = others.iter().map(|file| file.filter.as_str()).collect();
        if let Some(name) = names.into_iter().find(|name| filter_program(&self.checkout, name).is_none()) {
            let files: Vec<_> =
                others.iter().filter(|it| it.filter == name).map(|it| lossy(&it.path)).collect();
            let message = format!(
                "git's attributes give {} the filter `{name}`, and your git configuration has no `filter.{name}.clean` \
                 to run it with, or has a `process` instead",
                name_some(&files)
            );
            let hint = format!(
                "set the filter up, or name those files in `hide` under [sandbox]; if they may be stored just as they \
                 are, run `git config filter.{name}.clean cat`"
            );
            return Err(Problem::new(ErrorCode::NoFilter, message, hint).into());
        }
        self.lfs().take(&large)
    }

    /// The filters that the files of `tree` have.
    pub fn filter_names(&self, tree: &GitId) -> Result<BTreeSet<String>, Error> {
        Ok(self.attributes().filtered(tree, "")?.into_iter().map(|file| file.filter).collect())
    }

    /// The content of each `wanted` file of `tree` that a filter stores as something else, as encryption does.
    pub fn unlocked_files(
        &self,
        tree: &GitId,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<BTreeMap<String, Vec<u8>>, Error> {
        let mut files = self.attributes().filtered(tree, "")?;
        files.retain(|file| file.filter != LFS && wanted(&lossy(&file.path)));
        if files.is_empty() {
            return Ok(BTreeMap::new());
        }
        let smudged = self.smudge(&files, "")?;
        let read =
            |file: &Filtered| Some((lossy(&file.path), fs::read(smudged.dir.join(file.as_path())).ok()?));
        Ok(files.iter().filter_map(read).collect())
    }

    /// Makes what `files` are checked out as. In a submodule, which is at `prefix`, only LFS applies.
    pub(crate) fn smudge(&self, files: &[Filtered], prefix: &str) -> Result<Smudged, Error> {
        let (scratch, storage) = (self.scratch_dir()?, lfs::storage(&self.dir));
        let (dir, stored) = (scratch.join("files"), scratch.join("stored"));
        let large = || files.iter().filter(|file| file.filter == LFS);
        let mut names = BTreeSet::new();
        for (file, pointer) in large().zip(self.git(None, None).pointers(large().map(|file| &file.entry))?) {
            if let Some(pointer) = pointer.filter(|pointer| pointer.is_in(&storage)) {
                link_or_copy(&pointer.place(&storage), &dir.join(file.as_path()))
                    .map_err(io_problem(&dir))?;
                names.insert(LFS);
            }
        }
        let mut programs = BTreeMap::new();
        for file in files.iter().filter(|file| file.filter != LFS && prefix.is_empty()) {
            let program =
                programs.entry(&file.filter).or_insert_with(|| filter_program(&self.checkout, &file.filter));
            let (place, blob) = (dir.join(file.as_path()), self.git(None, None).blob(&file.entry.id)?);
            fs::write(&stored, &blob)
                .and_then(|()| fs::create_dir_all(place.parent().unwrap_or(&dir)))
                .map_err(io_problem(&dir))?;
            self.remember(&file.filter, &file.path, &stored, &file.entry.id)?;
            let Some(command) = program.as_ref().and_then(|program| program.smudge.as_ref()) else {
                continue;
            };
            run_filter(&self.checkout, command, &file.path, &stored, &place)?;
            if fs::read(&place).is_ok_and(|content| content == blob) {
                fs::remove_file(&place).map_err(io_problem(&place))?;
            } else {
                self.remember(&file.filter, &file.path, &place, &file.entry.id)?;
                names.insert(&file.filter);
            }
        }
        // The sandbox's git takes each file from there, and so notes its time and size as for any other.
        let take =
            format!("f={}/%f; if [ -e \"$f\" ]; then cat \"$f\"; else cat; fi", self.sandbox.inside(&dir));
        let settings = names.into_iter().flat_map(|name| {
            [("smudge", take.as_str()), ("clean", "cat"), ("required", "true")]
                .map(|(key, value)| format!("filter.{name}.{key}={value}"))
        });
        Ok(Smudged { settings: settings.collect(), dir })
    }

    /// Puts in `index` what git would store for each of `paths` that has a filter, and returns those paths. One whose
    /// filter cannot be run is left out. No edit of the attributes takes away a filter that the base gives a path,
    /// unless that is LFS.
    pub(crate) fn stage_filtered(&self, index: &Path, paths: &[&[u8]]) -> Result<BTreeSet<Vec<u8>>, Error> {
        let workspace = self.workspace();
        let git = self.git(Some(index), Some(&workspace));
        let mut filters = filters_of(&git, paths.iter().copied())?;
        // As to git, a name that only the worker gives and nobody has configured means nothing.
        let mut names: BTreeSet<String> = filters.values().cloned().collect();
        names.retain(|name| name == LFS || filter_program(&self.checkout, name).is_some());
        filters.retain(|_, name| names.contains(name));
        if let Some(base) = self.attributes().index_if_filtered(&self.base.tree)? {
            let given = filters_of(&self.git(Some(&base), None), paths.iter().copied())?;
            filters.extend(given.into_iter().filter(|(_, name)| name != LFS));
        }
        if filters.is_empty() {
            return Ok(BTreeSet::new());
        }
        // A file that was committed before LFS was set up for it stays as it is until it is edited.
        let differing = git.run(&["ls-files", "-z", "--modified", "--others", "--exclude-standard"], b"")?;
        let differing: BTreeSet<&[u8]> = records(&differing).collect();
        let mut handled: BTreeSet<Vec<u8>> = filters.keys().cloned().collect();
        filters.retain(|path, _| differing.contains(path.as_slice()));

        // The host reads only copies, which no worker can swap for links.
        let scratch = self.scratch_dir()?;
        let (copies, stored) = (scratch.join("files"), scratch.join("stored"));
        fs::create_dir(&copies).map_err(io_problem(&copies))?;
        let copy = Command::program([
            "xargs",
            "-0r",
            "cp",
            "-PR",
            "--parents",
            "-t",
            &self.sandbox.inside(&copies),
            "--",
        ]);
        let stdin = joined(filters.keys().map(Vec::as_slice));
        let copied = self.sandbox.run(Command { dir: self.sandbox.inside(&workspace), stdin, ..copy })?;
        if copied.exit != Some(0) {
            return Err(crate::git::failure(&["add"], &copied.stderr).into());
        }
        let mut lines = Vec::new();
        for (path, filter) in &filters {
            let copy = copies.join(as_path(path));
            let Some(found) = copy.symlink_metadata().ok().filter(|found| found.is_file()) else {
                handled.remove(path);
                continue;
            };
            if let Some(id) = self.clean(&git, filter, path, &copy, &stored)? {
                let mode = if found.permissions().mode() & 0o100 == 0 { "100644" } else { "100755" };
                lines.push(index_line(&Entry { mode: mode.into(), id }, path));
            }
        }
        git.run(
            &["update-index", "--replace", "-z", "--index-info"],
            &joined(lines.iter().map(Vec::as_slice)),
        )?;
        remove_tree(&scratch);
        Ok(handled)
    }

    /// The blob for `file`, by way of the scratch file `stored`.
    fn clean(
        &self,
        git: &impl Git,
        filter: &str,
        path: &[u8],
        file: &Path,
        stored: &Path,
    ) -> Result<Option<GitId>, Error> {
        if filter == LFS {
            let pointer = lfs::clean(file, &lfs::storage(&self.dir)).map_err(io_problem(file))?;
            return self.write(&pointer).map(Some);
        }
        let known = fs::read_to_string(self.memo(filter, path, file)?).ok().and_then(|id| GitId::parse(&id));
        if known.is_some() {
            return Ok(known);
        }
        let Some(program) = filter_program(&self.checkout, filter) else { return Ok(None) };
        run_filter(&self.checkout, &program.clean, path, file, stored)?;
        let id = git.id(
            &["hash-object", "-w", &format!("--path={}", lossy(path)), &self.sandbox.inside(stored)],
            b"",
        )?;
        self.remember(filter, path, file, &id)?;
        Ok(Some(id))
    }

    /// A filter that encrypts may give another answer each time, and the same files must make the same tree.
    fn remember(&self, filter: &str, path: &[u8], content: &Path, blob: &GitId) -> Result<(), Problem> {
        let memo = self.memo(filter, path, content)?;
        fs::create_dir_all(self.dir.join("cleaned"))
            .and_then(|()| fs::write(&memo, blob.as_str()))
            .map_err(io_problem(&memo))
    }

    fn memo(&self, filter: &str, path: &[u8], content: &Path) -> Result<PathBuf, Problem> {
        let content = fs::read(content).map_err(io_problem(content))?;
        let name = Digest::of([filter.as_bytes(), path, &content].join(&0));
        Ok(self.dir.join("cleaned").join(name.to_string()))
    }
}

/// Files as they are checked out, which go when this does.
pub(crate) struct Smudged {
    dir: PathBuf,
    settings: Vec<String>,
}

impl Smudged {
    /// The arguments with which the store's git runs `command` and writes these files.
    pub(crate) fn with<'a>(&'a self, command: &[&'a str]) -> Vec<&'a str> {
        self.settings.iter().flat_map(|setting| ["-c", setting]).chain(command.iter().copied()).collect()
    }
}

impl Drop for Smudged {
    fn drop(&mut self) {
        remove_tree(self.dir.parent().unwrap_or(&self.dir));
    }
}
