//! GitLab's REST API for merge requests.

use serde_json::{Value, json};

use super::{
    ForgeMock, members,
    project::{Project, Pull, SOME_TIME, State},
};
use crate::{
    http::{self, Head},
    query::{self, Query},
};

const PROJECT_ID: u64 = 42;

/// The error is a response too.
type Answer = Result<Vec<u8>, Vec<u8>>;

pub(super) fn answer(project: &mut Project, url: &str, head: &Head, body: &[u8]) -> Vec<u8> {
    if head.header("private-token") != Some(ForgeMock::TOKEN) {
        return refusal(401, "401 Unauthorized");
    }
    route(project, url, head, body).unwrap_or_else(|refusal| refusal)
}

fn route(project: &mut Project, url: &str, head: &Head, body: &[u8]) -> Answer {
    let missing = || refusal(404, "404 Not found");
    let rest = head.route().strip_prefix("/api/v4/projects/").ok_or_else(missing)?;
    // A path that was not URL-encoded ends here at its first slash.
    let (id, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    if query::unescape(id) != ForgeMock::PROJECT && id.parse() != Ok(PROJECT_ID) {
        return Err(refusal(404, "404 Project Not Found"));
    }
    let number = rest.strip_prefix("/merge_requests/").and_then(|segment| project.number(segment));
    let (status, number) = match (head.method.as_str(), rest, number) {
        ("GET", "", _) => {
            let shown = json!({"id": PROJECT_ID, "path_with_namespace": ForgeMock::PROJECT,
                "default_branch": project.default_branch()});
            return Ok(http::json(200, &shown));
        }
        ("GET", "/merge_requests", _) => return list(project, url, head),
        ("POST", "/merge_requests", _) => (201, create(project, head, body)?),
        ("GET", _, Some(number)) => (200, number),
        ("PUT", _, Some(number)) => {
            let given = members(head, body, &["state_event"], &[]).map_err(|why| invalid(&why))?;
            match given["state_event"].as_str() {
                Some("close") => project.set_state(number, State::Closed),
                Some("reopen") => project.set_state(number, State::Open),
                _ => return Err(invalid("state_event does not have a valid value")),
            }
            (200, number)
        }
        _ => return Err(missing()),
    };
    Ok(http::json(status, &show(project, url, project.pull(number))))
}

fn create(project: &mut Project, head: &Head, body: &[u8]) -> Result<u64, Vec<u8>> {
    let strings = ["source_branch", "target_branch", "title", "description"];
    let given =
        members(head, body, &strings, &["remove_source_branch", "squash"]).map_err(|why| invalid(&why))?;
    let needed = |name| {
        given[name]
            .as_str()
            .filter(|value| !value.is_empty())
            .ok_or_else(|| invalid(&format!("{name} is missing")))
    };
    let (title, source, target) = (needed("title")?, needed("source_branch")?, needed("target_branch")?);
    for (member, branch) in [("source_branch", source), ("target_branch", target)] {
        project.tip(branch).ok_or_else(|| refusal(400, json!({member: ["does not exist"]})))?;
    }
    if let Some(Pull { number, .. }) = project.open_between(source, target) {
        let message = format!("Another open merge request already exists for this source branch: !{number}");
        return Err(refusal(409, [message]));
    }
    Ok(project.open(source, target, title, given["description"].as_str(), title.starts_with("Draft:")))
}

fn list(project: &Project, url: &str, head: &Head) -> Answer {
    let query = Query::of(head);
    let known = ["state", "source_branch", "target_branch", "scope", "order_by", "sort", "page", "per_page"];
    if let Some(name) = query.stray(&known) {
        return Err(invalid(&format!("{name} is invalid")));
    }
    let state = query.get("state").unwrap_or("all");
    if !["opened", "closed", "locked", "merged", "all"].contains(&state) {
        return Err(invalid("state does not have a valid value"));
    }
    let mut found: Vec<_> = (project.pulls.iter())
        .filter(|pull| state == "all" || state == state_name(pull))
        .filter(|pull| query.get("source_branch").is_none_or(|source| source == pull.head))
        .filter(|pull| query.get("target_branch").is_none_or(|target| target == pull.base))
        .map(|pull| show(project, url, pull))
        .collect();
    if query.get("sort") != Some("asc") {
        found.reverse();
    }
    Ok(query::page(url, head, &found))
}

pub(super) fn show(project: &Project, url: &str, pull: &Pull) -> Value {
    json!({
        "id": pull.id(),
        "iid": pull.number,
        "project_id": PROJECT_ID,
        "source_project_id": PROJECT_ID,
        "target_project_id": PROJECT_ID,
        "web_url": format!("{url}/{}/-/merge_requests/{}", ForgeMock::PROJECT, pull.number),
        "state": state_name(pull),
        "title": pull.title,
        "description": pull.body,
        "draft": pull.draft,
        "source_branch": pull.head,
        "target_branch": pull.base,
        "sha": project.head_commit(pull),
        "created_at": SOME_TIME,
        "closed_at": (pull.state == State::Closed).then_some(SOME_TIME),
        "merged_at": (pull.state == State::Merged).then_some(SOME_TIME),
    })
}

fn state_name(pull: &Pull) -> &'static str {
    match pull.state {
        State::Open => "opened",
        State::Closed => "closed",
        State::Merged => "merged",
    }
}

fn refusal(status: u16, message: impl Into<Value>) -> Vec<u8> {
    http::json(status, &json!({"message": message.into()}))
}

fn invalid(error: &str) -> Vec<u8> {
    http::json(400, &json!({"error": error}))
}
