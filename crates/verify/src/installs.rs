//! The dependencies that one verification installs afresh, for the trees that change them.

use std::{cell::RefCell, rc::Rc};

use provost_core::{Digest, Evidence, Flagged, GitId, name_some};
use provost_sandbox::Error;
use provost_workspace::{Environment, Listing, Reinstall, Sandboxes, Store};

use crate::folder::Disposable;

/// How much of a failed installer's output is quoted.
const MAX_QUOTED_BYTES: usize = 800;

#[derive(Default)]
pub(crate) struct Installs {
    made: RefCell<Vec<Rc<Install>>>,
    used: RefCell<Vec<(GitId, Digest)>>,
    /// The trees on which the project's own install scripts failed.
    pub(crate) unrefreshed: RefCell<Vec<GitId>>,
}

pub(crate) struct Install {
    needed: Reinstall,
    /// The sandboxes with the packages installed, or else what failed.
    pub(crate) sandboxes: Result<Sandboxes, String>,
    _dir: Disposable,
}

impl Installs {
    /// `None` if `tree` has the base's dependencies.
    pub(crate) fn for_tree(
        &self,
        store: &Store,
        base: &Environment,
        tree: &GitId,
        listing: &Listing,
    ) -> Result<Option<Rc<Install>>, Error> {
        let Some(needed) = base.needs_reinstall(store, tree, listing)? else { return Ok(None) };
        self.used.borrow_mut().push((tree.clone(), needed.key));
        if let Some(known) = self.made_for(needed.key) {
            return Ok(Some(known));
        }
        let dir = Disposable(store.scratch_dir()?);
        let sandboxes = base.reinstall(store, tree, &needed, &dir.0)?;
        let install = Rc::new(Install { needed, sandboxes, _dir: dir });
        self.made.borrow_mut().push(Rc::clone(&install));
        Ok(Some(install))
    }

    /// Says in `evidence` where the patched tree's dependencies came from. Tests that pass without them
    /// do not show that they can be installed, so that is left to a person.
    pub(crate) fn describe(&self, evidence: &mut Evidence) {
        let key =
            self.used.borrow().iter().find(|(tree, _)| *tree == evidence.trees.patched).map(|(_, key)| *key);
        let Some(install) = key.and_then(|key| self.made_for(key)) else { return };
        let Reinstall { because, dependencies, extends, .. } = &install.needed;
        evidence.dependencies.clone_from(dependencies);
        let listed = if dependencies.is_empty() {
            String::new()
        } else {
            format!(" (it {})", name_some(dependencies))
        };
        let changed = format!("the patch changes {}", name_some(because));
        evidence.not_checked.push(match &install.sandboxes {
            Ok(_) if *extends => format!(
                "{changed}, so its dependencies were installed afresh{listed}, over this machine's, which tests could still use"
            ),
            Ok(_) => format!("{changed}, so its dependencies were installed afresh{listed}; any install scripts ran unchecked"),
            Err(said) => {
                let what = "its dependencies could not be installed afresh".to_owned();
                let (first, rest) = said.split_once('\n').unwrap_or((said, ""));
                let tail = &rest[rest.ceil_char_boundary(rest.len().saturating_sub(MAX_QUOTED_BYTES))..];
                let note = format!("{changed}{listed}, but {what}, so the checks ran with the base's. {first}\n{tail}");
                evidence.flagged.push(Flagged { path: because[0].clone(), line: 1, what });
                note.trim_end().into()
            }
        });
    }

    fn made_for(&self, key: Digest) -> Option<Rc<Install>> {
        self.made.borrow().iter().find(|install| install.needed.key == key).cloned()
    }
}
