//! Sends effects, looks for those whose reply was lost, and surveys the state that they depend on.

use provost_core::{
    Artifact, Delivery, Digest, Effect, EffectId, Entry, Observation, Permit, Problem, Proposal, Sink,
    Survey, Task,
};
use provost_journal::Lease;
use provost_sandbox::Error;
use provost_sinks::{Courier, HttpTool, Resource, Sent};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{World, publish::Publication};
use crate::{progress::Progress, site::Site};

/// An effect's `arguments`. Stored as an artifact: add members with a default, and never remove one.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Order {
    Publication(Box<Publication>),
    Call { tool: Box<HttpTool>, input: Value },
}

impl Order {
    /// Where it goes, as a policy and a person know that.
    pub(crate) fn destination(&self) -> String {
        match self {
            Self::Publication(publication) => publication.pull.forge.name(),
            Self::Call { tool, .. } => tool.request.url.clone(),
        }
    }

    pub(crate) fn branch(&self) -> Option<&str> {
        if let Self::Publication(publication) = self { Some(&publication.pull.branch) } else { None }
    }

    /// What a person who approves it should read.
    pub(crate) fn describe(&self) -> String {
        match self {
            Self::Publication(publication) => {
                let pull = &publication.pull;
                format!(
                    "push {} to {}, and open a pull request into {}: {}",
                    pull.branch,
                    self.destination(),
                    pull.base,
                    pull.title
                )
            }
            Self::Call { tool, input } => format!("{} {} {input}", tool.request.method, tool.request.url),
        }
    }
}

impl World<'_> {
    /// The error is for the model.
    pub(super) fn propose_effect(&mut self, tool: HttpTool, arguments: &str) -> Result<Proposal, String> {
        let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
        let mut input: Value = serde_json::from_str(arguments)
            .map_err(|error| format!("the arguments are not valid JSON ({error})"))?;
        let repeat_of = input
            .as_object_mut()
            .and_then(|members| members.remove("repeat_of"))
            .and_then(|number| number.as_u64());
        tool.validate(&input)?;
        // The same request must have the same digest however the model ordered its members.
        input.sort_all_objects();
        let (sink, definition) = (Sink::Tool(tool.name.clone()), Artifact::json(&tool).digest());
        let (recovery, compensation) = (tool.recovery(), tool.compensation());
        let intent = Artifact::json(&(&tool.name, with_plain_numbers(&input))).digest();
        let is_harmless = tool.effect == provost_sinks::EffectClass::None;
        let arguments = self.keep(Artifact::json(&Order::Call { tool: Box::new(tool), input })).digest;
        let effect =
            Box::new(Effect { sink, arguments, intent, definition, recovery, compensation, undoes: None });
        Ok(Proposal::Effect { effect, repeat_of: repeat_of.map(EffectId), is_harmless })
    }

    pub(super) fn with_courier<T>(&self, permit: &Permit, work: impl FnOnce(&Courier<'_>) -> T) -> T {
        work(&Courier::new(permit, &|name| self.provost.host.var(name), &|| self.session.halt.is_raised()))
    }

    fn entry<'t>(&self, effect: EffectId, task: &'t Task) -> Result<(&'t Entry, Order), Problem> {
        let entry = task.ledger.get(effect).expect("an action names an effect that is planned");
        Ok((entry, self.provost.journal.json(entry.effect.arguments)?))
    }

    /// Looks afresh at all that an approval is bound to, and at the credential.
    pub(super) fn survey(
        &mut self,
        permit: &Permit,
        effect: Option<EffectId>,
        task: &Task,
    ) -> Result<Observation, Error> {
        let mut base = task.base.clone().expect("a run that acts has started");
        let (mut definition, mut token) = (None, None);
        let entry = effect.map(|effect| self.entry(effect, task)).transpose()?;
        match &entry {
            Some((entry, Order::Publication(publication))) => {
                definition =
                    self.settings.publish.as_ref().map(|publish| Artifact::json(&publish.target).digest());
                // A target that the operator has since corrected is not asked anything.
                if definition == Some(entry.effect.definition)
                    || entry.state != provost_core::OpState::Planned
                    || !entry.publishes()
                {
                    token =
                        Some(self.with_courier(permit, |courier| {
                            publication.pull.forge.check_credential(courier)
                        })?);
                    base.commit =
                        if entry.publishes() { self.base_head(permit, publication)? } else { base.commit };
                }
            }
            Some((_, Order::Call { tool, .. })) => {
                let declared = self.settings.tools.iter().find(|declared| declared.tool.name == tool.name);
                definition = declared.map(|declared| Artifact::json(&declared.tool).digest());
                let needed = tool.token_env.as_ref().filter(|_| {
                    entry.as_ref().is_some_and(|(entry, _)| {
                        entry.ever_sent || definition == Some(entry.effect.definition)
                    })
                });
                token = needed
                    .map(|name| self.with_courier(permit, |courier| courier.credential(name)))
                    .transpose()?;
            }
            None => {}
        }
        let (tree, environment) = match entry {
            // A compensation is about the world outside, and may come long after the workspace is gone.
            Some((entry, _)) if entry.effect.undoes.is_some() => (base.tree, Digest::of("")),
            _ => {
                if task.accepted.is_some() || task.awaits_review() {
                    // The worker has finished, and what it left running must not go on changing files.
                    self.leave_site();
                }
                let Site { store, environment } = self.site(task)?;
                (environment.snapshot(store)?, Artifact::json(environment.manifest()).digest())
            }
        };
        let credential = token.map(|token| self.provost.journal.fingerprint(&token));
        Ok(Observation::Surveyed(Survey { base: base.commit, tree, environment, definition, credential }))
    }

    /// An error means that nothing was sent, and that this process must stop.
    pub(super) fn send(
        &mut self,
        permit: &Permit,
        effect: EffectId,
        lease: &Lease,
        task: &Task,
    ) -> Result<Observation, Problem> {
        let ((entry, order), journal) = (self.entry(effect, task)?, &self.provost.journal);
        let undone: Option<Resource> =
            entry.effect.undoes.map(|undoing| journal.json(undoing.resource)).transpose()?;
        let operation = entry.effect.undoes.map_or(effect, |undoing| undoing.effect).in_run(&self.run);
        let verb = if undone.is_some() { "undo" } else { "send" };
        self.show(Progress::Sending {
            verb,
            sink: entry.effect.sink.name(),
            destination: &order.destination(),
        });
        // The service will not ask whether this process still holds the run, so it asks at the last moment.
        journal.renew(lease)?;
        let sent = self.with_courier(permit, |courier| match (&order, &entry.effect.sink, &undone) {
            (Order::Call { tool, input }, _, None) => tool.send(courier, &operation, input),
            (Order::Call { tool, .. }, _, Some(made)) => tool.compensate(courier, &operation, made),
            (Order::Publication(publication), Sink::Push, undone) => {
                self.push(permit, publication, undone.is_some())
            }
            (Order::Publication(publication), _, None) => publication.pull.open(courier),
            (Order::Publication(publication), _, Some(made)) => publication.pull.close(courier, made),
        });
        let (delivery, account) = match sent {
            Sent::Rejected(account) => (Delivery::Rejected, account),
            Sent::Failed(account) => (Delivery::Failed, account),
            Sent::Unknown(account) => (Delivery::Unknown, account),
            Sent::Confirmed(resources, account) => {
                (Delivery::Confirmed(self.keep_all(&resources)), confirmed(entry, &account))
            }
        };
        self.show(Progress::Sent {
            confirmed: matches!(delivery, Delivery::Confirmed(_)),
            account: &account,
        });
        Ok(Observation::Sent { delivery, account: self.keep(Artifact::new(account)) })
    }

    pub(super) fn look_up(
        &mut self,
        permit: &Permit,
        effect: EffectId,
        task: &Task,
    ) -> Result<Observation, Error> {
        let (entry, order) = self.entry(effect, task)?;
        self.show(Progress::Sending {
            verb: "find",
            sink: entry.effect.sink.name(),
            destination: &order.destination(),
        });
        let found = String::from("The reply was lost, and a look-up found it.");
        let (resources, account) = match (&order, &entry.effect.sink) {
            (Order::Call { tool, input }, _) => {
                self.with_courier(permit, |courier| tool.find(courier, &effect.in_run(&self.run), input))?
            }
            (Order::Publication(publication), Sink::Push) => (self.find_branch(permit, publication)?, found),
            (Order::Publication(publication), _) => {
                (self.with_courier(permit, |courier| publication.pull.find(courier))?, found)
            }
        };
        let account =
            if resources.is_empty() { "A look-up found nothing.".into() } else { confirmed(entry, &account) };
        self.show(Progress::Sent { confirmed: !resources.is_empty(), account: &account });
        Ok(Observation::Found {
            matches: self.keep_all(&resources),
            account: self.keep(Artifact::new(account)),
        })
    }

    fn keep_all(&mut self, resources: &[Resource]) -> Vec<Digest> {
        resources.iter().map(|resource| self.keep(Artifact::json(resource)).digest).collect()
    }
}

/// So that `1.0` is the same request as `1`.
fn with_plain_numbers(value: &Value) -> Value {
    match value {
        Value::Number(number) => number
            .as_f64()
            .filter(|float| number.is_f64() && float.fract() == 0.0 && float.abs() < 9e15)
            .map_or(value.clone(), |whole| (whole as i64).into()),
        Value::Array(items) => items.iter().map(with_plain_numbers).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, member)| (name.clone(), with_plain_numbers(member))).collect()
        }
        other => other.clone(),
    }
}

/// A model needs the number in order to repeat an effect on purpose.
fn confirmed(entry: &Entry, account: &str) -> String {
    if entry.for_call { format!("Confirmed as operation {}. {account}", entry.id.0) } else { account.into() }
}
