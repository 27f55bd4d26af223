//! Publishing's own steps: making the commit, moving the patch to a newer base, and pushing.

use provost_core::{
    Artifact, Effect, EffectId, ErrorCode, GitId, Lookup, Observation, Permit, Problem, Recovery, RunState,
    Sink, name_some,
};
use provost_home::{
    checkouts::checkout_of,
    snapshots::fetch_objects,
    stored::{EffectRequest, Publication},
};
use provost_sandbox::Error;
use provost_sinks::{PullRequest, Resource, Sent};
use provost_views::{report, report::report_of};
use provost_workspace::{Pushed, Rebased, Remote};

use crate::{active_run::ActiveRun, progress::Progress};

const HEAD_NOTE: &str = "The run's record had reached this head when the pull request was sent. \
    Save this text, and give it to `provost receipt check` with `--head`.";

pub(super) fn prepare(active: &mut ActiveRun<'_>, state: &RunState) -> Result<Observation, Error> {
    let (Some(publish), Some(accepted)) = (active.settings.publish.clone(), &state.accepted) else {
        return Err(Problem::new(ErrorCode::StateDamaged, "there is nothing to publish", "").into());
    };
    let (run, first, target) = (active.id.clone(), state.ledger.next_id(), &publish.target);
    let mut evidence = report_of(active.home, &run, state)?;
    evidence.not_done.retain(|undone| undone != report::NOT_PUBLISHED);
    let secrets = active.workspace(state)?.environment.secrets().clone();
    let (title, body) = report::pull_request_text(active.settings.goal(), &evidence, &secrets);
    let message = format!("{title}\n\nProvost-Run: {run}\n");
    let commit = active.workspace(state)?.store.commit(&accepted.tree, &message)?;
    let (branch, expected) = unused_branch(active, state, &target.address)?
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
    let changes_ci = active
        .changes(state)?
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
        active.keep(Artifact::json(&EffectRequest::Publication(Box::new(publication)))).digest,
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
fn unused_branch(
    active: &ActiveRun<'_>,
    state: &RunState,
    address: &str,
) -> Result<Option<(String, Option<GitId>)>, Problem> {
    let latest = state
        .ledger
        .entries()
        .iter()
        .rfind(|entry| entry.publishes() && entry.state == provost_core::OpState::Confirmed);
    let Some(push) = latest.filter(|entry| entry.effect.sink == Sink::Push && entry.stands()) else {
        return Ok(None);
    };
    Ok(match active.home.journal.json(push.effect.arguments)? {
        EffectRequest::Publication(earlier) if earlier.address == address => {
            Some((earlier.pull.branch, Some(earlier.pull.commit)))
        }
        _ => None,
    })
}

pub(super) fn rebase(
    active: &mut ActiveRun<'_>,
    permit: &Permit,
    onto: &GitId,
    state: &RunState,
) -> Result<Observation, Error> {
    let (Some(publish), Some(candidate), Some(from)) =
        (active.settings.publish.clone(), &state.candidate, &state.base)
    else {
        return Err(Problem::new(ErrorCode::StateDamaged, "there is no patch to move", "").into());
    };
    let target = &publish.target;
    active.show(Progress::BaseMoved { branch: &target.branch, from: &from.commit, to: onto });
    let cache = active.home.cache_dir();
    active.workspace(state)?;
    let remote = connect_remote(active, permit, &target.forge, &target.remote, &target.address)?;
    let store = &active.workspace(state)?.store;
    let base = remote.fetch_base(store, &target.branch, onto, &cache)?;
    let Rebased { tree, conflicts, unpushed } = Rebased::of(store, &candidate.tree, &base)?;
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
        return Err(Problem::new(ErrorCode::UnpushedWork, message, hint).into());
    }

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
        conflicts: (!conflicts.is_empty()).then(|| active.keep(Artifact::new(note))),
    })
}

pub(super) fn open_pull_request(
    active: &ActiveRun<'_>,
    client: &provost_sinks::EffectClient<'_>,
    publication: &Publication,
) -> Sent {
    // The approval is itself in the chain, so no head that covers it could have been among its arguments.
    match active.home.journal.signed_head(&active.id) {
        Ok(head) => publication.pull.open(client, &format!("{HEAD_NOTE}\n\n```json\n{head}\n```")),
        Err(error) => Sent::not_sent(error),
    }
}

pub(super) fn base_head(
    active: &ActiveRun<'_>,
    permit: &Permit,
    publication: &Publication,
) -> Result<GitId, Problem> {
    let (branch, address) = (&publication.pull.base, &publication.address);
    let none = || {
        Problem::new(
            ErrorCode::NoBaseBranch,
            format!("{address} has no branch `{branch}`"),
            "push it, or set `branch` under [publish], then resume",
        )
    };
    remote_of(active, permit, publication)?.head(branch)?.ok_or_else(none)
}

pub(super) fn find_branch(
    active: &ActiveRun<'_>,
    permit: &Permit,
    publication: &Publication,
) -> Result<Vec<Resource>, Problem> {
    let pull = &publication.pull;
    let is_there = remote_of(active, permit, publication)?.head(&pull.branch)?.as_ref() == Some(&pull.commit);
    Ok(is_there.then(|| Resource { id: pull.branch.clone(), url: None }).into_iter().collect())
}

/// Pushes the branch, or with `delete` removes it, and reads it back.
pub(super) fn push(active: &ActiveRun<'_>, permit: &Permit, publication: &Publication, delete: bool) -> Sent {
    let (branch, commit) = (&publication.pull.branch, Some(&publication.pull.commit));
    let (wanted, expected) = if delete { (None, commit) } else { (commit, publication.expected.as_ref()) };
    let done = |how: &str| {
        Sent::Confirmed(
            vec![Resource { id: branch.clone(), url: None }],
            format!("The branch {branch} {how}."),
        )
    };
    let reached =
        remote_of(active, permit, publication).and_then(|remote| Ok((remote.head(branch)?, remote)));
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
    let upload = |commit| remote.upload_lfs_objects(&active.home.run_dir(&active.id), commit);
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

fn remote_of(active: &ActiveRun<'_>, permit: &Permit, publication: &Publication) -> Result<Remote, Problem> {
    connect_remote(active, permit, &publication.pull.forge, &publication.remote, &publication.address)
}

fn connect_remote(
    active: &ActiveRun<'_>,
    permit: &Permit,
    forge: &provost_sinks::Forge,
    name: &str,
    address: &str,
) -> Result<Remote, Problem> {
    let token = forge
        .serves(address)
        .then(|| active.with_client(permit, |client| client.credential(&forge.token_env)))
        .transpose()?;
    // An undo needs no workspace, and may come to a machine that has never had one.
    if active.workspace.is_none() {
        fetch_objects(active.home, &active.id, &active.settings)?;
    }
    let checkout = checkout_of(active.home, &active.home.run_dir(&active.id), &active.settings)?;
    checkout.remote(name, address, token, active.session.halt.clone())
}
