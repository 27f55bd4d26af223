//! GitLab's REST API for merge requests, issues, notes and pipelines.

use serde_json::{Value, json};

use super::{
    Answer, ForgeMock, members,
    project::{Check, Issue, Note, Project, Pull, State, time},
};
use crate::{
    Person,
    http::{self, Head},
    query::{self, Query},
};

const PROJECT_ID: u64 = 42;
const FORK_ID: u64 = 43;

pub(super) fn answer(project: &mut Project, url: &str, head: &Head, body: &[u8]) -> Vec<u8> {
    let bearer = head.header("authorization").and_then(|value| value.strip_prefix("Bearer "));
    if head.header("private-token").or(bearer) != Some(ForgeMock::TOKEN) {
        return refusal(401, "401 Unauthorized");
    } else if let Some(seconds) = project.limit_for(head) {
        return http::whole(429, &format!("retry-after: {seconds}\r\n"), "Retry later");
    }
    route(project, url, head, body).unwrap_or_else(|refusal| refusal)
}

fn route(project: &mut Project, url: &str, head: &Head, body: &[u8]) -> Answer {
    let (missing, ok) =
        (|| refusal(404, "404 Not found"), |status, value: Value| Ok(http::json(status, &value)));
    let given = |example| members(head, body, &example).map_err(|why| invalid(&why));
    let (most, query) = (project.page_items, Query::of(head));
    let page = |items: Vec<Value>| Ok(query::page_within(url, head, &items, most, |page| page));
    // A project's path that was not URL-encoded ends here at its first slash.
    let segments: Vec<_> = head.route().strip_prefix("/api/v4/").ok_or_else(missing)?.split('/').collect();
    let (is_fork, rest) = match &segments[..] {
        ["user"] => return ok(200, user(Person::Bot)),
        ["users"] => {
            return page(
                Person::ALL
                    .into_iter()
                    .filter(|it| query.get("username") == Some(it.name()))
                    .map(user)
                    .collect(),
            );
        }
        ["users", id] => {
            let mut shown =
                user(Person::ALL.into_iter().find(|it| id.parse() == Ok(it.id())).ok_or_else(missing)?);
            shown["bot"] = false.into();
            return ok(200, shown);
        }
        ["personal_access_tokens", "self"] => return ok(200, json!({"id": 1, "scopes": ["api"]})),
        ["projects", id, rest @ ..]
            if query::unescape(id) == ForgeMock::PROJECT || id.parse() == Ok(PROJECT_ID) =>
        {
            (false, rest)
        }
        ["projects", id, rest @ ..]
            if query::unescape(id) == ForgeMock::FORK || id.parse() == Ok(FORK_ID) =>
        {
            (true, rest)
        }
        _ => return Err(refusal(404, "404 Project Not Found")),
    };
    let item = match rest {
        ["merge_requests", number, ..] => project.number(number),
        ["issues", number, ..] => project.issue(number).map(|issue| issue.number),
        _ => None,
    };
    match (head.method.as_str(), rest, item) {
        ("GET", [], _) => {
            let (id, path) =
                if is_fork { (FORK_ID, ForgeMock::FORK) } else { (PROJECT_ID, ForgeMock::PROJECT) };
            let level = if project.is_read_only && !is_fork { 20 } else { 30 };
            ok(
                200,
                json!({"id": id, "path_with_namespace": path, "default_branch": project.default_branch(),
                "permissions": {"project_access": {"access_level": level}, "group_access": null}}),
            )
        }
        ("POST", ["merge_requests"], _) => {
            create(project, is_fork, head, body).and_then(|it| ok(201, show(project, url, project.pull(it))))
        }
        ("POST", ["statuses", commit], _) => {
            let given = given(json!({"state": "", "name": "", "ref": "", "description": ""}))?;
            let branch = given["ref"].as_str().and_then(|branch| project.tip_in(is_fork, branch));
            branch.ok_or_else(|| refusal(404, "404 References for commit Not Found"))?;
            project.add_check(commit, given["name"].as_str().unwrap_or("default"), None);
            ok(201, project.checks.last().map(status).into())
        }
        ("GET", ["repository", "commits", commit, "statuses"], _) => {
            page(project.checks.iter().filter(|check| check.commit == *commit).map(status).collect())
        }
        _ if is_fork => Err(missing()),
        ("GET", ["merge_requests"], _) => list(project, url, head),
        ("GET", ["merge_requests", _], Some(pull)) => ok(200, show(project, url, project.pull(pull))),
        ("PUT", ["merge_requests", _], Some(pull)) => {
            update(
                project,
                pull,
                &given(json!({"state_event": "", "description": "", "add_labels": "", "reviewer_ids": []}))?,
            )?;
            ok(200, show(project, url, project.pull(pull)))
        }
        ("GET", [_, _, "discussions"], Some(item)) => {
            page(project.notes_under(item).filter_map(|it| discussion(project, it)).collect())
        }
        ("POST", [_, _, "notes"] | [_, _, "discussions", _, "notes"], Some(item)) => {
            let thread = rest.get(3).map(|id| id.parse().map_err(|_| missing())).transpose()?;
            let text = given(json!({"body": ""}))?["body"].take();
            ok(201, note(project.comment(item, Person::Bot, text.as_str().ok_or_else(missing)?, thread)))
        }
        ("GET", ["issues"], _) => {
            let has_label = |it: &&Issue| {
                it.is_open && it.labels.iter().any(|(name, ..)| query.get("labels") == Some(name))
            };
            page(project.issues.iter().rev().filter(has_label).map(|it| issue(project, it)).collect())
        }
        ("GET", ["issues", _], Some(item)) => {
            ok(200, issue(project, project.issues.iter().find(|it| it.number == item).ok_or_else(missing)?))
        }
        ("GET", ["issues", number, "resource_label_events"], Some(_)) => {
            let event = |(name, by, at): &(String, Person, u64)| json!({"id": at, "action": "add", "user": user(*by), "created_at": time(*at), "label": {"name": name}});
            page(project.issue(number).ok_or_else(missing)?.labels.iter().map(event).collect())
        }
        ("GET", ["issues", number, "notes"], Some(item)) => {
            let edit = project.issue(number).ok_or_else(missing)?.edits.clone().into_iter().map(|(by, at)| {
                json!({"id": at, "system": true, "body": "changed the description", "author": user(by), "updated_at": time(at)})
            });
            page(project.notes_under(item).map(note).chain(edit).collect())
        }
        ("GET", ["members", "all", id], _) => {
            let member =
                Person::ALL.into_iter().find(|it| id.parse() == Ok(it.id()) && *it != Person::Stranger);
            ok(200, json!({"id": member.ok_or_else(missing)?.id(), "access_level": 30}))
        }
        ("GET", ["pipelines"], _) => {
            page(project.checks.iter().rev().filter(|check| check.log.is_some()).map(pipeline).collect())
        }
        ("GET", ["pipelines", _, "bridges"], _) => page(Vec::new()),
        ("GET", ["repository", "commits", commit], _) => {
            let parents = project.repo.git(&["log", "-1", "--format=%P", commit]);
            ok(200, json!({"id": commit, "parent_ids": Vec::from_iter(parents.split_whitespace())}))
        }
        ("GET", ["jobs", id, "trace"], _) => {
            let log = project
                .checks
                .iter()
                .find(|check| id.parse() == Ok(check.id))
                .and_then(|job| job.log.as_deref());
            Ok(http::whole(200, "", log.ok_or_else(missing)?))
        }

        _ => Err(missing()),
    }
}

fn create(project: &mut Project, is_fork: bool, head: &Head, body: &[u8]) -> Result<u64, Vec<u8>> {
    let example = json!({"source_branch": "", "target_branch": "", "title": "", "description": "", "target_project_id": 0});
    let given = members(head, body, &example).map_err(|why| invalid(&why))?;
    let needed = |name| {
        given[name]
            .as_str()
            .filter(|value| !value.is_empty())
            .ok_or_else(|| invalid(&format!("{name} is missing")))
    };
    let (title, source, target) = (needed("title")?, needed("source_branch")?, needed("target_branch")?);
    for (member, is_fork, branch) in [("source_branch", is_fork, source), ("target_branch", false, target)] {
        project.tip_in(is_fork, branch).ok_or_else(|| refusal(400, json!({member: ["does not exist"]})))?;
    }
    if is_fork && given["target_project_id"] != PROJECT_ID {
        return Err(invalid("the fork itself takes no merge requests"));
    } else if let Some(Pull { number, .. }) = project.open_between(source, target) {
        let message = format!("Another open merge request already exists for this source branch: !{number}");
        return Err(refusal(409, [message]));
    }
    Ok(project.open(
        (source, is_fork),
        target,
        title,
        given["description"].as_str(),
        title.starts_with("Draft:"),
    ))
}

fn update(project: &mut Project, number: u64, given: &Value) -> Result<(), Vec<u8>> {
    match given["state_event"].as_str() {
        Some("close") => project.set_state(number, State::Closed),
        Some("reopen") => project.set_state(number, State::Open),
        Some(_) => return Err(invalid("state_event does not have a valid value")),
        None => {}
    }
    let pull = project.pull_mut(number);
    pull.body = given["description"].as_str().map(str::to_owned).or(pull.body.take());
    pull.labels
        .extend(given["add_labels"].as_str().unwrap_or_default().split_terminator(',').map(str::to_owned));
    // The free tier keeps only the first.
    let is_asked = |person: &Person| given["reviewer_ids"][0] == person.id();
    pull.reviewers.extend(Person::ALL.into_iter().filter(is_asked).map(|person| person.name().into()));
    Ok(())
}

fn list(project: &Project, url: &str, head: &Head) -> Answer {
    let query = Query::of(head);
    let known = [
        "state",
        "source_branch",
        "target_branch",
        "scope",
        "order_by",
        "sort",
        "page",
        "per_page",
        "with_merge_status_recheck",
    ];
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
        .map(|pull| summary(project, url, pull))
        .collect();
    if query.get("sort") != Some("asc") {
        found.reverse();
    }
    Ok(query::page_within(url, head, &found, project.page_items, |page| page))
}

pub(super) fn show(project: &Project, url: &str, pull: &Pull) -> Value {
    let mut shown = summary(project, url, pull);
    // As on GitLab, this is an earlier commit's pipeline until the head has one of its own.
    shown["head_pipeline"] = project.checks.iter().rfind(|check| check.log.is_some()).map(pipeline).into();
    shown
}

fn summary(project: &Project, url: &str, pull: &Pull) -> Value {
    json!({
        "id": pull.id(),
        "iid": pull.number,
        "project_id": PROJECT_ID,
        "source_project_id": if pull.is_from_fork { FORK_ID } else { PROJECT_ID },
        "target_project_id": PROJECT_ID,
        "web_url": format!("{url}/{}/-/merge_requests/{}", ForgeMock::PROJECT, pull.number),
        "state": state_name(pull),
        "title": pull.title,
        "description": pull.body,
        "draft": pull.draft,
        "source_branch": pull.head,
        "target_branch": pull.base,
        "sha": project.head_commit(pull),
        "labels": pull.labels,
        "reviewers": Vec::from_iter(pull.reviewers.iter().map(|name| json!({"username": name}))),
        "has_conflicts": project.conflicts(pull),
        "user_notes_count": project.notes_under(pull.number).count(),
        "created_at": time(0),
        "updated_at": project.updated_at(pull.number),
        "closed_at": (pull.state == State::Closed).then(|| time(0)),
        "merged_at": (pull.state == State::Merged).then(|| time(0)),
    })
}

fn user(person: Person) -> Value {
    json!({"id": person.id(), "username": person.name()})
}

fn issue(project: &Project, issue: &Issue) -> Value {
    json!({"iid": issue.number, "title": issue.title, "description": issue.body, "author": user(issue.author),
        "state": if issue.is_open { "opened" } else { "closed" }, "updated_at": project.updated_at(issue.number),
        "labels": Vec::from_iter(issue.labels.iter().map(|(name, ..)| name)),
        "user_notes_count": project.notes_under(issue.number).count()})
}

fn note(note: &Note) -> Value {
    let mut shown = json!({"id": note.id, "body": note.body, "author": user(note.author), "system": false, "updated_at": time(note.id)});
    if let Some((_, path, line)) = &note.thread {
        (shown["position"], shown["resolved"]) =
            (json!({"new_path": path, "new_line": line}), note.is_resolved.into());
    }
    shown
}

/// The discussion that `first` begins, if it begins one.
fn discussion(project: &Project, first: &Note) -> Option<Value> {
    let is_its = |it: &&Note| it.id == first.id || (first.thread.is_some() && it.thread == first.thread);
    let notes: Vec<_> = project.notes.iter().filter(is_its).map(note).collect();
    (notes[0]["id"] == first.id).then(
        || json!({"id": first.id.to_string(), "individual_note": first.thread.is_none(), "notes": notes}),
    )
}

fn pipeline(job: &Check) -> Value {
    json!({"id": job.id, "project_id": PROJECT_ID, "sha": job.commit, "ref": "branch", "status": "failed", "updated_at": time(job.id)})
}

fn status(check: &Check) -> Value {
    let status = if check.log.is_some() { "failed" } else { "success" };
    json!({"id": check.id, "sha": check.commit, "name": check.name, "status": status, "allow_failure": false})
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

#[cfg(test)]
mod tests {
    use super::{ForgeMock, Head, Project, answer};
    use crate::Repo;

    /// The statuses are those of GitLab's source and its request specs. Its description says 200 for a new status.
    #[test]
    fn a_status_is_created_and_a_user_and_a_pipelines_bridges_are_found() {
        let dir = tempfile::TempDir::new().unwrap();
        Repo::create(&dir.path().join("work"), &[("a", "1")]).git(&[
            "clone",
            "-q",
            "--bare",
            ".",
            "../bare.git",
        ]);
        let mut project = Project::at(&dir.path().join("bare.git"));
        for (method, path, body, status) in [
            ("POST", "projects/42/statuses/head", r#"{"state": "success", "ref": "main"}"#, 201),
            ("GET", "projects/42/pipelines/1/bridges", "", 200),
            ("GET", "users/1", "", 200),
            ("GET", "users/99", "", 404),
        ] {
            let headers = [("private-token", ForgeMock::TOKEN), ("content-type", "application/json")];
            let headers = headers.map(|(name, value)| (name.into(), value.into())).into();
            let head = Head { method: method.into(), path: format!("/api/v4/{path}"), headers };
            let response = String::from_utf8(answer(&mut project, "", &head, body.as_bytes())).unwrap();
            assert!(response.starts_with(&format!("HTTP/1.1 {status} ")), "{path}: {response}");
            assert_eq!(response.contains(r#""bot":false"#), path == "users/1", "{response}");
        }
    }
}
