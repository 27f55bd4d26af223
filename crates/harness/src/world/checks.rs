//! The baseline, snapshots and verification.

use std::collections::BTreeSet;

use provost_core::{
    Artifact, Digest, Evidence, GitId, Input, Inquiry, Job, Judgement, Observation, Permit, Problem,
    Proposal, Status, Task, Trial, judge, name_some,
};
use provost_sandbox::Error;
use provost_verify::{Baseline, Stage, Verifier, Watcher};

use super::{Outcome, World};
use crate::{
    context,
    home::Provost,
    launch::Session,
    progress::Progress,
    settings::Component,
    site::{Changes, Site},
};

/// Notes from earlier runs get this part of the room that one result has, newest first. `recall` finds the rest.
const NOTES_SHARE: usize = 4;

impl World<'_> {
    pub(super) fn baseline(&mut self, task: &Task) -> Result<Outcome, Error> {
        let criteria = self.settings.criteria.clone();
        let (criteria, trial) = match self.with_verifier(task, |verifier| verifier.baseline(&criteria))? {
            Baseline::Ready(criteria, trial) => (criteria, trial),
            Baseline::Hopeless(judged) => return Ok(Outcome::Judged(judged, None)),
        };
        let (settings, max_bytes) = (self.settings.clone(), self.result_bytes());
        let (provost, site) = (self.provost, self.site(task)?);
        let mut notes = provost.memories_for(&settings.repo, site.environment.base())?;
        let mut room = if settings.has(Component::Memory) { max_bytes / NOTES_SHARE } else { 0 };
        notes.retain(|note| room.checked_sub(note.text.len()).inspect(|left| room = *left).is_some());
        let briefing = context::briefing(&settings, site, &criteria, &trial, &notes, max_bytes)?;
        // The patch is tried on up to three trees, and what turns from failing to passing is run again on two.
        let verify_ms = trial.millis.saturating_mul(3 + 2 * u64::from(criteria.reruns));
        let manifest = Artifact::json(site.environment.manifest());
        let (evidence, environment) =
            (self.keep(Artifact::json(&(criteria, trial))).digest, self.keep(manifest).digest);
        Ok(Outcome::Observed(Observation::Baseline {
            evidence,
            environment,
            briefing: self.say(briefing),
            verify_ms,
            memories: notes.into_iter().map(|note| note.id).collect(),
        }))
    }

    pub(super) fn snapshot(&mut self, task: &Task) -> Result<Observation, Error> {
        if let Some(Proposal::Finish { summary }) =
            task.open_call().filter(|_| self.worker.is_some() || task.seed.is_none())
        {
            let subject = &self.provost.journal.text(*summary).map_err(Problem::from)?;
            self.show(Progress::Calling { tool: "finish", subject, task, window: self.window() });
        }
        let given = task
            .origin
            .as_ref()
            .and_then(|origin| if let Job::Judge { tree } = &origin.job { Some(tree) } else { None });
        let captured = self.site(task)?.capture(given)?;
        self.artifacts.extend([captured.patch, Artifact::json(&captured.changes)]);
        Ok(Observation::Snapshot(captured.candidate))
    }

    pub(super) fn verify(&mut self, permit: &Permit, tree: &GitId, task: &Task) -> Result<Outcome, Error> {
        if let Some(inquiry) = &task.inquiry {
            return Ok(Outcome::Judged(Box::new(self.with_opinions(inquiry)?), None));
        }
        let left_out = Vec::from_iter(self.left_out_by_family(task)?);
        let limit = format!(
            "the worker made or changed these, and git leaves them out of the patch: {}",
            name_some(&left_out)
        );
        let (criteria, probe) = (self.settings.criteria.clone(), self.settings.said.probe == Some(true));
        let steered = "the tests compare the whole patch with the base, so none need show what a later message asked for";
        let limits = [(!left_out.is_empty()).then_some(limit), task.was_steered.then(|| steered.into())]
            .into_iter()
            .flatten()
            .collect();
        let (criteria, mut evidence) =
            self.with_verifier(task, |verifier| verifier.verify(&criteria, tree, probe, limits))?;
        evidence.changed_submodules = self.site(task)?.environment.base().submodules_holding(&left_out);
        self.check_deployments(permit, &criteria, &mut evidence, task)?;
        self.run_own_checks(&criteria, &mut evidence, task)?;
        let judgement = judge(&criteria, &evidence);
        let inquiry = self.inquiry(&criteria, &evidence, judgement.verdict(), task)?;
        Ok(Outcome::Judged(Box::new((judgement, evidence)), inquiry))
    }

    pub(super) fn judged(
        &mut self,
        (judgement, evidence): (Judgement, Evidence),
        inquiry: Option<Inquiry>,
        task: &Task,
        millis: u64,
    ) -> Result<Input, Problem> {
        let tries_left = task.terms.limits.repair_rounds.saturating_sub(task.usage.repair_rounds);
        let feedback = context::feedback(
            judgement.verdict(),
            &self.changes(task)?.left_out,
            tries_left,
            if self.settings.has(Component::Feedback) { self.result_bytes() } else { 0 },
        );
        self.artifacts.extend(self.site.as_ref().map(|site| Artifact::json(site.environment.manifest())));
        let (evidence, feedback) = (self.keep(Artifact::json(&evidence)).digest, self.say(feedback));
        Ok(Input::Judged { judgement: Box::new(judgement), evidence, feedback, inquiry, millis })
    }

    pub(super) fn changes(&self, task: &Task) -> Result<Changes, Problem> {
        Ok(task
            .candidate
            .as_ref()
            .map(|candidate| self.provost.journal.json(candidate.changes))
            .transpose()?
            .unwrap_or_default())
    }

    /// Paths that the worker changed and no patch holds, with those of the children whose work it took.
    fn left_out_by_family(&self, task: &Task) -> Result<BTreeSet<String>, Problem> {
        let mut paths = BTreeSet::from_iter(self.changes(task)?.left_out);
        for child in task.children.iter().filter(|child| child.status == Status::Returned) {
            let child = self.provost.task(&child.run)?;
            if self.provost.settings(&child)?.brief.is_some_and(|brief| !brief.owns.is_empty()) {
                paths.extend(self.left_out_by_family(&child)?);
            }
        }
        Ok(paths)
    }

    fn with_verifier<T>(
        &mut self,
        task: &Task,
        work: impl FnOnce(&mut Verifier<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (watcher, cache) =
            (Recorder { provost: self.provost, session: self.session }, self.provost.cache_dir());
        let mut base_trials = std::mem::take(&mut self.base_trials);
        let Site { store, environment, .. } = self.site(task)?;
        let done = work(&mut Verifier {
            store,
            environment,
            cache: &cache,
            watcher: &watcher,
            base_trials: &mut base_trials,
        });
        self.base_trials = base_trials;
        done
    }
}

struct Recorder<'a> {
    provost: &'a Provost,
    session: &'a Session<'a>,
}

impl Watcher for Recorder<'_> {
    fn starting(&self, stage: Stage<'_>, again: bool) {
        (self.session.progress)(Progress::Checking { stage, again });
    }

    fn finished(&self, trial: &Trial) {
        (self.session.progress)(Progress::Checked(trial));
    }

    fn keep(&self, output: &Artifact) -> Result<(), Problem> {
        Ok(self.provost.journal.store(output)?)
    }

    /// Only in a fleet can content be removed by a home that does not see this cache. Storing it again keeps a
    /// collection from taking it before the event that names it.
    fn has(&self, output: Digest) -> bool {
        let journal = &self.provost.journal;
        !journal.is_shared()
            || journal.artifact(output).and_then(|bytes| journal.store(&Artifact::new(bytes))).is_ok()
    }
}
