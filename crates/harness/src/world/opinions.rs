//! Asks a model what it thinks of a patch that every other check has passed.

use provost_core::{
    Artifact, CheckKind, Code, Criteria, Evidence, Inquiry, Judgement, Observation, Opinion, Outcome,
    Problem, Task, Text, Verdict, judge,
};
use provost_models::Conversation;

use super::World;
use crate::{opinion, progress::Progress};

impl World<'_> {
    /// The questions that stand between `verdict` and acceptance. None is asked of a patch that has failed.
    pub(super) fn inquiry(
        &mut self,
        criteria: &Criteria,
        evidence: &Evidence,
        verdict: &Verdict,
        task: &Task,
    ) -> Result<Option<Inquiry>, Problem> {
        let is_due = verdict.outcome == Outcome::NeedsReview
            && verdict.reasons.iter().any(|reason| reason.code == Code::NoOpinion);
        let (Some(candidate), true) =
            (&task.candidate, is_due && evidence.opinions.is_empty() && self.settings.model.is_some())
        else {
            return Ok(None);
        };
        let material = opinion::material(
            self.settings.goal(),
            verdict,
            &self.provost.journal.text(candidate.patch)?,
            self.result_bytes(),
        );
        let asked = criteria.checks.iter().filter(|check| check.kind == CheckKind::Judge);
        let questions = asked.map(|check| self.say(opinion::question(&check.command, &material))).collect();
        Ok(Some(Inquiry {
            instructions: None,
            case: self.keep(Artifact::json(&(criteria, evidence))).digest,
            questions,
            answers: Vec::new(),
        }))
    }

    /// In a conversation of its own, with no tools.
    pub(super) fn opine(&mut self, question: Text, task: &Task) -> Result<Observation, Problem> {
        let model = self
            .settings
            .model
            .as_ref()
            .ok_or_else(|| Problem::new("no_model", "the run has no model", ""))?;
        let instructions = task
            .inquiry
            .as_ref()
            .and_then(|inquiry| inquiry.instructions)
            .map(|digest| self.provost.journal.text(digest))
            .transpose()?;
        let mut conversation =
            Conversation::new(model, instructions.as_deref().unwrap_or(opinion::PROMPT), &[]);
        conversation.push_user(&self.provost.journal.text(question.digest)?);
        self.show(Progress::Calling { tool: "judge", subject: "a model's opinion", task, window: None });
        Ok(match self.complete(&conversation, task, &mut |_| {})? {
            Ok(answer) => {
                Observation::Opinion { text: self.say(answer.reply.text()).digest, tokens: answer.tokens }
            }
            Err(failed) => failed,
        })
    }

    /// The verdict again, from the same evidence and the answers.
    pub(super) fn with_opinions(&self, inquiry: &Inquiry) -> Result<(Judgement, Evidence), Problem> {
        let journal = &self.provost.journal;
        let (criteria, mut evidence): (Criteria, Evidence) = journal.json(inquiry.case)?;
        let asked = criteria.checks.iter().enumerate().filter(|(_, check)| check.kind == CheckKind::Judge);
        for ((check, _), answer) in asked.zip(&inquiry.answers) {
            let ((is_met, reason), model) =
                (opinion::read(&journal.text(*answer)?), self.settings.model.as_ref());
            evidence.opinions.push(Opinion {
                check,
                model: model.map(|model| model.name.clone()).unwrap_or_default(),
                is_met,
                reason,
            });
        }
        Ok((judge(&criteria, &evidence), evidence))
    }
}
