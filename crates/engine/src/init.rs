//! Writes a repository's `provost.toml` from what is detected, and finds the hosts that its set-up asks for.

use std::path::{Path, PathBuf};

use provost_config::{Flags, Layer, REPOSITORY_FILE, Settings, Uncommitted, broker_for};
use provost_core::Problem;
use provost_home::{home::Home, workspace::workspace_with};
use provost_sandbox::Halt;
use provost_workspace::{Checkout, Start, io_problem};
use serde::Serialize;

use crate::temporary_store::TemporaryStore;

#[derive(Debug, Serialize)]
pub struct Initialised {
    pub file: PathBuf,
    /// False if the file was there already, and was left alone.
    pub written: bool,
    pub setup: Option<String>,
    /// True if the file has that command.
    pub setup_is_set: bool,
    pub tests: Vec<String>,
    /// Why the set-up failed, if it did.
    pub setup_failure: Option<String>,
    /// The entries of `allow_hosts` that it would need. A repository cannot grant them.
    pub hosts: Vec<String>,
    /// The hosts that were allowed already.
    pub allowed: Vec<String>,
    pub config: PathBuf,
}

/// Runs the set-up once in a sandbox, with only the hosts that `flags` and the user's settings allow.
pub fn init(home: &Home, flags: &Flags, cwd: &Path, halt: Halt) -> Result<Initialised, Problem> {
    let (checkout, user) = (Checkout::discover(cwd, &home.host)?, home.loader().user_settings()?);
    let (base, file) = (checkout.resolve("HEAD")?, checkout.root().join(REPOSITORY_FILE));
    let exists = file.symlink_metadata().is_ok();
    let mut requested =
        flags.over(home.loader().repository_file(&checkout, &base.commit, &user)?.over(user), cwd)?;
    let edited = Layer::task(&file).ok().and_then(|(layer, _)| layer.sandbox.setup);
    let setup_is_set = edited.is_some();
    let setup = flags.setup.clone().or(edited).or(requested.sandbox.setup.take());
    requested.sandbox.setup.clone_from(&setup);
    let mut settings =
        Settings::resolve(requested, checkout.root(), None, Uncommitted::default(), &home.host)?;

    let dir = TemporaryStore::create(home, &checkout)?;
    let start = Start::at(base);
    let broker = broker_for(&home.host, &settings)?;
    let open = |settings: &Settings| {
        workspace_with(home, broker.clone(), dir.path(), start.clone(), settings, halt.clone(), &|_| ())
    };
    let (workspace, setup_failure) = match open(&settings) {
        Ok(workspace) => (workspace, None),
        Err(error) if settings.sandbox.setup.take().is_some() => (open(&settings)?, Some(error.to_string())),
        Err(error) => return Err(error.into()),
    };
    let mut hosts: Vec<String> =
        broker.take_traffic().into_iter().filter_map(|traffic| traffic.rule).collect();
    hosts.sort();
    hosts.dedup();
    let checks = provost_verify::resolve_checks(
        &workspace.store,
        &workspace.environment,
        workspace.environment.base(),
        &settings.criteria.checks,
    );
    if !exists {
        let checks: Vec<_> =
            checks.iter().map(|check| (check.command.as_str(), check.dir.as_str())).collect();
        let text = file_text(setup.as_deref(), settings.sandbox.build.as_deref(), &checks);
        std::fs::write(&file, text).map_err(io_problem(&file))?;
    }
    Ok(Initialised {
        file,
        written: !exists,
        setup_is_set: setup_is_set || (!exists && setup.is_some()),
        setup,
        tests: checks.into_iter().map(|check| check.command).collect(),
        setup_failure,
        hosts,
        allowed: settings.requested.sandbox.allow_hosts.iter().map(|host| host.0.clone()).collect(),
        config: home.config.join("config.toml"),
    })
}

fn file_text(setup: Option<&str>, build: Option<&str>, checks: &[(&str, &str)]) -> String {
    let line = |key: &str, value: &str| format!("{key} = {}\n", toml::Value::from(value));
    let mut text = String::from(
        "# How Provost sets up and tests this repository. It is read from the commit that a run starts from.\n\
         # It grants nothing: hosts, mounts and credentials go in a task file or your own config.toml.\n\n[sandbox]\n",
    );
    let usual = "# Dependencies are installed from the manifests, unless a command is given.\n# setup = \"make dependencies\"\n";
    text += &setup.map_or(usual.into(), |setup| line("setup", setup));
    text += &build.map(|build| line("build", build)).unwrap_or_default();
    text.push_str("# hide = [\"secrets/**\"]\n");
    for (command, dir) in checks {
        text += &format!("\n[[check]]\n{}", line("command", command));
        text += &if dir.is_empty() { String::new() } else { line("dir", dir) };
    }
    if checks.is_empty() {
        text.push_str("\n# No tests were detected.\n# [[check]]\n# command = \"make test\"\n");
    }
    text
}
