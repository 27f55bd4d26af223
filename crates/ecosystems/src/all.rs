//! The list of ecosystems, and the questions that go to all of them.

use std::path::Path;

use provost_sandbox::Host;

use crate::{
    ecosystem::Ecosystem,
    toolchains::{Search, Toolchains},
};

/// Every ecosystem, in the order in which their tests run.
pub(crate) const ECOSYSTEMS: &[&dyn Ecosystem] =
    &[&crate::python::Python, &crate::rust::Rust, &crate::go::Go, &crate::javascript::JavaScript];
/// The lock files of languages that have no [`Ecosystem`].
const OTHER_LOCK_FILES: [&str; 2] = ["Gemfile.lock", "composer.lock"];

pub fn is_manifest(name: &str) -> bool {
    ECOSYSTEMS.iter().any(|ecosystem| ecosystem.names().manifests.contains(&name))
}

pub fn is_lock_file(name: &str) -> bool {
    OTHER_LOCK_FILES.contains(&name) || ECOSYSTEMS.iter().any(|it| it.names().lock_files.contains(&name))
}

/// The variables that package managers and interpreters need in every sandbox.
pub fn variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.names().variables).copied()
}

/// The variables that tell package managers that there is no network.
pub fn offline_variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.names().offline_variables).copied()
}

/// Finds the user's toolchains. It runs no program, since a checkout's own settings could choose which.
pub fn find_toolchains(host: &Host, checkout: Option<&Path>) -> Toolchains {
    let (search, mut found) = (Search::new(host, checkout), Toolchains::new(host));
    in_path_order().for_each(|ecosystem| ecosystem.find_toolchain(&search, &mut found));
    found.add_companions(&search);
    found
}

fn in_path_order() -> impl Iterator<Item = &'static dyn Ecosystem> {
    let mut all = ECOSYSTEMS.to_vec();
    all.sort_by_key(|ecosystem| !ecosystem.follows_pins());
    all.into_iter()
}

/// The ecosystems that one repository uses.
#[derive(Clone)]
pub struct Languages(Vec<&'static dyn Ecosystem>);

impl Languages {
    pub fn used_in(paths: &[String]) -> Self {
        let has = |ending: &&str| paths.iter().any(|path| path.ends_with(ending));
        Self(in_path_order().filter(|ecosystem| ecosystem.names().signs.iter().any(has)).collect())
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.iter().any(|ecosystem| ecosystem.name() == name)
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
