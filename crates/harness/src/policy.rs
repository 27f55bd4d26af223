//! Tries a policy before it is relied on: against examples, and against the decisions on record.

use std::path::Path;

use provost_authority::{Example, Policies};
use provost_core::{Decision, Digest, Event, Problem, RunId, Task};
use provost_journal::now_ms;
use serde::Serialize;

use crate::{
    gate::{Gate, Gatekeeper, source},
    home::Provost,
    settings::Settings,
};

#[derive(Serialize)]
pub struct PolicyCheck {
    /// The files that were read, besides the built-in rules.
    pub files: Vec<String>,
    pub digest: Digest,
    pub warnings: Vec<String>,
    pub examples: Vec<Example>,
}

#[derive(Default, Serialize)]
pub struct PolicyDiff {
    /// How many recorded decisions were replayed.
    pub decisions: u64,
    pub changes: Vec<PolicyChange>,
}

#[derive(Serialize)]
pub struct PolicyChange {
    pub run: RunId,
    pub seq: u64,
    pub name: String,
    pub resource: String,
    pub arguments: serde_json::Value,
    pub was: Decision,
    pub would_be: Decision,
    pub rule: String,
}

impl Provost {
    /// Validates `file`, or the user's own policy, and runs `examples`, or those beside it.
    pub fn check_policy(&self, file: Option<&Path>, examples: Option<&Path>) -> Result<PolicyCheck, Problem> {
        let (sources, now_ms) = (self.policy_sources(file, None)?, now_ms() as u64);
        let policies = Policies::load(&sources, &[])?;
        let beside = file.map_or(self.policy_file(), Path::to_owned).with_file_name("policy-examples.toml");
        let examples = examples.or(Some(beside.as_path()).filter(|path| path.exists()));
        let examples = examples.map(|path| policies.try_examples(&source(path)?, now_ms)).transpose()?;
        let files = sources.into_iter().map(|source| source.name).collect();
        Ok(PolicyCheck {
            files,
            digest: policies.digest(),
            warnings: policies.warnings(now_ms),
            examples: examples.unwrap_or_default(),
        })
    }

    /// What would have been decided differently with `file` as the user's policy, in `run` or in all runs.
    /// Each decision is replayed alone, so this cannot show what a worker would have done next.
    pub fn diff_policy(&self, file: &Path, run: Option<RunId>) -> Result<PolicyDiff, Problem> {
        Policies::load(&self.policy_sources(Some(file), None)?, &[])?;
        let all = || Ok::<_, Problem>(self.journal.all_runs()?.into_iter().map(|run| run.id).collect());
        let mut diff = PolicyDiff::default();
        for run in run.map_or_else(all, |run| Ok(vec![run]))? {
            let mut events = Vec::new();
            self.visit_events(&run, |entry| {
                events.push((entry.seq, entry.ts_ms as u64, entry.event.clone()))
            })?;
            self.replay_decisions(file, &run, &events, &mut diff)?;
        }
        Ok(diff)
    }

    fn replay_decisions(
        &self,
        file: &Path,
        run: &RunId,
        events: &[(u64, u64, Event)],
        diff: &mut PolicyDiff,
    ) -> Result<(), Problem> {
        let (mut task, mut in_force) = (Task::default(), None::<(Settings, Policies)>);
        for (seq, now_ms, event) in events {
            if let (Event::Decided { action, ruling, .. }, Some((settings, policies))) = (event, &in_force) {
                let keeper = Gatekeeper {
                    gate: &Gate::default(),
                    credential: &Default::default(),
                    provost: self,
                    settings,
                    pending: &[],
                    now_ms: *now_ms,
                };
                let question = keeper.question(action, &task)?;
                let (decision, rule) = policies.decide(&question, *now_ms);
                let (was, would_be) = (ruling.decision, decision.for_action(action));
                diff.decisions += 1;
                // A token and a changed tool have their say whatever the policy is.
                let is_by_policy = !ruling.rule.starts_with(provost_core::Ruling::BY_CREDENTIAL)
                    && (ruling.rule != crate::gate::REDEFINED || would_be == Decision::Deny);
                if would_be != was && is_by_policy {
                    let (name, resource, arguments) = (question.name, question.resource, question.arguments);
                    diff.changes.push(PolicyChange {
                        run: run.clone(),
                        seq: *seq,
                        name,
                        resource,
                        arguments,
                        was,
                        would_be,
                        rule,
                    });
                }
            }
            task.apply(event).expect("the chain has just been replayed");
            if matches!(event, Event::Started { .. } | Event::Resumed { .. }) {
                let settings = self.settings(&task)?;
                let sources = self.policy_sources(
                    Some(file),
                    settings.said.policy.as_deref().filter(|path| path.exists()),
                )?;
                let policies = Policies::load(&sources, &settings.said.forbid)?;
                in_force = Some((settings, policies));
            }
        }
        Ok(())
    }
}
