//! Sends effects, looks for those whose reply was lost, and surveys the state that they depend on.

use provost_core::{
    Artifact, Delivery, Digest, EffectId, Entry, Observation, Permit, Problem, Sink, Survey, Task,
};
use provost_journal::Lease;
use provost_sandbox::Error;
use provost_sinks::{Courier, Resource, Sent};

use super::{Order, World};
use crate::{progress::Progress, site::Site};

impl World<'_> {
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
            Some((_, Order::Write { service, .. })) => {
                let declared =
                    self.settings.services.iter().find(|brokered| brokered.service.name == service.name);
                definition = declared.map(|brokered| Artifact::json(&brokered.service).digest());
            }
            Some((_, Order::Mcp { tool, .. })) => definition = self.mcp_definition(tool, task)?,
            Some((_, Order::Own { tool, .. })) => definition = Some(self.own_definition(&tool.name)?),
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
                let Site { store, environment, .. } = self.site(task)?;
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
        let sent = match &order {
            Order::Mcp { tool, input } => self.call_mcp(tool, input)?,
            Order::Own { tool, input } => self.call_own(&tool.name, input, &operation)?,
            _ => self.send_by_courier(permit, &order, &entry.effect.sink, &operation, undone.as_ref()),
        };
        let numbered = |account: String| {
            if entry.from_shell { format!("Operation {}: {account}", entry.id.0) } else { account }
        };
        let (delivery, account) = match sent {
            Sent::Rejected(account) => (Delivery::Rejected, numbered(account)),
            Sent::Failed(account) => (Delivery::Failed, numbered(account)),
            Sent::Unknown(account) => (Delivery::Unknown, account),
            Sent::Confirmed(resources, account) => {
                (Delivery::Confirmed(self.keep_all(&resources)), confirmed(entry, &account))
            }
        };
        self.show(Progress::Sent {
            confirmed: matches!(delivery, Delivery::Confirmed(_)),
            account: &account,
        });
        Ok(Observation::Sent { delivery, account: self.say(account) })
    }

    fn send_by_courier(
        &mut self,
        permit: &Permit,
        order: &Order,
        sink: &Sink,
        operation: &str,
        undone: Option<&Resource>,
    ) -> Sent {
        let (sent, reply) = self.with_courier(permit, |courier| {
            let sent = match (order, sink, undone) {
                (Order::Call { tool, input }, _, None) => tool.send(courier, operation, input),
                (Order::Call { tool, .. }, _, Some(made)) => tool.compensate(courier, operation, made),
                (Order::Write { service, write }, ..) => service.send(courier, operation, write),
                (Order::Publication(publication), Sink::Push, undone) => {
                    self.push(permit, publication, undone.is_some())
                }
                (Order::Publication(publication), _, None) => self.open_pull_request(courier, publication),
                (Order::Publication(publication), _, Some(made)) => publication.pull.close(courier, made),
                (Order::Mcp { .. } | Order::Own { .. }, ..) => unreachable!("it needs no courier"),
            };
            (sent, courier.take_reply())
        });
        if let Some(running) = &mut self.running {
            running.reply = reply;
        }
        sent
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
            (Order::Write { .. } | Order::Mcp { .. } | Order::Own { .. }, _) => {
                unreachable!("it declares no look-up")
            }
            (Order::Publication(publication), Sink::Push) => (self.find_branch(permit, publication)?, found),
            (Order::Publication(publication), _) => {
                (self.with_courier(permit, |courier| publication.pull.find(courier))?, found)
            }
        };
        let account =
            if resources.is_empty() { "A look-up found nothing.".into() } else { confirmed(entry, &account) };
        self.show(Progress::Sent { confirmed: !resources.is_empty(), account: &account });
        Ok(Observation::Found { matches: self.keep_all(&resources), account: self.say(account) })
    }

    fn keep_all(&mut self, resources: &[Resource]) -> Vec<Digest> {
        resources.iter().map(|resource| self.keep(Artifact::json(resource)).digest).collect()
    }
}

/// A model needs the number in order to repeat an effect on purpose.
fn confirmed(entry: &Entry, account: &str) -> String {
    if entry.is_workers() {
        format!("Confirmed as operation {}. {account}", entry.id.0)
    } else {
        account.into()
    }
}
