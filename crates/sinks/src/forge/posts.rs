//! Comments and statuses that Provost posts. No forge has an idempotency key, so a comment is known by the operation
//! id in its last line.

use provost_core::{GitId, Problem};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    api::{ANSWERS_MARK, COMMENT_MARK, STATUS_NAME},
    connection::{some_text, text},
};
use crate::{Connection, Conversation, ForgeKind, PullRequest, Resource, Sent};

/// A comment to post. Stored in artifacts: add members with a default, and never remove one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Post {
    pub under: Conversation,
    /// The thread that it replies in.
    pub thread: Option<String>,
    pub body: String,
}

fn mark(operation: &str) -> String {
    format!("{COMMENT_MARK}{operation} -->")
}

impl Post {
    /// `answers` are the keys of the comments and checks that it deals with, which later runs read back.
    pub fn send(&self, forge: &Connection<'_>, operation: &str, answers: &[String]) -> Sent {
        // Not a lock, but it saves a duplicate when a lost request has arrived after all.
        match self.find(forge, operation) {
            Ok(found) if found.is_empty() => {}
            Ok(found) => return Sent::Confirmed(found, "The comment was there already.".into()),
            Err(problem) => return Sent::not_sent(problem),
        }
        let body = json!({"body": format!("{}\n\n{ANSWERS_MARK}{} -->\n{}", self.body.trim_end(), answers.join(" "), mark(operation))});
        match forge.write(Method::POST, &forge.api().comment_path(self.under, self.thread.as_deref()), &body)
        {
            Ok(made) => {
                let made = Resource { id: made["id"].to_string(), url: some_text(&made, &["/html_url"]) };
                Sent::Confirmed(vec![made], "The comment is posted.".into())
            }
            Err(sent) => sent,
        }
    }

    /// The comment that `operation` posted. Anyone can copy its mark, so its author must match where that is known.
    pub fn find(&self, forge: &Connection<'_>, operation: &str) -> Result<Vec<Resource>, Problem> {
        forge.token()?;
        let mut marked = forge.comments(self.under)?;
        marked.retain(|comment| comment.body.trim_end().ends_with(&mark(operation)));
        let account = if marked.is_empty() { None } else { forge.account()? };
        let own = marked.into_iter().find(|comment| account.is_none_or(|name| comment.author.name == name));
        let id = |key: &str| key.rsplit(':').next().unwrap_or_default().to_owned();
        Ok(Vec::from_iter(own.map(|comment| Resource { id: id(&comment.key), url: comment.url })))
    }
}

impl Connection<'_> {
    /// Whether the forge can reply within a thread.
    pub fn has_replies(&self) -> bool {
        self.forge.kind != ForgeKind::Gitea
    }

    /// The project that takes the status of `pull`'s commit. GitLab wants the one that has its branch.
    fn status_project(&self, pull: &PullRequest) -> Self {
        self.to(pull
            .fork
            .as_ref()
            .filter(|_| self.forge.kind == ForgeKind::Gitlab)
            .unwrap_or(&self.forge.project))
    }

    /// Marks the commit of `pull` as verified.
    pub fn set_status(&self, pull: &PullRequest, description: &str) -> Sent {
        let (commit, mut body) = (&pull.commit, json!({"state": "success", "description": description}));
        match self.forge.kind {
            ForgeKind::Gitlab => {
                (body["name"], body["ref"]) = (STATUS_NAME.into(), pull.branch.as_str().into())
            }
            ForgeKind::Github | ForgeKind::Gitea => body["context"] = STATUS_NAME.into(),
        }
        match self.status_project(pull).write(Method::POST, &format!("/statuses/{commit}"), &body) {
            Ok(_) => Sent::Confirmed(vec![status_resource(commit)], "The commit has its status.".into()),
            Err(sent) => sent,
        }
    }

    /// The status that [`Self::set_status`] sets, if the commit of `pull` has it.
    pub fn find_status(&self, pull: &PullRequest) -> Result<Vec<Resource>, Problem> {
        let commit = &pull.commit;
        let within = if self.forge.kind == ForgeKind::Gitlab { "/repository" } else { "" };
        let statuses = self.status_project(pull).list(&format!("{within}/commits/{commit}/statuses"), &[])?;
        let is_set = statuses.iter().any(|status| text(status, &["/context", "/name"]) == STATUS_NAME);
        Ok(Vec::from_iter(is_set.then(|| status_resource(commit))))
    }
}

fn status_resource(commit: &GitId) -> Resource {
    Resource { id: commit.to_string(), url: None }
}
