//! Publishing's own steps: making the commit, moving the patch to a newer base, and pushing.

use provost_core::{
    Artifact, Effect, EffectId, GitId, Lookup, Observation, Permit, Problem, Recovery, Sink, Task, name_some,
};
use provost_sandbox::Error;
use provost_sinks::{PullRequest, Resource, Sent};
use provost_workspace::{Pushed, Remote};
use serde::{Deserialize, Serialize};

use super::{Order, World};
use crate::{progress::Progress, report};

const HEAD_NOTE: &str = "The run's record had reached this head when the pull request was sent. \
    Save this text, and give it to `provost receipt check` with `--head`.";

/// A push and its pull request, which one approval covers.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Publication {
    pub(crate) pull: PullRequest,
    remote: String,
    address: String,
    /// Where the branch must be before the push. Absent if it must not exist.
    expected: Option<GitId>,
    pub(crate) changes_ci: bool,
    /// The commit's tree, so that a reader of the record can hold it against the verdict's.
    #[serde(default)]
    tree: Option<GitId>,
}

impl World<'_> {
    pub(super) fn prepare(&mut self, task: &Task) -> Result<Observation, Error> {
        let (Some(publish), Some(accepted)) = (self.settings.publish.clone(), &task.accepted) else {
            return Err(Problem::new("state_damaged", "there is nothing to publish", "").into());
        };
        let (run, first, target) = (self.run.clone(), task.ledger.next_id(), &publish.target);
        let mut evidence = self.provost.report_of(&run, task)?;
        evidence.not_done.retain(|undone| undone != report::NOT_PUBLISHED);
        let secrets = self.site(task)?.environment.secrets().clone();
        let (title, body) = report::pull_request_text(self.settings.goal(), &evidence, &secrets);
        let message = format!("{title}\n\nProvost-Run: {run}\n");
        let commit = self.site(task)?.store.commit(&accepted.tree, &message)?;
        let (branch, expected) = self
            .unused_branch(task, &target.address)?
            .unwrap_or((format!("provost/{}", first.in_run(&run)), None));
        let pull = PullRequest {
            forge: target.forge.clone(),
            operation: EffectId(first.0 + 1).in_run(&run),
            base: target.branch.clone(),
            branch,
            commit,
            title,
            body,
        };
        let changes_ci = self
            .changes(task)?
            .files
            .iter()
            .any(|change| provost_authority::is_ci_configuration(&change.path));
        let publication = Publication {
            pull,
            remote: target.remote.clone(),
            address: target.address.clone(),
            expected,
            changes_ci,
            tree: Some(accepted.tree.clone()),
        };
        let (arguments, definition) = (
            self.keep(Artifact::json(&Order::Publication(Box::new(publication)))).digest,
            Artifact::json(target).digest(),
        );
        let effect = |sink, recovery| Effect {
            sink,
            arguments,
            intent: arguments,
            definition,
            recovery,
            compensation: Some(Recovery::IDEMPOTENT),
            undoes: None,
        };
        // No forge promises that a pull request which it does not list will never appear.
        let lookup = Some(Lookup { absence_is_final: false, settle_ms: publish.settle_ms });
        let push = effect(Sink::Push, Recovery { lookup: Some(Lookup::default()), ..Recovery::IDEMPOTENT });
        Ok(Observation::Prepared {
            effects: vec![push, effect(Sink::PullRequest, Recovery { key_lifetime_ms: None, lookup })],
        })
    }

    /// A branch that this run pushed and never opened a pull request for, with the commit that it is at.
    fn unused_branch(&self, task: &Task, address: &str) -> Result<Option<(String, Option<GitId>)>, Problem> {
        let latest = task
            .ledger
            .entries()
            .iter()
            .rfind(|entry| entry.publishes() && entry.state == provost_core::OpState::Confirmed);
        let Some(push) = latest.filter(|entry| entry.effect.sink == Sink::Push && entry.stands()) else {
            return Ok(None);
        };
        Ok(match self.provost.journal.json(push.effect.arguments)? {
            Order::Publication(earlier) if earlier.address == address => {
                Some((earlier.pull.branch, Some(earlier.pull.commit)))
            }
            _ => None,
        })
    }

    pub(super) fn rebase(
        &mut self,
        permit: &Permit,
        onto: &GitId,
        task: &Task,
    ) -> Result<Observation, Error> {
        let (Some(publish), Some(candidate), Some(from)) =
            (self.settings.publish.clone(), &task.candidate, &task.base)
        else {
            return Err(Problem::new("state_damaged", "there is no patch to move", "").into());
        };
        let target = &publish.target;
        self.show(Progress::BaseMoved { branch: &target.branch, from: &from.commit, to: onto });
        let cache = self.provost.cache_dir();
        self.site(task)?;
        let remote = self.remote(permit, &target.forge, &target.remote, &target.address)?;
        let store = &self.site(task)?.store;
        let base = store.fetch_base(&remote, &target.branch, onto, &cache)?;
        let (tree, conflicts) = store.reapply(&candidate.tree, &base)?;
        let unpushed = store.unpushed_in(&candidate.tree, &base, &tree, &conflicts)?;
        if !unpushed.is_empty() {
            let (remote, branch) = (&target.remote, &target.branch);
            let message = format!(
                "the patch would publish what {remote}'s branch `{branch}` does not have of {}: the run started from \
                 {:.7}, which is not on that branch",
                name_some(&unpushed),
                from.commit
            );
            let hint = format!(
                "if that may be public, push it first, as `git push {remote} {:.12}:{branch}` does, and resume; \
                 otherwise take the patch with `provost apply`, or run again with `--base {remote}/{branch}`",
                from.commit
            );
            return Err(Problem::new("unpushed_work", message, hint).into());
        }
        self.leave_site();
        let note = format!(
            "The base moved from {:.7} to {onto:.7}, and your patch conflicts with it. Your workspace now holds the new base \
             with your patch applied, and has conflict markers in: {}. Resolve them, keeping the new base's changes, and \
             call finish again.",
            from.commit,
            name_some(&conflicts)
        );
        Ok(Observation::Rebased {
            base,
            tree,
            conflicts: (!conflicts.is_empty()).then(|| self.keep(Artifact::new(note))),
        })
    }

    pub(super) fn open_pull_request(
        &self,
        courier: &provost_sinks::Courier<'_>,
        publication: &Publication,
    ) -> Sent {
        // The approval is itself in the chain, so no head that covers it could have been among its arguments.
        match self.provost.journal.signed_head(&self.run) {
            Ok(head) => publication.pull.open(courier, &format!("{HEAD_NOTE}\n\n```json\n{head}\n```")),
            Err(error) => Sent::not_sent(error),
        }
    }

    pub(super) fn base_head(&self, permit: &Permit, publication: &Publication) -> Result<GitId, Problem> {
        let (branch, address) = (&publication.pull.base, &publication.address);
        let none = || {
            Problem::new(
                "no_base_branch",
                format!("{address} has no branch `{branch}`"),
                "push it, or set `branch` under [publish], then resume",
            )
        };
        self.remote_of(permit, publication)?.head(branch)?.ok_or_else(none)
    }

    pub(super) fn find_branch(
        &self,
        permit: &Permit,
        publication: &Publication,
    ) -> Result<Vec<Resource>, Problem> {
        let pull = &publication.pull;
        let is_there =
            self.remote_of(permit, publication)?.head(&pull.branch)?.as_ref() == Some(&pull.commit);
        Ok(is_there.then(|| Resource { id: pull.branch.clone(), url: None }).into_iter().collect())
    }

    /// Pushes the branch, or with `delete` removes it, and reads it back.
    pub(super) fn push(&self, permit: &Permit, publication: &Publication, delete: bool) -> Sent {
        let (branch, commit) = (&publication.pull.branch, Some(&publication.pull.commit));
        let (wanted, expected) =
            if delete { (None, commit) } else { (commit, publication.expected.as_ref()) };
        let done = |how: &str| {
            Sent::Confirmed(
                vec![Resource { id: branch.clone(), url: None }],
                format!("The branch {branch} {how}."),
            )
        };
        let reached =
            self.remote_of(permit, publication).and_then(|remote| Ok((remote.head(branch)?, remote)));
        let remote = match reached {
            Ok((now, _)) if now.as_ref() == wanted => {
                return done(if delete { "was gone already" } else { "was there already" });
            }
            Ok((now, _)) if now.as_ref() != expected => {
                return Sent::Failed(format!(
                    "Someone else has changed the branch {branch}, so it was left alone."
                ));
            }
            Ok((_, remote)) => remote,
            Err(problem) => return Sent::not_sent(problem),
        };
        let upload = |commit| remote.upload_lfs_objects(&self.provost.run_dir(&self.run), commit);
        if let Some(Err(problem)) = wanted.map(upload) {
            return Sent::not_sent(problem);
        }
        match remote.push(branch, wanted, expected) {
            Pushed::Done if remote.head(branch).is_ok_and(|now| now.as_ref() == wanted) => {
                done(if delete { "is deleted" } else { "is pushed" })
            }
            Pushed::Done => Sent::Unknown("The branch could not be read back.".into()),
            Pushed::Refused(why) => Sent::Failed(format!("The remote refused the push: {why}")),
            Pushed::Unknown(why) => Sent::Unknown(format!("The push did not report its end: {why}")),
        }
    }

    fn remote_of(&self, permit: &Permit, publication: &Publication) -> Result<Remote, Problem> {
        self.remote(permit, &publication.pull.forge, &publication.remote, &publication.address)
    }

    fn remote(
        &self,
        permit: &Permit,
        forge: &provost_sinks::Forge,
        name: &str,
        address: &str,
    ) -> Result<Remote, Problem> {
        let token = forge
            .serves(address)
            .then(|| self.with_courier(permit, |courier| courier.credential(&forge.token_env)))
            .transpose()?;
        // An undo needs no site, and may come to a machine that has never had one.
        if self.site.is_none() {
            self.provost.fetch_objects(&self.run, &self.settings)?;
        }
        let checkout = self.provost.checkout_of(&self.provost.run_dir(&self.run), &self.settings)?;
        checkout.remote(name, address, token, self.session.halt.clone())
    }
}
