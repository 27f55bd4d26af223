//! Deploys the patch through a declared tool, and checks the server that it went to.

use std::collections::BTreeMap;

use provost_core::{
    Artifact, Criteria, Deployment, Ending, Evidence, GitId, OpState, Permit, Place, Problem, Scenario, Task,
};
use provost_sandbox::Error;
use provost_scenario::{Answer, Played, run_exchanges};
use provost_sinks::{Courier, HttpTool};
use provost_verify::Defects;
use serde_json::{Value, json};

use super::World;
use crate::progress::Progress;

impl World<'_> {
    /// What a tool that deploys is sent, besides the model's arguments. The error is for the model.
    pub(super) fn shipment(&self) -> Result<serde_json::Map<String, Value>, String> {
        let site = self.site.as_ref().ok_or("the workspace is not open")?;
        let captured = site.capture(None).map_err(|error| error.to_string())?;
        let defects = Defects::of(&site.store, &site.environment, &captured.candidate.tree)
            .map_err(|error| error.to_string())?;
        if captured.changes.holds_secret || !defects.added_secrets.is_empty() {
            return Err("the patch holds a known secret".into());
        } else if !defects.private_copies.is_empty() {
            return Err("the patch holds the content of an encrypted or untracked file".into());
        } else if !defects.conflict_markers.is_empty() {
            return Err("the patch leaves conflict markers".into());
        }
        let patch = String::from_utf8(captured.patch.bytes().into())
            .map_err(|_| "the patch changes text that is not UTF-8")?;
        let members = [
            ("revision", json!(captured.candidate.tree)),
            ("base", json!(site.store.base().commit)),
            ("patch", patch.into()),
        ];
        Ok(members.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }

    /// Runs each check that is about a server outside the run.
    pub(super) fn check_deployments(
        &mut self,
        permit: &Permit,
        criteria: &Criteria,
        evidence: &mut Evidence,
        task: &Task,
    ) -> Result<(), Error> {
        for (index, check) in criteria.checks.iter().enumerate() {
            let Some(scenario @ Scenario { place: Place::DeployedBy(name), .. }) = &check.scenario else {
                continue;
            };
            let mut played = Played::new("http");
            let look = |courier: &Courier<'_>| {
                self.look_at(
                    courier,
                    self.settings.deployer(name)?,
                    scenario,
                    &evidence.trees.patched,
                    task,
                    &mut played,
                )
            };
            let revision = self.with_courier(permit, look).unwrap_or_else(|problem| {
                played.run.ending = Ending::Unavailable(problem.message);
                String::new()
            });
            self.show(Progress::Note(&format!("{} runs the revision {revision:.12}", scenario.url)));
            let (mut run, output) = (played.run, self.say(played.log).digest);
            run.cases
                .values_mut()
                .for_each(|case| case.detail = self.secrets().scrub_text(std::mem::take(&mut case.detail)));
            let tool =
                self.settings.deployer(name).ok().map(Artifact::json).map(|tool| self.keep(tool).digest);
            evidence.deployments.push(Deployment {
                check: index,
                url: scenario.url.clone(),
                tool,
                revision,
                run,
                output,
            });
        }
        Ok(())
    }

    /// The revision that the server ran: `tree` only if it did so both before and after.
    fn look_at(
        &self,
        courier: &Courier<'_>,
        tool: &HttpTool,
        scenario: &Scenario,
        tree: &GitId,
        task: &Task,
        played: &mut Played,
    ) -> Result<String, Problem> {
        let before = tool.revision(courier)?;
        if before != tree.as_str() {
            return Ok(before);
        }
        // A check can name what the run itself sent: `{TOOL}` is that tool's latest confirmed operation.
        let confirmed = task
            .ledger
            .entries()
            .iter()
            .filter(|entry| entry.state == OpState::Confirmed && entry.effect.undoes.is_none());
        let mut known: BTreeMap<String, String> =
            confirmed.map(|entry| (entry.effect.sink.name().into(), entry.id.in_run(&self.run))).collect();
        known.insert("run".into(), self.run.to_string());
        run_exchanges(&scenario.requests, known, played, |sent| {
            let (status, body) =
                tool.read(courier, &format!("{}{}", scenario.url, sent.path), &sent.headers)?;
            Ok::<_, Problem>(Ok(Answer { status, body }))
        })?;
        tool.revision(courier)
    }
}
