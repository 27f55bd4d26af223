//! Decides which trees to run, and how often, until the acceptance rule has no doubts left.

use std::path::Path;

use provost_core::{
    Artifact, CaseStatus, CheckKind, CheckResult, Criteria, Digest, Ending, Evidence, GitId, Judgement,
    Outcome, Problem, Trees, Trial, judge, name_some,
};
use provost_sandbox::Error;
use provost_workspace::{Environment, Listing, Store};

use crate::{baseline_cache::BaselineCache, obstacle::obstacle, probe, resolve_checks, sides, trial::Bench};

/// Which run a trial is.
#[derive(Clone, Copy, Debug)]
pub enum Stage<'a> {
    Base,
    BaseTests,
    NewTests,
    Patched,
    /// The patch with the named hunk reverted.
    Probe(&'a str),
}

/// Whoever shows and records a verification.
pub trait Watcher {
    /// `again` is true for a run that only looks for flaky tests.
    fn starting(&self, stage: Stage<'_>, again: bool);
    fn finished(&self, trial: &Trial);
    /// Stores what a trial printed.
    fn keep(&self, output: &Artifact) -> Result<(), Problem>;
}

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
    /// Runs the checks on the base, to learn before any money is spent whether they can run.
    pub fn baseline(&mut self, criteria: &Criteria) -> Result<Baseline, Error> {
        let checks = resolve_checks(self.store, self.environment, self.environment.base(), &criteria.checks);
        let criteria = Criteria { checks, needs_change: false, ..criteria.clone() };
        let base = self.store.base().tree.clone();
        let trees =
            Trees { base: base.clone(), base_tests: base.clone(), new_tests: base.clone(), patched: base };
        let mut evidence = self.evidence(trees);
        if has_tests(&criteria) {
            self.run_base(&criteria)?;
            evidence.trials = self.base_trials.clone();
            if !self.mark_obstacles(&criteria, &mut evidence, self.environment.base()) {
                return Ok(Baseline::Ready(criteria, evidence.trials.swap_remove(0)));
            }
        }
        evidence.not_checked.clear();
        Ok(Baseline::Hopeless(Box::new((judge(&criteria, &evidence), evidence))))
    }

    /// Judges `tree` against the base. `limits` are further things that the caller knows were not checked.
    pub fn verify(
        &mut self,
        criteria: &Criteria,
        tree: &GitId,
        probe: bool,
        limits: Vec<String>,
    ) -> Result<(Judgement, Evidence), Error> {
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
        if !criteria.checks.is_empty() {
            self.run_base(&criteria)?;
        }
        let sides = sides::split(store, tree, &criteria.checks, self.base_trials)?;
        let mut evidence = Evidence {
            trials: self.base_trials.clone(),
            changed_paths: sides.changed_paths,
            edited_tests: sides.edited_tests,
            flagged: sides.flagged,
            ..self.evidence(sides.trees.clone())
        };
        evidence.not_checked.splice(0..0, limits);
        let mut wanted = vec![sides.trees.patched, sides.trees.base_tests, sides.trees.new_tests];
        wanted.retain(|_| !criteria.checks.is_empty());
        for tree in &wanted {
            if !evidence.trials.iter().any(|trial| trial.tree == *tree) {
                self.run(&criteria, tree, &mut evidence)?;
            }
        }
        if judge(&criteria, &evidence).verdict().outcome >= Outcome::Rejected {
            self.mark_obstacles(&criteria, &mut evidence, &store.list(tree)?);
        }
        let mut judgement = judge(&criteria, &evidence);
        while !judgement.doubts().is_empty() {
            for tree in judgement.doubts() {
                self.run(&criteria, tree, &mut evidence)?;
            }
            judgement = judge(&criteria, &evidence);
        }
        if probe && judgement.verdict().outcome <= Outcome::NeedsReview {
            self.probe(&criteria, &mut evidence, &judgement.verdict().findings.flaky)?;
        }
        if !judgement.verdict().findings.still_failing.is_empty() && !environment.left_out().is_empty() {
            let names = name_some(environment.left_out());
            evidence
                .not_checked
                .push(format!("these ignored files were not in the sandbox (see `carry`): {names}"));
        }
        Ok((judge(&criteria, &evidence), evidence))
    }

    fn environment_digest(&self) -> Digest {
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
            flagged: Vec::new(),
            unnoticed_hunks: None,
            not_checked: self.environment.limits(),
        }
    }

    fn base_cache(&self, criteria: &Criteria) -> BaselineCache {
        BaselineCache::new(self.cache, &self.store.base().tree, self.environment_digest(), &criteria.checks)
    }

    /// Sees that the base has been run at least once.
    fn run_base(&mut self, criteria: &Criteria) -> Result<(), Error> {
        if !self.base_trials.is_empty() {
            return Ok(());
        }
        *self.base_trials = self.base_cache(criteria).load();
        if let Some(cached) = self.base_trials.first() {
            self.watcher.starting(Stage::Base, false);
            self.watcher.finished(cached);
            return Ok(());
        }
        let base = self.store.base().tree.clone();
        self.try_tree(criteria, &base, Stage::Base, false, None).map(drop)
    }

    fn run(&mut self, criteria: &Criteria, tree: &GitId, evidence: &mut Evidence) -> Result<(), Error> {
        let trees = &evidence.trees;
        let stages = [
            (&trees.base, Stage::Base),
            (&trees.patched, Stage::Patched),
            (&trees.base_tests, Stage::BaseTests),
        ];
        let stage =
            stages.into_iter().find(|(known, _)| *known == tree).map_or(Stage::NewTests, |(_, stage)| stage);
        let again = evidence.trials.iter().any(|trial| trial.tree == *tree);
        let versions = Some(&mut evidence.toolchains).filter(|known| known.is_empty());
        let trial = self.try_tree(criteria, tree, stage, again, versions)?;
        evidence.trials.push(trial);
        Ok(())
    }

    fn try_tree(
        &mut self,
        criteria: &Criteria,
        tree: &GitId,
        stage: Stage<'_>,
        again: bool,
        versions: Option<&mut Vec<String>>,
    ) -> Result<Trial, Error> {
        self.watcher.starting(stage, again);
        let tried = Bench { store: self.store, environment: self.environment, checks: &criteria.checks }
            .run(tree, versions.is_some())?;
        self.watcher.keep(&tried.output)?;
        self.watcher.finished(&tried.trial);
        if let Some(versions) = versions {
            *versions = tried.toolchains;
        }
        if *tree == self.store.base().tree {
            self.base_trials.push(tried.trial.clone());
            self.base_cache(criteria).save(self.base_trials);
        }
        Ok(tried.trial)
    }

    /// Where neither the base nor the patched `tree` could run a check, says so in the base's result,
    /// with the way forward. Returns whether there is any check that cannot run.
    fn mark_obstacles(&self, criteria: &Criteria, evidence: &mut Evidence, tree: &Listing) -> bool {
        let patched = evidence.trials.iter().find(|trial| trial.tree == evidence.trees.patched).cloned();
        let (Some(patched), Some(base)) = (patched, evidence.trials.first_mut()) else { return false };
        let mut found = false;
        for ((check, before), after) in criteria.checks.iter().zip(&mut base.results).zip(&patched.results) {
            match (before, after) {
                (CheckResult::Tests(before), CheckResult::Tests(after))
                    if after.count(CaseStatus::Passed) == 0 =>
                {
                    let on_base = obstacle(check, before, tree, self.environment);
                    if let Some(why) = on_base.and(obstacle(check, after, tree, self.environment)) {
                        before.ending = Ending::Unavailable(why);
                        found = true;
                    }
                }
                (CheckResult::Tests(before), _) => found |= matches!(before.ending, Ending::Unavailable(_)),
                (CheckResult::Command(before), _) => found |= before.could_not_start(),
            }
        }
        found
    }

    fn probe(&mut self, criteria: &Criteria, evidence: &mut Evidence, flaky: &[String]) -> Result<(), Error> {
        let mut hunks = probe::reverted(self.store, &evidence.trees)?;
        if hunks.len() > probe::MAX_HUNKS {
            hunks.truncate(probe::MAX_HUNKS);
            evidence.not_checked.push(format!("only the first {} hunks were probed", probe::MAX_HUNKS));
        }
        let mut unnoticed = Vec::new();
        for hunk in hunks {
            let find = |evidence: &Evidence, tree: &GitId| {
                evidence.trials.iter().position(|trial| trial.tree == *tree)
            };
            if find(evidence, &hunk.tree).is_none() {
                let trial = self.try_tree(criteria, &hunk.tree, Stage::Probe(&hunk.name), false, None)?;
                evidence.trials.push(trial);
            }
            let both = find(evidence, &evidence.trees.patched).zip(find(evidence, &hunk.tree));
            if both.is_some_and(|(with, without)| {
                !probe::noticed(&evidence.trials[with], &evidence.trials[without], flaky)
            }) {
                unnoticed.push(hunk.name);
            }
        }
        evidence.unnoticed_hunks = Some(unnoticed);
        Ok(())
    }
}

fn has_tests(criteria: &Criteria) -> bool {
    criteria.checks.iter().any(|check| check.kind == CheckKind::Tests)
}
