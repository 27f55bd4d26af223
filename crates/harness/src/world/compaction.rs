//! Asks for a summary, and replaces the context with one message.

use provost_core::{Artifact, MAX_SUMMARY_REQUEST_BYTES, Observation, Problem, Task};
use provost_sandbox::Error;

use super::World;
use crate::{
    context::{Context, Facts},
    progress::Progress,
};

const SUMMARY_REQUEST: &str = "Your context is about to be compacted. Write notes for yourself to go on from: what you \
    have learnt about the code and where, what you tried and why it failed, what you suspect, and what you meant to do next. \
    Keep what you saw apart from what you suppose. The task, the changed files, the test runs and the latest output are \
    kept for you, so leave those out. Reply with text only, in under 800 words, and call no tool.";
const _: () = assert!((SUMMARY_REQUEST.len() as u64) < MAX_SUMMARY_REQUEST_BYTES - 100);

impl World<'_> {
    pub(super) fn summarise(&mut self, context: &Context, task: &Task) -> Result<Observation, Problem> {
        let mut conversation = context.conversation.clone();
        conversation.push_user(SUMMARY_REQUEST);
        Ok(match self.complete(&conversation, task, &mut |_| {})? {
            Ok(summary) => {
                Observation::Summary { text: self.say(summary.reply.text()).digest, tokens: summary.tokens }
            }
            Err(failed) => failed,
        })
    }

    pub(super) fn compact(
        &mut self,
        context: &Context,
        target_bytes: u64,
        task: &Task,
    ) -> Result<Observation, Error> {
        let (journal, site) = (&self.provost.journal, self.site(task)?);
        let changes =
            site.store.changes(&site.store.base().tree, &site.environment.snapshot(&site.store)?)?;
        let changed: Vec<String> = changes.into_iter().map(|change| change.path).collect();
        let strategy = task.terms.model.as_ref().map(|model| model.compaction).unwrap_or_default();
        let facts = Facts { journal, task, changed: &changed, strategy, target_bytes: target_bytes as usize };
        let mut dossier = context.dossier.clone();
        dossier.take_narrative(task.window.narrative);
        let opening = dossier.opening(&facts).map_err(Problem::from)?;
        self.show(Progress::Note(&format!(
            "the context is compacted to {} KB",
            opening.len().div_ceil(1000)
        )));
        Ok(Observation::Compacted {
            opening: self.say(opening),
            dossier: self.keep(Artifact::json(&dossier.carried())).digest,
        })
    }
}
