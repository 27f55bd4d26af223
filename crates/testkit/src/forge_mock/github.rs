//! GitHub's REST API for pull requests, issues, comments and checks.

use serde_json::{Value, json};

use super::{
    Answer, ForgeMock, github_graphql, members,
    project::{Check, Issue, Note, Project, Pull, State, time},
    strings,
};
use crate::{
    Person,
    http::{self, Head},
    query::{self, Query},
};

pub(super) fn answer(project: &mut Project, url: &str, head: &Head, body: &[u8]) -> Vec<u8> {
    // The store of logs is another server, which must not be sent the token.
    if let Some(id) =
        head.route().strip_prefix("/log-store/").filter(|_| head.header("authorization").is_none())
    {
        let job = project.checks.iter().find(|check| check.id.to_string() == id);
        return http::whole(200, "", job.and_then(|job| job.log.as_deref()).unwrap_or_default());
    } else if let Some(seconds) = project.limit_for(head) {
        let body = json!({"message": "You have exceeded a secondary rate limit"}).to_string();
        return http::whole(403, &format!("retry-after: {seconds}\r\n"), &body);
    }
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
    let (missing, ok) = (|| refusal(404, "Not Found"), |status, value: Value| Ok(http::json(status, &value)));
    let given = |example| members(head, body, &example).map_err(|why| custom(&why));
    let segments: Vec<_> = head.route().split('/').skip(1).collect();
    let rest = match (head.method.as_str(), &segments[..]) {
        ("POST", ["graphql"]) => {
            return ok(
                200,
                github_graphql::answer(project, url, &given(json!({"query": "", "variables": {}}))?),
            );
        }
        ("GET", ["user"]) => return ok(200, user(Person::Bot)),
        ("GET", ["repos", "bot", "name"]) if project.fork.is_some() => {
            return ok(200, repository(true, true));
        }
        (_, ["repos", "owner", "name", rest @ ..]) => rest,
        _ => return Err(missing()),
    };
    let most = project.page_items;
    let page = |items: Vec<Value>| Ok(query::page_within(url, head, &items, most, |page| page));
    let pull = rest.get(1).and_then(|segment| project.number(segment));
    let item = pull.or(rest.get(1).and_then(|segment| Some(project.issue(segment)?.number)));
    match (head.method.as_str(), rest, pull, item) {
        ("GET", [], ..) => {
            let mut repository = repository(false, !project.is_read_only);
            repository["default_branch"] = project.default_branch().into();
            ok(200, repository)
        }
        ("GET", ["pulls"], ..) => list(project, url, head),
        ("POST", ["pulls"], ..) => {
            create(project, head, body).and_then(|made| ok(201, show(project, url, project.pull(made))))
        }
        ("GET", ["pulls", _], Some(pull), _) => ok(200, show(project, url, project.pull(pull))),
        ("PATCH", ["pulls", _], Some(pull), _) => {
            let given = given(json!({"state": "", "body": ""}))?;
            match (given["state"].as_str(), given["body"].as_str()) {
                (Some("closed"), None) => project.set_state(pull, State::Closed),
                (Some("open"), None) => project.set_state(pull, State::Open),
                (None, Some(body)) => project.pull_mut(pull).body = Some(body.into()),
                _ => return Err(field("state", "invalid")),
            }
            ok(200, show(project, url, project.pull(pull)))
        }
        ("GET", ["pulls", _, "reviews"], Some(_), _) => page(Vec::new()),
        ("POST", ["pulls", _, "comments", first, "replies"], Some(pull), _) => {
            let is_first = |note: &&Note| {
                note.id.to_string() == *first && note.thread.as_ref().is_some_and(|(id, ..)| *id == note.id)
            };
            let first = project.notes_under(pull).find(is_first).ok_or_else(missing)?.id;
            let text = given(json!({"body": ""}))?["body"].take();
            ok(
                201,
                comment(
                    url,
                    project.comment(pull, Person::Bot, text.as_str().ok_or_else(missing)?, Some(first)),
                ),
            )
        }
        ("POST", ["pulls", _, "requested_reviewers"], Some(pull), _) => {
            let given = given(json!({"reviewers": [], "team_reviewers": []}))?;
            let teams = strings(&given["team_reviewers"]).into_iter().map(|slug| format!("owner/{slug}"));
            project.pull_mut(pull).reviewers.extend(strings(&given["reviewers"]).into_iter().chain(teams));
            ok(201, summary(project, url, project.pull(pull)))
        }
        ("POST", ["issues", _, "labels"], Some(pull), _) => {
            project.pull_mut(pull).labels.extend(strings(&given(json!({"labels": []}))?["labels"]));
            ok(200, project.pull(pull).labels.iter().map(|name| json!({"name": name})).collect())
        }
        ("GET", ["issues"], ..) => {
            let query = Query::of(head);
            let has_label = |it: &&Issue| {
                it.is_open && it.labels.iter().any(|(name, ..)| query.get("labels") == Some(name))
            };
            page(project.issues.iter().rev().filter(has_label).map(|it| issue(project, it)).collect())
        }
        ("GET", ["issues", _], None, Some(item)) => {
            ok(200, issue(project, project.issues.iter().find(|it| it.number == item).ok_or_else(missing)?))
        }
        ("GET", ["issues", number, "events"], None, Some(_)) => {
            let event = |(name, by, at): &(String, Person, u64)| json!({"id": at, "event": "labeled", "actor": user(*by), "created_at": time(*at), "label": {"name": name}});
            page(project.issue(number).ok_or_else(missing)?.labels.iter().map(event).collect())
        }
        ("GET", ["issues", _, "comments"], _, Some(item)) => page(
            project
                .notes_under(item)
                .filter(|note| note.thread.is_none())
                .map(|note| comment(url, note))
                .collect(),
        ),
        ("POST", ["issues", _, "comments"], _, Some(item)) => {
            let text = given(json!({"body": ""}))?["body"].take();
            ok(
                201,
                comment(url, project.comment(item, Person::Bot, text.as_str().ok_or_else(missing)?, None)),
            )
        }
        ("GET", ["collaborators", _, "permission"], ..) if project.is_read_only => {
            Err(refusal(403, "Must have push access to view collaborator permission."))
        }
        ("GET", ["collaborators", name, "permission"], ..) => {
            let person = Person::ALL.into_iter().find(|it| it.name() == *name).ok_or_else(missing)?;
            let right = if person == Person::Stranger { "read" } else { "write" };
            ok(200, json!({"permission": right, "role_name": right, "user": user(person)}))
        }
        (_, ["commits" | "statuses" | "actions", ..], ..) => checks(project, url, head, rest, body),
        _ => Err(missing()),
    }
}

fn checks(project: &mut Project, url: &str, head: &Head, route: &[&str], body: &[u8]) -> Answer {
    let status = |check: &Check| json!({"id": check.id, "state": "success", "context": check.name});
    let run = |check: &Check| {
        json!({"id": check.id, "name": check.name, "head_sha": check.commit, "status": "completed", "conclusion": "failure",
            "html_url": format!("{url}/runs/{}", check.id), "app": {"slug": "github-actions"},
            "output": {"title": null, "summary": null, "text": null}})
    };
    let page = |commit: &str, is_job: bool, member: Option<&str>| {
        let its =
            project.checks.iter().filter(|check| check.commit == commit && check.log.is_some() == is_job);
        let all: Vec<_> = its.map(|check| if is_job { run(check) } else { status(check) }).collect();
        let wrap = |page: Value| {
            member.map_or(page.clone(), |member| json!({"total_count": all.len(), member: page}))
        };
        Ok(query::page_within(url, head, &all, project.page_items, wrap))
    };
    match (head.method.as_str(), route) {
        ("GET", ["commits", commit, "status"]) => page(commit, false, Some("statuses")),
        ("GET", ["commits", commit, "statuses"]) => page(commit, false, None),
        ("GET", ["commits", commit, "check-runs"]) => page(commit, true, Some("check_runs")),
        ("GET", ["actions", "jobs", id, "logs"]) => {
            Ok(http::whole(302, &format!("location: {url}/log-store/{id}\r\n"), ""))
        }
        ("POST", ["statuses", commit]) => {
            let given = members(head, body, &json!({"state": "", "context": "", "description": ""}))
                .map_err(|why| custom(&why))?;
            project.add_check(commit, given["context"].as_str().unwrap_or("default"), None);
            Ok(http::json(201, &project.checks.last().map(status).into()))
        }
        _ => Err(refusal(404, "Not Found")),
    }
}

fn create(project: &mut Project, head: &Head, body: &[u8]) -> Result<u64, Vec<u8>> {
    let example = json!({"title": "", "head": "", "head_repo": "", "base": "", "body": "", "draft": true, "maintainer_can_modify": true});
    let given = members(head, body, &example).map_err(|why| custom(&why))?;
    let needed =
        |name| given[name].as_str().filter(|v| !v.is_empty()).ok_or_else(|| field(name, "missing_field"));
    let (title, from, base) = (needed("title")?, needed("head")?, needed("base")?);
    let (owner, from) = from.split_once(':').unwrap_or(("owner", from));
    let is_fork = owner == "bot";
    // GitHub describes it as `OWNER/NAME`, and needs it only for a fork in its parent's organisation.
    if is_fork && given["head_repo"] != ForgeMock::FORK {
        return Err(field("head_repo", "invalid"));
    }
    project.tip(base).ok_or_else(|| field("base", "invalid"))?;
    project.tip_in(is_fork, from).ok_or_else(|| field("head", "invalid"))?;
    if project.open_between(from, base).is_some() {
        return Err(custom(&format!("A pull request already exists for {owner}:{from}.")));
    }
    if !is_fork && !project.is_ahead(from, base) {
        return Err(custom(&format!("No commits between {base} and {from}")));
    }
    Ok(project.open((from, is_fork), base, title, given["body"].as_str(), given["draft"] == true))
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
        .filter(|pull| from.is_none_or(|from| from == (owner(pull.is_from_fork), &pull.head)))
        .filter(|pull| query.get("base").is_none_or(|base| base == pull.base))
        .map(|pull| summary(project, url, pull))
        .collect();
    if query.get("direction") != Some("asc") {
        found.reverse();
    }
    Ok(query::page_within(url, head, &found, project.page_items, |page| page))
}

pub(super) fn show(project: &Project, url: &str, pull: &Pull) -> Value {
    let mut shown = summary(project, url, pull);
    shown["merged"] = (pull.state == State::Merged).into();
    shown
}

/// In a list, only `merged_at` tells a merge from a close.
fn summary(project: &Project, url: &str, pull: &Pull) -> Value {
    let side = |is_fork, branch: &str, commit: Option<String>| json!({"ref": branch, "label": format!("{}:{branch}", owner(is_fork)), "sha": commit, "repo": repository(is_fork, true)});
    let (teams, people): (Vec<_>, Vec<_>) = pull.reviewers.iter().partition(|name| name.contains('/'));
    json!({
        "id": pull.id(),
        "number": pull.number,
        "url": format!("{url}/repos/{}/pulls/{}", ForgeMock::PROJECT, pull.number),
        "html_url": format!("{url}/{}/pull/{}", ForgeMock::PROJECT, pull.number),
        "state": state_name(pull),
        "title": pull.title,
        "body": pull.body,
        "draft": pull.draft,
        "head": side(pull.is_from_fork, &pull.head, Some(project.head_commit(pull))),
        "base": side(false, &pull.base, project.tip(&pull.base)),
        "labels": Vec::from_iter(pull.labels.iter().map(|name| json!({"name": name}))),
        "requested_reviewers": Vec::from_iter(people.iter().map(|name| json!({"login": name}))),
        "requested_teams": Vec::from_iter(teams.iter().map(|name| json!({"slug": name.rsplit('/').next()}))),
        "created_at": time(0),
        "closed_at": (pull.state != State::Open).then(|| time(0)),
        "merged_at": (pull.state == State::Merged).then(|| time(0)),
    })
}

fn owner(is_fork: bool) -> &'static str {
    if is_fork { "bot" } else { "owner" }
}

fn repository(is_fork: bool, can_push: bool) -> Value {
    json!({"id": 42 + u64::from(is_fork), "name": "name", "full_name": format!("{}/name", owner(is_fork)),
        "owner": {"login": owner(is_fork)}, "permissions": {"pull": true, "push": can_push}})
}

fn user(person: Person) -> Value {
    json!({"login": person.name(), "id": person.id(), "type": "User"})
}

fn issue(project: &Project, issue: &Issue) -> Value {
    json!({"number": issue.number, "title": issue.title, "body": issue.body, "user": user(issue.author),
        "state": if issue.is_open { "open" } else { "closed" }, "updated_at": project.updated_at(issue.number),
        "labels": Vec::from_iter(issue.labels.iter().map(|(name, ..)| json!({"name": name}))),
        "comments": project.notes_under(issue.number).count()})
}

fn comment(url: &str, note: &Note) -> Value {
    json!({"id": note.id, "body": note.body, "user": user(note.author), "updated_at": time(note.id),
        "html_url": format!("{url}/{}/issues/{}#comment-{}", ForgeMock::PROJECT, note.under, note.id)})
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
