//! Finds out whether a verdict still holds.

use provost_config::Settings;
use provost_core::{Code, JobKind, Problem, Reason, Revision, RunState, Verdict, name_some};
use provost_home::home::Home;
use provost_sinks::{EffectClient, HttpTool};
use provost_workspace::{Checkout, Manifest};

/// A verdict is for one tree in one environment.
pub(super) fn staleness(
    home: &Home,
    state: &RunState,
    settings: &Settings,
    verdict: &Verdict,
) -> Result<Option<Reason>, Problem> {
    let was = verdict.outcome.label();
    let only_staged = settings.uncommitted.only_staged;
    let judged_working_tree =
        state.kind() == JobKind::Judge && (settings.uncommitted.included || only_staged);
    let working_tree = || {
        Checkout::discover(&settings.repo, &home.host)
            .and_then(|checkout| if only_staged { checkout.staged_tree() } else { checkout.working_tree() })
    };
    let moved = match &state.candidate {
        Some(candidate) if state.work_is_captured() => candidate.tree != verdict.tree,
        _ => !state.work_is_captured(),
    };
    if moved || (judged_working_tree && working_tree().is_ok_and(|tree| tree != verdict.tree)) {
        return Ok(Some(Reason::new(
            Code::TreeChanged,
            format!("the files may have changed since the verdict ({was}) was given"),
        )));
    }
    for Revision { url, revision, tool } in &verdict.revisions {
        let Some(tool) = tool.map(|tool| home.journal.json::<HttpTool>(tool)).transpose()? else {
            continue;
        };
        let message = match tool.revision(&EffectClient::for_reading(&|name| home.host.var(name))) {
            Ok(now) if now == *revision => continue,
            Ok(now) => {
                format!("{url} now runs {now:.12}, and the verdict ({was}) was for {revision:.12}")
            }
            Err(problem) => format!(
                "it cannot be seen whether {url} still runs {revision:.12}, as it did for the verdict ({was}): {problem}"
            ),
        };
        return Ok(Some(Reason::new(Code::RevisionChanged, message)));
    }
    // A worker looks at its own environment before it publishes. This machine's says nothing of that.
    if home.hands_over(settings) {
        return Ok(None);
    }
    let changed = home.journal.json::<Manifest>(verdict.environment)?.changed();
    let message =
        format!("the environment has changed since the verdict ({was}) was given: {}", name_some(&changed));
    Ok((!changed.is_empty()).then(|| Reason::new(Code::EnvironmentChanged, message)))
}
