//! Frees the disk of old runs. Their records, and what their reports are made from, are always kept.

use std::{
    collections::{HashMap, HashSet},
    fs,
    path::PathBuf,
};

use provost_core::{Digest, Problem, RunId};
use provost_journal::{create_private_dir, now_ms};
use provost_workspace::remove_tree;
use serde::Serialize;

use super::{
    disk::{Leftover, bytes_in, entries},
    families::{Family, digests_in},
};
use crate::{
    home::Provost,
    launch::new_id,
    settings::{Size, Span},
};

const DEFAULT_AGE_MS: u64 = 90 * 24 * 3600 * 1000;
/// A demo's folder is made just before its run, so one without a run is left for this long.
const DEMO_GRACE_MS: i64 = 3600 * 1000;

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
    /// Those that were due and are still needed.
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

/// What is due to go, as things stood before the journal was locked.
#[derive(Default)]
struct Plan {
    runs: HashSet<RunId>,
    cache: Vec<PathBuf>,
    cutoff_ms: i64,
}

impl Provost {
    pub fn gc(&self, retention: &Retention) -> Result<Collection, Problem> {
        let (families, sizes) = (self.families(Vec::new())?, self.journal.inventory()?);
        let mut done = Collection {
            dry_run: retention.dry_run,
            bytes_before: self.state_bytes(),
            ..Collection::default()
        };
        let plan = self.plan(retention, &families, &sizes, &mut done)?;

        // From here on no run can start or take a step, so what is needed cannot change.
        let mut sweep = self.journal.sweep()?;
        let families = self.families(families)?;
        let goes = |family: &Family| {
            family.is_collected || (plan.runs.contains(&family.root.id) && family.busy.is_none())
        };
        let mut folders = if sweep.is_busy() { Vec::new() } else { plan.cache };
        let mut needed: HashSet<Digest> =
            self.journal.memories(None)?.into_iter().map(|memory| memory.note).collect();
        let mut unneeded = HashSet::new();
        // A cached baseline names its output, and a run that uses it does not store that again.
        for Leftover { path, .. } in entries(&self.baselines_dir()) {
            let named = digests_in(&fs::read(&path).unwrap_or_default());
            if folders.contains(&path) { &mut unneeded } else { &mut needed }.extend(named);
        }
        for family in &families {
            for (digest, kind) in &family.named {
                if goes(family) && !kind.is_reported() { &mut unneeded } else { &mut needed }.insert(*digest);
            }
        }
        unneeded.retain(|digest| sizes.contains_key(digest) && !needed.contains(digest));
        folders.extend(self.spent_demos(&families, &goes, plan.cutoff_ms));
        done.folders = folders.len();
        for family in families.iter().filter(|family| goes(family)) {
            folders.extend(family.runs.iter().map(|(run, _)| self.run_dir(run)));
            done.collected.extend((!family.is_collected).then(|| family.root.id.clone()));
        }

        if retention.dry_run {
            drop(sweep);
            let bytes =
                unneeded.iter().map(|digest| sizes[digest]).chain(folders.iter().map(|path| bytes_in(path)));
            (done.artifacts, done.bytes_after) =
                (unneeded.len(), done.bytes_before.saturating_sub(bytes.sum()));
        } else {
            let closing = families.iter().filter(|family| goes(family) && !family.is_collected);
            closing.flat_map(|family| &family.runs).try_for_each(|(run, _)| sweep.close(run))?;
            for digest in unneeded {
                done.artifacts += usize::from(sweep.collect(digest)?);
            }
            // The cache is moved aside before a run can start to use it. The rest can wait until it is on record.
            let (bin, (cached, rest)) = (
                self.state.join("runs/.removed"),
                folders.into_iter().partition::<Vec<_>, _>(|path| path.starts_with(self.cache_dir())),
            );
            create_private_dir(&bin)?;
            for path in cached {
                let _ = fs::rename(path, bin.join(new_id().as_str()));
            }
            sweep.commit()?;
            // Naming a run finishes a collection of it that was cut off.
            let again = families.iter().filter(|family| family.is_collected).flat_map(|family| &family.runs);
            for (run, _) in again.filter(|(run, _)| retention.runs.contains(run)) {
                self.journal.forget_snapshots(run)?;
            }
            rest.iter().chain([&bin]).for_each(|path| remove_tree(path));
            if done.artifacts > 0 {
                self.forget_index();
                self.journal.compact()?;
            }
            done.bytes_after = self.state_bytes();
        }
        done.over_size = retention.max_size.is_some_and(|most| done.bytes_after > most.0);
        Ok(done)
    }

    fn plan(
        &self,
        retention: &Retention,
        families: &[Family],
        sizes: &HashMap<Digest, u64>,
        done: &mut Collection,
    ) -> Result<Plan, Problem> {
        let has_no_rule = retention.max_size.is_none() && retention.runs.is_empty();
        let age_ms = retention.older_than.map(Span::millis).or(has_no_rule.then_some(DEFAULT_AGE_MS));
        let mut plan =
            Plan { cutoff_ms: age_ms.map_or(i64::MIN, |age| now_ms() - age as i64), ..Plan::default() };
        let mut excess = retention.max_size.map_or(0, |most| done.bytes_before.saturating_sub(most.0));

        // The cache goes first, since it costs only time to make again.
        for entry in self.spare_cache(families)? {
            if entry.changed_ms < plan.cutoff_ms || excess > 0 {
                excess = excess.saturating_sub(bytes_in(&entry.path));
                plan.cache.push(entry.path);
            }
        }
        let mut users: HashMap<Digest, usize> = HashMap::new();
        let mut waiting: Vec<&Family> = families.iter().filter(|family| !family.is_collected).collect();
        waiting
            .iter()
            .flat_map(|family| family.named.keys())
            .for_each(|digest| *users.entry(*digest).or_default() += 1);
        let is_named = |family: &Family| family.runs.iter().any(|(run, _)| retention.runs.contains(run));
        waiting.sort_by_key(|family| (!is_named(family), family.last_ms));
        for family in waiting {
            let unsaved = (family.is_unsaved && !is_named(family))
                .then_some("some of its work is only in its workspace");
            if !is_named(family) && family.last_ms >= plan.cutoff_ms && excess == 0 {
                continue;
            } else if let Some(why) = family.busy.or(unsaved) {
                done.kept.push(Kept { run: family.root.id.clone(), why });
                continue;
            }
            let mut freed: u64 = family.runs.iter().map(|(run, _)| bytes_in(&self.run_dir(run))).sum();
            for (digest, _) in family.named.iter().filter(|(_, kind)| !kind.is_reported()) {
                let others = users.entry(*digest).and_modify(|count| *count -= 1).or_default();
                freed += sizes.get(digest).filter(|_| *others == 0).unwrap_or(&0);
            }
            excess = excess.saturating_sub(freed);
            plan.runs.insert(family.root.id.clone());
        }
        Ok(plan)
    }

    /// The entries of the cache that no run can be counting on, oldest first.
    fn spare_cache(&self, families: &[Family]) -> Result<Vec<Leftover>, Problem> {
        if self.journal.is_busy()? {
            return Ok(Vec::new());
        }
        // A paused run's workspace is laid over what `setup` made, and a second `setup` may not make the same.
        let has_setup = |family: &Family| {
            let settings = self.task(&family.root.id).and_then(|task| self.settings(&task));
            settings.is_ok_and(|settings| settings.sandbox.setup.is_some())
        };
        let keeps_setup = families.iter().filter(|family| family.busy.is_some()).any(has_setup);
        let parts = ["baselines", "compiled", "repos", "setup"]
            .into_iter()
            .filter(|part| !(keeps_setup && *part == "setup"));
        let mut all: Vec<Leftover> = parts.flat_map(|part| entries(&self.cache_dir().join(part))).collect();
        all.sort_by_key(|entry| entry.changed_ms);
        Ok(all)
    }

    /// The demo's repositories in which no run is left.
    fn spent_demos(
        &self,
        families: &[Family],
        goes: &dyn Fn(&Family) -> bool,
        cutoff_ms: i64,
    ) -> Vec<PathBuf> {
        let is_spent = |demo: &Leftover| {
            let mut runs =
                families.iter().filter(|family| family.root.repo.starts_with(&demo.path)).peekable();
            if runs.peek().is_some() {
                runs.all(goes)
            } else {
                demo.changed_ms < cutoff_ms.min(now_ms() - DEMO_GRACE_MS)
            }
        };
        entries(&self.state.join("demo")).into_iter().filter(is_spent).map(|demo| demo.path).collect()
    }

    /// For a report: that the run's content has been collected, if it has.
    pub fn what_is_gone(&self, run: &RunId) -> Result<Option<String>, Problem> {
        let when = self.journal.collection(run)?.map(|entry| provost_audit::instant(entry.ts_ms));
        Ok(when.map(|when| {
            format!("its transcript, outputs and patch were collected by `provost gc` on {when:.10}")
        }))
    }
}
