//! Decides which trees to run, and how often, until the acceptance rule has no doubts left.

use std::path::Path;

use provost_core::{
    Artifact, CaseStatus, Check, CheckKind, CheckResult, Criteria, Digest, Ending, Evidence, Expect, Flagged,
    GitId, Judgement, Outcome, TestRun, Trees, Trial, judge, judge_sandboxed, name_some, shell_word,
};
use provost_ecosystems::unrun_members;
use provost_sandbox::Error;
use provost_workspace::{Environment, Listing, Provided, Store};

use crate::{
    Defects,
    baseline_cache::BaselineCache,
    folder::Folder,
    gaps::{self, Lack},
    obstacle::obstacle,
    probe, resolve_checks, sides,
    stage::{Stage, Watcher},
    trial::Bench,
    trials::Trials,
};

pub enum Baseline {
    /// The criteria, with detected commands filled in, and what the base did.
    Ready(Criteria, Trial),
    /// No patch could be judged here, and this verdict says why.
    Hopeless(Box<(Judgement, Evidence)>),
}

pub struct Verifier<'a> {
    pub store: &'a Store,
    pub environment: &'a Environment,
    pub cache: &'a Path,
    pub watcher: &'a dyn Watcher,
    /// The runs of the base so far. The caller keeps them between verifications, as not all are cached.
    pub base_trials: &'a mut Vec<Trial>,
}

impl Verifier<'_> {
    fn trials<'a>(&'a self, checks: &'a [Check]) -> Trials<'a> {
        let Self { store, environment, watcher, cache, .. } = *self;
        let cache = BaselineCache::new(cache, &store.base().tree, self.environment_digest(), checks);
        Trials::new(Bench { store, environment, checks, installs: Default::default() }, watcher, cache)
    }

    /// Runs the checks on the base, to learn before any money is spent whether they can run.
    pub fn baseline(&mut self, criteria: &Criteria) -> Result<Baseline, Error> {
        let checks = resolve_checks(self.store, self.environment, self.environment.base(), &criteria.checks);
        let criteria = Criteria { checks, needs_change: false, ..criteria.clone() };
        let base = self.store.base().tree.clone();
        let trees =
            Trees { base: base.clone(), base_tests: base.clone(), new_tests: base.clone(), patched: base };
        let mut evidence = self.evidence(trees);
        if has_tests(&criteria) {
            let mut trials = self.trials(&criteria.checks);
            trials.begin(self.base_trials)?;
            evidence.trials = trials.done;
            self.base_trials.clone_from(&evidence.trials);
            self.mark_lacks(&criteria, &mut evidence);
            if !self.mark_obstacles(&criteria, &mut evidence, self.environment.base()) {
                return Ok(Baseline::Ready(criteria, evidence.trials.swap_remove(0)));
            }
        }
        evidence.not_checked.clear();
        Ok(Baseline::Hopeless(Box::new((judge(&criteria, &evidence), evidence))))
    }

    /// What the tests of `trial`, which ran `checks` on the base, lack in the sandbox.
    pub fn lacks(&self, checks: &[Check], trial: &Trial) -> Vec<Lack> {
        let runs = gaps::test_runs(checks, trial).into_iter();
        runs.flat_map(|(_, run)| gaps::lacks(run, self.environment.base(), self.environment)).collect()
    }

    /// The members of the workspace that have tests, none of which `trial` ran on the base.
    pub fn unrun_members(&self, checks: &[Check], trial: &Trial) -> Vec<String> {
        unrun_members(&Folder::new(self.store, self.environment.base(), ""), &gaps::test_runs(checks, trial))
    }

    /// The versions of the toolchains, as a fresh sandbox has them.
    pub fn toolchains(&self) -> Result<Vec<String>, Error> {
        self.trials(&[]).bench.versions()
    }

    /// Gathers the evidence on `tree`, and gives the criteria with detected commands filled in. `limits` are further things that the caller knows were not checked.
    pub fn verify(
        &mut self,
        criteria: &Criteria,
        tree: &GitId,
        probe: bool,
        limits: Vec<String>,
    ) -> Result<(Criteria, Evidence), Error> {
        let (store, environment) = (self.store, self.environment);
        let detect = |tree: &Listing| Criteria {
            checks: resolve_checks(store, environment, tree, &criteria.checks),
            ..criteria.clone()
        };
        // The patch chooses the runner only if it brings the repository's first tests.
        let criteria = match detect(environment.base()) {
            on_base if has_tests(&on_base) => on_base,
            _ => detect(&store.list(tree)?),
        };
        let mut trials = self.trials(&criteria.checks);
        let gathered = self.gather(&criteria, tree, probe, &mut trials);
        let base = &store.base().tree;
        *self.base_trials = trials.done.into_iter().filter(|trial| trial.tree == *base).collect();
        let mut evidence = gathered?;
        evidence.not_checked.splice(0..0, limits);
        let judgement = judge(&criteria, &evidence);
        if !judgement.verdict().findings.still_failing.is_empty() && !environment.left_out().is_empty() {
            let names = name_some(environment.left_out());
            evidence
                .not_checked
                .push(format!("these ignored files were not in the sandbox (see `carry`): {names}"));
        }
        Ok((criteria, evidence))
    }

    fn gather(
        &self,
        criteria: &Criteria,
        tree: &GitId,
        probe: bool,
        trials: &mut Trials<'_>,
    ) -> Result<Evidence, Error> {
        let (store, checks) = (self.store, &criteria.checks);
        trials.begin(self.base_trials)?;
        let baseline = trials.done.first().cloned();
        let split = || sides::split(store, self.environment, tree, checks, baseline.as_slice());
        // A fix is confirmed by running the patched tree again, so that is the likeliest to come next.
        let again = (criteria.expect == Expect::Fix && criteria.reruns > 0).then_some(tree);
        let mut sides = None;
        if trials.lacks(tree) {
            trials.run(tree, Stage::Patched, &mut || {
                let mixed = sides.insert(split()).as_ref().map(|sides| sides.mixed_trees()).ok()?;
                mixed.first().or(again).cloned()
            })?;
        }
        let sides = sides.unwrap_or_else(split)?;
        if !checks.is_empty() {
            trials.run_each(&sides.mixed_trees(), &sides.trees, again)?;
        }
        let Defects { conflict_markers, added_secrets, overwritten_secrets, private_copies } = sides.defects;
        let mut evidence = Evidence {
            conflict_markers,
            added_secrets,
            overwritten_secrets,
            private_copies,
            trials: trials.done.clone(),
            toolchains: trials.toolchains.clone(),
            changed_paths: sides.changed_paths,
            edited_tests: sides.edited_tests,
            edited_config: sides.edited_config,
            flagged: sides.flagged,
            ..self.evidence(sides.trees)
        };
        trials.bench.installs.describe(&mut evidence);
        if let Some(path) = evidence.changed_paths.first().filter(|_| !checks.is_empty()).cloned()
            && trials.bench.breaks_install_scripts(tree)?
        {
            let what = "the project's install script fails with the patch, so tests may have used what it made for the base";
            evidence.flagged.push(Flagged { path, line: 1, what: what.into() });
        }
        let listing = store.list(tree)?;
        gaps::describe(checks, &mut evidence, &Folder::new(store, &listing, ""), &listing, self.environment);
        if judge_sandboxed(criteria, &evidence).0.outcome >= Outcome::Rejected {
            self.mark_obstacles(criteria, &mut evidence, &listing);
        }
        let (mut verdict, mut doubts) = judge_sandboxed(criteria, &evidence);
        while !doubts.is_empty() {
            doubts.sort_by_key(|doubted| doubted != tree);
            let next_round = doubts.first().filter(|first| trials.runs_of(first) < criteria.reruns as usize);
            trials.run_each(&doubts, &evidence.trees, next_round)?;
            evidence.trials.extend_from_slice(&trials.done[evidence.trials.len()..]);
            (verdict, doubts) = judge_sandboxed(criteria, &evidence);
        }
        if probe && verdict.outcome <= Outcome::NeedsReview {
            probe::run(store, trials, &mut evidence, &verdict.findings.flaky)?;
        }
        Ok(evidence)
    }

    pub(crate) fn environment_digest(&self) -> Digest {
        Artifact::json(self.environment.manifest()).digest()
    }

    fn evidence(&self, trees: Trees) -> Evidence {
        Evidence {
            trees,
            environment: self.environment_digest(),
            toolchains: Vec::new(),
            trials: Vec::new(),
            changed_paths: Vec::new(),
            edited_tests: Vec::new(),
            edited_config: Vec::new(),
            flagged: Vec::new(),
            conflict_markers: Vec::new(),
            added_secrets: Vec::new(),
            overwritten_secrets: Vec::new(),
            private_copies: Vec::new(),
            changed_submodules: Vec::new(),
            unrun: Vec::new(),
            dependencies: Vec::new(),
            unnoticed_hunks: None,
            not_checked: self.environment.limits(),
            deployments: Vec::new(),
            opinions: Vec::new(),
            objections: Vec::new(),
        }
    }

    /// Marks as unable to run each check of the base that lacks so much that no patch could be accepted.
    fn mark_lacks(&self, criteria: &Criteria, evidence: &mut Evidence) {
        for result in evidence.trials.iter_mut().take(1).flat_map(|base| &mut base.results) {
            let CheckResult::Tests(run) = result else { continue };
            let mut lacks = gaps::lacks(run, self.environment.base(), self.environment);
            lacks.retain(|lack| {
                lack.is_grave && lack.is_beyond_patches && !lack.unrun().is_allowed(&criteria.checks)
            });
            if run.ending == Ending::Complete && !lacks.is_empty() {
                let failures = self.environment.provided().iter().filter_map(Provided::failure);
                let leaves: String = lacks
                    .iter()
                    .map(|it| format!(" --may-change {}", shell_word(&it.unrun().leave())))
                    .collect();
                let lines = lacks.into_iter().map(|lack| lack.message).chain(failures);
                run.ending = Ending::Unavailable(format!(
                    "{}\nTo go on without those tests, add{leaves}",
                    Vec::from_iter(lines).join("\n")
                ));
            }
        }
    }

    /// Where neither the base nor the patched `tree` could run a check, says so in the base's result,
    /// with the way forward. Returns whether there is any check that cannot run.
    fn mark_obstacles(&self, criteria: &Criteria, evidence: &mut Evidence, tree: &Listing) -> bool {
        let patched = evidence.trials.iter().find(|trial| trial.tree == evidence.trees.patched).cloned();
        let (Some(patched), Some(base)) = (patched, evidence.trials.first_mut()) else { return false };
        let is_explained =
            |run: &TestRun| matches!(run.ending, Ending::Unavailable(_)) && !run.cases.is_empty();
        let mut found = false;
        for ((check, before), after) in criteria.checks.iter().zip(&mut base.results).zip(&patched.results) {
            match (before, after) {
                (CheckResult::Tests(before), CheckResult::Tests(after))
                    if check.kind == CheckKind::Tests
                        && after.count(CaseStatus::Passed) == 0
                        && !is_explained(before) =>
                {
                    let on_base = obstacle(check, before, tree, self.environment);
                    if let Some(why) = on_base.and(obstacle(check, after, tree, self.environment)) {
                        before.ending = Ending::Unavailable(why);
                        found = true;
                    }
                }
                (CheckResult::Tests(before), _) => found |= matches!(before.ending, Ending::Unavailable(_)),
                (CheckResult::Elsewhere, _) => {}
                (CheckResult::Command(before), _) => found |= before.could_not_start(),
            }
        }
        found
    }
}

fn has_tests(criteria: &Criteria) -> bool {
    criteria.tests_by_program || criteria.checks.iter().any(provost_core::Check::can_prove)
}
