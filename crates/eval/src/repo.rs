//! The evaluator's own git repositories. Commits are made without a working tree, so trials can share one.

use std::{
    ffi::OsString,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use provost::record::{ErrorCode, Problem, decode_text};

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
                Err(Problem::new(
                    ErrorCode::BadSuite,
                    format!("in {}: {}", self.root.display(), said.trim()),
                    "",
                ))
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
        // With `--allow-empty`, git would take whatever it cannot read for an empty patch.
        let apply = |patch: &[u8]| match patch.trim_ascii() {
            [] => Ok(Vec::new()),
            _ => git(&["apply", "--cached", "--whitespace=nowarn"], patch),
        };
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
                Change::From(file) => apply_file(file, apply)?,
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

/// A patch may hold any bytes and line ends, so it is taken for text from Windows only if it fails as it is.
fn apply_file(file: &Path, apply: impl Fn(&[u8]) -> Result<Vec<u8>, Problem>) -> Result<Vec<u8>, Problem> {
    let (name, bytes) = (file.display().to_string(), std::fs::read(file).map_err(file_problem(file))?);
    apply(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)).or_else(|refusal| {
        let second = decode_text(&name, &bytes).map_err(|_| refusal).and_then(|text| apply(text.as_bytes()));
        second.map_err(|why| {
            let hint = "make it with `git diff` against the task's base";
            Problem::new(ErrorCode::BadSuite, format!("{name} does not apply: {why}"), hint)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_file_gives_the_same_tree_however_it_was_saved_and_other_text_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let (repo, file) =
            (Repo::at(folder.path(), &std::env::var_os("PATH").unwrap()), folder.path().join("p"));
        repo.line(&["init", "--quiet"]).unwrap();
        let first = Change::Patch(b"--- /dev/null\n+++ b/a\n@@ -0,0 +1 @@\n+old\n");
        let base = repo.commit(None, &[first]).unwrap();
        let patched = |bytes: &[u8]| {
            std::fs::write(&file, bytes).unwrap();
            let commit = repo.commit(Some(&base), &[Change::From(&file)])?;
            repo.git(&["show", &format!("{commit}:a")], None, b"")
        };
        let plain = "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+née\n";
        let windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
        let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [plain.as_bytes(), windows.as_bytes(), &wide] {
            assert_eq!(patched(bytes).unwrap(), "née\n".as_bytes());
        }
        assert_eq!(patched(b"\n").unwrap(), b"old\n");
        assert!(patched(b"to be written\n").unwrap_err().message.contains("/p does not apply"));
    }
}
