//! Carries out an ecosystem's plan: a fetch that has a network and none of the repository's code, and then a build that
//! has the code and no network.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use provost_broker::{Broker, HostRule, refusals};
use provost_core::{Artifact, Digest, GitId, Secrets};
use provost_ecosystems::{Install, addresses_in};
use provost_sandbox::{Command, Error, Finished, Mount, Spec};

use super::{
    Purpose, Sandboxes,
    installation::{Attempt, Installation, MAX_OUTPUT_BYTES, TIMEOUT, failure},
    manifest::witness,
};
use crate::{
    Listing, Store,
    disk::{io_problem, read_if_small, remove_tree},
};

const INSTALLER: &str = "/provost/installer";
const DOWNLOADS: &str = "/provost/downloads";
/// For the steps that only look.
const LOOK_TIMEOUT: Duration = Duration::from_secs(120);
/// A source package needs a further fetch, and so does each layer of its build requirements.
const MAX_FETCHES: usize = 16;

/// What a look at the user's own packages found.
pub(super) enum Own {
    Whole,
    /// The text says what they lack.
    Lacking(String),
    /// As `Lacking`, but they are the project's own environment, and serve on beneath the rest.
    Partial(String),
    /// Tests may not use them even if nothing better can be had. The text says why.
    Unusable(String),
}

pub(super) struct Installer<'a> {
    pub(super) store: &'a Store,
    /// With whatever has been installed before.
    pub(super) sandboxes: &'a Sandboxes,
    pub(super) install: &'a Install,
    pub(super) tree: &'a GitId,
    pub(super) broker: Option<&'a Broker>,
    pub(super) secrets: &'a Secrets,
    /// True if the user's own packages serve on, beneath what is installed.
    pub(super) extends: bool,
    /// An empty folder, which the steps share.
    pub(super) downloads: PathBuf,
}

impl Installer<'_> {
    /// The same for installations that would come out the same.
    pub(super) fn key(&self, listing: &Listing) -> Digest {
        let Install { folder, script, helpers, plan, inputs, shown, env, language, .. } = self.install;
        let inputs: Vec<_> =
            inputs.iter().map(|path| (path, listing.get(path), shown.get(path).map(Digest::of))).collect();
        let toolchain = self.sandboxes.toolchain_marks(language);
        let beneath =
            self.extends.then(|| witness(self.sandboxes.toolchains.witnesses(|name| name == *language)));
        Artifact::json(&(folder, script, helpers, plan, inputs, env, toolchain, beneath)).digest()
    }

    pub(super) fn check(&self) -> Result<Own, Error> {
        let dir = self.store.scratch_dir()?;
        self.sandboxes.inheritance.copy_into(&dir.join("tree"))?;
        self.show(&dir.join("tree"))?;
        let spec =
            self.sandboxes.spec(self.store, &dir.join("tree"), &dir.join("overlays"), Purpose::Inspection)?;
        let checked = self.run("check", spec, None);
        remove_tree(&dir);
        let checked = checked?;
        let said = checked.output.text().lines().last().unwrap_or_default().to_owned();
        Ok(match checked.exit {
            Some(0) => Own::Whole,
            Some(Install::PARTIAL) => Own::Partial(said),
            Some(Install::UNUSABLE) => Own::Unusable(said),
            _ => Own::Lacking(said),
        })
    }

    /// Installs in `dir`.
    pub(super) fn install(&self, dir: &Path) -> Result<Attempt, Error> {
        let Some(broker) = self.broker else { return Ok(Err("has no network".into())) };
        let broker = self.reach_registries(broker)?;
        let mut made = Installation {
            dir: dir.into(),
            kept_at: self.kept_at(),
            env: self.variables().collect(),
            replaces: self.install.handed_over.clone(),
            extends: self.extends,
            ..Installation::default()
        };
        let (fetched, built) = (dir.join("fetched"), dir.join("built"));
        for _ in 0..MAX_FETCHES {
            // A build can write to all of these, so no fetch may run what the last one left there.
            [&made.tree(), &made.kept(), &fetched, &built].into_iter().for_each(|part| remove_tree(part));
            fs::create_dir_all(made.kept()).map_err(io_problem(dir))?;
            self.show(&fetched)?;
            let is_patched = *self.tree != self.store.base.tree;
            let mut spec = self.sandboxes.download_spec(Some((&fetched, &dir.join("overlays"), is_patched)));
            self.sandboxes.connect_downloads(&mut spec, &broker);
            let finished = self.run("fetch", spec, Some(&made))?;
            if finished.exit != Some(0) {
                return Ok(Err(failure(&finished) + &refusals(&broker.traffic())));
            }
            let index = self.store.check_out(self.tree, &made.tree())?;
            self.hand_over(&fetched, &made.tree());
            let mut sandboxes = self.sandboxes.while_building(&made);
            sandboxes.ignores_caches_of = (!is_patched).then_some(self.install.language);
            let finished = self.run(
                "build",
                sandboxes.spec(self.store, &made.tree(), &built, Purpose::Setup)?,
                Some(&made),
            )?;
            match finished.exit {
                Some(0) => {}
                Some(Install::FETCH_AGAIN) => continue,
                _ => return Ok(Err(failure(&finished))),
            }
            made.survey(self.store, &index)?;
            let notes = self
                .secrets
                .scrub_text(String::from_utf8_lossy(&read_if_small(&made.kept().join("notes"))).into());
            made.notes = notes.lines().map(str::to_owned).collect();
            [fetched, built].iter().for_each(|part| remove_tree(part));
            self.sandboxes.drop_caches(dir);
            return Ok(Ok(made));
        }
        Ok(Err(format!("still asked for more after {MAX_FETCHES} fetches")))
    }

    /// A broker for downloads from the hosts that the operator's package manager uses. They are learnt by running it
    /// with nothing of the repository at hand.
    fn reach_registries(&self, broker: &Broker) -> Result<Broker, Error> {
        let env = |name: &str| self.store.checkout.host.var(name);
        let mut hosts: Vec<HostRule> = self.sandboxes.mirrors().filter_map(HostRule::for_registry).collect();
        let learning = broker.for_learning(&hosts, &env)?;
        let mut spec = self.sandboxes.download_spec(None);
        self.sandboxes.connect_downloads(&mut spec, &learning);
        let probed = self.run("probe", spec, None)?;
        let printed = if probed.exit == Some(0) { probed.output.text() } else { String::new() };
        hosts
            .extend(addresses_in(&printed).filter_map(HostRule::for_registry).chain(learning.learnt_hosts()));
        tracing::debug!(?hosts, "registries");
        Ok(broker.for_downloads(&hosts, &env)?)
    }

    /// Writes the files that a fetch sees into `dir`, in which no link can be yet.
    fn show(&self, dir: &Path) -> Result<(), Error> {
        fs::create_dir_all(dir.join(&self.install.folder)).map_err(io_problem(dir))?;
        for (path, bytes) in
            self.install.shown.iter().filter(|(path, _)| !path.split('/').any(|part| part == ".."))
        {
            let file = dir.join(path);
            let folder = file.parent().unwrap_or(dir);
            // A carried link may lie in the way.
            if !has_link(dir, path) {
                fs::create_dir_all(folder)
                    .and_then(|()| fs::write(&file, bytes))
                    .map_err(io_problem(&file))?;
            }
        }
        Ok(())
    }

    /// Moves what the fetch made into the copy, unless the repository has something there or a link is in the way.
    fn hand_over(&self, fetched: &Path, copy: &Path) {
        for path in &self.install.handed_over {
            if !has_link(fetched, path) && !has_link(copy, path) && !copy.join(path).exists() {
                // What is absent was not needed.
                let _ = fs::rename(fetched.join(path), copy.join(path));
            }
        }
    }

    fn kept_at(&self) -> String {
        let Install { language, folder, .. } = self.install;
        let suffix = if folder.is_empty() { String::new() } else { format!("-{:.8}", Digest::of(folder)) };
        format!("/provost/env/{language}{suffix}")
    }

    fn variables(&self) -> impl Iterator<Item = (String, String)> {
        fill_in(self.install, self.kept_at(), &self.sandboxes.root)
    }

    /// Runs one step in a sandbox of its own. Only a step that is `making` an installation has its `kept` folder.
    fn run(&self, step: &str, mut spec: Spec, making: Option<&Installation>) -> Result<Finished, Error> {
        let _span = tracing::info_span!("install", language = self.install.language, step).entered();
        let timeout = if making.is_some() { TIMEOUT } else { LOOK_TIMEOUT };
        let mut command = script_command(self.install, step, timeout, &mut spec);
        let mut env =
            BTreeMap::from([("KEPT".to_owned(), "/tmp/kept".to_owned()), ("ROOT".into(), "/tmp".into())]);
        if step != "probe" {
            spec.files.push((format!("{INSTALLER}/plan"), self.install.plan.clone()));
            spec.mounts.push(Mount::Writable { from: self.downloads.clone(), to: DOWNLOADS.into() });
            command.dir.clone_from(&self.install.folder);
            env.insert("ROOT".into(), self.sandboxes.root.to_string_lossy().into());
            env.extend((*self.tree != self.store.base.tree).then(|| ("PATCHED".into(), "1".into())));
            env.extend(self.extends.then(|| ("EXTEND".into(), "1".into())));
        }
        if let Some(made) = making {
            spec.mounts.retain(|mount| !mount.to().starts_with(&made.kept_at));
            spec.mounts.push(Mount::Writable { from: made.kept(), to: made.kept_at.clone().into() });
            env.extend(self.variables().chain([("KEPT".into(), made.kept_at.clone())]));
            env.insert("PATH".into(), format!("{}/bin:{}", made.kept_at, spec.env["PATH"]));
        }
        spec.env.extend(env);
        let mut finished = self.store.launcher.start(&spec)?.run(command)?;
        finished.output.bytes = self.secrets.scrub(&finished.output.bytes).into_owned();
        tracing::debug!(exit = finished.exit, output = finished.output.tail(4096), "ended");
        Ok(finished)
    }
}

/// Whether `path` below `root` is a link, or leads through one.
fn has_link(root: &Path, path: &str) -> bool {
    root.join(path).ancestors().take_while(|part| *part != root).any(Path::is_symlink)
}

/// The command for one step of `install`. Its helpers are added to `spec`.
pub(super) fn script_command(install: &Install, step: &str, timeout: Duration, spec: &mut Spec) -> Command {
    spec.files
        .extend(install.helpers.iter().map(|(path, text)| (format!("{INSTALLER}/{path}"), (*text).into())));
    let mut command = Command::shell(install.script, timeout, MAX_OUTPUT_BYTES);
    command.argv.extend([install.language.into(), step.into()]);
    command.env = vec![("INSTALLER".into(), INSTALLER.into()), ("DOWNLOADS".into(), DOWNLOADS.into())];
    command
}

/// The variables of `install`, with its places filled in.
pub(super) fn fill_in(
    install: &Install,
    kept_at: String,
    root: &Path,
) -> impl Iterator<Item = (String, String)> {
    let fill = move |value: &str| value.replace("$KEPT", &kept_at).replace("$ROOT", &root.to_string_lossy());
    install.env.iter().map(move |(name, value)| ((*name).to_owned(), fill(value)))
}
