//! Sends effects, looks for those whose reply was lost, and surveys the state that they depend on.

use provost_core::{
    Artifact, Delivery, Digest, EffectId, Entry, Observation, Permit, Problem, RunState, Sink, Survey,
};
use provost_home::{stored::EffectRequest, workspace::RunWorkspace};
use provost_journal::Lease;
use provost_sandbox::Error;
use provost_sinks::{Reply, Resource, Sent};

use crate::{
    active_run::ActiveRun,
    handlers::{
        extensions::{call_own, own_definition},
        mcp::McpHandler,
        publish::{base_head, find_branch, open_pull_request, push},
    },
    progress::Progress,
};

fn planned_effect<'t>(
    active: &ActiveRun<'_>,
    effect: EffectId,
    state: &'t RunState,
) -> Result<(&'t Entry, EffectRequest), Problem> {
    let entry = state.ledger.get(effect).expect("an action names an effect that is planned");
    Ok((entry, active.home.journal.json(entry.effect.arguments)?))
}

/// Looks afresh at all that an approval is bound to, and at the credential.
pub(super) fn survey(
    active: &mut ActiveRun<'_>,
    mcp: &mut McpHandler,
    permit: &Permit,
    effect: Option<EffectId>,
    state: &RunState,
) -> Result<Observation, Error> {
    let mut base = state.base.clone().expect("a run that acts has started");
    let (mut definition, mut token) = (None, None);
    let entry = effect.map(|effect| planned_effect(active, effect, state)).transpose()?;
    match &entry {
        Some((entry, EffectRequest::Publication(publication))) => {
            definition =
                active.settings.publish.as_ref().map(|publish| Artifact::json(&publish.target).digest());
            // A target that the operator has since corrected is not asked anything.
            if definition == Some(entry.effect.definition)
                || entry.state != provost_core::OpState::Planned
                || !entry.publishes()
            {
                token = Some(
                    active.with_client(permit, |client| publication.pull.forge.check_credential(client))?,
                );
                base.commit =
                    if entry.publishes() { base_head(active, permit, publication)? } else { base.commit };
            }
        }
        Some((_, EffectRequest::Call { tool, .. })) => {
            let declared = active.settings.tools.iter().find(|declared| declared.tool.name == tool.name);
            definition = declared.map(|declared| Artifact::json(&declared.tool).digest());
            let needed = tool.token_env.as_ref().filter(|_| {
                entry
                    .as_ref()
                    .is_some_and(|(entry, _)| entry.ever_sent || definition == Some(entry.effect.definition))
            });
            token = needed
                .map(|name| active.with_client(permit, |client| client.credential(name)))
                .transpose()?;
        }
        Some((_, EffectRequest::Write { service, .. })) => {
            let declared =
                active.settings.services.iter().find(|brokered| brokered.service.name == service.name);
            definition = declared.map(|brokered| Artifact::json(&brokered.service).digest());
        }
        Some((_, EffectRequest::Mcp { tool, .. })) => definition = mcp.mcp_definition(active, tool, state)?,
        Some((_, EffectRequest::Own { tool, .. })) => definition = Some(own_definition(active, &tool.name)?),
        None => {}
    }
    let (tree, environment) = match entry {
        // A compensation is about the world outside, and may come long after the workspace is gone.
        Some((entry, _)) if entry.effect.undoes.is_some() => (base.tree, Digest::of("")),
        _ => {
            let RunWorkspace { store, environment, .. } = active.workspace(state)?;
            (environment.snapshot(store)?, Artifact::json(environment.manifest()).digest())
        }
    };
    let credential = token.map(|token| active.home.journal.keys().fingerprint(&token));
    Ok(Observation::Surveyed(Survey { base: base.commit, tree, environment, definition, credential }))
}

/// Returns the service's own reply too, for a command that waits for it. An error means that nothing was sent,
/// and that this process must stop.
pub(super) fn send(
    active: &mut ActiveRun<'_>,
    mcp: &mut McpHandler,
    permit: &Permit,
    effect: EffectId,
    lease: &Lease,
    state: &RunState,
) -> Result<(Observation, Option<Reply>), Problem> {
    let ((entry, request), journal) = (planned_effect(active, effect, state)?, &active.home.journal);
    let undone: Option<Resource> =
        entry.effect.undoes.map(|undoing| journal.json(undoing.resource)).transpose()?;
    let operation = entry.effect.undoes.map_or(effect, |undoing| undoing.effect).in_run(&active.id);
    let verb = if undone.is_some() { "undo" } else { "send" };
    active.show(Progress::Sending {
        verb,
        sink: entry.effect.sink.name(),
        destination: &request.destination(),
    });
    // The service will not ask whether this process still holds the run, so it asks at the last moment.
    journal.leases().renew(lease)?;
    let (sent, reply) = match &request {
        EffectRequest::Mcp { tool, input } => (mcp.call_mcp(active, tool, input)?, None),
        EffectRequest::Own { tool, input } => (call_own(active, &tool.name, input, &operation)?, None),
        _ => send_by_client(active, permit, &request, &entry.effect.sink, &operation, undone.as_ref()),
    };
    let numbered = |account: String| {
        if entry.from_shell { format!("Operation {}: {account}", entry.id.0) } else { account }
    };
    let (delivery, account) = match sent {
        Sent::Rejected(account) => (Delivery::Rejected, numbered(account)),
        Sent::Failed(account) => (Delivery::Failed, numbered(account)),
        Sent::Unknown(account) => (Delivery::Unknown, account),
        Sent::Confirmed(resources, account) => {
            (Delivery::Confirmed(keep_all(active, &resources)), confirmed(entry, &account))
        }
    };
    active.show(Progress::Sent { confirmed: matches!(delivery, Delivery::Confirmed(_)), account: &account });
    Ok((Observation::Sent { delivery, account: active.say(account) }, reply))
}

fn send_by_client(
    active: &ActiveRun<'_>,
    permit: &Permit,
    request: &EffectRequest,
    sink: &Sink,
    operation: &str,
    undone: Option<&Resource>,
) -> (Sent, Option<Reply>) {
    active.with_client(permit, |client| {
        let sent = match (request, sink, undone) {
            (EffectRequest::Call { tool, input }, _, None) => tool.send(client, operation, input),
            (EffectRequest::Call { tool, .. }, _, Some(made)) => tool.compensate(client, operation, made),
            (EffectRequest::Write { service, write }, ..) => service.send(client, operation, write),
            (EffectRequest::Publication(publication), Sink::Push, undone) => {
                push(active, permit, publication, undone.is_some())
            }
            (EffectRequest::Publication(publication), _, None) => {
                open_pull_request(active, client, publication)
            }
            (EffectRequest::Publication(publication), _, Some(made)) => publication.pull.close(client, made),
            (EffectRequest::Mcp { .. } | EffectRequest::Own { .. }, ..) => {
                unreachable!("it needs no client")
            }
        };
        (sent, client.take_reply())
    })
}

pub(super) fn look_up(
    active: &mut ActiveRun<'_>,
    permit: &Permit,
    effect: EffectId,
    state: &RunState,
) -> Result<Observation, Error> {
    let (entry, request) = planned_effect(active, effect, state)?;
    active.show(Progress::Sending {
        verb: "find",
        sink: entry.effect.sink.name(),
        destination: &request.destination(),
    });
    let found = String::from("The reply was lost, and a look-up found it.");
    let (resources, account) = match (&request, &entry.effect.sink) {
        (EffectRequest::Call { tool, input }, _) => {
            active.with_client(permit, |client| tool.find(client, &effect.in_run(&active.id), input))?
        }
        (EffectRequest::Write { .. } | EffectRequest::Mcp { .. } | EffectRequest::Own { .. }, _) => {
            unreachable!("it declares no look-up")
        }
        (EffectRequest::Publication(publication), Sink::Push) => {
            (find_branch(active, permit, publication)?, found)
        }
        (EffectRequest::Publication(publication), _) => {
            (active.with_client(permit, |client| publication.pull.find(client))?, found)
        }
    };
    let account =
        if resources.is_empty() { "A look-up found nothing.".into() } else { confirmed(entry, &account) };
    active.show(Progress::Sent { confirmed: !resources.is_empty(), account: &account });
    Ok(Observation::Found { matches: keep_all(active, &resources), account: active.say(account) })
}

fn keep_all(active: &mut ActiveRun<'_>, resources: &[Resource]) -> Vec<Digest> {
    resources.iter().map(|resource| active.keep(Artifact::json(resource)).digest).collect()
}

/// A model needs the number in order to repeat an effect on purpose.
fn confirmed(entry: &Entry, account: &str) -> String {
    if entry.is_workers() {
        format!("Confirmed as operation {}. {account}", entry.id.0)
    } else {
        account.into()
    }
}
