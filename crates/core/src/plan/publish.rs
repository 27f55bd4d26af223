//! From an accepted patch to a completed run, by way of a pull request if the task asks for one.

use super::Planner;
use crate::{Acceptance, Action, Lapse, OpState, Problem, Sink, Status, Survey};

/// How often one process chases a base that keeps moving.
const MAX_REBASES: u32 = 5;

impl Planner<'_> {
    /// The only way to `completed`. It is reached only when no effect is unresolved or duplicated.
    pub(super) fn deliver(&mut self, accepted: &Acceptance) {
        let mut since = self.task.ledger.entries().iter().filter(|entry| entry.id >= accepted.first_effect);
        let is_published = since.any(|entry| {
            entry.publishes() && entry.effect.sink == Sink::PullRequest && entry.state == OpState::Confirmed
        });
        if self.task.terms.publishes && !is_published {
            return self.admit(Action::Prepare);
        }
        let how =
            if accepted.reviewed { "on test evidence and a person's review" } else { "on test evidence" };
        let published = if is_published { ", and its pull request is open" } else { "" };
        self.void_approval(vec![Lapse::Superseded]);
        self.stop(
            Status::Completed,
            &Problem::new("accepted", format!("the patch was accepted {how}{published}"), ""),
        );
    }

    /// Whether what was verified is still what would be merged. If not, this sets about making it so.
    pub(super) fn may_publish(&mut self, survey: &Survey) -> bool {
        let task = &self.task;
        let lapses =
            task.accepted.as_ref().map_or(vec![Lapse::Tree], |accepted| accepted.lapses(survey, &task.terms));
        if !lapses.is_empty() {
            self.withdraw(lapses);
        } else if task.base.as_ref().is_some_and(|base| base.commit == survey.base) {
            return true;
        } else if task.rebases >= MAX_REBASES {
            let message = format!("the base moved {MAX_REBASES} times while the patch was being verified");
            self.stop(
                Status::Blocked,
                &Problem::new("base_keeps_moving", message, "resume when it is quieter"),
            );
        } else {
            self.void_approval(vec![Lapse::Base]);
            self.abandon_plans();
            self.admit(Action::Rebase { onto: survey.base.clone() });
        }
        false
    }
}
