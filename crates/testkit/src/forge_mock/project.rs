//! What both forges keep: pull requests and their branches, issues, comments and checks.

use std::path::Path;

use crate::{Person, Repo, query::PAGE_ITEMS};

/// Issues are numbered from here, so that none has the number of a pull request.
const FIRST_ISSUE: u64 = 1001;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Open,
    Closed,
    Merged,
}

pub(crate) struct Pull {
    pub number: u64,
    pub head: String,
    pub is_from_fork: bool,
    pub base: String,
    pub title: String,
    pub body: Option<String>,
    pub draft: bool,
    pub state: State,
    pub labels: Vec<String>,
    pub reviewers: Vec<String>,
    /// The head's commit when the state last changed.
    last_commit: String,
}

impl Pull {
    /// Unlike the number, so that a client which confuses the two fails.
    pub(super) fn id(&self) -> u64 {
        9000 + self.number
    }
}

pub(crate) struct Issue {
    pub number: u64,
    pub author: Person,
    pub title: String,
    pub body: String,
    pub is_open: bool,
    /// Each label that was given, with who gave it and when.
    pub labels: Vec<(String, Person, u64)>,
    pub edits: Vec<(Person, u64)>,
}

pub(crate) struct Note {
    /// Also the time at which it was written.
    pub id: u64,
    /// The number of its issue or pull request.
    pub under: u64,
    pub author: Person,
    pub body: String,
    /// For a comment on a line: the id of its thread's first comment, the path and the line.
    pub thread: Option<(u64, String, u64)>,
    pub is_resolved: bool,
}

pub(crate) struct Check {
    pub id: u64,
    pub commit: String,
    pub name: String,
    /// A job that failed has a log, and a status that was set has none.
    pub log: Option<String>,
}

pub(crate) struct Project {
    pub repo: Repo,
    pub fork: Option<Repo>,
    pub pulls: Vec<Pull>,
    pub issues: Vec<Issue>,
    pub notes: Vec<Note>,
    pub checks: Vec<Check>,
    pub is_read_only: bool,
    pub page_items: usize,
    /// The method of the next request that meets a rate limit, and that limit's seconds.
    pub limited_for: Option<(&'static str, u64)>,
    /// Goes on by a second with each thing that happens.
    clock: u64,
}

/// The time `seconds` after the mock's clock began.
pub(super) fn time(seconds: u64) -> String {
    format!("2026-01-01T{:02}:{:02}:{:02}Z", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

impl Project {
    pub(super) fn at(bare: &Path) -> Self {
        let (fork, pulls, issues, notes, checks, is_read_only, limited_for, clock) = Default::default();
        Self {
            repo: Repo::open(bare),
            fork,
            pulls,
            issues,
            notes,
            checks,
            is_read_only,
            page_items: PAGE_ITEMS,
            limited_for,
            clock,
        }
    }

    pub(super) fn limit_for(&mut self, head: &crate::http::Head) -> Option<u64> {
        self.limited_for.take_if(|(method, _)| *method == head.method).map(|(_, seconds)| seconds)
    }

    pub(crate) fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub(super) fn default_branch(&self) -> String {
        self.repo.git(&["symbolic-ref", "--short", "HEAD"])
    }

    pub(super) fn tip(&self, branch: &str) -> Option<String> {
        self.tip_in(false, branch)
    }

    pub(super) fn tip_in(&self, is_fork: bool, branch: &str) -> Option<String> {
        let repo = if is_fork { self.fork.as_ref()? } else { &self.repo };
        Some(repo.git(&["for-each-ref", "--format=%(objectname)", &format!("refs/heads/{branch}")]))
            .filter(|id| !id.is_empty())
    }

    pub(super) fn is_ahead(&self, head: &str, base: &str) -> bool {
        !self.repo.git(&["rev-list", "-1", &format!("refs/heads/{base}..refs/heads/{head}")]).is_empty()
    }

    pub(super) fn conflicts(&self, pull: &Pull) -> bool {
        let merge = format!(
            "alias.conflicts=!git merge-tree --write-tree {} {} >/dev/null 2>&1; echo $?",
            pull.base, pull.head
        );
        pull.state == State::Open
            && self.repo.git(&["-c", &merge, "conflicts"]) == "1"
            && self.tip(&pull.head).is_some()
    }

    /// An open pull request follows its branch, and any other stays where it was.
    pub(crate) fn head_commit(&self, pull: &Pull) -> String {
        let followed =
            (pull.state == State::Open).then(|| self.tip_in(pull.is_from_fork, &pull.head)).flatten();
        followed.unwrap_or_else(|| pull.last_commit.clone())
    }

    /// The number that a path segment gives, if there is such a pull request.
    pub(super) fn number(&self, segment: &str) -> Option<u64> {
        segment.parse().ok().filter(|number| (1..=self.pulls.len() as u64).contains(number))
    }

    pub(crate) fn pull(&self, number: u64) -> &Pull {
        &self.pulls[number as usize - 1]
    }

    pub(crate) fn pull_mut(&mut self, number: u64) -> &mut Pull {
        &mut self.pulls[number as usize - 1]
    }

    pub(crate) fn issue(&mut self, number: &str) -> Option<&mut Issue> {
        self.issues.iter_mut().find(|issue| issue.number.to_string() == number)
    }

    pub(crate) fn notes_under(&self, number: u64) -> impl Iterator<Item = &Note> {
        self.notes.iter().filter(move |note| note.under == number)
    }

    /// When an issue or a pull request was last commented on, labelled or edited.
    pub(super) fn updated_at(&self, number: u64) -> String {
        let issue = self.issues.iter().filter(|issue| issue.number == number);
        let changes = issue
            .flat_map(|it| it.labels.iter().map(|(.., at)| *at).chain(it.edits.iter().map(|(_, at)| *at)));
        time(self.notes_under(number).map(|note| note.id).chain(changes).max().unwrap_or_default())
    }

    pub(super) fn open_between(&self, head: &str, base: &str) -> Option<&Pull> {
        self.pulls.iter().find(|pull| pull.state == State::Open && pull.head == head && pull.base == base)
    }

    pub(crate) fn open(
        &mut self,
        (head, is_from_fork): (&str, bool),
        base: &str,
        title: &str,
        body: Option<&str>,
        draft: bool,
    ) -> u64 {
        let number = self.pulls.len() as u64 + 1;
        let last_commit = self.tip_in(is_from_fork, head).unwrap_or_else(|| "0".repeat(40));
        let (head, base, title, body) = (head.into(), base.into(), title.into(), body.map(str::to_owned));
        let (state, labels, reviewers) = (State::Open, Vec::new(), Vec::new());
        self.pulls.push(Pull {
            number,
            head,
            is_from_fork,
            base,
            title,
            body,
            draft,
            state,
            labels,
            reviewers,
            last_commit,
        });
        number
    }

    pub(crate) fn open_issue(&mut self, author: Person, title: &str, body: &str) -> u64 {
        let (number, title, body) = (FIRST_ISSUE + self.issues.len() as u64, title.into(), body.into());
        self.issues.push(Issue {
            number,
            author,
            title,
            body,
            is_open: true,
            labels: Vec::new(),
            edits: Vec::new(),
        });
        number
    }

    /// Adds a comment, in the thread of the comment `reply_to` if there is one.
    pub(crate) fn comment(
        &mut self,
        under: u64,
        author: Person,
        body: &str,
        reply_to: Option<u64>,
    ) -> &mut Note {
        let thread =
            self.notes.iter().find(|note| Some(note.id) == reply_to).and_then(|note| note.thread.clone());
        let id = self.tick();
        self.notes.push_mut(Note { id, under, author, body: body.into(), thread, is_resolved: false })
    }

    pub(crate) fn add_check(&mut self, commit: &str, name: &str, log: Option<&str>) {
        let id = self.tick();
        self.checks.push(Check { id, commit: commit.into(), name: name.into(), log: log.map(str::to_owned) });
    }

    /// A merged pull request stays merged, and closes the issues that it says it does.
    pub(crate) fn set_state(&mut self, number: u64, state: State) {
        let commit = self.head_commit(self.pull(number));
        let pull = &mut self.pulls[number as usize - 1];
        if pull.state != State::Merged {
            (pull.state, pull.last_commit) = (state, commit);
        }
        let body = pull.body.as_deref().filter(|_| state == State::Merged).unwrap_or_default();
        self.issues
            .iter_mut()
            .for_each(|issue| issue.is_open &= !body.contains(&format!("Closes #{}", issue.number)));
    }
}
