//! A small project in a temporary folder, whose tests are run by their real runner as the verifier would run them.
//!
//! In a source file, a comment at the end of a line makes it a watched line, and says what is expected of it:
//! `ran`, `unrun`, or `inert` for a line with nothing to run.

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Command,
};

use provost_core::{CaseStatus, Ending, Lines, Selection, TestRun};
use provost_ecosystems::{Captured, Focus, MemoryTree, Tree, prepare};
use tempfile::TempDir;

pub(crate) struct Project {
    folder: TempDir,
    tree: MemoryTree,
}

/// Where `scripts/setup` installs the runners.
pub(crate) fn tools() -> PathBuf {
    let home = || Path::new(&env::var_os("HOME").unwrap()).join(".cache");
    env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("provost-build")
}

impl Project {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let project = Self { folder: tempfile::tempdir().unwrap(), tree: files.iter().copied().collect() };
        for (path, text) in files {
            write(&project.root().join(path), text.as_bytes());
        }
        project
    }

    /// Links each package by itself, so that the caches that runners keep in `node_modules` stay in the project.
    pub(crate) fn with_node_modules(self, tools_folder: &str) -> Self {
        let modules = self.root().join("node_modules");
        fs::create_dir(&modules).unwrap();
        for entry in fs::read_dir(tools().join(tools_folder).join("node_modules")).unwrap().flatten() {
            symlink(entry.path(), modules.join(entry.file_name())).unwrap();
        }
        self
    }

    pub(crate) fn root(&self) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join("the project")
    }

    /// The lines whose comment is one of `marks`.
    fn marked(&self, marks: &[&str]) -> Lines {
        let is_marked = |line: &str| {
            marks
                .iter()
                .any(|mark| line.ends_with(&format!("# {mark}")) || line.ends_with(&format!("// {mark}")))
        };
        let files = self.tree.paths().iter().map(|path| {
            let text = String::from_utf8(self.tree.read(path).unwrap()).unwrap();
            let lines = (1..).zip(text.lines()).filter(|(_, line)| is_marked(line));
            (path.clone(), lines.map(|(number, _)| number).collect::<BTreeSet<u32>>())
        });
        files.filter(|(_, lines)| !lines.is_empty()).collect()
    }

    /// Runs `command` with the marked lines watched.
    pub(crate) fn run(&self, command: &str, selection: Option<Selection>) -> (TestRun, String) {
        let root = self.root().to_str().unwrap().to_owned();
        let scratch = tempfile::tempdir_in(self.folder.path()).unwrap();
        let watched = self.marked(&["ran", "unrun", "inert"]);
        let focus = Focus { repository: root.clone(), watched, selection };
        let invocation = prepare(command, None, &self.tree, &root, scratch.path().to_str().unwrap(), &focus);
        // A child process copies them, since a file that is open here cannot be executed from another thread.
        let staged = tempfile::tempdir().unwrap();
        for (path, bytes) in &invocation.files {
            write(&staged.path().join(Path::new(path).strip_prefix(scratch.path()).unwrap()), bytes);
        }
        assert!(
            Command::new("cp")
                .arg("-a")
                .arg(staged.path().join("."))
                .arg(scratch.path())
                .status()
                .unwrap()
                .success()
        );

        let path = format!(
            "{0}/python/bin:{0}/node/node_modules/.bin:{1}",
            tools().display(),
            env::var("PATH").unwrap()
        );
        let kept = ["HOME", "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"];
        let done = Command::new("bash")
            .args(["-o", "pipefail", "-c", &format!("exec 2>&1\n{}", invocation.script)])
            .current_dir(&root)
            .env_clear()
            .envs(env::vars().filter(|(name, _)| kept.contains(&name.as_str())))
            .env("PATH", path)
            .env("GOCACHE", tools().join("go-build"))
            .output()
            .unwrap();
        let list = "IFS=; for glob; do for file in $glob; do [[ -f $file ]] && echo \"$file\"; done; done";
        let listed =
            Command::new("bash").args(["-c", list, "bash"]).args(&invocation.reports).output().unwrap();
        let reports =
            str::from_utf8(&listed.stdout).unwrap().lines().map(|path| fs::read(path).unwrap()).collect();
        let output = String::from_utf8_lossy(&done.stdout).into_owned();
        let captured =
            Captured { exit: done.status.code(), output: done.stdout, output_truncated: false, reports };
        (invocation.read(&captured, &self.tree), output)
    }

    /// Runs the whole suite, and checks every marked line.
    #[track_caller]
    pub(crate) fn assert_covers(&self, command: &str) -> TestRun {
        let (run, output) = self.run(command, None);
        assert_eq!((&run.ending, &run.load_errors), (&Ending::Complete, &BTreeMap::new()), "{output}");
        let lines = |ran: bool| -> Lines {
            let files = run.coverage.iter().map(|(path, it)| (path, if ran { &it.run } else { &it.not_run }));
            files
                .filter(|(_, lines)| !lines.is_empty())
                .map(|(path, lines)| (path.clone(), lines.clone()))
                .collect()
        };
        assert_eq!(lines(true), self.marked(&["ran"]), "lines that ran under {command}\n{output}");
        assert_eq!(lines(false), self.marked(&["unrun"]), "lines that did not run under {command}\n{output}");
        run
    }

    /// Runs the selection, and checks that it ends well with just the `expected` cases.
    #[track_caller]
    pub(crate) fn assert_selects(
        &self,
        command: &str,
        (files, tests): (&[&str], &[&str]),
        expected: &[(&str, CaseStatus)],
    ) -> (TestRun, String) {
        let set = |texts: &[&str]| texts.iter().map(|text| (*text).to_owned()).collect();
        let (run, output) = self.run(command, Some(Selection { files: set(files), tests: set(tests) }));
        assert_eq!((&run.ending, &run.load_errors), (&Ending::Complete, &BTreeMap::new()), "{output}");
        let found: BTreeMap<_, _> = run.cases.iter().map(|(id, case)| (id.as_str(), case.status)).collect();
        assert_eq!(found, expected.iter().copied().collect(), "{command}\n{output}");
        (run, output)
    }
}

fn write(path: &Path, bytes: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}
