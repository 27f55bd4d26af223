//! Runs the `setup` command, and keeps what it installs in the copy, in its home folder and in package managers' prefixes.

use std::{fs, path::Path, time::Duration};

use provost_core::{Artifact, ErrorCode, GitId, Problem, Secrets, file_name, name_some};
use provost_ecosystems::{is_lock_file, is_manifest, is_pin_file, names_in};
use provost_sandbox::{Command, Error, HOME, Mount};

use super::{
    Purpose, Sandboxes,
    installation::{Attempt, Installation, MAX_OUTPUT_BYTES, TIMEOUT, failure},
    installer::{fill_in, script_command},
};
use crate::{Listing, Store, disk::io_problem};

const KEPT_AT: &str = "/provost/env/setup";
const ASKING_TIMEOUT: Duration = Duration::from_secs(60);
/// Files that say what is to be installed. So do the ecosystems' manifests, lock files, and any file that the command names.
const OTHER_MANIFESTS: [&str; 6] =
    [".npmrc", "Makefile", "Pipfile", "pnpm-workspace.yaml", "setup.cfg", "tox.ini"];
/// Commands that build the repository's own code and install the result, where tests may run it.
const SELF_INSTALLS: [&str; 6] =
    ["install --path", "go install .", "make install", "--install ", "install -g .", "install --global ."];

/// Whether what `command` installs can depend on the file `path`.
pub(super) fn is_input(path: &str, command: &str) -> bool {
    let name = file_name(path);
    OTHER_MANIFESTS.contains(&name)
        || is_manifest(name)
        || is_lock_file(name)
        || is_pin_file(path)
        || path.contains("requirements")
        || command.contains(path)
        || [".whl", ".tgz"].iter().any(|archive| name.ends_with(archive))
        || SELF_INSTALLS.iter().any(|words| command.contains(words))
}

pub(super) fn problem(command: &str, said: &str) -> Problem {
    let hint = "it has this machine's package caches and only the hosts in `allow_hosts` under [sandbox], so name its \
                registry there; or leave `setup` out, and Provost installs from the manifests by itself";
    Problem::new(ErrorCode::SetupFailed, format!("the set-up command `{command}` {said}"), hint)
}

pub(super) struct Setup<'a> {
    pub(super) store: &'a Store,
    /// Without any of the checkout's dependency folders.
    pub(super) sandboxes: &'a Sandboxes,
    pub(super) command: &'a str,
    pub(super) secrets: &'a Secrets,
}

impl Setup<'_> {
    /// Runs the command on the base, unless its result is in `cache`.
    pub(super) fn on_base(&self, base: &Listing, cache: &Path) -> Result<Attempt, Error> {
        let inputs: Vec<_> = base.iter().filter(|(path, _)| is_input(path, self.command)).collect();
        let key = Artifact::json(&(self.command, inputs, self.sandboxes.manifest(base))).digest();
        Installation::made_once(self.store, cache, key, |dir| {
            let made = self.run(&self.store.base.tree, dir)?;
            self.sandboxes.drop_private(self.store, dir)?;
            Ok(made)
        })
    }

    /// Runs the command on a copy of `tree` under `dir`.
    pub(super) fn run(&self, tree: &GitId, dir: &Path) -> Result<Attempt, Error> {
        let Self { store, sandboxes, command, secrets } = *self;
        let mut made = Installation { dir: dir.into(), kept_at: KEPT_AT.into(), ..Installation::default() };
        let (mut spec, index) = sandboxes.copy_spec(store, tree, dir, Purpose::Setup)?;
        for (from, to) in [(made.kept(), KEPT_AT), (dir.join("home"), HOME)] {
            fs::create_dir(&from).map_err(io_problem(&from))?;
            spec.mounts.push(Mount::Writable { from, to: to.into() });
        }
        let around = sandboxes.languages.around_setup();
        spec.env.extend(around.iter().flat_map(|it| fill_in(it, KEPT_AT.into(), &sandboxes.root)));
        spec.env.extend(sandboxes.settings.env.clone());
        spec.env
            .entry("PATH".into())
            .and_modify(|path| *path = format!("{KEPT_AT}/bin:{HOME}/.local/bin:{path}"));
        let places = [("KEPT", KEPT_AT), ("ROOT", "/tmp"), ("DOWNLOADS", "/var/tmp")]
            .map(|(name, at)| (name.into(), at.into()));
        let [before, after] = ["before-setup", "after-setup"].map(|step| {
            let scripts = around.iter().filter(|it| !it.script.is_empty());
            let mut commands: Vec<_> =
                scripts.map(|it| script_command(it, step, ASKING_TIMEOUT, &mut spec)).collect();
            commands.iter_mut().for_each(|command| command.env.extend(places.clone()));
            commands
        });
        let mut sandbox = sandboxes.start(store, spec, Purpose::Setup)?;
        sandboxes.clean(&mut sandbox)?;
        // If these fail, the command has no place to install into, and says so itself.
        before.into_iter().try_for_each(|step| sandbox.run(step).map(drop))?;
        let mut finished = sandbox.run(Command::shell(command, TIMEOUT, MAX_OUTPUT_BYTES))?;
        finished.output.bytes = secrets.scrub(&finished.output.bytes).into_owned();
        let has_failed = finished.exit.is_some_and(|code| code != 0) && finished.exceeded.is_none();
        if let Some(prefix) = sandboxes.asking_prefix().filter(|_| has_failed && *tree == store.base.tree) {
            // The caches were not enough. This try is refused, and so shows which hosts it would need.
            let mut again = Command::shell(command, ASKING_TIMEOUT, 0);
            again.argv.splice(0..0, prefix);
            sandbox.run(again)?;
        }
        if finished.exit != Some(0) {
            return Ok(Err(failure(&finished)));
        }
        after.into_iter().try_for_each(|step| sandbox.run(step).map(drop))?;
        drop(sandbox);
        made.survey(store, &index)?;
        sandboxes.drop_caches(dir);
        let programs = names_in(&dir.join("home/.local/bin"));
        let note = format!(
            "`setup` installed these programs, which a patch does not change: {}",
            name_some(&programs)
        );
        made.notes.extend((!programs.is_empty()).then_some(note));
        Ok(Ok(made))
    }
}
