//! Asks for a summary, and replaces the context with one message.

use provost_core::{Artifact, MAX_SUMMARY_REQUEST_BYTES, Observation, Problem, RunState};
use provost_sandbox::Error;
use provost_views::context::{Context, Facts};

use crate::{active_run::ActiveRun, handlers::model::ModelHandler, progress::Progress};

const SUMMARY_REQUEST: &str = "Your context is about to be compacted. Write notes for yourself to go on from: what you \
    have learnt about the code and where, what you tried and why it failed, what you suspect, and what you meant to do next. \
    Keep what you saw apart from what you suppose. The task, the changed files, the test runs and the latest output are \
    kept for you, so leave those out. Reply with text only, in under 800 words, and call no tool.";
const _: () = assert!((SUMMARY_REQUEST.len() as u64) < MAX_SUMMARY_REQUEST_BYTES - 100);

pub(super) fn summarise(
    active: &mut ActiveRun<'_>,
    handler: &mut ModelHandler,
    context: &Context,
    state: &RunState,
) -> Result<Observation, Problem> {
    let mut conversation = context.conversation.clone();
    conversation.push_user(SUMMARY_REQUEST);
    Ok(match handler.complete(active, &conversation, state, &mut |_| {})? {
        Ok(summary) => {
            Observation::Summary { text: active.say(summary.reply.text()).digest, tokens: summary.tokens }
        }
        Err(failed) => failed,
    })
}

pub(super) fn compact(
    active: &mut ActiveRun<'_>,
    context: &Context,
    target_bytes: u64,
    state: &RunState,
) -> Result<Observation, Error> {
    let (journal, workspace) = (&active.home.journal, active.workspace(state)?);
    let changes = workspace
        .store
        .changes(&workspace.store.base().tree, &workspace.environment.snapshot(&workspace.store)?)?;
    let changed: Vec<String> = changes.into_iter().map(|change| change.path).collect();
    let strategy = state.terms.model.as_ref().map(|model| model.compaction).unwrap_or_default();
    let facts = Facts { journal, state, changed: &changed, strategy, target_bytes: target_bytes as usize };
    let mut dossier = context.dossier.clone();
    dossier.take_narrative(state.window.narrative);
    let opening = dossier.opening(&facts).map_err(Problem::from)?;
    active.show(Progress::Note(&format!("the context is compacted to {} KB", opening.len().div_ceil(1000))));
    Ok(Observation::Compacted {
        opening: active.say(opening),
        dossier: active.keep(Artifact::json(&dossier.carried())).digest,
    })
}
