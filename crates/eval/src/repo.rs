//! The evaluator's own git repositories. Commits are made without a working tree, so trials can share one.

use std::{
    ffi::OsString,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use provost_core::Problem;

use crate::file_problem;

/// A change to a tree.
#[derive(Clone, Copy)]
pub(crate) enum Change<'a> {
    /// A folder of files to lay over it, or a patch file.
    From(&'a Path),
    Patch(&'a [u8]),
    /// Whatever differs between these two commits becomes as the second has it.
    Restore(&'a str, &'a str),
}

#[derive(Clone)]
pub(crate) struct Repo {
    pub(crate) root: PathBuf,
    search_path: OsString,
}

impl Repo {
    pub(crate) fn at(root: &Path, search_path: &OsString) -> Self {
        Self { root: root.into(), search_path: search_path.clone() }
    }

    /// Runs git with none of the user's settings, and at one fixed time, so that equal files give equal commits.
    pub(crate) fn git(&self, args: &[&str], index: Option<&Path>, input: &[u8]) -> Result<Vec<u8>, Problem> {
        let mut git = Command::new("git");
        git.env_clear()
            .env("PATH", &self.search_path)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .envs(index.map(|index| ("GIT_INDEX_FILE", index)));
        for role in ["AUTHOR", "COMMITTER"] {
            let fields =
                [("NAME", "Provost"), ("EMAIL", "provost@localhost"), ("DATE", "2000-01-01T00:00:00Z")];
            git.envs(fields.map(|(field, value)| (format!("GIT_{role}_{field}"), value)));
        }
        git.arg("-C")
            .arg(&self.root)
            .args(args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let ended = git.spawn().and_then(|mut child| {
            // A git that has failed reads no more, and says why by itself.
            let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
            child.wait_with_output()
        });
        match ended.map_err(file_problem(Path::new("git")))? {
            ended if ended.status.success() => Ok(ended.stdout),
            ended => {
                let said = String::from_utf8_lossy(&ended.stderr);
                Err(Problem::new("bad_suite", format!("in {}: {}", self.root.display(), said.trim()), ""))
            }
        }
    }

    pub(crate) fn line(&self, args: &[&str]) -> Result<String, Problem> {
        Ok(String::from_utf8_lossy(&self.git(args, None, b"")?).trim().into())
    }

    pub(crate) fn commit(&self, parent: Option<&str>, changes: &[Change<'_>]) -> Result<String, Problem> {
        let scratch = tempfile::tempdir_in(self.root.join(".git")).map_err(file_problem(&self.root))?;
        let index = scratch.path().join("index");
        let git = |args: &[&str], input: &[u8]| self.git(args, Some(&index), input);
        let apply = |patch: &[u8]| git(&["apply", "--cached", "--allow-empty", "--whitespace=nowarn"], patch);
        git(&["read-tree", parent.unwrap_or("--empty")], b"")?;
        for change in changes {
            match change {
                Change::From(dir) if dir.is_dir() => git(
                    &[
                        &format!("--work-tree={}", dir.display()),
                        "add",
                        "--force",
                        "--ignore-removal",
                        "--",
                        ":/",
                    ],
                    b"",
                )?,
                Change::From(file) => apply(&std::fs::read(file).map_err(file_problem(file))?)?,
                Change::Patch(patch) => apply(patch)?,
                Change::Restore(before, after) => {
                    let paths = git(&["diff-tree", "-r", "-z", "--name-only", before, after], b"")?;
                    let reset = [
                        "--literal-pathspecs",
                        "reset",
                        "--quiet",
                        "--pathspec-from-file=-",
                        "--pathspec-file-nul",
                        after,
                    ];
                    if paths.is_empty() { paths } else { git(&reset, &paths)? }
                }
            };
        }
        let tree = String::from_utf8_lossy(&git(&["write-tree"], b"")?).trim().to_owned();
        let parents = parent.into_iter().flat_map(|parent| ["-p", parent]);
        self.line(&["commit-tree", "-m", "Start", &tree].into_iter().chain(parents).collect::<Vec<_>>())
    }
}
