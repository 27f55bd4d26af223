//! Runs one verification's trials in turn, and sets up each one's sandbox while the one before it runs.
//!
//! Checks never run side by side, since tests that compete for the machine fail by chance.

use provost_core::{GitId, Trees, Trial};
use provost_sandbox::Error;

use crate::{
    Stage, Watcher,
    baseline_cache::BaselineCache,
    trial::{Bench, Stand},
};

pub(crate) struct Trials<'a> {
    // Its sandbox must end before what the bench installed goes, and fields are dropped in order.
    ready: Option<Stand>,
    pub(crate) bench: Bench<'a>,
    watcher: &'a dyn Watcher,
    cache: BaselineCache,
    /// In the order in which they ran, beginning with the base.
    pub(crate) done: Vec<Trial>,
    /// Asked for in the first trial after the baseline.
    pub(crate) toolchains: Vec<String>,
}

impl<'a> Trials<'a> {
    pub(crate) fn new(bench: Bench<'a>, watcher: &'a dyn Watcher, cache: BaselineCache) -> Self {
        Self { bench, watcher, cache, ready: None, done: Vec::new(), toolchains: Vec::new() }
    }

    /// Takes the `known` runs of the base, or else the cached ones, or else runs it.
    pub(crate) fn begin(&mut self, known: &[Trial]) -> Result<(), Error> {
        self.done = known.into();
        let base = &self.bench.store.base().tree;
        if !self.lacks(base) {
            return Ok(());
        }
        self.done = self.cache.load();
        if !self.done.iter().all(|trial| self.watcher.has(trial.output)) {
            self.done.clear();
        }
        let Some(cached) = self.done.first() else {
            // A sandbox that was set up meanwhile would not have what this run compiles.
            return self.run(base, Stage::Base, &mut || None);
        };
        self.watcher.starting(Stage::Base, false);
        self.watcher.finished(cached);
        Ok(())
    }

    pub(crate) fn runs_of(&self, tree: &GitId) -> usize {
        self.done.iter().filter(|trial| trial.tree == *tree).count()
    }

    /// Whether there are checks, and they have not run on `tree`.
    pub(crate) fn lacks(&self, tree: &GitId) -> bool {
        !self.bench.checks.is_empty() && self.runs_of(tree) == 0
    }

    /// Runs each of `wanted`, which are among `trees`. `then` is the likeliest to be wanted after them.
    pub(crate) fn run_each(
        &mut self,
        wanted: &[GitId],
        trees: &Trees,
        then: Option<&GitId>,
    ) -> Result<(), Error> {
        let stages = [
            (&trees.base, Stage::Base),
            (&trees.patched, Stage::Patched),
            (&trees.base_tests, Stage::BaseTests),
        ];
        for (at, tree) in wanted.iter().enumerate() {
            let stage =
                stages.iter().find(|(known, _)| *known == tree).map_or(Stage::NewTests, |(_, stage)| *stage);
            self.run(tree, stage, &mut || wanted.get(at + 1).or(then).cloned())?;
        }
        Ok(())
    }

    /// `next` is asked, while the checks run, which tree is likely to follow.
    pub(crate) fn run(
        &mut self,
        tree: &GitId,
        stage: Stage<'_>,
        next: &mut dyn FnMut() -> Option<GitId>,
    ) -> Result<(), Error> {
        self.watcher.starting(stage, self.runs_of(tree) > 0);
        let stand = match self.ready.take().filter(|stand| stand.tree == *tree) {
            Some(stand) => stand,
            None => self.bench.set_up(tree)?,
        };
        let ask_versions = self.toolchains.is_empty() && !self.done.is_empty();
        // If it cannot be set up now, that is tried again, and reported, when it is needed.
        let mut meanwhile = || self.ready = next().and_then(|next| self.bench.set_up(&next).ok());
        let tried = self.bench.run(stand, ask_versions, &mut meanwhile)?;
        tried
            .screenshots
            .iter()
            .chain([&tried.output])
            .try_for_each(|artifact| self.watcher.keep(artifact))?;
        self.watcher.finished(&tried.trial);
        self.toolchains.extend(tried.toolchains);
        self.done.push(tried.trial);
        if *tree == self.bench.store.base().tree {
            self.cache
                .save(&self.done.iter().filter(|trial| trial.tree == *tree).cloned().collect::<Vec<_>>());
        }
        Ok(())
    }
}
