//! The API of Gitea and Forgejo, which follows GitHub's REST API in part.

use provost_core::{ErrorCode, Problem};
use serde_json::Value;

use super::{
    api::{Account, Api, Comment, Conversation, FailedCheck, Labelling, ListedPull, stamp},
    connection::{Connection, items, number, segment, some_text, text, time},
    github::{Github, lacks_push},
};
use crate::Sent;

/// Labelling an issue changes its time a moment after that of the event.
const LABELLING_MS: i64 = 1000;

pub(super) struct Gitea;

impl Api for Gitea {
    fn open_pulls(&self, forge: &Connection<'_>) -> Result<Vec<ListedPull>, Problem> {
        let listed = |pull: &Value| {
            // Gitea calls no draft mergeable, nor one that it is still checking.
            let may_conflict = pull["mergeable"] == false;
            let shown = ["/updated_at", "/comments", "/review_comments", "/head/sha", "/base/sha"];
            Some(ListedPull {
                number: number(pull, &["/number"])?,
                stamp: stamp(pull, &shown[..4 + usize::from(may_conflict)]),
                stamp_shows_checks: false,
                may_conflict,
                head: text(pull, &["/head/sha"]).into(),
            })
        };
        Ok(forge.list("/pulls", &[("state", "open")])?.iter().filter_map(listed).collect())
    }

    /// Gitea's API does not tell who edited an issue's text, or when. Only its author and people with write access
    /// can, so any later change to the issue of an author without that access counts as an edit.
    fn labelling(
        &self,
        forge: &Connection<'_>,
        issue: u64,
        label: &str,
    ) -> Result<Option<Labelling>, Problem> {
        let events = forge.list(&format!("/issues/{issue}/timeline"), &[])?;
        // The event's body is 1 for a label that is added, and empty for one that is removed.
        let gives_label = |event: &Value| {
            event["type"] == "label"
                && event["body"] == "1"
                && text(event, &["/label/name"]).eq_ignore_ascii_case(label)
        };
        let Some(place) = events.iter().rposition(gives_label) else { return Ok(None) };
        let (event, issue) = (&events[place], forge.get(&format!("/issues/{issue}"), &[])?);
        let (by, at_ms) = (Account::of(&event["user"]), time(event, &["/created_at"]).unwrap_or_default());
        let is_renamed =
            events[place..].iter().any(|it| it["type"] == "change_title" && Account::of(&it["user"]) != by);
        let has_changed = time(&issue, &["/updated_at"]).is_none_or(|changed| changed > at_ms + LABELLING_MS);
        let is_edited = is_renamed || (has_changed && !forge.can_write(&Account::of(&issue["user"]))?);
        Ok(Some(Labelling { id: number(event, &["/id"]).unwrap_or_default(), by, at_ms, is_edited }))
    }

    fn comments(&self, forge: &Connection<'_>, under: Conversation) -> Result<Vec<Comment>, Problem> {
        let (Conversation::Issue(item) | Conversation::Pull(item)) = under;
        // Neither list of comments has pages.
        let general = forge.get(&format!("/issues/{item}/comments"), &[])?;
        let mut all: Vec<_> = items(&general, "").map(|comment| Comment::of("comment", comment)).collect();
        if under == Conversation::Issue(item) {
            return Ok(all);
        }
        let mut on_lines = Vec::new();
        for review in
            forge.list(&format!("/pulls/{item}/reviews"), &[])?.iter().filter(|it| it["state"] != "PENDING")
        {
            let is_settled = review["state"] == "APPROVED" || review["dismissed"] == true;
            all.push(Comment { is_settled, ..Comment::of("review", review) });
            if review["comments_count"] != 0 {
                let listed = forge.get(&format!("/pulls/{item}/reviews/{}/comments", review["id"]), &[])?;
                on_lines.extend(items(&listed, "").cloned());
            }
        }
        // A thread is the comments on one line as one commit left it, and its first comment says whether it is resolved.
        on_lines.sort_by_key(|comment| comment["id"].as_u64());
        let thread =
            |it: &Value| ["path", "position", "original_position", "commit_id"].map(|part| it[part].clone());
        for comment in &on_lines {
            let first = on_lines.iter().find(|other| thread(other) == thread(comment)).unwrap_or(comment);
            all.push(Comment {
                path: some_text(comment, &["/path"]),
                line: number(comment, &["/position", "/original_position"]),
                thread: Some(first["id"].to_string()),
                is_settled: first["resolver"].is_object(),
                ..Comment::of("line", comment)
            });
        }
        Ok(all)
    }

    fn failed_checks(&self, forge: &Connection<'_>, _: u64, head: &str) -> Result<Vec<FailedCheck>, Problem> {
        let statuses = forge.list_within(&format!("/commits/{head}/status"), &[], "/statuses")?;
        let mut failed: Vec<_> = statuses.iter().filter_map(FailedCheck::of_status).collect();
        if failed.iter().any(|check| check.url.as_ref().is_some_and(|url| url.contains("/actions/runs/"))) {
            // The list of all jobs begins with the oldest, so they are found by way of the head's runs.
            let runs = forge
                .get_if_allowed("/actions/runs", &[("head_sha", head), ("limit", "50")])?
                .unwrap_or_default();
            let mut jobs = Vec::new();
            for run in items(&runs, "/workflow_runs") {
                jobs.extend(forge.list_within(
                    &format!("/actions/runs/{}/jobs", run["id"]),
                    &[("status", "failure")],
                    "/jobs",
                )?);
            }
            // A status of Gitea Actions is called `WORKFLOW / JOB (EVENT)`.
            for check in &mut failed {
                let is_its = |job: &&Value| {
                    job["head_sha"] == head && check.name.contains(&format!("/ {} (", text(job, &["/name"])))
                };
                check.log = jobs.iter().find(is_its).map(|job| format!("/actions/jobs/{}/logs", job["id"]));
            }
        }
        Ok(failed)
    }

    /// Only a repository's administrator may ask about someone else's rights. Anyone may list who can be assigned,
    /// and in a personal repository those are the people with write access.
    fn can_write(&self, forge: &Connection<'_>, account: &Account) -> Result<bool, Problem> {
        if let Some(rights) =
            forge.get_if_allowed(&format!("/collaborators/{}/permission", segment(&account.name)), &[])?
        {
            return Ok(["owner", "admin", "write"].contains(&text(&rights, &["/permission"])));
        }
        let is_assignable =
            items(&forge.get("/assignees", &[])?, "").any(|user| Account::of(user) == *account);
        // Only a personal repository answers 405 about its teams. A team that can only read is assignable too.
        if is_assignable && forge.call(reqwest::Method::GET, "/teams", &[], None)?.status != 405 {
            return Err(Problem::new(
                ErrorCode::MissingRight,
                format!(
                    "the token may not ask whether {} has write access to {}",
                    account.name, forge.forge.project
                ),
                "in an organisation, Gitea tells only the repository's administrators; make the token's account one",
            ));
        }
        Ok(is_assignable)
    }

    fn missing_right(&self, forge: &Connection<'_>, pushes: bool) -> Result<Option<String>, Problem> {
        Ok(lacks_push(forge, &forge.get("", &[])?, pushes))
    }

    /// Gitea's API has no reply in a thread that is made in one step.
    fn comment_path(&self, under: Conversation, _: Option<&str>) -> String {
        Github.comment_path(under, None)
    }

    fn assign(
        &self,
        forge: &Connection<'_>,
        pull: u64,
        labels: &[String],
        reviewers: &[String],
    ) -> Result<(), Sent> {
        Github.assign(forge, pull, labels, reviewers)
    }
}
