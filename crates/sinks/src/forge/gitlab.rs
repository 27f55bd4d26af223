//! GitLab's REST API.

use provost_core::{Digest, Problem, name_some};
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    api::{Account, Api, Comment, Conversation, FailedCheck, Labelling, ListedPull, has_label, stamp},
    connection::{Connection, is_job_token, items, number, segment, some_text, text, time},
};
use crate::Sent;

/// The access level of a developer, the lowest that may push.
const DEVELOPER: u64 = 30;
/// How many levels of child pipelines GitLab allows.
const MAX_PIPELINE_DEPTH: usize = 2;

pub(super) struct Gitlab;

fn path_of(under: Conversation) -> String {
    match under {
        Conversation::Issue(issue) => format!("/issues/{issue}"),
        Conversation::Pull(pull) => format!("/merge_requests/{pull}"),
    }
}

fn failed_job(project: u64, job: &Value) -> Option<FailedCheck> {
    let log = Some(format!("//projects/{project}/jobs/{}/trace", job["id"]));
    Some(FailedCheck { log, ..FailedCheck::of_status(job)? })
}

/// Puts in the place of each failed trigger job, which has no log, the failed jobs of the pipeline that it started.
/// Another project's are left out, since it may be private and what the worker reads may be published.
fn add_downstream_failures(
    forge: &Connection<'_>,
    pipeline: &Value,
    depth: usize,
    failed: &mut Vec<FailedCheck>,
) -> Result<(), Problem> {
    let failures = |pipeline: &Value, what: &str| {
        let path = format!("//projects/{}/pipelines/{}/{what}", pipeline["project_id"], pipeline["id"]);
        forge
            .get_if_allowed(&path, &[("scope", "failed"), ("per_page", "100")])
            .map(Option::unwrap_or_default)
    };
    for bridge in items(&failures(pipeline, "bridges")?, "") {
        let (Some(trigger), downstream) = (FailedCheck::of_status(bridge), &bridge["downstream_pipeline"])
        else {
            continue;
        };
        let Some(project) =
            number(downstream, &["/project_id"]).filter(|its| depth > 0 && pipeline["project_id"] == *its)
        else {
            continue;
        };
        let mut below = Vec::from_iter(
            items(&failures(downstream, "jobs")?, "").filter_map(|job| failed_job(project, job)),
        );
        add_downstream_failures(forge, downstream, depth - 1, &mut below)?;
        failed.retain(|check| below.is_empty() || check.name != trigger.name);
        failed.extend(
            below
                .into_iter()
                .map(|job| FailedCheck { name: format!("{}: {}", trigger.name, job.name), ..job }),
        );
    }
    Ok(())
}

impl Api for Gitlab {
    fn open_pulls(&self, forge: &Connection<'_>) -> Result<Vec<ListedPull>, Problem> {
        let pulls =
            forge.list("/merge_requests", &[("state", "opened"), ("with_merge_status_recheck", "true")])?;
        let latest = [("status", "failed"), ("order_by", "updated_at"), ("per_page", "100")];
        let failures = forge.get_if_allowed("/pipelines", &latest)?;
        let listed = |pull: &Value| {
            let (number, head) = (number(pull, &["/iid"])?, text(pull, &["/sha"]));
            let own_refs = format!("refs/merge-requests/{number}/");
            let is_its = |run: &&Value| run["sha"] == head || text(run, &["/ref"]).starts_with(&own_refs);
            let failure = failures.iter().flat_map(|all| items(all, "")).find(is_its);
            let shown = stamp(pull, &["/updated_at", "/user_notes_count", "/sha", "/has_conflicts"]);
            Some(ListedPull {
                number,
                stamp: Digest::of(format!(
                    "{shown} {:?}",
                    failure.map(|run| stamp(run, &["/id", "/updated_at"]))
                )),
                // A fork's pipelines run in the fork.
                stamp_shows_checks: failures.is_some()
                    && pull["source_project_id"] == pull["target_project_id"],
                may_conflict: pull["has_conflicts"] == true,
                head: head.into(),
            })
        };
        Ok(pulls.iter().filter_map(listed).collect())
    }

    fn labelling(
        &self,
        forge: &Connection<'_>,
        issue: u64,
        label: &str,
    ) -> Result<Option<Labelling>, Problem> {
        let events = forge.list(&format!("/issues/{issue}/resource_label_events"), &[])?;
        let gives_label = |event: &&Value| {
            event["action"] == "add" && text(event, &["/label/name"]).eq_ignore_ascii_case(label)
        };
        let Some(event) = events.iter().filter(gives_label).max_by_key(|it| it["id"].as_u64()) else {
            return Ok(None);
        };
        let (by, at_ms) = (Account::of(&event["user"]), time(event, &["/created_at"]).unwrap_or_default());
        let is_edit = |note: &Value| {
            let body = text(note, &["/body"]).trim_start_matches("<p>");
            note["system"] == true
                && (body.starts_with("changed the description") || body.starts_with("changed title"))
                && time(note, &["/updated_at"]).is_none_or(|edited| edited >= at_ms)
                && Account::of(&note["author"]) != by
        };
        let is_edited = forge.list(&format!("/issues/{issue}/notes"), &[])?.iter().any(is_edit);
        Ok(Some(Labelling { id: number(event, &["/id"]).unwrap_or_default(), by, at_ms, is_edited }))
    }

    fn comments(&self, forge: &Connection<'_>, under: Conversation) -> Result<Vec<Comment>, Problem> {
        let mut all = Vec::new();
        for discussion in forge.list(&format!("{}/discussions", path_of(under)), &[])? {
            // An internal note is for the project's members alone, and what the worker reads may be published.
            let is_open = |note: &&Value| {
                note["system"] != true && note["internal"] != true && note["confidential"] != true
            };
            all.extend(items(&discussion, "/notes").filter(is_open).map(|note| Comment {
                path: some_text(note, &["/position/new_path", "/position/old_path"]),
                line: number(note, &["/position/new_line", "/position/old_line"]),
                thread: some_text(&discussion, &["/id"]).filter(|_| discussion["individual_note"] != true),
                is_settled: note["resolved"] == true,
                ..Comment::of("note", note)
            }));
        }
        Ok(all)
    }

    fn failed_checks(
        &self,
        forge: &Connection<'_>,
        pull: u64,
        head: &str,
    ) -> Result<Vec<FailedCheck>, Problem> {
        let pipeline = forge.get(&format!("/merge_requests/{pull}"), &[])?["head_pipeline"].take();
        let Some(project) = number(&pipeline, &["/project_id"]).filter(|_| pipeline["status"] == "failed")
        else {
            return Ok(Vec::new());
        };
        let (its, tested) = (forge.to(&project.to_string()), text(&pipeline, &["/sha"]));
        // A pipeline for the merged result tests a merge of the head. Any other commit is an earlier head.
        if tested != head
            && !items(&its.get(&format!("/repository/commits/{tested}"), &[])?, "/parent_ids")
                .any(|it| it == head)
        {
            return Ok(Vec::new());
        }
        // A pipeline whose configuration is invalid has no jobs.
        if let Some(summary) = some_text(&pipeline, &["/yaml_errors"]) {
            let url = some_text(&pipeline, &["/web_url"]);
            return Ok(vec![FailedCheck {
                name: "the pipeline's configuration".into(),
                url,
                summary,
                log: None,
            }]);
        }
        // These are the pipeline's jobs, and what outside services have reported.
        let id = pipeline["id"].to_string();
        let statuses =
            its.list(&format!("/repository/commits/{tested}/statuses"), &[("pipeline_id", &id)])?;
        let mut failed = Vec::from_iter(statuses.iter().filter_map(|status| failed_job(project, status)));
        add_downstream_failures(forge, &pipeline, MAX_PIPELINE_DEPTH, &mut failed)?;
        Ok(failed)
    }

    fn can_write(&self, forge: &Connection<'_>, account: &Account) -> Result<bool, Problem> {
        let path = format!("/members/all/{}", account.id);
        let answer = forge.call(Method::GET, &path, &[], None)?;
        // A service account may have any name, and only its own record says what it is.
        let is_bot = || {
            forge
                .get_if_allowed(&format!("//users/{}", account.id), &[])
                .map(|user| user.is_some_and(|it| it["bot"] == true))
        };
        Ok(answer.status != 404
            && number(&forge.read(&path, &answer)?, &["/access_level"]) >= Some(DEVELOPER)
            && !is_bot()?)
    }

    fn missing_right(&self, forge: &Connection<'_>, pushes: bool) -> Result<Option<String>, Problem> {
        if is_job_token(&forge.forge, &forge.token()?) {
            return Ok(Some("the right to open merge requests, which no job token has".into()));
        }
        let project = forge.get("", &[])?;
        // An OAuth token cannot read its own scopes here.
        let token = forge.get_if_allowed("//personal_access_tokens/self", &[]).unwrap_or_default();
        let level = ["project", "group"]
            .map(|of| number(&project["permissions"][format!("{of}_access")], &["/access_level"]));
        let is_lacking = level.into_iter().max().flatten().is_some_and(|level| level < DEVELOPER)
            || project["archived"] == true;
        Ok(match token {
            Some(token) if !items(&token, "/scopes").any(|scope| scope == "api") => {
                Some("the scope `api`".into())
            }
            _ => (pushes && is_lacking).then(|| format!("the right to push to {}", forge.forge.project)),
        })
    }

    fn comment_path(&self, under: Conversation, thread: Option<&str>) -> String {
        let within = thread.map(|thread| format!("/discussions/{}", segment(thread))).unwrap_or_default();
        format!("{}{within}/notes", path_of(under))
    }

    fn assign(
        &self,
        forge: &Connection<'_>,
        pull: u64,
        labels: &[String],
        reviewers: &[String],
    ) -> Result<(), Sent> {
        let (mut ids, mut unknown) = (Vec::new(), Vec::new());
        for name in reviewers {
            match number(&forge.get("//users", &[("username", name)]).map_err(Sent::not_sent)?, &["/0/id"]) {
                Some(id) => ids.push(id),
                None => unknown.push(name),
            }
        }
        let mut body = json!({"add_labels": labels.join(",")});
        if !ids.is_empty() {
            body["reviewer_ids"] = ids.into();
        }
        let shown = forge.write(Method::PUT, &format!("/merge_requests/{pull}"), &body)?;
        let is_asked = |name: &String| {
            items(&shown, "/reviewers").any(|user| text(user, &["/username"]).eq_ignore_ascii_case(name))
        };
        let left_out = labels
            .iter()
            .filter(|label| !has_label(&shown, label))
            .chain(reviewers.iter().filter(|name| !is_asked(name)));
        match (unknown.first(), Vec::from_iter(left_out)) {
            (Some(name), _) => {
                Err(Sent::Failed(format!("GitLab has no user {name}, and takes no team as a reviewer.")))
            }
            (None, left_out) if left_out.is_empty() => Ok(()),
            (None, left_out) => Err(Sent::Failed(format!(
                "GitLab left out {}. Its free tier takes one reviewer, and only a project's members may assign.",
                name_some(&left_out)
            ))),
        }
    }
}
