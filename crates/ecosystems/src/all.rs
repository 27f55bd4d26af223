//! The list of ecosystems, and the questions that go to all of them.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use provost_sandbox::Host;

use crate::{
    ecosystem::{Ecosystem, Names},
    install::Install,
    pin_files::is_shared_pin_file,
    pins::Pin,
    toolchains::{Search, Toolchains},
    tree::Tree,
};

/// Every ecosystem, in the order in which their tests run.
pub(crate) const ECOSYSTEMS: &[&dyn Ecosystem] = &[
    &crate::python::Python,
    &crate::rust::Rust,
    &crate::go::Go,
    &crate::javascript::JavaScript,
    &crate::java::Java,
    &crate::c::C,
    &crate::ruby::Ruby,
    &crate::php::Php,
];

pub fn is_manifest(name: &str) -> bool {
    ECOSYSTEMS.iter().any(|ecosystem| ecosystem.names().manifests.contains(&name))
}

pub fn is_lock_file(name: &str) -> bool {
    ECOSYSTEMS.iter().any(|it| it.names().lock_files.contains(&name))
}

/// True if the runners that a `TestRun` names can run a few tests without the rest.
pub fn can_select(runners: &str) -> bool {
    are_all_listed(runners, |names| names.runners_selecting)
}

/// Whether a second run of each of `runners`, as a run names them, is quicker if no lines are watched in it.
pub fn is_quicker_unwatched(runners: &str) -> bool {
    are_all_listed(runners, |names| names.runners_slowed_by_coverage)
}

/// True if the test `command` is known to leave all cores but one idle. `tree` is the folder that it runs in.
pub fn runs_on_one_core(command: &str, tree: &dyn Tree) -> bool {
    let mut named = ECOSYSTEMS.iter().filter(|ecosystem| ecosystem.names().are_in(command)).peekable();
    named.peek().is_some() && named.all(|ecosystem| ecosystem.runs_on_one_core(command, tree))
}

fn are_all_listed(runners: &str, list: impl Fn(&Names) -> &'static [&'static str]) -> bool {
    runners.split(", ").all(|runner| ECOSYSTEMS.iter().any(|it| list(&it.names()).contains(&runner)))
}

pub fn is_pin_file(path: &str) -> bool {
    let name = provost_core::file_name(path);
    is_shared_pin_file(path) || ECOSYSTEMS.iter().any(|it| it.names().pin_files.contains(&name))
}

/// The variables that package managers and interpreters need in every sandbox.
pub fn variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.names().variables).copied()
}

/// The variables for a copy whose files may be edited.
pub fn editing_variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.names().editing_variables).copied()
}

/// The variables that tell package managers that there is no network.
pub fn offline_variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    ECOSYSTEMS
        .iter()
        .flat_map(|ecosystem| ecosystem.names().offline_variables)
        .copied()
        .chain(cache_only_variables())
}

/// Those of the offline variables that confine a package manager to its download cache.
pub fn cache_only_variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.names().cache_only_variables).copied()
}

/// Finds the user's toolchains. It runs no program, since a checkout's own settings could choose which.
pub fn find_toolchains(host: &Host, checkout: Option<&Path>, pins: &[Pin]) -> Toolchains {
    let (search, mut found) = (Search::new(host, checkout), Toolchains::new(host, pins));
    // One installation can hold several toolchains, so those that are pinned go first on PATH.
    let mut in_order = ECOSYSTEMS.to_vec();
    in_order.sort_by_key(|ecosystem| found.pin(ecosystem.name()).is_none());
    in_order.iter().for_each(|ecosystem| ecosystem.find_toolchain(&search, &mut found));
    found.add_companions(&search);
    found
}

/// The user's mirrors and caches, for the toolchains of an image. `bin_dirs` are the folders on its PATH, on the host
/// and in a sandbox, and `env` its other variables.
pub fn toolchains_of_image(
    host: &Host,
    bin_dirs: Vec<(PathBuf, PathBuf)>,
    env: BTreeMap<String, String>,
    pins: &[Pin],
) -> Toolchains {
    let (search, mut found) = (
        Search::for_image(host),
        Toolchains { bin_dirs, env, is_image: true, ..Toolchains::new(host, pins) },
    );
    ECOSYSTEMS.iter().for_each(|ecosystem| ecosystem.find_toolchain(&search, &mut found));
    found
}

/// The ecosystems that one repository uses.
#[derive(Clone)]
pub struct Languages(Vec<&'static dyn Ecosystem>);

impl Languages {
    pub fn used_in(paths: &[String]) -> Self {
        let has = |ending: &&str| paths.iter().any(|path| path.ends_with(ending));
        Self(ECOSYSTEMS.iter().copied().filter(|ecosystem| ecosystem.names().signs.iter().any(has)).collect())
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.iter().any(|ecosystem| ecosystem.name() == name)
    }

    /// What keeps the packages that a `setup` command installs. A tool of any language can be installed by one.
    pub fn around_setup(&self) -> Vec<Install> {
        let all = ECOSYSTEMS.iter().map(|ecosystem| ecosystem.around_setup());
        all.filter(|around| around.script.is_empty() || self.contains(around.language)).collect()
    }

    /// A shell line that prints the version of each toolchain.
    pub fn version_probe(&self) -> String {
        self.0.iter().map(|ecosystem| format!("{} 2>/dev/null; ", ecosystem.version_command())).collect()
    }
}

impl std::fmt::Debug for Languages {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.0.iter().map(|ecosystem| ecosystem.name())).finish()
    }
}
