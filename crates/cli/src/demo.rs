//! Sets up the demo: a small repository with a real bug, and a script in place of a model.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use provost::{
    record::{ErrorCode, Expect, Problem},
    settings::Flags,
};

use crate::show::{Screen, Tone};

const FILES: [(&str, &str); 2] =
    [("lru.py", include_str!("demo/lru.py")), ("test_lru.py", include_str!("demo/test_lru.py"))];
const INTRODUCTION: &str = "The model in this demo is a script: it first claims success without doing anything, then fixes the \
    bug.\nThe repository, the sandbox, the tests and the verdicts are real.\n";

/// Returns the repository, and the flags of its run.
pub(crate) fn prepare(state: &Path) -> Result<(PathBuf, Flags), Problem> {
    if !env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|dir| dir.join("python3").is_file()) {
        let message = "the demo's tests are in Python, and python3 is not on PATH";
        return Err(Problem::new(ErrorCode::DemoFailed, message, "install your system's python3 package"));
    }
    Screen::stderr().line(&[(Tone::Strong, INTRODUCTION)]);
    let dir = build(state).map_err(|error| {
        Problem::new(
            ErrorCode::DemoFailed,
            format!("the demo could not be set up: {error}"),
            "run `provost doctor`",
        )
    })?;
    let flags = Flags {
        goal: Some("LRUCache evicts the newest entry instead of the oldest".into()),
        base: Some("HEAD".into()),
        model: Some(format!("script:{}", dir.join("script.jsonl").display())),
        tests: vec!["python3 -m unittest".into()],
        expect: Some(Expect::Fix),
        repair_rounds: Some(2),
        ..Flags::default()
    };
    Ok((dir.join("lru"), flags))
}

/// Makes the demo's repository in the state folder, where it stays so that `diff` and `apply` can be tried on it.
fn build(state: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(state.join("demo"))?;
    let dir = tempfile::Builder::new().prefix("").tempdir_in(state.join("demo"))?.keep();
    let repo = dir.join("lru");
    fs::create_dir(&repo)?;
    fs::write(dir.join("script.jsonl"), include_str!("demo/script.jsonl"))?;
    FILES.iter().try_for_each(|(name, text)| fs::write(repo.join(name), text))?;
    for args in [&["init", "-q"][..], &["add", "."], &["commit", "-q", "-m", "Add an LRU cache"]] {
        let mut git = Command::new("git");
        git.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path))).env("GIT_CONFIG_NOSYSTEM", "1");
        let done = git
            .args(["-c", "user.name=Provost", "-c", "user.email=provost@localhost"])
            .args(args)
            .current_dir(&repo)
            .output()?;
        if !done.status.success() {
            return Err(io::Error::other(String::from_utf8_lossy(&done.stderr).into_owned()));
        }
    }
    Ok(dir)
}
