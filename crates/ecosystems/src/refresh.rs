//! The script that renews, on each tree, what installed packages hold of the repository's own files.

use provost_core::shell_quote;

/// What must be made again, whoever installed the packages. Paths are from the root.
#[derive(Default)]
pub(crate) struct Refresh {
    copies: Vec<String>,
    commands: Vec<String>,
}

impl Refresh {
    /// Has the folder `source` copied over the package that is installed at `copy`, if there is one.
    pub(crate) fn copy(&mut self, source: &str, copy: &str) {
        self.copies.push(format!("renew_copy {} {}\n", place(source), place(copy)));
    }

    /// As [`Self::copy`], for the Node package that `folder` reaches through the dependencies in `chain`.
    pub(crate) fn copy_node_package(&mut self, source: &str, folder: &str, chain: &[String]) {
        let names = Vec::from_iter(chain.iter().map(|name| shell_quote(name))).join(" ");
        self.copies.push(format!(
            "renew_copy {} \"$(node_package {} {names})\"\n",
            place(source),
            place(folder)
        ));
    }

    /// Has `command` run in `folder`, after all the copying.
    pub(crate) fn run(&mut self, folder: &str, command: &str) {
        self.commands.push(format!("(cd {} && {command}) || failed=1\n", place(folder)));
    }

    /// A script for bash that sets `failed` if a part fails. It is empty if there is nothing to renew.
    pub(crate) fn script(self) -> String {
        let functions = if self.copies.is_empty() { "" } else { include_str!("../assets/renew_copy.bash") };
        [functions, &self.copies.concat(), &self.commands.concat()].concat()
    }
}

fn place(path: &str) -> String {
    shell_quote(&format!("./{path}"))
}
