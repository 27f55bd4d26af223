//! Reverts each hunk of a patch's code in turn, to find those that no test notices.

use provost_core::{CaseStatus, CheckResult, Evidence, GitId, Trees, Trial};
use provost_sandbox::Error;
use provost_workspace::{Change, Entry, Store};
use similar::{Algorithm, DiffOp, DiffTag};

use crate::{Stage, trials::Trials};

/// The most hunks that are probed. Each costs a run of every check.
const MAX_HUNKS: usize = 50;

/// The patched tree with one hunk undone.
struct Reverted {
    /// The hunk's path and lines in the patched tree.
    name: String,
    tree: GitId,
}

/// Notes in `evidence` the hunks whose absence no test notices, `flaky` ones aside.
pub(crate) fn run(
    store: &Store,
    trials: &mut Trials<'_>,
    evidence: &mut Evidence,
    flaky: &[String],
) -> Result<(), Error> {
    let mut hunks = reverted(store, &evidence.trees)?;
    if hunks.len() > MAX_HUNKS {
        hunks.truncate(MAX_HUNKS);
        evidence.not_checked.push(format!("only the first {MAX_HUNKS} hunks were probed"));
    }
    for (at, hunk) in hunks.iter().enumerate() {
        if trials.lacks(&hunk.tree) {
            trials.run(&hunk.tree, Stage::Probe(&hunk.name), &mut || {
                hunks.get(at + 1).map(|next| next.tree.clone())
            })?;
        }
    }
    evidence.trials.extend_from_slice(&trials.done[evidence.trials.len()..]);
    let first = |tree: &GitId| evidence.trials.iter().find(|trial| trial.tree == *tree);
    hunks.retain(|hunk| {
        first(&evidence.trees.patched)
            .zip(first(&hunk.tree))
            .is_some_and(|(with, without)| !noticed(with, without, flaky))
    });
    evidence.unnoticed_hunks = Some(hunks.into_iter().map(|hunk| hunk.name).collect());
    Ok(())
}

/// One more than [`MAX_HUNKS`] at most, so that the caller can tell that there were too many.
fn reverted(store: &Store, trees: &Trees) -> Result<Vec<Reverted>, Error> {
    let mut all = Vec::new();
    // These two trees have the same tests, so what differs is code.
    for change in &store.changes(&trees.new_tests, &trees.patched)? {
        for (name, entry) in undo_each(store, change, MAX_HUNKS + 1 - all.len())? {
            all.push(Reverted { name, tree: store.edit(&trees.patched, &[(change, entry)])? });
        }
    }
    Ok(all)
}

fn undo_each(store: &Store, change: &Change, most: usize) -> Result<Vec<(String, Option<Entry>)>, Error> {
    let whole = || Ok([(change.path.clone(), change.before.clone())].into_iter().take(most).collect());
    let (Some(before), Some(after)) = (&change.before, &change.after) else { return whole() };
    if !before.is_file() || !after.is_file() || most == 0 {
        return whole();
    }
    let (old, new) = (store.read(&before.id)?, store.read(&after.id)?);
    if new.contains(&0) || old == new {
        return whole();
    }
    let [old, new] =
        [&old, &new].map(|bytes| bytes.split_inclusive(|byte| *byte == b'\n').collect::<Vec<_>>());
    let undo = |op: &DiffOp| {
        let (was, is) = (op.old_range(), op.new_range());
        let bytes = [&new[..is.start], &old[was], &new[is.end..]].concat().concat();
        let lines =
            if is.len() > 1 { format!("{}-{}", is.start + 1, is.end) } else { (is.start + 1).to_string() };
        Ok((
            format!("{}:{lines}", change.path),
            Some(Entry { mode: after.mode.clone(), id: store.write(&bytes)? }),
        ))
    };
    let ops = similar::capture_diff_slices(Algorithm::Myers, &old, &new);
    ops.iter().filter(|op| op.tag() != DiffTag::Equal).take(most).map(undo).collect()
}

/// Whether a test that is not flaky passed on the `patched` tree and did not on the `reverted` one.
fn noticed(patched: &Trial, reverted: &Trial, flaky: &[String]) -> bool {
    patched.results.iter().zip(&reverted.results).any(|results| {
        let (CheckResult::Tests(with), CheckResult::Tests(without)) = results else { return false };
        let mut passed =
            with.cases.iter().filter(|(id, case)| case.status == CaseStatus::Passed && !flaky.contains(id));
        passed.any(|(id, _)| without.cases.get(id).is_none_or(|case| case.status != CaseStatus::Passed))
    })
}
