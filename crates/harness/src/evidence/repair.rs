//! Verifies an accepted patch again, as a run of its own that only judges.

use provost_core::{Job, Origin, Problem, RunId};
use provost_journal::Error;
use provost_workspace::{Store, remove_tree};

use crate::{
    create::Draft,
    credential::Credential,
    home::Provost,
    launch::{Refusal, Session, new_id},
    settings::{Settings, Uncommitted},
};

impl Provost {
    /// The same tree, base and checks, with no model, and so with nothing that a model was told.
    pub fn verify_again(&self, run: &RunId, session: &Session<'_>) -> Result<RunId, Refusal> {
        let (task, again) = (self.task(run)?, new_id());
        let (Some(accepted), Some(base)) = (&task.accepted, task.base.clone()) else {
            return Err(Problem::new("not_accepted", format!("run {run} has no accepted patch"), "").into());
        };
        if self.journal.collection(run)?.is_some() {
            return Err(Error::Collected(run.clone()).into());
        }
        self.expect_store(run)?;
        let _claim = self.claim_folder(&again)?;
        let draft = || {
            let old = self.settings(&task)?;
            let checkout = self.checkout_of(&self.run_dir(run), &old)?;
            self.fetch_objects(run, &old)?;
            let mut settings =
                Settings::resolve(old.said, &old.repo, None, Uncommitted::default(), &self.host)?;
            (settings.criteria, settings.shipment) = (old.criteria, old.shipment);
            settings.command_line = format!("provost apply {run} && provost verify");
            let objects = Store::create_from(&self.run_dir(&again), &checkout, &self.run_dir(run))?;
            // What is in doubt may be the base's cached result.
            self.forget_baselines(|entry| {
                memchr::memmem::find(entry, base.tree.as_str().as_bytes()).is_some()
            });
            let (lock_files, job) =
                (checkout.lock_files(&base.tree, &objects)?, Job::Judge { tree: accepted.tree.clone() });
            let (origin, title) = (
                Box::new(Origin { base, lock_files, job, parent: None }),
                format!("verify the patch of {run} again"),
            );
            Ok::<_, Problem>(Draft { settings, origin, title, artifacts: Vec::new(), briefing: None })
        };
        let draft = draft().inspect_err(|_| remove_tree(&self.run_dir(&again)))?;
        self.begin(&again, draft, Credential::default(), session)
    }
}
