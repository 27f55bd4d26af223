//! The one path of every action: policy, then approval, then budget, then the recorded intent.

use super::Planner;
use crate::{
    Action, ApprovalRequest, Artifact, Binding, Decision, Digest, ErrorCode, Event, InterceptReply, Lapse,
    Note, OpId, OpState, Permit, Problem, Ruling, Status, budget::Charge, notes, pool::Room,
};

impl Planner<'_> {
    pub(super) fn admit(&mut self, action: Action) {
        let mut ruling = self.moment.policy.rule(&action, &self.state);
        ruling.decision = ruling.decision.for_action(&action);
        let approval = match ruling.decision {
            Decision::Ask => match self.consent(&action, &ruling) {
                Some(request) => Some(request),
                None => return,
            },
            Decision::Allow | Decision::Deny => None,
        };
        let (rule, denied, charge) =
            (ruling.rule.clone(), ruling.decision == Decision::Deny, self.state.charge(&action));
        if !denied && matches!(self.room(charge), Room::Later) {
            self.waits = true;
            return;
        }
        let op = self.record_decision(&action, ruling, approval);
        if denied {
            return self.denied(&action, &rule);
        }
        if !self.afford(charge) {
            return;
        }
        let reserved = if let Charge::Model { wanted, .. } = charge { Some(wanted) } else { None };
        if let (Action::Review { .. }, Some(acceptance)) = (&action, self.state.review.clone()) {
            self.emit(Event::Accepted { acceptance });
        } else {
            let at_ms =
                matches!(action, Action::Send { .. } | Action::LookUp { .. }).then_some(self.moment.now_ms);
            self.emit(Event::Attempted { op, reserved, at_ms });
            self.permit = Some(Permit::new(action));
        }
    }

    fn record_decision(&mut self, action: &Action, ruling: Ruling, approval: Option<String>) -> OpId {
        let state = &self.state;
        let op = OpId(state.operation.as_ref().map_or(0, |operation| operation.id.0) + 1);
        let source = if matches!(action, Action::Tool { .. } | Action::Delegate { .. }) {
            state.reply_seq
        } else {
            state.seq - 1
        };
        self.emit_using(Event::Decided { op, action: action.clone(), ruling, approval }, source);
        op
    }

    /// The approval that covers `action` in the state that holds now. If there is none, this does the
    /// next thing towards getting one.
    fn consent(&mut self, action: &Action, ruling: &Ruling) -> Option<String> {
        let Some(survey) = self.state.survey.clone() else {
            self.admit(Action::Survey { effect: None, wait_ms: 0 });
            return None;
        };
        let (arguments, policy) = (self.subject(action), ruling.policy);
        let binding = Binding {
            arguments,
            base: survey.base,
            tree: survey.tree,
            environment: survey.environment,
            policy,
        };
        if let Some(approval) = self.state.approval.clone() {
            match approval.request.lapses(&binding, self.moment.now_ms) {
                lapses if !lapses.is_empty() => self.void_approval(lapses),
                _ if approval.granted => return Some(approval.request.id),
                _ => {}
            }
        }
        let lapsed = self.state.lapsed.clone();
        if self.state.approval.is_none() {
            self.record_decision(action, ruling.clone(), None);
            let expires_ms = self.moment.now_ms.saturating_add(self.state.terms.approval_ttl_ms);
            let id = format!(
                "{:.10}",
                Artifact::json(&(&self.state.origin, self.state.seq, &binding, expires_ms)).digest()
            );
            self.emit(Event::Asked {
                request: Box::new(ApprovalRequest { id, action: action.clone(), binding, expires_ms }),
            });
        }
        let mut message = self.needs_approval(action);
        if let Some((request, lapses)) = lapsed {
            message =
                format!("approval {request} no longer applies: {}; {message} again", Lapse::explain(&lapses));
        }
        self.stop(Status::WaitingForApproval, &Problem::new(ErrorCode::NeedsApproval, message, ""));
        None
    }

    /// What an approval of `action` is an approval of. A push and its pull request share their
    /// arguments, and so their approval; any other action has its own, even if it repeats an earlier one.
    fn subject(&self, action: &Action) -> Digest {
        let state = &self.state;
        match action {
            Action::Send { effect } => match state.ledger.get(*effect) {
                Some(entry) if entry.publishes() => entry.effect.arguments,
                entry => Artifact::json(&(effect, entry.map(|entry| &entry.effect))).digest(),
            },
            _ => Artifact::json(&(action, state.reply_seq, state.open_calls.len())).digest(),
        }
    }

    fn needs_approval(&self, action: &Action) -> String {
        match (action, self.state.ledger.sent_by(action)) {
            (_, Some(entry)) if entry.publishes() => "publishing needs approval".into(),
            (_, Some(entry)) => format!("{} needs approval", entry.effect.label()),
            (Action::Tool { tool, .. }, _) => format!("`{tool}` needs approval"),
            (Action::Agent, _) => "starting the agent needs approval".into(),
            (Action::Delegate { .. }, _) => "`delegate` needs approval".into(),
            _ => "the patch needs a person's review".into(),
        }
    }

    pub(super) fn void_approval(&mut self, lapses: Vec<Lapse>) {
        if let Some(approval) = &self.state.approval {
            self.emit(Event::Voided { request: approval.request.id.clone(), lapses });
        }
    }

    fn denied(&mut self, action: &Action, rule: &str) {
        let problem = match rule.strip_prefix(Ruling::BY_CREDENTIAL) {
            Some(why) => Problem::new(
                ErrorCode::NoAuthority,
                format!("the run's token {why}"),
                "a resume gets a new token, unless that is barred; `provost token unbar` lifts a bar",
            ),
            None => Problem::new(
                ErrorCode::Denied,
                format!("policy denies the next step (rule: {rule})"),
                "change the policy or the task's `forbid`, then resume",
            ),
        };
        let entry = self.state.ledger.sent_by(action).cloned();
        match (action, entry, self.state.closing.clone()) {
            (_, _, Some(stop)) => self.emit(Event::Stopped { stop }),
            (Action::Tool { .. }, ..) => {
                self.void_approval(vec![Lapse::Policy]);
                self.answer(Note::Denied, &notes::denied(rule));
            }
            (Action::Delegate { children }, ..)
                if !children.iter().any(|child| self.state.has_child(&child.run)) =>
            {
                self.void_approval(vec![Lapse::Policy]);
                children.iter().for_each(|_| self.answer(Note::Denied, &notes::denied(rule)));
            }
            (_, Some(entry), _) if entry.state == OpState::Unresolved => self.wait_for_resolution(&entry),
            (_, Some(entry), _) if !entry.publishes() => {
                self.void_approval(vec![Lapse::Policy]);
                self.abandon(entry.id);
                if self.state.live.is_some() {
                    let text = self.keep(Artifact::new(notes::denied(rule)));
                    self.proceed(InterceptReply::Denied(text));
                } else {
                    self.pass_on(&entry, Note::Denied, &notes::denied(rule));
                }
            }
            (Action::Send { .. } | Action::Review { .. }, ..) => {
                self.void_approval(vec![Lapse::Policy]);
                self.stop(Status::Blocked, &problem);
            }
            _ => self.stop(Status::Blocked, &problem),
        }
    }
}
