//! Gives the base what its checks need: the user's own packages if they are whole, and otherwise an installation.

use std::{path::Path, time::Duration};

use provost_broker::Broker;
use provost_core::{ErrorCode, GitId, Problem, Secrets};
use provost_ecosystems::Install;
use provost_sandbox::{Command, Error};
use serde::Serialize;

use super::{
    Purpose, Sandboxes,
    installation::{Attempt, Installation},
    installer::{Installer, Own},
};
use crate::{Store, disk::remove_tree, inherit::Rules};

const VERSION_TIMEOUT: Duration = Duration::from_secs(30);

/// Where one project's dependencies came from.
#[derive(Clone, Serialize)]
pub struct Provided {
    /// What they are, and what installs them.
    pub what: String,
    pub source: Source,
    /// What the user's own packages lack, or how the installer failed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
    #[serde(skip)]
    pub(super) install: Install,
    #[serde(skip)]
    pub(super) installation: Option<Installation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// The user has them all.
    Machine,
    Installed,
    Cached,
    /// They could not be installed, so checks have only what the user has.
    Failed,
}

impl Provided {
    /// A sentence on the failure to install, if there was one.
    pub fn failure(&self) -> Option<String> {
        (self.source == Source::Failed).then(|| not_installed(&self.what, &self.detail))
    }
}

fn not_installed(what: &str, said: &str) -> String {
    format!("{what} could not be installed: the installer {said}")
}

pub(super) struct Provision<'a> {
    pub(super) store: &'a Store,
    pub(super) rules: &'a Rules<'a>,
    pub(super) broker: Option<&'a Broker>,
    pub(super) secrets: &'a Secrets,
}

impl Provision<'_> {
    pub(super) fn for_base(
        &self,
        mut sandboxes: Sandboxes,
        installs: Vec<Install>,
        cache: &Path,
        progress: &dyn Fn(&str),
    ) -> Result<(Sandboxes, Vec<Provided>), Error> {
        let mut provided = Vec::new();
        for install in installs {
            let mut installer = self.installer(&sandboxes, &install, &self.store.base.tree, false)?;
            let own = installer.check()?;
            installer.extends = matches!(own, Own::Partial(_));
            let (source, detail, installation) = match &own {
                Own::Whole => (Source::Machine, String::new(), None),
                Own::Lacking(why) | Own::Partial(why) | Own::Unusable(why) => {
                    match self.obtain(&installer, cache, progress)? {
                        (source, Ok(made)) => (source, why.clone(), Some(made)),
                        (_, Err(said)) if matches!(own, Own::Unusable(_)) => {
                            let message = not_installed(&install.summary, &said);
                            return Err(Problem::new(ErrorCode::PinNotMet, message, why).into());
                        }
                        (_, Err(said)) => (Source::Failed, said, None),
                    }
                }
            };
            remove_tree(&installer.downloads);
            if let Some(made) = installation.clone() {
                sandboxes = sandboxes.with(made, self.rules);
            }
            provided.push(Provided { what: install.summary.clone(), source, detail, install, installation });
        }
        Ok((sandboxes, provided))
    }

    fn obtain(
        &self,
        installer: &Installer<'_>,
        cache: &Path,
        progress: &dyn Fn(&str),
    ) -> Result<(Source, Attempt), Error> {
        let key = installer.key(self.rules.base);
        if let Some(made) = Installation::cached(cache, key)? {
            return Ok((Source::Cached, Ok(made)));
        }
        progress(&installer.install.summary);
        let made = Installation::made_once(self.store, cache, key, |dir| {
            let made = installer.install(dir)?;
            made.iter().try_for_each(|_| installer.sandboxes.drop_private(self.store, dir))?;
            Ok(made)
        });
        Ok((Source::Installed, made?))
    }

    pub(super) fn installer<'a>(
        &'a self,
        sandboxes: &'a Sandboxes,
        install: &'a Install,
        tree: &'a GitId,
        extends: bool,
    ) -> Result<Installer<'a>, Problem> {
        let Self { store, broker, secrets, .. } = *self;
        Ok(Installer {
            store,
            sandboxes,
            install,
            tree,
            broker,
            secrets,
            extends,
            downloads: store.scratch_dir()?,
        })
    }
}

/// Asks each pinned toolchain for its version. The inner error says which pin is not met, and what would mend that.
pub(super) fn check_pins(
    store: &Store,
    sandboxes: &Sandboxes,
) -> Result<Result<(), (String, String)>, Error> {
    let mut pins = sandboxes.toolchains.pins_to_check().peekable();
    if pins.peek().is_none() {
        return Ok(Ok(()));
    }
    let (copy, scratch) = (store.scratch_dir()?, store.scratch_dir()?);
    let mut sandbox =
        store.launcher.start(&sandboxes.spec(store, &copy, &scratch, Purpose::Inspection)?)?;
    for pin in pins {
        let asked = sandbox.run(Command::shell(pin.version_command, VERSION_TIMEOUT, 4096))?;
        let printed = asked.output.text();
        if asked.exit != Some(0) || !pin.admits_output(&printed) {
            let found =
                printed.lines().next().filter(|_| asked.exit == Some(0) && !printed.contains("not found"));
            let why = format!(
                "{} asks for version {}, and the sandbox has {}",
                pin.file,
                pin.text,
                found.unwrap_or("none")
            );
            return Ok(Err((
                why,
                format!("run `{}`, or name that version's folder in `read` under [sandbox]", pin.remedy),
            )));
        }
    }
    Ok(Ok(()))
}
