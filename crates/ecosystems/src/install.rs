//! The plan by which one package manager installs a project's dependencies.

use std::collections::BTreeMap;

use provost_core::shell_quote;

use crate::tree::{Tree, has};

/// How to install one project's dependencies. `script` is run by bash in `folder`, with a step as its argument:
///
/// | Step | Has | Does |
/// | --- | --- | --- |
/// | `check` | `shown`, and what the user has installed | Exits with 0 if that is whole, with [`Self::PARTIAL`] if the rest is to be installed over it, and with [`Self::UNUSABLE`] if tests may not use it even for want of better |
/// | `probe` | Any host, and nothing of the repository, not even `plan` | Asks the registry for something, or prints its address, which grants it |
/// | `fetch` | `shown`, and downloads from those hosts | Gets packages, and runs no code of theirs or of the repository's |
/// | `build` | The whole tree, and no network | Runs install scripts. It exits with [`Self::FETCH_AGAIN`] if it has found that more is needed |
///
/// `$ROOT` is the repository. `$DOWNLOADS` lasts for all the steps, and no fetch may run what is in it. `$KEPT` is new
/// for each fetch, and later sandboxes have it, with its `bin` on PATH. Each line of `$KEPT/notes` becomes a limit of
/// the verdict. `$PATCHED` is set if a patch changed the inputs, and `$EXTEND` if the base then used the user's own
/// packages.
#[derive(Clone, Debug, Default)]
pub struct Install {
    /// The name of its ecosystem.
    pub language: &'static str,
    /// What is installed and how, for a person.
    pub summary: String,
    pub folder: String,
    pub script: &'static str,
    /// Files that the script uses, each as its path below `$INSTALLER` and its text.
    pub helpers: Vec<(&'static str, &'static str)>,
    /// What the script needs to know of this project. It is the file `$INSTALLER/plan`.
    pub plan: String,
    /// The files whose change can call for a new installation.
    pub inputs: Vec<String>,
    /// The files that `check` and `fetch` see, by path from the root.
    pub shown: BTreeMap<String, Vec<u8>>,
    /// The files and folders, by path from the root, that move from the fetch's folder to the tree that is built.
    pub handed_over: Vec<String>,
    /// Variables for the steps and for later sandboxes. `$KEPT` and `$ROOT` in a value are filled in.
    pub env: Vec<(&'static str, String)>,
    /// The dependencies that the manifests name, each with the versions that it may have.
    pub packages: BTreeMap<String, String>,
    /// True if packages go into a cache that projects share, where further ones do no harm.
    pub fills_cache: bool,
}

impl Install {
    pub const UNUSABLE: i32 = 69;
    pub const PARTIAL: i32 = 70;
    pub const FETCH_AGAIN: i32 = 75;

    /// Makes `path` an input that the fetch sees as it is, if `tree` has it.
    pub(crate) fn show(&mut self, tree: &dyn Tree, path: &str) {
        self.show_as(tree, path, |bytes| bytes);
    }

    /// As [`Self::show`], but the fetch sees what `edit` makes of the file.
    pub(crate) fn show_as(&mut self, tree: &dyn Tree, path: &str, edit: impl FnOnce(Vec<u8>) -> Vec<u8>) {
        if let Some(bytes) = has(tree, path).then(|| tree.read(path)).flatten() {
            self.inputs.push(path.into());
            self.shown.insert(path.into(), edit(bytes));
        }
    }

    /// Adds to a plan that the script sources.
    pub(crate) fn set(&mut self, variable: &str, value: &str) {
        self.plan += &format!("{variable}={}\n", shell_quote(value));
    }
}

/// ` in FOLDER`, or nothing for the root.
pub(crate) fn place(folder: &str) -> String {
    if folder.is_empty() { String::new() } else { format!(" in {folder}") }
}
