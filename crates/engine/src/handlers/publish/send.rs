//! Sends each part of a publication, looks for one whose reply was lost, and surveys the branches that it rests on.

use provost_core::{Entry, ErrorCode, GitId, Problem, RunState, Sink};
use provost_home::stored::{Publication, publication_of};
use provost_sinks::{Connection, PullRequest, Resource, Sent};
use provost_workspace::Pushed;

use super::{pull_of, remotes_of};
use crate::active_run::ActiveRun;

const HEAD_NOTE: &str = "The run's record had reached this head when this text was sent. \
    Save the text, and give it to `provost receipt check` with `--head`.";

/// The head of the target branch, if the effect opens a pull request, and whether the pull request's own branch has
/// moved, if the effect adds a commit to it.
pub(in crate::handlers) fn survey_branches(
    active: &ActiveRun<'_>,
    api: &Connection<'_>,
    entry: &Entry,
    publication: &Publication,
) -> Result<(Option<GitId>, bool), Problem> {
    let pull = &publication.pull;
    match publication.extras.adds_to {
        _ if !entry.publishes() || entry.effect.sink.is_accessory() => Ok((None, false)),
        Some(number) => {
            api.pull(number)?.expect_open()?;
            let head = remotes_of(active, publication)?.own.head(&pull.branch)?;
            Ok((None, head != publication.expected && head.as_ref() != Some(&pull.commit)))
        }
        None => {
            let message = format!("{} has no branch `{}`", publication.address, pull.base);
            let none = Problem::new(
                ErrorCode::NoBaseBranch,
                message,
                "push it, or set `branch` under [publish], then resume",
            );
            Ok((Some(remotes_of(active, publication)?.project.head(&pull.base)?.ok_or(none)?), false))
        }
    }
}

/// One effect of a publication.
pub(in crate::handlers) struct Part<'a> {
    pub(in crate::handlers) active: &'a ActiveRun<'a>,
    pub(in crate::handlers) state: &'a RunState,
    pub(in crate::handlers) api: &'a Connection<'a>,
    pub(in crate::handlers) publication: &'a Publication,
    pub(in crate::handlers) sink: &'a Sink,
    pub(in crate::handlers) operation: &'a str,
}

impl Part<'_> {
    pub(in crate::handlers) fn send(&self) -> Sent {
        let Self { api, operation, publication: Publication { pull, extras, expected, .. }, .. } = *self;
        let open = || pull_of(self.active, api, self.state);
        let sent = match self.sink {
            Sink::Push => self.push(Some(&pull.commit), expected.as_ref()),
            Sink::PullRequest => self.footer().map(|footer| pull.open(api, &footer)),
            Sink::Assign => open().map(|open| api.assign(&open, &extras.labels, &extras.reviewers)),
            Sink::Edit => self.footer().and_then(|footer| {
                Ok(api.edit_evidence(&open()?, &format!("{}\n\n{footer}", pull.evidence), operation))
            }),
            Sink::Reply(index) => {
                Ok(extras.replies[*index].0.send(api, operation, &extras.replies[*index].1))
            }
            Sink::Status => Ok(api.set_status(pull, extras.status.as_deref().unwrap_or_default())),
            Sink::Notice | Sink::Tool(_) => unreachable!("it is no part of a publication"),
        };
        sent.unwrap_or_else(|problem| match problem.code {
            ErrorCode::NoResource => Sent::Failed(format!("Nothing was sent: {problem}")),
            _ => Sent::not_sent(problem),
        })
    }

    /// Deletes the branch or closes the pull request, unless it holds someone else's commits.
    pub(in crate::handlers) fn undo(&self, made: &Resource) -> Sent {
        let undo = || {
            let mut commit = self.publication.pull.commit.clone();
            for entry in self.state.ledger.pushes() {
                let later = publication_of(&self.active.home.journal, entry)?;
                if later.extras.adds_to.is_some() && later.expected.as_ref() == Some(&commit) {
                    commit = later.pull.commit;
                }
            }
            match self.sink {
                Sink::Push => self.push(None, Some(&commit)),
                _ => Ok(PullRequest { commit, ..self.publication.pull.clone() }.close(self.api, made)),
            }
        };
        undo().unwrap_or_else(Sent::not_sent)
    }

    /// What the effect made, if it happened.
    pub(in crate::handlers) fn find(&self) -> Result<Vec<Resource>, Problem> {
        let Self { api, operation, publication: Publication { pull, extras, .. }, .. } = *self;
        let open = || pull_of(self.active, api, self.state);
        let found = match self.sink {
            Sink::Push => remotes_of(self.active, self.publication)?
                .own
                .has_commit(&pull.branch, &pull.commit)?
                .then(|| self.branch()),
            Sink::PullRequest => return pull.find(api),
            Sink::Assign => Some(open()?)
                .filter(|it| it.is_assigned(&extras.labels, &extras.reviewers))
                .map(|it| it.resource()),
            Sink::Edit => Some(open()?).filter(|it| it.has_evidence_of(operation)).map(|it| it.resource()),
            Sink::Reply(index) => return extras.replies[*index].0.find(api, operation),
            Sink::Status => return api.find_status(pull),
            Sink::Notice | Sink::Tool(_) => unreachable!("it is no part of a publication"),
        };
        Ok(Vec::from_iter(found))
    }

    /// The approval is itself in the chain, so no head that covers it could have been among its arguments.
    fn footer(&self) -> Result<String, Problem> {
        let head = self.active.home.journal.signed_head(&self.active.id)?;
        Ok(format!(
            "<details><summary>Signed record</summary>\n\n{HEAD_NOTE}\n\n```json\n{head}\n```\n\n</details>"
        ))
    }

    fn branch(&self) -> Resource {
        Resource { id: self.publication.pull.branch.clone(), url: None }
    }

    /// Moves the branch from `expected` to `wanted`, or removes it, and reads it back. An error means that nothing was sent.
    fn push(&self, wanted: Option<&GitId>, expected: Option<&GitId>) -> Result<Sent, Problem> {
        let (branch, adds_to) = (&self.publication.pull.branch, self.publication.extras.adds_to);
        let remote = remotes_of(self.active, self.publication)?.own;
        let done = |how: &str| Sent::Confirmed(vec![self.branch()], format!("The branch {branch} {how}."));
        // A further commit can be made again on the new head.
        let moved = || match format!("Someone else has changed the branch {branch}, so it was left alone.") {
            account if adds_to.is_some() => Sent::Rejected(account),
            account => Sent::Failed(account),
        };
        let is_as_wanted = || {
            wanted.map_or_else(
                || Ok(remote.head(branch)?.is_none()),
                |commit| remote.has_commit(branch, commit),
            )
        };
        match remote.head(branch)? {
            now if now.as_ref() == wanted => {
                return Ok(done(if wanted.is_some() { "was there already" } else { "was gone already" }));
            }
            now if now.as_ref() != expected => return Ok(moved()),
            _ => {}
        }
        if let Some(commit) = wanted {
            remote.upload_lfs_objects(&self.active.home.run_dir(&self.active.id), commit)?;
        }
        if let Some(number) = adds_to {
            self.api.pull(number)?.expect_open()?;
        }
        Ok(match remote.push(branch, wanted, expected) {
            Pushed::Done if is_as_wanted() == Ok(true) => {
                done(if wanted.is_some() { "is pushed" } else { "is deleted" })
            }
            Pushed::Done => Sent::Unknown("The branch could not be read back.".into()),
            Pushed::Refused(_) if remote.head(branch).is_ok_and(|now| now.as_ref() != expected) => moved(),
            Pushed::Refused(why) => Sent::Failed(format!("The remote refused the push: {why}")),
            Pushed::Unknown(why) => Sent::Unknown(format!("The push did not report its end: {why}")),
        })
    }
}
