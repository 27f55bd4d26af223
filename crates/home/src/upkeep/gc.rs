//! Frees the disk of old runs. Their records, and what their reports are made from, are always kept.

mod plan;
mod references;

use std::{fs, path::PathBuf};

use provost_config::{Size, Span};
use provost_core::{ErrorCode, Problem, RunId};
use provost_journal::Sweep;
use provost_workspace::remove_tree;
use serde::Serialize;

use crate::{
    home::Home,
    upkeep::{
        disk::{
            baselines_dir, bytes_in, empty_bin, entries, forget_index, free_bytes, keep_reserve,
            release_reserve, set_aside, state_bytes,
        },
        families::{Family, digests_in, read_families},
        gc::{
            plan::{HISTORY, Plan, can_prune, folders_of, is_disk_full, plan_collection, spent_demos},
            references::References,
        },
        redact::renew_redactions,
    },
};

/// The database's log takes a copy of what is deleted, so one transaction deletes at most this part of the free space.
const FREE_SPACE_SHARE: u64 = 4;
/// About what the log takes for the pages around one deleted artifact.
const ROW_BYTES: u64 = 16 << 10;
/// The most artifacts that one transaction deletes.
const MAX_AT_ONCE: usize = 100_000;

/// A run is collected if any of these says so. With none of them, the age is 90 days.
pub struct Retention {
    pub older_than: Option<Span>,
    pub max_size: Option<Size>,
    pub runs: Vec<RunId>,
    pub dry_run: bool,
}

/// What `--json` prints. Members may be added, and never renamed or removed.
#[derive(Debug, Default, Serialize)]
pub struct Collection {
    pub dry_run: bool,
    pub collected: Vec<RunId>,
    /// The runs that lost only their git objects.
    pub pruned: Vec<RunId>,
    /// The runs that were due and are still needed.
    pub kept: Vec<Kept>,
    pub artifacts: usize,
    /// Entries of the cache, and the demo's repositories.
    pub folders: usize,
    pub bytes_before: u64,
    /// In a dry run, an estimate.
    pub bytes_after: u64,
    pub over_size: bool,
}

#[derive(Debug, Serialize)]
pub struct Kept {
    pub run: RunId,
    pub why: &'static str,
}

pub fn gc(home: &Home, retention: &Retention) -> Result<Collection, Problem> {
    if !retention.dry_run {
        // What fails stays owed, and is shown when the next run ends.
        crate::heads::deliver_owed_heads(home, None);
    }
    let references = References::new(home, is_disk_full(home))?;
    let families = count_families(home, Vec::new(), &references)?;
    let mut done =
        Collection { dry_run: retention.dry_run, bytes_before: state_bytes(home), ..Collection::default() };
    let plan = plan_collection(home, retention, &families, &references, &mut done)?;
    if retention.dry_run {
        estimate(home, &plan, &families, &references, &mut done)?;
    } else {
        // Folders go first, because that needs no record, and on a full disk it makes room for one.
        let families = prune(home, &plan, families, &references, &mut done)?;
        match collect(home, &plan, families, &references, &mut done) {
            Ok(families) => clear_up(home, retention, &plan, &families, &mut done)?,
            Err(problem) if problem.code == ErrorCode::DiskFull => {
                let left = plan.runs.iter().filter(|run| !done.collected.contains(run)).cloned();
                done.kept.extend(
                    left.map(|run| Kept { run, why: "the disk has no room to record its collection" }),
                );
            }
            Err(problem) => return Err(problem),
        }
        keep_reserve(home);
        done.bytes_after = state_bytes(home);
    }
    done.pruned.retain(|run| !done.collected.contains(run));
    done.over_size = retention.max_size.is_some_and(|most| done.bytes_after > most.0);
    Ok(done)
}

/// Reads the families that are new or have changed, and moves what they name into `references`.
fn count_families(home: &Home, known: Vec<Family>, references: &References) -> Result<Vec<Family>, Problem> {
    read_families(home, known, &|root, named| {
        references.set(root.as_str(), named.drain().map(|(digest, kind)| (digest, kind.is_reported())))
    })
}

/// Reports what a collection would do.
fn estimate(
    home: &Home,
    plan: &Plan,
    families: &[Family],
    references: &References,
    done: &mut Collection,
) -> Result<(), Problem> {
    let mut folders = [plan.cache.clone(), spent_demos(home, families, plan)].concat();
    done.folders = folders.len();
    for family in families {
        let (run, is_pruned) = (&family.root.id, plan.stores.contains(&family.root.id));
        done.pruned.extend(is_pruned.then(|| run.clone()));
        done.collected.extend((plan.collects(family) && !family.is_collected).then(|| run.clone()));
        folders.extend(folders_of(home, family).filter(|_| is_pruned || plan.collects(family)));
    }
    release_unneeded(home, plan, families, references, &plan.cache)?;
    let (artifacts, bytes) = references.count_unneeded()?;
    let bytes = bytes + folders.iter().map(|path| bytes_in(path)).sum::<u64>();
    (done.artifacts, done.bytes_after) = (artifacts, done.bytes_before.saturating_sub(bytes));
    Ok(())
}

/// Removes the planned entries of the cache and runs' folders. It writes nothing to the journal.
fn prune(
    home: &Home,
    plan: &Plan,
    families: Vec<Family>,
    references: &References,
    done: &mut Collection,
) -> Result<Vec<Family>, Problem> {
    // While this is held, no run can start or take a step, so what is needed cannot change.
    let sweep = Sweep::begin(&home.journal)?;
    let families = count_families(home, families, references)?;
    let history = home.cache_dir().join(HISTORY);
    for entry in plan.cache.iter().filter(|entry| !sweep.is_busy() || entry.starts_with(&history)) {
        set_aside(home, entry);
        done.folders += 1;
    }
    for family in families.iter().filter(|family| plan.stores.contains(&family.root.id)) {
        if can_prune(home, family)? {
            folders_of(home, family).for_each(|folder| set_aside(home, &folder));
            done.pruned.push(family.root.id.clone());
        }
    }
    drop(sweep);
    empty_bin(home);
    Ok(families)
}

/// Closes the planned runs and deletes what only they name, in as many transactions as the free space calls for.
fn collect(
    home: &Home,
    plan: &Plan,
    mut families: Vec<Family>,
    references: &References,
    done: &mut Collection,
) -> Result<Vec<Family>, Problem> {
    loop {
        let mut sweep = Sweep::begin(&home.journal)?;
        families = count_families(home, families, references)?;
        let closing: Vec<_> = families.iter().filter(|it| plan.collects(it) && !it.is_collected).collect();
        release_unneeded(home, plan, &families, references, &[])?;
        let unneeded = references.unneeded(MAX_AT_ONCE)?;
        if closing.is_empty() && unneeded.is_empty() {
            return Ok(families);
        }
        release_reserve(home);
        let mut room = if home.journal.is_shared() { u64::MAX } else { free_bytes(home) / FREE_SPACE_SHARE };
        closing.iter().flat_map(|family| &family.runs).try_for_each(|(run, _)| sweep.close(run))?;
        let (mut deleted, is_all) = (0, unneeded.len() < MAX_AT_ONCE);
        let mut left = unneeded.into_iter();
        for (digest, bytes) in left.by_ref() {
            deleted += usize::from(sweep.collect(digest)?);
            references.forget(digest)?;
            room = room.saturating_sub(bytes + ROW_BYTES);
            if room == 0 {
                break;
            }
        }
        sweep.commit()?;
        done.collected.extend(closing.iter().map(|family| family.root.id.clone()));
        done.artifacts += deleted;
        if deleted > 0 {
            forget_index(home);
        }
        if is_all && left.len() == 0 {
            return Ok(families);
        }
        home.journal.empty_log()?;
    }
}

/// Removes what could go only once the collection was on record.
fn clear_up(
    home: &Home,
    retention: &Retention,
    plan: &Plan,
    families: &[Family],
    done: &mut Collection,
) -> Result<(), Problem> {
    // Naming a run finishes a collection of it that was cut off.
    let again = families.iter().filter(|family| family.is_collected).flat_map(|family| &family.runs);
    for (run, _) in again.filter(|(run, _)| retention.runs.contains(run)) {
        home.journal.forget_snapshots(run)?;
    }
    let demos = spent_demos(home, families, plan);
    done.folders += demos.len();
    let runs = families.iter().filter(|family| plan.collects(family)).flat_map(|it| folders_of(home, it));
    runs.chain(demos).for_each(|folder| remove_tree(&folder));
    renew_redactions(home)?;
    if done.artifacts > 0 {
        home.journal.compact()?;
    }
    Ok(())
}

/// Brings `references` to where only what stays holds artifacts. The entries `leaving` the cache count as gone.
fn release_unneeded(
    home: &Home,
    plan: &Plan,
    families: &[Family],
    references: &References,
    leaving: &[PathBuf],
) -> Result<(), Problem> {
    let notes = home.journal.memories().list(None)?.into_iter().map(|memory| memory.note);
    references.set("the memories", notes.map(|note| (note, true)))?;
    // A cached baseline names its output, and a run that uses it does not store that again.
    let cached = entries(&baselines_dir(home)).into_iter().filter(|entry| !leaving.contains(&entry.path));
    let outputs = cached.flat_map(|entry| digests_in(&fs::read(&entry.path).unwrap_or_default()));
    references.set("the cache", outputs.map(|output| (output, true)))?;
    references.set("what leaves the cache", plan.uncached.iter().map(|output| (*output, false)))?;
    references.hold("what leaves the cache", false)?;
    families.iter().try_for_each(|family| references.hold(family.root.id.as_str(), !plan.collects(family)))
}
