//! GitHub's REST API for pull requests.

use serde_json::{Value, json};

use super::{
    ForgeMock, members,
    project::{Project, Pull, SOME_TIME, State},
};
use crate::{
    http::{self, Head},
    query::{self, Query},
};

/// The error is a response too.
type Answer = Result<Vec<u8>, Vec<u8>>;

pub(super) fn answer(project: &mut Project, url: &str, head: &Head, body: &[u8]) -> Vec<u8> {
    admit(head).and_then(|()| route(project, url, head, body)).unwrap_or_else(|refusal| refusal)
}

fn admit(head: &Head) -> Result<(), Vec<u8>> {
    if head.header("user-agent").is_none() {
        Err(refusal(403, "Please make sure your request has a User-Agent header"))
    } else if head.header("authorization") != Some(&format!("Bearer {}", ForgeMock::TOKEN)) {
        Err(refusal(401, "Bad credentials"))
    } else if head.header("accept") != Some("application/vnd.github+json") {
        Err(refusal(415, "Accept must be application/vnd.github+json"))
    } else if head.header("x-github-api-version") != Some("2022-11-28") {
        Err(refusal(400, "X-GitHub-Api-Version must be 2022-11-28"))
    } else {
        Ok(())
    }
}

fn route(project: &mut Project, url: &str, head: &Head, body: &[u8]) -> Answer {
    let missing = || refusal(404, "Not Found");
    let rest = head.route().strip_prefix(&format!("/repos/{}", ForgeMock::PROJECT)).ok_or_else(missing)?;
    let number = rest.strip_prefix("/pulls/").and_then(|segment| project.number(segment));
    let (status, number) = match (head.method.as_str(), rest, number) {
        ("GET", "", _) => {
            let mut repository = repository();
            repository["default_branch"] = project.default_branch().into();
            return Ok(http::json(200, &repository));
        }
        ("GET", "/pulls", _) => return list(project, url, head),
        ("POST", "/pulls", _) => (201, create(project, head, body)?),
        ("GET", _, Some(number)) => (200, number),
        ("PATCH", _, Some(number)) => {
            match members(head, body, &["state"], &[]).map_err(|why| custom(&why))?["state"].as_str() {
                Some("closed") => project.set_state(number, State::Closed),
                Some("open") => project.set_state(number, State::Open),
                _ => return Err(field("state", "invalid")),
            }
            (200, number)
        }
        _ => return Err(missing()),
    };
    Ok(http::json(status, &show(project, url, project.pull(number))))
}

fn create(project: &mut Project, head: &Head, body: &[u8]) -> Result<u64, Vec<u8>> {
    let given = members(head, body, &["title", "head", "base", "body"], &["draft", "maintainer_can_modify"]);
    let given = given.map_err(|why| custom(&why))?;
    let needed =
        |name| given[name].as_str().filter(|v| !v.is_empty()).ok_or_else(|| field(name, "missing_field"));
    let (title, from, base) = (needed("title")?, needed("head")?, needed("base")?);
    let from = from.strip_prefix("owner:").unwrap_or(from);
    project.tip(base).ok_or_else(|| field("base", "invalid"))?;
    project.tip(from).ok_or_else(|| field("head", "invalid"))?;
    if project.open_between(from, base).is_some() {
        return Err(custom(&format!("A pull request already exists for owner:{from}.")));
    }
    if !project.is_ahead(from, base) {
        return Err(custom(&format!("No commits between {base} and {from}")));
    }
    Ok(project.open(from, base, title, given["body"].as_str(), given["draft"] == true))
}

fn list(project: &Project, url: &str, head: &Head) -> Answer {
    let query = Query::of(head);
    if let Some(name) = query.stray(&["state", "head", "base", "sort", "direction", "page", "per_page"]) {
        return Err(field(name, "invalid"));
    }
    let state = query.get("state").unwrap_or("open");
    if !["open", "closed", "all"].contains(&state) {
        return Err(field("state", "invalid"));
    }
    // GitHub ignores a head that names no owner.
    let from = query.get("head").and_then(|label| label.split_once(':'));
    let mut found: Vec<_> = (project.pulls.iter())
        .filter(|pull| state == "all" || state == state_name(pull))
        .filter(|pull| from.is_none_or(|from| from == ("owner", &pull.head)))
        .filter(|pull| query.get("base").is_none_or(|base| base == pull.base))
        .map(|pull| summary(project, url, pull))
        .collect();
    if query.get("direction") != Some("asc") {
        found.reverse();
    }
    Ok(query::page(url, head, &found))
}

pub(super) fn show(project: &Project, url: &str, pull: &Pull) -> Value {
    let mut shown = summary(project, url, pull);
    shown["merged"] = (pull.state == State::Merged).into();
    shown
}

/// In a list, only `merged_at` tells a merge from a close.
fn summary(project: &Project, url: &str, pull: &Pull) -> Value {
    let side = |branch: &str, commit: Option<String>| json!({"ref": branch, "label": format!("owner:{branch}"), "sha": commit, "repo": repository()});
    json!({
        "id": pull.id(),
        "number": pull.number,
        "url": format!("{url}/repos/{}/pulls/{}", ForgeMock::PROJECT, pull.number),
        "html_url": format!("{url}/{}/pull/{}", ForgeMock::PROJECT, pull.number),
        "state": state_name(pull),
        "title": pull.title,
        "body": pull.body,
        "draft": pull.draft,
        "head": side(&pull.head, Some(project.head_commit(pull))),
        "base": side(&pull.base, project.tip(&pull.base)),
        "created_at": SOME_TIME,
        "closed_at": (pull.state != State::Open).then_some(SOME_TIME),
        "merged_at": (pull.state == State::Merged).then_some(SOME_TIME),
    })
}

fn repository() -> Value {
    json!({"id": 42, "name": "name", "full_name": ForgeMock::PROJECT, "owner": {"login": "owner"},
        "permissions": {"pull": true, "push": true}})
}

fn state_name(pull: &Pull) -> &'static str {
    if pull.state == State::Open { "open" } else { "closed" }
}

fn refusal(status: u16, message: &str) -> Vec<u8> {
    http::json(status, &json!({"message": message, "status": status.to_string()}))
}

fn field(name: &str, code: &str) -> Vec<u8> {
    invalid(&json!({"resource": "PullRequest", "field": name, "code": code}))
}

fn custom(message: &str) -> Vec<u8> {
    invalid(&json!({"resource": "PullRequest", "code": "custom", "message": message}))
}

fn invalid(error: &Value) -> Vec<u8> {
    http::json(422, &json!({"message": "Validation Failed", "errors": [error], "status": "422"}))
}
