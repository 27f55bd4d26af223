//! Asks a model what it thinks of a patch that every other check has passed.

use provost_core::{
    Artifact, CheckKind, Code, Criteria, ErrorCode, Evidence, Inquiry, JobKind, Judgement, Observation,
    Opinion, Outcome, Problem, RunState, Text, Verdict, judge,
};
use provost_models::Conversation;
use provost_views::opinion;

use crate::{active_run::ActiveRun, handlers::model::ModelHandler, progress::Progress};

/// The questions that stand between `verdict` and acceptance. None is asked of a patch that has failed.
pub(super) fn open_inquiry(
    active: &mut ActiveRun<'_>,
    criteria: &Criteria,
    evidence: &Evidence,
    verdict: &Verdict,
    state: &RunState,
) -> Result<Option<Inquiry>, Problem> {
    let is_due = verdict.outcome == Outcome::NeedsReview
        && verdict.reasons.iter().any(|reason| reason.code == Code::NoOpinion);
    let (Some(candidate), true) =
        (&state.candidate, is_due && evidence.opinions.is_empty() && state.kind() != JobKind::Judge)
    else {
        return Ok(None);
    };
    let material = opinion::material(
        active.settings.goal(),
        verdict,
        &active.home.journal.text(candidate.patch)?,
        active.result_bytes(),
    );
    let asked = criteria.checks.iter().filter(|check| check.kind == CheckKind::Judge);
    let questions = asked.map(|check| active.say(opinion::question(&check.command, &material))).collect();
    Ok(Some(Inquiry {
        instructions: None,
        case: active.keep(Artifact::json(&(criteria, evidence))).digest,
        questions,
        answers: Vec::new(),
    }))
}

/// In a conversation of its own, with no tools.
pub(super) fn ask_opinion(
    active: &mut ActiveRun<'_>,
    handler: &mut ModelHandler,
    question: Text,
    state: &RunState,
) -> Result<Observation, Problem> {
    let model = active
        .settings
        .model
        .as_ref()
        .ok_or_else(|| Problem::new(ErrorCode::NoModel, "the run has no model", ""))?;
    let instructions = state
        .inquiry
        .as_ref()
        .and_then(|inquiry| inquiry.instructions)
        .map(|digest| active.home.journal.text(digest))
        .transpose()?;
    let mut conversation = Conversation::new(model, instructions.as_deref().unwrap_or(opinion::PROMPT), &[]);
    conversation.push_user(&active.home.journal.text(question.digest)?);
    active.show(Progress::Calling { tool: "judge", subject: "a model's opinion", state, window: None });
    Ok(match handler.complete(active, &conversation, state, &mut |_| {})? {
        Ok(answer) => {
            Observation::Opinion { text: active.say(answer.reply.text()).digest, tokens: answer.tokens }
        }
        Err(failed) => failed,
    })
}

/// The verdict again, from the same evidence and the answers.
pub(super) fn with_opinions(
    active: &ActiveRun<'_>,
    inquiry: &Inquiry,
) -> Result<(Judgement, Evidence), Problem> {
    let journal = &active.home.journal;
    let (criteria, mut evidence): (Criteria, Evidence) = journal.json(inquiry.case)?;
    let asked = criteria.checks.iter().enumerate().filter(|(_, check)| check.kind == CheckKind::Judge);
    for ((check, _), answer) in asked.zip(&inquiry.answers) {
        let ((is_met, reason), model) =
            (opinion::read(&journal.text(*answer)?), active.settings.model.as_ref());
        evidence.opinions.push(Opinion {
            check,
            model: model.map(|model| model.name.clone()).unwrap_or_default(),
            is_met,
            reason,
        });
    }
    Ok((judge(&criteria, &evidence), evidence))
}
