//! Deploys the patch through a declared tool, and checks the server that it went to.

use std::collections::BTreeMap;

use provost_core::{
    Artifact, Criteria, Deployment, Ending, Evidence, GitId, OpState, Permit, Place, Problem, RunState,
    Scenario,
};
use provost_sandbox::Error;
use provost_scenario::{AppResponse, Played, run_exchanges};
use provost_sinks::{EffectClient, HttpTool};
use provost_verify::Defects;
use serde_json::{Value, json};

use crate::{active_run::ActiveRun, progress::Progress};

/// What a tool that deploys is sent, besides the model's arguments. The error is for the model.
pub(super) fn deployment_input(active: &ActiveRun<'_>) -> Result<serde_json::Map<String, Value>, String> {
    let workspace = active.workspace.as_ref().ok_or("the workspace is not open")?;
    let captured = workspace.capture(None).map_err(|error| error.to_string())?;
    let defects = Defects::of(&workspace.store, &workspace.environment, &captured.candidate.tree)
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
        ("base", json!(workspace.store.base().commit)),
        ("patch", patch.into()),
    ];
    Ok(members.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

/// Runs each check that is about a server outside the run.
pub(super) fn check_deployments(
    active: &mut ActiveRun<'_>,
    permit: &Permit,
    criteria: &Criteria,
    evidence: &mut Evidence,
    state: &RunState,
) -> Result<(), Error> {
    for (index, check) in criteria.checks.iter().enumerate() {
        let Some(scenario @ Scenario { place: Place::DeployedBy(name), .. }) = &check.scenario else {
            continue;
        };
        let mut played = Played::new("http");
        let look = |client: &EffectClient<'_>| {
            check_server(
                active,
                client,
                active.settings.deployer(name)?,
                scenario,
                &evidence.trees.patched,
                state,
                &mut played,
            )
        };
        let revision = active.with_client(permit, look).unwrap_or_else(|problem| {
            played.run.ending = Ending::Unavailable(problem.message);
            String::new()
        });
        active.show(Progress::Note(&format!("{} runs the revision {revision:.12}", scenario.url)));
        let (mut run, output) = (played.run, active.say(played.log).digest);
        run.cases
            .values_mut()
            .for_each(|case| case.detail = active.secrets().scrub_text(std::mem::take(&mut case.detail)));
        let tool =
            active.settings.deployer(name).ok().map(Artifact::json).map(|tool| active.keep(tool).digest);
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
fn check_server(
    active: &ActiveRun<'_>,
    client: &EffectClient<'_>,
    tool: &HttpTool,
    scenario: &Scenario,
    tree: &GitId,
    state: &RunState,
    played: &mut Played,
) -> Result<String, Problem> {
    let before = tool.revision(client)?;
    if before != tree.as_str() {
        return Ok(before);
    }
    // A check can name what the run itself sent: `{TOOL}` is that tool's latest confirmed operation.
    let confirmed = state
        .ledger
        .entries()
        .iter()
        .filter(|entry| entry.state == OpState::Confirmed && entry.effect.undoes.is_none());
    let mut known: BTreeMap<String, String> =
        confirmed.map(|entry| (entry.effect.sink.name().into(), entry.id.in_run(&active.id))).collect();
    known.insert("run".into(), active.id.to_string());
    run_exchanges(&scenario.requests, known, played, |sent| {
        let (status, body) = tool.read(client, &format!("{}{}", scenario.url, sent.path), &sent.headers)?;
        Ok::<_, Problem>(Ok(AppResponse { status, body }))
    })?;
    tool.revision(client)
}
