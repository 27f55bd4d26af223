//! Records beside a workspace which files were carried into it, and what they held. They then stay out of the patch,
//! and their values stay secret, whatever becomes of the checkout's copies and of the worker's.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use provost_core::{Problem, file_name};
use provost_ecosystems::names_in;

use crate::{
    disk::{io_problem, read_if_small, remove_tree},
    inherit::{Inheritance, Rules, files_under},
};

pub(crate) struct Carried<'a> {
    pub(crate) record: PathBuf,
    pub(crate) workspace: PathBuf,
    /// The checkout's root.
    pub(crate) checkout: &'a Path,
}

impl Carried<'_> {
    /// Copies the inherited files into the new workspace, and records them. A link or a large file is recorded as empty.
    pub(crate) fn copy_in(&self, inheritance: &Inheritance) -> Result<(), Problem> {
        let record = &self.record;
        inheritance.copy_into(&self.workspace)?;
        remove_tree(record);
        fs::create_dir(record).map_err(io_problem(record))?;
        for (path, original) in inheritance.copied_files() {
            let content = if original.is_symlink() { Vec::new() } else { read_if_small(original) };
            let copy = record.join(path);
            fs::create_dir_all(copy.parent().unwrap_or(record))
                .and_then(|()| fs::write(&copy, content))
                .map_err(io_problem(&copy))?;
        }
        Ok(())
    }

    /// The files that were carried into an existing workspace, each with a place on the host that has its content.
    pub(crate) fn files(&self, rules: &Rules<'_>) -> BTreeMap<String, PathBuf> {
        let is_recorded = self.record.exists();
        let dir = if is_recorded { &self.record } else { &self.workspace };
        let names = if is_recorded || !rules.carry.is_empty() { names_in(dir) } else { Vec::new() };
        let files = names.iter().filter(|name| *name != ".git").flat_map(|name| files_under(dir, name));
        // A workspace of an earlier release has no record, and a file that its worker made can match `carry` too.
        let seems_carried = |path: &str| {
            rules.carry.matches(path)
                && (self.checkout.join(path).exists() || file_name(path).starts_with(".env"))
        };
        let carried = files.filter(|path| !rules.base.occupies(path) && (is_recorded || seems_carried(path)));
        carried.map(|path| (path.clone(), dir.join(path))).collect()
    }
}
