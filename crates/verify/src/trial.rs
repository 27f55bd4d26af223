//! Runs the build and checks on one tree, in a sandbox that no other tree has used.

use std::time::Duration;

use provost_core::{Artifact, Attachment, Check, CheckResult, GitId, Lines, Trial};
use provost_sandbox::{Command, Error, Sandbox};
use provost_workspace::{Environment, Listing, Store};

use crate::{
    folder::Disposable,
    installs::Installs,
    plan::Plan,
    session::{Meanwhile, Session, nothing},
};

pub(crate) struct Bench<'a> {
    pub(crate) store: &'a Store,
    pub(crate) environment: &'a Environment,
    pub(crate) checks: &'a [Check],
    pub(crate) installs: Installs,
}

pub(crate) struct Tried {
    pub(crate) trial: Trial,
    pub(crate) output: Artifact,
    pub(crate) screenshots: Vec<Artifact>,
}

/// A new copy of a tree in a sandbox of its own.
pub(crate) struct Stand {
    pub(crate) tree: GitId,
    /// `None` for the base, whose listing the environment has.
    listing: Option<Listing>,
    /// How many trials have run in it.
    runs: usize,
    is_built: bool,
    // The sandbox must end before its folder goes, and fields are dropped in order.
    sandbox: Sandbox,
    dir: Disposable,
}

impl Bench<'_> {
    pub(crate) fn set_up(&self, tree: &GitId) -> Result<Stand, Error> {
        let dir = Disposable(self.store.scratch_dir()?);
        let listing = (*tree != self.store.base().tree).then(|| self.store.list(tree)).transpose()?;
        let install = match &listing {
            Some(listing) => self.installs.for_tree(self.store, self.environment, tree, listing)?,
            None => None,
        };
        let own = install.as_ref().and_then(|install| install.sandboxes.as_ref().ok());
        let sandboxes = own.unwrap_or(self.environment.sandboxes());
        let mut sandbox = sandboxes.start_verifier(self.store, tree, &dir.0)?;
        if !sandboxes.refresh(&mut sandbox)? {
            self.installs.unrefreshed.borrow_mut().push(tree.clone());
        }
        Ok(Stand { tree: tree.clone(), listing, runs: 0, is_built: false, sandbox, dir })
    }

    /// Whether the project's install scripts fail on `tree`, which has been set up, and not on the base.
    pub(crate) fn breaks_install_scripts(&self, tree: &GitId) -> Result<bool, Error> {
        let (base, fails) =
            (&self.store.base().tree, |tree| self.installs.unrefreshed.borrow().contains(tree));
        // A base whose results were cached has not been set up.
        Ok(fails(tree) && !fails(base) && self.set_up(base).map(|_| !fails(base))?)
    }

    pub(crate) fn versions(&self) -> Result<Vec<String>, Error> {
        self.versions_in(&mut self.set_up(&self.store.base().tree)?)
    }

    pub(crate) fn versions_in(&self, stand: &mut Stand) -> Result<Vec<String>, Error> {
        let environment = self.environment;
        let probe = Command::shell(&environment.version_probe(), Duration::from_secs(30), 4096);
        let printed = stand.sandbox.run(probe)?.output.text();
        let image = environment.image().map(|image| format!("image {image}"));
        Ok(printed.lines().map(|line| environment.secrets().scrub_text(line.into())).chain(image).collect())
    }

    /// Ends a sandbox of the base, and keeps the third-party code that it compiled.
    pub(crate) fn keep_compiled(&self, stand: Stand) {
        drop(stand.sandbox);
        self.environment.sandboxes().keep_compiled(&stand.dir.0);
    }

    /// The trial of a plan that selects nothing.
    pub(crate) fn run_nothing(&self, plan: &Plan) -> Tried {
        tried(plan, plan.parts.iter().map(nothing).collect(), Vec::new(), Duration::ZERO, Vec::new())
    }

    /// `meanwhile` is called on this thread while the first test command runs, if any does.
    pub(crate) fn run(
        &self,
        stand: &mut Stand,
        plan: &Plan,
        watched: &Lines,
        meanwhile: &mut Meanwhile<'_>,
    ) -> Result<Tried, Error> {
        let Stand { tree, listing, runs, is_built, sandbox, dir: Disposable(dir) } = stand;
        *runs += 1;
        let mut session = Session {
            store: self.store,
            environment: self.environment,
            checks: self.checks,
            sandbox,
            plan,
            watched,
            number: *runs,
            log: Vec::new(),
            screenshots: Vec::new(),
            spent: Duration::ZERO,
            meanwhile: Some(meanwhile),
        };
        let results = session.run_all(listing.as_ref().unwrap_or(self.environment.base()), is_built)?;
        let Session { log, spent, mut screenshots, .. } = session;
        // A full disk fails builds and tests, and says nothing about the code.
        std::fs::write(dir.join("room"), [0; 64 << 10]).map_err(provost_workspace::io_problem(dir))?;
        // Those of the base would be cached without their content.
        screenshots.retain(|_| *tree != self.store.base().tree);
        Ok(tried(plan, results, log, spent, screenshots))
    }
}

fn tried(
    plan: &Plan,
    results: Vec<CheckResult>,
    log: Vec<u8>,
    spent: Duration,
    screenshots: Vec<(String, Artifact)>,
) -> Tried {
    let output = Artifact::new(log);
    let named =
        screenshots.iter().map(|(name, image)| Attachment { name: name.clone(), digest: image.digest() });
    let trial = Trial {
        tree: plan.tree.clone(),
        results,
        output: output.digest(),
        millis: spent.as_millis() as u64,
        cached: false,
        screenshots: named.collect(),
    };
    Tried { trial, output, screenshots: screenshots.into_iter().map(|(_, image)| image).collect() }
}
