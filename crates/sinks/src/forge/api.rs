//! What Provost reads of a forge, in shapes that are the same for every forge.

use provost_core::{Digest, Problem};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::connection::{Connection, number, some_text, text, time};
use crate::{ForgeKind, OpenPull, Sent};

/// The name of the status that Provost sets on a commit.
pub(super) const STATUS_NAME: &str = "provost";
/// How the last line of each comment by Provost begins.
pub(super) const COMMENT_MARK: &str = "<!-- provost:";
/// How the line before that begins, which lists the keys of what the comment answers.
pub(super) const ANSWERS_MARK: &str = "<!-- answers: ";

/// The comments under one issue or pull request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conversation {
    Issue(u64),
    Pull(u64),
}

/// An open issue in a list.
pub struct Listed {
    pub number: u64,
    /// Changes whenever something happens that the list shows.
    pub stamp: Digest,
}

/// An open pull request in a list.
pub struct ListedPull {
    pub number: u64,
    /// Changes with a comment or a push, and with a check if `stamp_shows_checks`.
    pub stamp: Digest,
    pub stamp_shows_checks: bool,
    /// True if the forge does not call it mergeable. Only git can tell whether that is for a conflict.
    pub may_conflict: bool,
    pub head: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Account {
    pub name: String,
    pub(super) id: u64,
    pub(super) is_bot: bool,
}

impl Account {
    pub(super) fn of(user: &Value) -> Self {
        let name = text(user, &["/login", "/username"]);
        // GitLab's access tokens each have an account such as `project_12_bot_3f`, which a comment does not mark.
        let words = Vec::from_iter(name.split('_'));
        let is_token = matches!(words[..], ["project" | "group", _, bot, ..] if bot.starts_with("bot"))
            || name.starts_with("service_account_");
        Self {
            name: name.into(),
            id: number(user, &["/id"]).unwrap_or_default(),
            is_bot: is_token || text(user, &["/type", "/__typename"]) == "Bot",
        }
    }
}

/// The latest time that an issue was given a label.
pub struct Labelling {
    /// The forge's id of that event.
    pub id: u64,
    pub by: Account,
    pub at_ms: i64,
    /// True if someone else has changed the issue's title or text since, or may have.
    pub is_edited: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Comment {
    /// The forge's own id, with the kind of comment.
    pub key: String,
    pub author: Account,
    pub body: String,
    pub url: Option<String>,
    pub path: Option<String>,
    pub line: Option<u64>,
    /// Shared by the comments of one thread.
    pub thread: Option<String>,
    /// True if its thread is resolved, or if it approves or was dismissed.
    pub is_settled: bool,
    /// When it was last changed, in milliseconds since 1970.
    pub at_ms: i64,
}

impl Comment {
    /// Reads the members that all forges name alike.
    pub(super) fn of(kind: &str, comment: &Value) -> Self {
        let id =
            number(comment, &["/id"]).map_or(text(comment, &["/fullDatabaseId"]).into(), |id| id.to_string());
        Self {
            key: format!("{kind}:{id}"),
            author: Account::of(comment.get("user").unwrap_or(&comment["author"])),
            body: text(comment, &["/body"]).replace("\r\n", "\n"),
            url: some_text(comment, &["/html_url", "/url"]),
            at_ms: time(comment, &["/updated_at", "/updatedAt", "/submitted_at"]).unwrap_or(i64::MAX),
            ..Self::default()
        }
    }

    /// The keys that it says it answers. Anyone can write that, so it counts only from someone who may steer.
    pub fn answers(&self) -> impl Iterator<Item = &str> {
        let line = self.body.trim_end().lines().nth_back(1).filter(|_| self.is_provosts());
        line.and_then(|line| line.strip_prefix(ANSWERS_MARK)?.strip_suffix("-->"))
            .unwrap_or_default()
            .split_whitespace()
    }

    /// True if it is marked as Provost's, under whichever account.
    pub fn is_provosts(&self) -> bool {
        self.body.trim_end().lines().last().is_some_and(|line| line.starts_with(COMMENT_MARK))
    }
}

pub struct FailedCheck {
    pub name: String,
    pub url: Option<String>,
    /// What the check itself says.
    pub summary: String,
    /// The API's path of its log, if it has one.
    pub(super) log: Option<String>,
}

impl FailedCheck {
    /// A failed check from a commit's status, unless that is Provost's own.
    pub(super) fn of_status(status: &Value) -> Option<Self> {
        let name = text(status, &["/context", "/name"]).to_owned();
        let has_failed = ["failure", "error", "failed"].contains(&text(status, &["/state", "/status"]));
        (has_failed && name != STATUS_NAME && status["allow_failure"] != true).then(|| Self {
            name,
            url: some_text(status, &["/target_url", "/web_url"]),
            summary: text(status, &["/description", "/failure_reason"]).into(),
            log: None,
        })
    }
}

/// All in which the forges differ by more than the name of a member.
pub(super) trait Api {
    fn open_pulls(&self, forge: &Connection<'_>) -> Result<Vec<ListedPull>, Problem>;

    fn labelling(
        &self,
        forge: &Connection<'_>,
        issue: u64,
        label: &str,
    ) -> Result<Option<Labelling>, Problem>;

    /// Oldest first within each thread.
    fn comments(&self, forge: &Connection<'_>, under: Conversation) -> Result<Vec<Comment>, Problem>;

    fn failed_checks(
        &self,
        forge: &Connection<'_>,
        pull: u64,
        head: &str,
    ) -> Result<Vec<FailedCheck>, Problem>;

    fn can_write(&self, forge: &Connection<'_>, account: &Account) -> Result<bool, Problem>;

    /// A right that the token plainly lacks, in words. It is to push to the project only if `pushes`.
    fn missing_right(&self, forge: &Connection<'_>, pushes: bool) -> Result<Option<String>, Problem>;

    /// The path to which a comment is posted, as a reply in `thread` if the forge can do that.
    fn comment_path(&self, under: Conversation, thread: Option<&str>) -> String;

    fn assign(
        &self,
        forge: &Connection<'_>,
        pull: u64,
        labels: &[String],
        reviewers: &[String],
    ) -> Result<(), Sent>;
}

pub(super) fn api_of(kind: ForgeKind) -> &'static dyn Api {
    match kind {
        ForgeKind::Github => &super::github::Github,
        ForgeKind::Gitea => &super::gitea::Gitea,
        ForgeKind::Gitlab => &super::gitlab::Gitlab,
    }
}

/// A digest of the members of `item` at these JSON pointers.
pub(super) fn stamp(item: &Value, places: &[&str]) -> Digest {
    Digest::of(Value::from_iter(places.iter().map(|place| item.pointer(place).cloned())).to_string())
}

impl Connection<'_> {
    pub(super) fn api(&self) -> &'static dyn Api {
        api_of(self.forge.kind)
    }

    pub fn open_pulls(&self) -> Result<Vec<ListedPull>, Problem> {
        self.api().open_pulls(self)
    }

    /// The open issues that have `label`, oldest first.
    pub fn labelled_issues(&self, label: &str) -> Result<Vec<Listed>, Problem> {
        let filter: &[_] = match self.forge.kind {
            ForgeKind::Github => &[("state", "open")],
            ForgeKind::Gitea => &[("state", "open"), ("type", "issues")],
            ForgeKind::Gitlab => &[("state", "opened")],
        };
        let mut listed = Vec::new();
        for issue in self.list("/issues", &[filter, &[("labels", label)]].concat())? {
            // Gitea lists every issue if the project has no such label.
            if has_label(&issue, label) && !issue["pull_request"].is_object() {
                let stamp = stamp(&issue, &["/updated_at", "/comments", "/user_notes_count"]);
                listed.extend(number(&issue, &["/iid", "/number"]).map(|number| Listed { number, stamp }));
            }
        }
        listed.sort_by_key(|issue| issue.number);
        listed.dedup_by_key(|issue| issue.number);
        Ok(listed)
    }

    pub fn labelling(&self, issue: u64, label: &str) -> Result<Option<Labelling>, Problem> {
        self.api().labelling(self, issue, label)
    }

    /// Every comment, oldest first within each thread.
    pub fn comments(&self, under: Conversation) -> Result<Vec<Comment>, Problem> {
        let mut comments = self.api().comments(self, under)?;
        comments.retain(|comment| !comment.body.trim().is_empty());
        Ok(comments)
    }

    /// The checks that have failed on `head`, the latest commit of a pull request.
    pub fn failed_checks(&self, pull: u64, head: &str) -> Result<Vec<FailedCheck>, Problem> {
        self.api().failed_checks(self, pull, head)
    }

    /// The check's log, if it has one that the token may read.
    pub fn log_of(&self, check: &FailedCheck) -> Result<Option<String>, Problem> {
        check.log.as_ref().map_or(Ok(None), |path| self.log(path))
    }

    /// Whether a person may push to the project. It is an error if the token may not know.
    pub fn can_write(&self, account: &Account) -> Result<bool, Problem> {
        Ok(!account.is_bot && !account.name.is_empty() && self.api().can_write(self, account)?)
    }

    /// Whether `account` is the token's own.
    pub fn is_own(&self, account: &Account) -> Result<bool, Problem> {
        Ok(self.account()? == Some(&account.name))
    }

    /// A right that the token plainly lacks, in words. `pushed` is the project that it must be able to push to.
    pub fn missing_right(&self, pushed: Option<&str>) -> Result<Option<String>, Problem> {
        self.token()?;
        // A forge does not admit that a private project exists.
        if self.call(reqwest::Method::GET, "", &[], None)?.status == 404 {
            return Ok(Some(format!("the right to read {}, if that project exists", self.forge.project)));
        }
        let fork = pushed.filter(|pushed| *pushed != self.forge.project);
        match (self.api().missing_right(self, pushed != fork)?, fork) {
            (None, Some(fork)) => self.api().missing_right(&self.to(fork), true),
            (missing, _) => Ok(missing),
        }
    }

    /// Gives a pull request labels, and asks for reviews. A reviewer with a `/` is a team.
    pub fn assign(&self, pull: &OpenPull, labels: &[String], reviewers: &[String]) -> Sent {
        match self.api().assign(self, pull.number, labels, reviewers) {
            Ok(()) => Sent::Confirmed(vec![pull.resource()], "It has its labels and reviewers.".into()),
            Err(sent) => sent,
        }
    }
}

/// Whether an issue or a pull request has `label`. GitLab lists labels as names, and the others as objects.
pub(super) fn has_label(item: &Value, label: &str) -> bool {
    super::connection::items(item, "/labels")
        .any(|given| text(given, &["", "/name"]).eq_ignore_ascii_case(label))
}

#[cfg(test)]
mod tests {
    #[test]
    fn gitlabs_access_tokens_are_bots() {
        let is_bot = |name: &str| super::Account::of(&serde_json::json!({"username": name})).is_bot;
        let names =
            ["project_12_bot_3f9a", "group_4_bot2", "service_account_group_4_ab", "project_lead", "abbot"];
        assert_eq!(names.map(is_bot), [true, true, true, false, false]);
    }
}
