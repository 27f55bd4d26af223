//! Opens, finds and closes one pull request. No forge has an idempotency key, so it is known by the
//! operation id in its body.

use std::collections::BTreeMap;

use provost_core::{ErrorCode, GitId, Problem};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{EffectClient, Forge, ForgeKind, Resource, Sent};

/// A look-up that has not ended by then fails, since it could not show absence.
const MAX_PAGES: u32 = 2000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRequest {
    pub forge: Forge,
    pub operation: String,
    pub base: String,
    pub branch: String,
    pub commit: GitId,
    pub title: String,
    pub body: String,
}

/// Ordered by which of several to keep.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Merged,
    Open,
    Closed,
}

impl PullRequest {
    /// `footer` follows the body, and is no part of what was approved.
    pub fn open(&self, client: &EffectClient<'_>, footer: &str) -> Sent {
        // Not a lock, but it saves a duplicate when a person was wrong that nothing had happened.
        match self.find(client) {
            Ok(found) if found.is_empty() => {}
            Ok(found) => return confirmed(found),
            Err(problem) => return Sent::not_sent(problem),
        }
        let (head, base, title, text) = (
            &self.branch,
            &self.base,
            &self.title,
            format!("{}\n\n{footer}\n\n{}\n", self.body, self.marker()),
        );
        let body = match self.forge.kind() {
            ForgeKind::Gitlab => {
                json!({"source_branch": head, "target_branch": base, "title": title, "description": text})
            }
            ForgeKind::Github | ForgeKind::Gitea => {
                json!({"head": head, "base": base, "title": title, "body": text})
            }
        };
        let answer = match self.forge.call(client, Method::POST, self.collection(), &[], Some(&body)) {
            Ok(answer) if answer.is_success() || matches!(answer.status, 409 | 422) => answer,
            Ok(answer) => return answer.not_confirmed(),
            Err(failure) => return failure.into(),
        };
        match self.find(client) {
            Ok(found) if !found.is_empty() => confirmed(found),
            Ok(_) if !answer.is_success() => answer.not_confirmed(),
            Ok(_) => Sent::Unknown("The forge accepted it, but does not list it.".into()),
            Err(problem) => Sent::Unknown(format!("It could not be read back: {problem}")),
        }
    }

    /// The pull requests that this operation made, over all pages and states, with the one to keep first. Extra ones
    /// that are closed already are left out.
    pub fn find(&self, client: &EffectClient<'_>) -> Result<Vec<Resource>, Problem> {
        let head = format!("{}:{}", self.forge.project().split('/').next().unwrap_or_default(), self.branch);
        let filter: &[(&str, &str)] = match self.forge.kind() {
            ForgeKind::Github => &[("head", &head), ("per_page", "100")],
            ForgeKind::Gitea => &[("base_branch", &self.base), ("limit", "50")],
            ForgeKind::Gitlab => &[("source_branch", &self.branch), ("per_page", "100")],
        };
        // By number, since one that is opened meanwhile shifts the pages.
        let mut found = BTreeMap::new();
        for page in 1..=MAX_PAGES {
            let page = page.to_string();
            let (listed, has_more) = self.forge.get(
                client,
                self.collection(),
                &[filter, &[("state", "all"), ("page", &page)]].concat(),
            )?;
            let listed = listed.as_array().ok_or_else(|| {
                Problem::new(
                    ErrorCode::ServiceError,
                    "the forge's answer is not a list",
                    "check `url` under [publish]",
                )
            })?;
            for pull in listed.iter().filter(|pull| self.is_ours(pull)) {
                let url = text(pull, &["/html_url", "/web_url"]).map(str::to_owned);
                found.extend(
                    pull.get("iid")
                        .or(pull.get("number"))
                        .and_then(Value::as_u64)
                        .map(|number| (number, (state(pull), url))),
                );
            }
            if !has_more {
                let mut found: Vec<_> = found.into_iter().collect();
                found.sort_by_key(|(number, (state, _))| (*state, *number));
                let kept = found
                    .into_iter()
                    .enumerate()
                    .filter(|(place, (_, (state, _)))| *place == 0 || *state != State::Closed);
                return Ok(kept
                    .map(|(_, (number, (_, url)))| Resource { id: number.to_string(), url })
                    .collect());
            }
        }
        Err(Problem::new(
            ErrorCode::ServiceError,
            format!("the forge lists more than {MAX_PAGES} pages of pull requests"),
            "",
        ))
    }

    /// Looks at it as it is now, and leaves it alone if it is merged or holds someone else's commits.
    pub fn close(&self, client: &EffectClient<'_>, resource: &Resource) -> Sent {
        let path = format!("{}/{}", self.collection(), resource.id);
        let look = || self.forge.get(client, &path, &[]).map(|(pull, _)| pull);
        let closed = |how: &str| {
            Sent::Confirmed(vec![resource.clone()], format!("Pull request {} {how}.", resource.id))
        };
        let left =
            |why: &str| Sent::Failed(format!("Pull request {} {why}, so it was left alone.", resource.id));
        match look()
            .map(|pull| (state(&pull), text(&pull, &["/head/sha", "/sha"]) == Some(self.commit.as_str())))
        {
            Ok((State::Closed, _)) => return closed("was closed already"),
            Ok((State::Merged, _)) => return left("has been merged"),
            Ok((State::Open, false)) => return left("has someone else's commits"),
            Ok((State::Open, true)) => {}
            Err(problem) => return Sent::not_sent(problem),
        }
        let (method, body) = match self.forge.kind() {
            ForgeKind::Gitlab => (Method::PUT, json!({"state_event": "close"})),
            ForgeKind::Github | ForgeKind::Gitea => (Method::PATCH, json!({"state": "closed"})),
        };
        match self.forge.call(client, method, &path, &[], Some(&body)) {
            Ok(answer) if !answer.is_success() => answer.not_confirmed(),
            Ok(_) if look().is_ok_and(|pull| state(&pull) == State::Closed) => closed("is closed"),
            Ok(_) => Sent::Unknown("It could not be read back as closed.".into()),
            Err(failure) => failure.into(),
        }
    }

    fn collection(&self) -> &'static str {
        if self.forge.kind() == ForgeKind::Gitlab { "/merge_requests" } else { "/pulls" }
    }

    fn marker(&self) -> String {
        format!("Provost operation `{}`", self.operation)
    }

    /// Anyone can copy the marker into a pull request from a fork, so the branches must match as well.
    fn is_ours(&self, pull: &Value) -> bool {
        // Once the branch is deleted, Gitea keeps its name only as the label.
        let has_head = ["/head/ref", "/head/label", "/source_branch"]
            .iter()
            .any(|place| text(pull, &[place]) == Some(&self.branch));
        let is_from_fork = text(pull, &["/head/repo/full_name"])
            .is_some_and(|name| !name.eq_ignore_ascii_case(self.forge.project()))
            || pull.get("source_project_id") != pull.get("target_project_id");
        has_head
            && !is_from_fork
            && text(pull, &["/base/ref", "/target_branch"]) == Some(&self.base)
            && text(pull, &["/body", "/description"]).is_some_and(|body| body.contains(&self.marker()))
    }
}

fn confirmed(found: Vec<Resource>) -> Sent {
    let account = format!("Pull request {} exists.", found[0].id);
    Sent::Confirmed(found, account)
}

/// The text at the first of `places` that has some.
fn text<'a>(value: &'a Value, places: &[&str]) -> Option<&'a str> {
    places.iter().find_map(|place| value.pointer(place)?.as_str())
}

fn state(pull: &Value) -> State {
    match text(pull, &["/state"]) {
        Some("merged") => State::Merged,
        _ if pull["merged"] == true || pull["merged_at"].is_string() => State::Merged,
        Some("closed") => State::Closed,
        _ => State::Open,
    }
}
