//! Puts a patch in the user's checkout: the one place that writes to it.

use provost_core::{Problem, name_some};

use crate::{Change, Checkout, checkout::scratch_objects, git::Git};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Applied {
    Now,
    Already,
}

impl Checkout {
    /// Applies all of `patch` or none of it. A file with local edits that the run did not start from
    /// is never touched.
    pub fn apply(&self, patch: &[u8], changes: &[Change]) -> Result<Applied, Problem> {
        let scratch = scratch_objects()?;
        let tree = self.capture(scratch.path())?;
        let (now, committed) =
            (self.with_objects(scratch.path()).list(&tree)?, self.list(&self.resolve("HEAD")?.1)?);
        if changes.iter().all(|change| now.get(&change.path) == change.after.as_ref()) {
            return Ok(Applied::Already);
        }
        let is_edited = |change: &&Change| {
            let found = now.get(&change.path);
            found != change.before.as_ref() && found != committed.get(&change.path)
        };
        let edited: Vec<_> = changes.iter().filter(is_edited).map(|change| &change.path).collect();
        if !edited.is_empty() {
            let message = format!("the patch would overwrite local edits to {}", name_some(&edited));
            return Err(Problem::new("local_edits", message, "commit or stash them, then apply again"));
        }
        self.run(&["apply", "--whitespace=nowarn", "-"], patch).map_err(|error| Problem {
            code: "does_not_apply".into(),
            hint: "the checkout has moved on from the run's base; to merge, run `provost diff | git apply --3way`".into(),
            ..error.into()
        })?;
        Ok(Applied::Now)
    }
}
