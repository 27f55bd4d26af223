//! Runs the worker's calls in its sandbox, and notes the tree that each leaves.

use provost_core::{Artifact, Digest, GitId, Observation, Permit, Problem, Task};
use provost_sandbox::{Error, Sandbox};
use provost_tools::Call;
use provost_workspace::Watch;

use super::World;
use crate::progress::Progress;

pub(super) struct Worker {
    sandbox: Sandbox,
    watch: Watch,
    /// The latest tree that an observation has named.
    tree: Option<GitId>,
}

impl World<'_> {
    pub(super) fn call(
        &mut self,
        permit: &Permit,
        tool: &str,
        arguments: Digest,
        task: &Task,
    ) -> Result<Observation, Error> {
        let arguments = self.provost.journal.text(arguments).map_err(Problem::from)?;
        let call = Call::parse(tool, &arguments).map_err(|why| Problem::new("state_damaged", why, ""))?;
        self.show(Progress::Calling { tool, subject: call.subject(), task, window: self.window() });
        let mut worker = match self.worker.take() {
            Some(running) => running,
            None => {
                let site = self.site(task)?;
                Worker {
                    sandbox: site.environment.start_worker(&site.store)?,
                    watch: site.store.watch(),
                    tree: None,
                }
            }
        };
        // Once the request may have gone, a failure of any kind leaves its outcome unknown.
        let Ok(observed) = provost_tools::execute(permit, &call, &mut worker.sandbox, self.result_bytes())
        else {
            return Ok(Observation::Unknown);
        };
        if observed.error.is_some() {
            self.show(Progress::CallFailed(observed.text.lines().last().unwrap_or_default()));
        }
        // This tree serves only to rewind to, so failing to take it must not cost the call its result.
        let site = self.site.as_ref().filter(|_| worker.watch.saw_change());
        let tree = site
            .and_then(|site| site.environment.snapshot(&site.store).ok())
            .filter(|tree| worker.tree.as_ref() != Some(tree));
        worker.tree = tree.clone().or(worker.tree);
        self.worker = Some(worker);
        let (error, evidence) =
            (observed.error.map(str::to_owned), observed.evidence.map(|whole| self.keep(whole).digest));
        Ok(Observation::Tool { error, text: self.keep(Artifact::new(observed.text)), evidence, tree })
    }
}
