//! Tries a policy before it is relied on: against examples, and against the decisions on record.

use std::path::Path;

use provost_authority::{Example, Policies};
use provost_config::{Settings, policy_source};
use provost_core::{Decision, Digest, Event, Problem, RunId, RunState};
use provost_home::{events::visit_events, home::Home};
use provost_journal::{HomeEvent, now_ms};
use serde::Serialize;

use crate::gate::{Gate, Gatekeeper, REDEFINED};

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

/// Validates `file`, or the user's own policy, and runs `examples`, or those beside it.
pub fn check_policy(
    home: &Home,
    file: Option<&Path>,
    examples: Option<&Path>,
) -> Result<PolicyCheck, Problem> {
    let (sources, now_ms) = (home.loader().policy_sources(file, None)?, now_ms() as u64);
    let policies = Policies::load(&sources, &[])?;
    let beside =
        file.map_or(home.loader().policy_file(), Path::to_owned).with_file_name("policy-examples.toml");
    let examples = examples.or(Some(beside.as_path()).filter(|path| path.exists()));
    let examples = examples.map(|path| policies.try_examples(&policy_source(path)?, now_ms)).transpose()?;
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
pub fn diff_policy(home: &Home, file: &Path, run: Option<RunId>) -> Result<PolicyDiff, Problem> {
    Policies::load(&home.loader().policy_sources(Some(file), None)?, &[])?;
    let all = || Ok::<_, Problem>(home.journal.index().all_runs()?.into_iter().map(|run| run.id).collect());
    let mut diff = PolicyDiff::default();
    for run in run.map_or_else(all, |run| Ok(vec![run]))? {
        let mut events = Vec::new();
        visit_events(home, &run, |entry| events.push((entry.seq, entry.ts_ms as u64, entry.event.clone())))?;
        replay_decisions(home, file, &run, &events, &mut diff)?;
    }
    Ok(diff)
}

fn replay_decisions(
    home: &Home,
    file: &Path,
    run: &RunId,
    events: &[(u64, u64, Event)],
    diff: &mut PolicyDiff,
) -> Result<(), Problem> {
    let (mut state, mut in_force) = (RunState::default(), None::<(Settings, Policies)>);
    for (seq, now_ms, event) in events {
        if let (Event::Decided { action, ruling, .. }, Some((settings, policies))) = (event, &in_force) {
            let keeper = Gatekeeper {
                gate: &Gate::default(),
                credential: &Default::default(),
                home,
                settings,
                pending: &[],
                now_ms: *now_ms,
            };
            let question = keeper.question(action, &state)?;
            let (decision, rule) = policies.decide(&question, *now_ms);
            let (was, would_be) = (ruling.decision, decision.for_action(action));
            diff.decisions += 1;
            // A token and a changed tool have their say whatever the policy is.
            let is_by_policy = !ruling.rule.starts_with(provost_core::Ruling::BY_CREDENTIAL)
                && (ruling.rule != REDEFINED || would_be == Decision::Deny);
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
        state.apply(event).expect("the chain has just been replayed");
        if matches!(event, Event::Started { .. } | Event::Resumed { .. }) {
            let settings = home.settings(&state)?;
            let sources = home.loader().policy_sources(
                Some(file),
                settings.requested.policy.as_deref().filter(|path| path.exists()),
            )?;
            let policies = Policies::load(&sources, &settings.requested.forbid)?;
            in_force = Some((settings, policies));
        }
    }
    Ok(())
}

/// Trusts the task file as it is now, and returns its digest and what it asks for.
pub fn trust(home: &Home, file: &Path) -> Result<(Digest, Vec<String>), Problem> {
    let (digest, asks) = home.loader().review_task(file)?;
    home.journal.home().record(&HomeEvent::Trusted { file: digest })?;
    Ok((digest, asks))
}
