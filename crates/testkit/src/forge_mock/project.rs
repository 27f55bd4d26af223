//! What both forges keep: pull requests, and the branches that they are about.

use std::path::Path;

use crate::Repo;

/// The mocks have no clock.
pub(super) const SOME_TIME: &str = "2026-01-01T00:00:00Z";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Open,
    Closed,
    Merged,
}

pub(super) struct Pull {
    pub number: u64,
    pub head: String,
    pub base: String,
    pub title: String,
    pub body: Option<String>,
    pub draft: bool,
    pub state: State,
    /// The head's commit when the state last changed.
    last_commit: String,
}

impl Pull {
    /// Unlike the number, so that a client which confuses the two fails.
    pub(super) fn id(&self) -> u64 {
        9000 + self.number
    }
}

pub(super) struct Project {
    repo: Repo,
    pub pulls: Vec<Pull>,
}

impl Project {
    pub(super) fn at(bare: &Path) -> Self {
        Self { repo: Repo::open(bare), pulls: Vec::new() }
    }

    pub(super) fn default_branch(&self) -> String {
        self.repo.git(&["symbolic-ref", "--short", "HEAD"])
    }

    pub(super) fn tip(&self, branch: &str) -> Option<String> {
        self.repo.branches().into_iter().find(|(name, _)| name == branch).map(|(_, commit)| commit)
    }

    pub(super) fn is_ahead(&self, head: &str, base: &str) -> bool {
        !self.repo.git(&["rev-list", "-1", &format!("refs/heads/{base}..refs/heads/{head}")]).is_empty()
    }

    /// An open pull request follows its branch, and any other stays where it was.
    pub(super) fn head_commit(&self, pull: &Pull) -> String {
        let followed = (pull.state == State::Open).then(|| self.tip(&pull.head)).flatten();
        followed.unwrap_or_else(|| pull.last_commit.clone())
    }

    /// The number that a path segment gives, if there is such a pull request.
    pub(super) fn number(&self, segment: &str) -> Option<u64> {
        segment.parse().ok().filter(|number| (1..=self.pulls.len() as u64).contains(number))
    }

    pub(super) fn pull(&self, number: u64) -> &Pull {
        &self.pulls[number as usize - 1]
    }

    pub(super) fn open_between(&self, head: &str, base: &str) -> Option<&Pull> {
        self.pulls.iter().find(|pull| pull.state == State::Open && pull.head == head && pull.base == base)
    }

    pub(super) fn open(
        &mut self,
        head: &str,
        base: &str,
        title: &str,
        body: Option<&str>,
        draft: bool,
    ) -> u64 {
        let number = self.pulls.len() as u64 + 1;
        let last_commit = self.tip(head).unwrap_or_else(|| "0".repeat(40));
        let (head, base, title, body) = (head.into(), base.into(), title.into(), body.map(str::to_owned));
        self.pulls.push(Pull { number, head, base, title, body, draft, state: State::Open, last_commit });
        number
    }

    /// A merged pull request stays merged.
    pub(super) fn set_state(&mut self, number: u64, state: State) {
        let commit = self.head_commit(self.pull(number));
        let pull = &mut self.pulls[number as usize - 1];
        if pull.state != State::Merged {
            (pull.state, pull.last_commit) = (state, commit);
        }
    }
}
