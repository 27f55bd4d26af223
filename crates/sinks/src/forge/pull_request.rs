//! Opens, finds and closes one pull request. No forge has an idempotency key, so it is known by the
//! operation id in its body.

use std::collections::BTreeMap;

use provost_core::{GitId, Problem};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    connection::{number, some_text, text},
    open_pull::with_evidence,
};
use crate::{Connection, Forge, ForgeKind, PullState, Resource, Sent};

/// Stored in artifacts: add members with a default, and never remove one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRequest {
    pub forge: Forge,
    pub operation: String,
    pub base: String,
    pub branch: String,
    pub commit: GitId,
    pub title: String,
    /// The part of the description that is written once.
    pub body: String,
    /// The part that follows it, and that each later push replaces.
    #[serde(default)]
    pub evidence: String,
    /// The project that has `branch`, if that is a fork.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fork: Option<String>,
    #[serde(default)]
    pub draft: bool,
}

impl PullRequest {
    /// `footer` follows the evidence, and is no part of what was approved.
    pub fn open(&self, forge: &Connection<'_>, footer: &str) -> Sent {
        // Not a lock, but it saves a duplicate when a person was wrong that nothing had happened.
        match self.find(forge) {
            Ok(found) if found.is_empty() => {}
            Ok(found) => return confirmed(found),
            Err(problem) => return Sent::not_sent(problem),
        }
        let described = with_evidence(&self.body, &format!("{}\n\n{footer}", self.evidence));
        let body = match self.request(forge, &format!("{described}\n\n<sub>{}</sub>\n", self.marker())) {
            Ok(body) => body,
            Err(problem) => return Sent::not_sent(problem),
        };
        // GitLab takes the request in the project that has the branch.
        let fork =
            self.fork.as_ref().filter(|_| self.forge.kind == ForgeKind::Gitlab).map(|fork| forge.to(fork));
        let answer =
            match fork.as_ref().unwrap_or(forge).call(Method::POST, forge.pulls_path(), &[], Some(&body)) {
                Ok(answer) if answer.is_success() || matches!(answer.status, 409 | 422) => answer,
                Ok(answer) => return answer.not_confirmed(),
                Err(failure) => return failure.into(),
            };
        match self.find(forge) {
            Ok(found) if !found.is_empty() => confirmed(found),
            Ok(_) if !answer.is_success() => answer.not_confirmed(),
            Ok(_) => Sent::Unknown("The forge accepted it, but does not list it.".into()),
            Err(problem) => Sent::Unknown(format!("It could not be read back: {problem}")),
        }
    }

    fn request(&self, forge: &Connection<'_>, description: &str) -> Result<Value, Problem> {
        let Self { branch, base, title, .. } = self;
        let titled = |prefix| if self.draft { format!("{prefix}: {title}") } else { title.clone() };
        let head = if self.fork.is_some() { self.owned_branch() } else { branch.clone() };
        let mut body = match self.forge.kind {
            ForgeKind::Github => {
                json!({"head": head, "base": base, "title": title, "body": description, "draft": self.draft})
            }
            ForgeKind::Gitea => {
                json!({"head": head, "base": base, "title": titled("WIP"), "body": description})
            }
            ForgeKind::Gitlab => json!({
                "source_branch": branch, "target_branch": base, "title": titled("Draft"), "description": description,
            }),
        };
        match (self.forge.kind, self.fork.as_deref()) {
            (ForgeKind::Gitlab, Some(_)) => body["target_project_id"] = forge.get("", &[])?["id"].take(),
            // GitHub needs this for a fork in its parent's organisation, and describes it as OWNER/NAME.
            (ForgeKind::Github, Some(fork)) => body["head_repo"] = fork.into(),
            _ => {}
        }
        Ok(body)
    }

    /// The branch as `OWNER:BRANCH`.
    fn owned_branch(&self) -> String {
        format!("{}:{}", self.source().split('/').next().unwrap_or_default(), self.branch)
    }

    /// The project that has the branch.
    fn source(&self) -> &str {
        self.fork.as_deref().unwrap_or(&self.forge.project)
    }

    /// The pull requests that this operation made, over all pages and states, with the one to keep first. Extra ones
    /// that are closed already are left out.
    pub fn find(&self, forge: &Connection<'_>) -> Result<Vec<Resource>, Problem> {
        forge.token()?;
        let head = self.owned_branch();
        let filter = match self.forge.kind {
            ForgeKind::Github => ("head", head.as_str()),
            ForgeKind::Gitea => ("base_branch", self.base.as_str()),
            ForgeKind::Gitlab => ("source_branch", self.branch.as_str()),
        };
        let fork = self.fork.as_ref().filter(|_| self.forge.kind == ForgeKind::Gitlab);
        let fork = fork.map(|fork| forge.to(fork).get("", &[])).transpose()?;
        // By number, since one that is opened meanwhile shifts the pages.
        let mut found = BTreeMap::new();
        for pull in forge.list(forge.pulls_path(), &[filter, ("state", "all")])? {
            if let Some(number) =
                number(&pull, &["/iid", "/number"]).filter(|_| self.is_ours(&pull, fork.as_ref()))
            {
                found.insert(number, (PullState::of(&pull), some_text(&pull, &["/html_url", "/web_url"])));
            }
        }
        let mut found: Vec<_> = found.into_iter().collect();
        found.sort_by_key(|(number, (state, _))| (*state, *number));
        let kept = found
            .into_iter()
            .enumerate()
            .filter(|(place, (_, (state, _)))| *place == 0 || *state != PullState::Closed);
        Ok(kept.map(|(_, (number, (_, url)))| Resource { id: number.to_string(), url }).collect())
    }

    /// Looks at it as it is now, and leaves it alone if it is merged or holds someone else's commits.
    pub fn close(&self, forge: &Connection<'_>, resource: &Resource) -> Sent {
        let path = format!("{}/{}", forge.pulls_path(), resource.id);
        let look = || forge.get(&path, &[]);
        let closed = |how: &str| {
            Sent::Confirmed(vec![resource.clone()], format!("Pull request {} {how}.", resource.id))
        };
        let left =
            |why: &str| Sent::Failed(format!("Pull request {} {why}, so it was left alone.", resource.id));
        match look()
            .map(|pull| (PullState::of(&pull), text(&pull, &["/head/sha", "/sha"]) == self.commit.as_str()))
        {
            Ok((PullState::Closed, _)) => return closed("was closed already"),
            Ok((PullState::Merged, _)) => return left("has been merged"),
            Ok((PullState::Open, false)) => return left("has someone else's commits"),
            Ok((PullState::Open, true)) => {}
            Err(problem) => return Sent::not_sent(problem),
        }
        let (method, body) = match self.forge.kind {
            ForgeKind::Gitlab => (Method::PUT, json!({"state_event": "close"})),
            ForgeKind::Github | ForgeKind::Gitea => (Method::PATCH, json!({"state": "closed"})),
        };
        match forge.call(method, &path, &[], Some(&body)) {
            Ok(answer) if !answer.is_success() => answer.not_confirmed(),
            Ok(_) if look().is_ok_and(|pull| PullState::of(&pull) == PullState::Closed) => {
                closed("is closed")
            }
            Ok(_) => Sent::Unknown("It could not be read back as closed.".into()),
            Err(failure) => failure.into(),
        }
    }

    fn marker(&self) -> String {
        format!("Provost operation `{}`", self.operation)
    }

    /// Anyone can copy the marker into a pull request from a fork, so the branches must match as well. `fork` is
    /// GitLab's record of the project that has the branch.
    fn is_ours(&self, pull: &Value, fork: Option<&Value>) -> bool {
        // Once the branch is deleted, Gitea keeps its name only as the label.
        let has_head = ["/head/ref", "/head/label", "/source_branch"]
            .iter()
            .any(|place| text(pull, &[place]) == self.branch);
        let is_from_elsewhere = some_text(pull, &["/head/repo/full_name"])
            .is_some_and(|name| !name.eq_ignore_ascii_case(self.source()))
            || pull["source_project_id"] != *fork.map_or(&pull["target_project_id"], |fork| &fork["id"]);
        has_head
            && !is_from_elsewhere
            && text(pull, &["/base/ref", "/target_branch"]) == self.base
            && text(pull, &["/body", "/description"]).contains(&self.marker())
    }
}

fn confirmed(found: Vec<Resource>) -> Sent {
    let account = format!("Pull request {} exists.", found[0].id);
    Sent::Confirmed(found, account)
}
