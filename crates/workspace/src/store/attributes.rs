//! Finds the files that git's attributes give a filter.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use provost_core::{GitId, PathGlobs};
use provost_sandbox::Error;

use crate::{
    Checkout, Entry, Repository,
    git::{Git, as_path, joined, lossy, records},
    store::{repository::OWN_ATTRIBUTES, sandbox::StoreSandbox},
};

/// A file that has a filter.
pub(crate) struct Filtered {
    pub(crate) path: Vec<u8>,
    pub(crate) entry: Entry,
    pub(crate) filter: String,
}

impl Filtered {
    pub(crate) fn as_path(&self) -> &Path {
        as_path(&self.path)
    }
}

pub(crate) struct Attributes<'a> {
    pub(crate) sandbox: &'a StoreSandbox,
    pub(crate) checkout: &'a Checkout,
    pub(crate) repository: &'a Repository,
    pub(crate) hidden: &'a PathGlobs,
    /// What [`Self::index_if_filtered`] has answered for each tree.
    pub(crate) indexes: &'a RefCell<BTreeMap<GitId, Option<PathBuf>>>,
}

impl Attributes<'_> {
    /// An index of `tree`, unless no attributes file that applies to it so much as mentions a filter.
    pub(crate) fn index_if_filtered(&self, tree: &GitId) -> Result<Option<PathBuf>, Error> {
        if let Some(known) = self.indexes.borrow().get(tree) {
            return Ok(known.clone());
        }
        let is_in_own =
            OWN_ATTRIBUTES.iter().any(|name| self.repository.attributes(name).contains("filter="));
        let grep =
            ["--no-literal-pathspecs", "grep", "-q", "-F", "filter=", tree.as_str(), "--", "*.gitattributes"];
        let mut index = None;
        if is_in_own || self.repository.lend_to(self.checkout.clone()).answers(&grep)? {
            let file = self.sandbox.scratch_dir()?.join("index");
            self.sandbox.git(Some(&file), None).run(&["read-tree", tree.as_str()], b"")?;
            index = Some(file);
        }
        self.indexes.borrow_mut().insert(tree.clone(), index.clone());
        Ok(index)
    }

    /// The filtered files of `tree` that are not hidden. The tree is at `prefix` in the repository.
    pub(crate) fn filtered(&self, tree: &GitId, prefix: &str) -> Result<Vec<Filtered>, Error> {
        let Some(index) = self.index_if_filtered(tree)? else { return Ok(Vec::new()) };
        let git = self.sandbox.git(Some(&index), None);
        let listed = git.run(&["ls-files", "-z", "--stage"], b"")?;
        let parse = |record: &'_ [u8]| {
            let (facts, path) = record.split_at(record.iter().position(|byte| *byte == b'\t')?);
            let facts = lossy(facts);
            let mut facts = facts.split(' ');
            let entry = Entry::parse(facts.next()?, facts.next()?).filter(Entry::is_file)?;
            (!self.hidden.matches(format!("{prefix}{}", lossy(&path[1..]))))
                .then(|| (path[1..].to_vec(), entry))
        };
        let files: Vec<_> = records(&listed).filter_map(parse).collect();
        let mut filters = filters_of(&git, files.iter().map(|(path, _)| path.as_slice()))?;
        let with_filter =
            |(path, entry): (Vec<u8>, Entry)| Some(Filtered { filter: filters.remove(&path)?, path, entry });
        Ok(files.into_iter().filter_map(with_filter).collect())
    }
}

/// The filter of each of `paths` that has one, by the attributes of the work tree or else of the index.
pub(crate) fn filters_of<'a>(
    git: &impl Git,
    paths: impl IntoIterator<Item = &'a [u8]>,
) -> Result<BTreeMap<Vec<u8>, String>, Error> {
    let output = git.run(&["check-attr", "-z", "--stdin", "filter"], &joined(paths))?;
    let fields: Vec<&[u8]> = output.split(|byte| *byte == 0).collect();
    let named = fields.chunks_exact(3).map(|fields| (fields[0].to_vec(), lossy(fields[2])));
    Ok(named.filter(|(_, name)| !["", "unspecified", "unset", "set"].contains(&name.as_str())).collect())
}
