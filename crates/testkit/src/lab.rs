//! Runs the real `provost` on a repository of its own, with a new home and an empty environment.

use std::{
    env, fmt, fs,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;
use tempfile::TempDir;

use crate::{ModelServer, Registry, Repo};

/// Where toolchains are. Nothing else of the test's own environment reaches Provost.
const TOOLCHAIN_VARIABLES: [&str; 3] = ["CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"];
/// How long a test waits for something that must happen, before it fails.
const PATIENCE: Duration = Duration::from_secs(120);

/// Every lab's package managers are set to this, so that none asks a registry outside the machine.
static EMPTY_REGISTRY: LazyLock<Registry> = LazyLock::new(|| Registry::start(&[]));

/// The folder in which `scripts/setup` installs `python/`, `uv/`, `node/` and `gitea/`.
pub fn tools_dir() -> PathBuf {
    let cache =
        env::var_os("XDG_CACHE_HOME").map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let dir = cache.join("provost-build");
    assert!(dir.join("python/bin/pytest").exists(), "the test runners are not installed: run scripts/setup");
    dir
}

pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let since = Instant::now();
    while !happened() {
        assert!(since.elapsed() < PATIENCE, "never happened: {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

pub struct Lab {
    pub repo: Repo,
    binary: PathBuf,
    variables: Vec<(String, String)>,
    dir: TempDir,
}

impl Lab {
    /// The only key that Provost sees, in the variable `TEST_KEY`.
    pub const KEY: &str = "dummy-key-for-tests";

    /// The repository's path has a space and accents, so that every test covers those.
    pub fn new(binary: &str, files: &[(&str, &str)]) -> Self {
        let dir = tempfile::Builder::new().prefix("provost-test-").tempdir().unwrap();
        fs::create_dir(dir.path().join("home")).unwrap();
        for (path, text) in EMPTY_REGISTRY.settings("") {
            let file = dir.path().join("home").join(path);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        Self {
            repo: Repo::create(&dir.path().join("mon dépôt"), files),
            binary: binary.into(),
            variables: Vec::new(),
            dir,
        }
    }

    /// Points each package manager at `registry` in the way that a user would, with logins where they can have them.
    pub fn use_mirror(&mut self, registry: &Registry) {
        let token = (".cargo/credentials.toml", format!("[registry]\ntoken = '{}'\n", Registry::PASSWORD));
        for (path, text) in registry.settings(Registry::PASSWORD).into_iter().chain([token]) {
            fs::write(self.path("home").join(path), text).unwrap();
        }
        self.set("CARGO_HOME", self.path("home/.cargo").to_str().unwrap());
    }

    /// Puts `dir` first on the PATH of every later command.
    pub fn put_on_path(&mut self, dir: &Path) {
        let earlier = self.variables.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.clone());
        let usual = || format!("{}:{}", tools_dir().join("python/bin").display(), env::var("PATH").unwrap());
        self.set("PATH", &format!("{}:{}", dir.display(), earlier.unwrap_or_else(usual)));
    }

    /// Adds a variable, such as a dummy token, to the environment of every later command.
    pub fn set(&mut self, name: &str, value: &str) {
        self.variables.push((name.into(), value.into()));
    }

    /// A path beside the repository. `home` is the user's home folder, and `state` is Provost's.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Writes a task file for `server`, and returns its path. `top` goes before the `[model]` table, and
    /// `rest` continues that table and may add others.
    pub fn task(&self, server: &ModelServer, top: &str, rest: &str) -> String {
        let (path, url) = (self.path("task.toml"), server.url());
        let model = format!("[model]\nname = 'scripted'\nurl = '{url}'\nkey_env = 'TEST_KEY'");
        fs::write(&path, format!("goal = 'Make the tests pass'\n{top}\n{model}\n{rest}\n")).unwrap();
        path.to_str().unwrap().into()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        self.command_for(&self.binary, args)
    }

    /// Some other program, in the environment that Provost would get.
    pub fn command_for(&self, program: impl AsRef<Path>, args: &[&str]) -> Command {
        let own_path = env::var_os("PATH").unwrap();
        let path =
            env::join_paths([tools_dir().join("python/bin")].into_iter().chain(env::split_paths(&own_path)));
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("PATH", path.unwrap()).env("TEST_KEY", Self::KEY);
        command.env("HOME", self.path("home")).env("PROVOST_HOME", self.path("state"));
        command.envs(TOOLCHAIN_VARIABLES.iter().filter_map(|name| Some((name, env::var_os(name)?))));
        command.envs(self.variables.iter().cloned());
        command
            .args(args)
            .current_dir(self.repo.root())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn provost(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// Starts Provost and does not wait. Its progress is discarded.
    pub fn spawn(&self, args: &[&str]) -> Child {
        self.command(args).stderr(Stdio::null()).spawn().unwrap()
    }
}

/// A finished process.
pub struct Ran {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// Asserts that either output holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "{text:?} is not in:\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{self}"))
    }

    /// The codes of the verdict's reasons.
    #[track_caller]
    pub fn reasons(&self) -> Vec<String> {
        let json = self.json();
        let reasons = json["verdict"]["reasons"].as_array().unwrap_or_else(|| panic!("no verdict:\n{self}"));
        reasons.iter().map(|reason| reason["code"].as_str().unwrap().to_owned()).collect()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit {:?}\n--- stderr\n{}\n--- stdout\n{}", self.code, self.stderr, self.stdout)
    }
}

/// Waits for the process to end, and returns the most memory that it held, in MiB.
pub fn watch_memory(process: &mut Child) -> f64 {
    let (status, mut peak_kib) = (format!("/proc/{}/status", process.id()), 0.0);
    let read = |line: &str| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok();
    while process.try_wait().unwrap().is_none() {
        peak_kib = fs::read_to_string(&status).unwrap_or_default().lines().find_map(read).unwrap_or(peak_kib);
        thread::sleep(Duration::from_millis(100));
    }
    peak_kib / 1024.0
}
