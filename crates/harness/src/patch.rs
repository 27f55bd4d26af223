//! A run's patch: showing it, and putting it in the checkout.

use std::path::PathBuf;

use provost_core::{GitId, Problem, RunId, Task};
use provost_journal::HomeEvent;
use provost_workspace::Applied;

use crate::{home::Provost, report::shell_word, site::Changes};

pub struct Application {
    pub applied: Applied,
    pub repo: PathBuf,
    pub files: Vec<String>,
    pub accepted: bool,
    /// The checkout now holds exactly the tree that the patch was made as.
    pub same_tree: bool,
    /// Why the verdict no longer holds, if it does not.
    pub stale: Option<String>,
}

struct Patch {
    tree: GitId,
    bytes: Vec<u8>,
    changes: Changes,
}

impl Provost {
    /// The run's work so far, as a patch for `git apply`.
    pub fn diff(&self, run: &RunId) -> Result<Vec<u8>, Problem> {
        Ok(self.patch(run, &self.task(run)?)?.map(|patch| patch.bytes).unwrap_or_default())
    }

    pub fn apply(&self, run: &RunId, unverified: bool) -> Result<Application, Problem> {
        let task = self.task(run)?;
        let Some(patch) = self.patch(run, &task)?.filter(|patch| !patch.changes.files.is_empty()) else {
            return Err(Problem::new(
                "no_patch",
                format!("run {run} has changed nothing"),
                format!("see why with `provost status {run}`"),
            ));
        };
        let accepted = task.accepted.is_some();
        if !accepted && !unverified {
            let message =
                format!("the patch of run {run} was not accepted: the run is {}", task.status.name());
            let hint = format!(
                "read it with `provost diff {run}`; to take it anyway, run `provost apply {run} --unverified`"
            );
            return Err(Problem::new("not_accepted", message, hint));
        }
        let checkout = self.checkout_to_patch(run, &self.settings(&task)?)?;
        let (run_dir, base) =
            (self.run_dir(run), &task.base.as_ref().expect("a run with a patch has started").tree);
        if self.journal.is_shared() {
            // The run may have worked on another machine.
            self.store_to_read(run, &task)?;
        }
        let change =
            provost_workspace::Patch { run_dir: &run_dir, base, tree: &patch.tree, text: &patch.bytes };
        let applied = self.apply_to(&checkout, &change).map_err(|problem| match problem.code.as_str() {
            "conflict" | "cannot_merge" => {
                let root = shell_word(&checkout.root().to_string_lossy());
                let merge = format!("provost diff {run} | git -C {root} apply --3way");
                Problem { hint: format!("to merge it by hand, run `{merge}`"), ..problem }
            }
            _ => problem,
        })?;
        let verdict = self
            .report_of(run, &task)?
            .verdict
            .filter(|verdict| verdict.outcome == provost_core::Outcome::Stale);
        let stale =
            verdict.and_then(|verdict| verdict.reasons.into_iter().next()).map(|reason| reason.message);
        if applied == Applied::Now {
            self.journal.record(&HomeEvent::PatchApplied {
                run: run.clone(),
                tree: patch.tree.clone(),
                accepted,
            })?;
        }
        let same_tree = checkout.working_tree().is_ok_and(|tree| tree == patch.tree);
        let files = patch.changes.files.into_iter().map(|change| change.path).collect();
        Ok(Application { applied, repo: checkout.root().into(), files, accepted, same_tree, stale })
    }

    /// Writes the verdict's screenshots into `dir`, and returns their paths.
    pub fn save_screenshots(&self, run: &RunId, dir: &std::path::Path) -> Result<Vec<PathBuf>, Problem> {
        let verdict = self
            .task(run)?
            .verdict
            .map(|digest| self.journal.json::<provost_core::Verdict>(digest))
            .transpose()?;
        let save = |(number, screenshot): (usize, provost_core::Attachment)| {
            let words: Vec<&str> = screenshot
                .name
                .split(|c: char| !c.is_alphanumeric())
                .filter(|word| !word.is_empty())
                .collect();
            let (path, image) = (
                dir.join(format!("{number:02}-{:.100}.png", words.join("-"))),
                self.journal.artifact(screenshot.digest)?,
            );
            std::fs::create_dir_all(dir)
                .and_then(|()| std::fs::write(&path, image))
                .map_err(provost_workspace::io_problem(&path))?;
            Ok(path)
        };
        (1..).zip(verdict.into_iter().flat_map(|verdict| verdict.screenshots)).map(save).collect()
    }

    /// From the journal if the latest work is there, and otherwise from the workspace.
    fn patch(&self, run: &RunId, task: &Task) -> Result<Option<Patch>, Problem> {
        let (tree, patch, changes): (_, _, Changes) = match &task.candidate {
            _ if !task.work_is_captured() => {
                let now = self.work_so_far(run, task)?;
                (now.candidate.tree, now.patch.bytes().into(), now.changes)
            }
            Some(candidate) => (
                candidate.tree.clone(),
                self.journal.artifact(candidate.patch)?,
                self.journal.json(candidate.changes)?,
            ),
            None => return Ok(None),
        };
        // With a secret taken out, a patch would not apply, or would apply wrongly.
        let exact = || self.store_to_read(run, task).and_then(|store| store.patch(&store.base().tree, &tree));
        let bytes = if changes.holds_secret { exact()? } else { patch };
        Ok(Some(Patch { tree, bytes, changes }))
    }
}
