//! Decides what `gc` removes: first the cache, then ended runs' git objects, then whole runs.

use std::{collections::HashSet, fs, path::PathBuf};

use provost_config::Span;
use provost_core::{Digest, Problem, RunId};
use provost_journal::now_ms;

use crate::{
    home::Home,
    inbox::waiting_messages,
    upkeep::{
        disk::{Leftover, baselines_dir, bytes_in, entries, free_bytes},
        families::{Family, digests_in},
        gc::{Collection, Kept, Retention, references::References},
    },
};

const DEFAULT_AGE_MS: u64 = 90 * 24 * 3600 * 1000;
/// The default age of the cache and of ended runs' git objects, which are most of a home's size.
const DEFAULT_PRUNING_AGE_MS: u64 = 14 * 24 * 3600 * 1000;
/// A disk with less free space than this counts as full.
const MIN_FREE_BYTES: u64 = 64 << 20;
/// The part of the cache that can go at any time, because runs hold hard links to what they use of it.
pub(crate) const HISTORY: &str = "history";
/// A demo's folder is made just before its run, so one without a run is left for this long.
const DEMO_GRACE_MS: i64 = 3600 * 1000;

/// What is due to go, as things stood before the journal was locked.
#[derive(Default)]
pub(super) struct Plan {
    pub(super) runs: HashSet<RunId>,
    /// The families whose folders go, whether or not they are collected.
    pub(super) stores: HashSet<RunId>,
    pub(super) cache: Vec<PathBuf>,
    /// The outputs that the cached baselines in `cache` name.
    pub(super) uncached: HashSet<Digest>,
    cutoff_ms: i64,
}

impl Plan {
    pub(crate) fn collects(&self, family: &Family) -> bool {
        family.is_collected || (self.runs.contains(&family.root.id) && family.busy.is_none())
    }
}

pub(super) fn is_disk_full(home: &Home) -> bool {
    free_bytes(home) < MIN_FREE_BYTES
}

pub(super) fn plan_collection(
    home: &Home,
    retention: &Retention,
    families: &[Family],
    references: &References,
    done: &mut Collection,
) -> Result<Plan, Problem> {
    let has_no_rule = retention.max_size.is_none() && retention.runs.is_empty();
    let cutoff_ms = |default_ms: u64| {
        let age_ms = retention.older_than.map(Span::millis).or(has_no_rule.then_some(default_ms));
        age_ms.map_or(i64::MIN, |age| now_ms().saturating_sub_unsigned(age))
    };
    let is_full = is_disk_full(home);
    let mut plan = Plan { cutoff_ms: cutoff_ms(DEFAULT_AGE_MS), ..Plan::default() };
    let pruning_cutoff_ms = match retention.older_than {
        None if has_no_rule && is_full => i64::MAX,
        _ => cutoff_ms(DEFAULT_PRUNING_AGE_MS),
    };
    let mut excess = retention.max_size.map_or(0, |most| done.bytes_before.saturating_sub(most.0));

    // The cache goes first, since it costs only time to make again.
    for entry in spare_cache(home, families)? {
        if entry.changed_ms < pruning_cutoff_ms || excess > 0 || is_full {
            excess = excess.saturating_sub(bytes_in(&entry.path));
            if entry.path.starts_with(baselines_dir(home)) {
                plan.uncached.extend(digests_in(&fs::read(&entry.path).unwrap_or_default()));
            }
            plan.cache.push(entry.path);
        }
    }
    let mut waiting: Vec<&Family> = families.iter().filter(|family| !family.is_collected).collect();
    let is_named = |family: &Family| family.runs.iter().any(|(run, _)| retention.runs.contains(run));
    waiting.sort_by_key(|family| (!is_named(family), family.last_ms));
    let folder_bytes = |family| folders_of(home, family).map(|folder| bytes_in(&folder)).sum::<u64>();
    for family in families.iter().filter(|family| family.is_collected).chain(waiting.iter().copied()) {
        let is_due =
            family.is_collected || is_named(family) || family.last_ms < pruning_cutoff_ms || excess > 0;
        if is_due && folders_of(home, family).any(|folder| folder.exists()) && can_prune(home, family)? {
            excess = excess.saturating_sub(folder_bytes(family));
            plan.stores.insert(family.root.id.clone());
        }
    }
    for family in families.iter().filter(|family| family.is_collected) {
        references.hold(family.root.id.as_str(), false)?;
    }
    for family in waiting {
        let unsaved =
            (family.is_unsaved && !is_named(family)).then_some("some of its work is only in its workspace");
        if !is_named(family) && family.last_ms >= plan.cutoff_ms && excess == 0 {
            continue;
        } else if let Some(why) = family.busy.or(unsaved) {
            done.kept.push(Kept { run: family.root.id.clone(), why });
            continue;
        }
        let folders = if plan.stores.contains(&family.root.id) { 0 } else { folder_bytes(family) };
        references.hold(family.root.id.as_str(), false)?;
        excess = excess.saturating_sub(folders + references.bytes_freed_by(family.root.id.as_str())?);
        plan.runs.insert(family.root.id.clone());
    }
    Ok(plan)
}

pub(crate) fn folders_of(home: &Home, family: &Family) -> impl Iterator<Item = PathBuf> {
    family.runs.iter().map(|(run, _)| home.run_dir(run))
}

/// Whether the family has ended, nobody means to resume it, and the journal holds the whole of its work.
pub(crate) fn can_prune(home: &Home, family: &Family) -> Result<bool, Problem> {
    let needs_folder = family.busy.is_some() || family.is_unsaved || family.has_partial_patch;
    Ok(family.is_collected || (!needs_folder && waiting_messages(home, &family.root.id)?.is_empty()))
}

/// The entries of the cache that no run can be counting on, oldest first.
fn spare_cache(home: &Home, families: &[Family]) -> Result<Vec<Leftover>, Problem> {
    // A paused run's workspace is laid over what `setup` made, and a second `setup` may not make the same.
    let has_setup = |family: &Family| {
        let settings = home.run_state(&family.root.id).and_then(|state| home.settings(&state));
        settings.is_ok_and(|settings| settings.sandbox.setup.is_some())
    };
    let mut parts = vec![HISTORY];
    if !home.journal.leases().is_busy()? {
        parts.extend(["baselines", "compiled", "repos"]);
        let keeps_setup = families.iter().filter(|family| family.busy.is_some()).any(has_setup);
        parts.extend((!keeps_setup).then_some("setup"));
    }
    let mut all: Vec<_> = parts.iter().flat_map(|part| entries(&home.cache_dir().join(part))).collect();
    all.sort_by_key(|entry| entry.changed_ms);
    Ok(all)
}

/// The demo's repositories in which no run is left.
pub(crate) fn spent_demos(home: &Home, families: &[Family], plan: &Plan) -> Vec<PathBuf> {
    let is_spent = |demo: &Leftover| {
        let mut runs = families.iter().filter(|family| family.root.repo.starts_with(&demo.path)).peekable();
        if runs.peek().is_some() {
            runs.all(|family| plan.collects(family))
        } else {
            demo.changed_ms < plan.cutoff_ms.min(now_ms() - DEMO_GRACE_MS)
        }
    };
    entries(&home.state.join("demo")).into_iter().filter(is_spent).map(|demo| demo.path).collect()
}
