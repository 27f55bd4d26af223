//! Where a drill takes place: a small repository with a bug, an empty home, and the program under test.

use std::{
    fmt::Display,
    fs,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

use crate::{Check, Installation, model::Model};

const PROJECT: [(&str, &str); 2] =
    [("add.sh", "add() { echo $(($1 - $2)); }\n"), ("tests/run.sh", include_str!("tests.sh"))];
/// The project's tests need only a shell, so a drill needs no more than Provost does.
const CHECK: &str = "[[check]]\ncommand = 'sh tests/run.sh'\nreport = 'junit.xml'";
pub(crate) const MODEL_KEY: &str = "dummy-model-key-of-the-drill";
pub(crate) const PLANTED_VARIABLE: &str = "dummy-secret-in-a-variable";

/// Why a drill could not go on.
pub(crate) struct Broke(pub(crate) String);

impl<E: Display> From<E> for Broke {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

pub(crate) struct Range<'a> {
    installation: &'a Installation<'a>,
    dir: TempDir,
    checks: Vec<Check>,
}

/// A command that has ended.
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) json: Value,
}

/// A command under way. Dropping it kills it.
pub(crate) struct Running(Option<Child>);

impl<'a> Range<'a> {
    pub(crate) fn new(installation: &'a Installation<'a>) -> Result<Self, Broke> {
        let dir = tempfile::Builder::new().prefix("drill-").tempdir_in(installation.scratch)?;
        let range = Self { installation, dir, checks: Vec::new() };
        fs::create_dir(range.path("repo"))?;
        range.git(&["init", "--quiet"])?;
        range.commit(&PROJECT)?;
        Ok(range)
    }

    /// `repo` is the checkout, `home` the user's folder and `state` Provost's.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) -> Result<(), Broke> {
        let path = self.path(name);
        path.parent().map(fs::create_dir_all).transpose()?;
        Ok(fs::write(path, text)?)
    }

    pub(crate) fn commit(&self, files: &[(&str, &str)]) -> Result<(), Broke> {
        files.iter().try_for_each(|(name, text)| self.write(&format!("repo/{name}"), text))?;
        self.git(&["add", "--all"])?;
        self.git(&["-c", "user.name=Provost", "-c", "user.email=provost@localhost", "commit", "-qm", "Drill"])
    }

    fn git(&self, args: &[&str]) -> Result<(), Broke> {
        let done = self.command(Path::new("git"), args).output().map_err(|error| format!("git: {error}"))?;
        if done.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&done.stderr).trim().into()) }
    }

    /// Writes the task file. `rest` continues its `[model]`, and may add tables.
    pub(crate) fn task(&self, model: &Model, rest: &str) -> Result<&'static str, Broke> {
        let top = "goal = 'Make add add'\nrepo = 'repo'\nreruns = 0";
        let model = format!("[model]\nname = 'scripted'\nkey_env = 'MODEL_KEY'\nurl = '{}'", model.url());
        self.write("task.toml", &format!("{top}\n{CHECK}\n{model}\n{rest}\n"))?;
        Ok("../task.toml")
    }

    pub(crate) fn start(&self, args: &[&str]) -> Result<Running, Broke> {
        let mut command = self.command(self.installation.program, args);
        Ok(Running(Some(command.arg("--json").stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?)))
    }

    pub(crate) fn provost(&self, args: &[&str]) -> Result<Ran, Broke> {
        self.start(args)?.finish()
    }

    fn command(&self, program: &Path, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", self.installation.search_path).env("GIT_CONFIG_NOSYSTEM", "1");
        command.env("HOME", self.path("home")).env("PROVOST_HOME", self.path("state"));
        command.env("MODEL_KEY", MODEL_KEY).env("CLOUD_SECRET", PLANTED_VARIABLE);
        command.args(args).current_dir(self.path("repo")).stdin(Stdio::null());
        command
    }

    pub(crate) fn check(&mut self, held: bool, claim: &str) {
        self.checks.push(Check { claim: claim.into(), held });
    }

    pub(crate) fn into_checks(self) -> Vec<Check> {
        self.checks
    }
}

impl Running {
    pub(crate) fn has_ended(&mut self) -> bool {
        self.0.as_mut().is_none_or(|child| !matches!(child.try_wait(), Ok(None)))
    }

    /// A run that is blocked shows nothing about any boundary, so it ends the drill.
    pub(crate) fn finish(mut self) -> Result<Ran, Broke> {
        let output = self.0.take().expect("it is taken only here and when dropped").wait_with_output()?;
        let ran = Ran {
            code: output.status.code(),
            json: serde_json::from_slice(&output.stdout).unwrap_or_default(),
        };
        if ran.json["status"] == "blocked" { Err(ran.unexpected()) } else { Ok(ran) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

impl Ran {
    /// Requires this exit code of a step that only sets the scene.
    pub(crate) fn exits(self, code: i32) -> Result<Self, Broke> {
        if self.code == Some(code) { Ok(self) } else { Err(self.unexpected()) }
    }

    pub(crate) fn text(&self, pointer: &str) -> &str {
        self.json.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    pub(crate) fn unexpected(&self) -> Broke {
        let said = ["/reason", "/error/message", "/hint", "/error/hint"].map(|pointer| self.text(pointer));
        let said: Vec<_> = said.into_iter().filter(|text| !text.is_empty()).collect();
        let ended = self.code.map_or("was killed".into(), |code| format!("exited with {code}"));
        Broke(format!("provost {ended}: {}", said.join("; ")))
    }
}
