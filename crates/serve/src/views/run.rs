//! One run's report and its patch.

use provost::{
    Report,
    record::{OpState, Problem, RunId, RunState},
    views::{SetUp, wording},
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Serialize;

use super::cut;
use crate::{
    index::{Need, Summary},
    lock,
    reply::{Body, Reply, not_found},
    request::Call,
};

const MAX_PATCH_BYTES: usize = 2 << 20;

/// What `provost status --json` prints, and more.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Run {
    #[serde(flatten)]
    #[schemars(schema_with = "report")]
    report: Report,
    title: String,
    created: String,
    /// The report is no older than this many events.
    events: u64,
    active: bool,
    needs: Option<Need>,
    /// True while a person is asked about work that adds to an open pull request.
    adds_commit: bool,
    /// In a sentence, whose tests speak for the patch.
    proof: Option<String>,
    /// In sentences, how its attempts compared, if it had several.
    compared: Vec<String>,
    /// The operations that `undo` would take.
    undoable: Vec<String>,
    /// The confirmed operations for which there is only a person's word.
    vouched: Vec<String>,
    /// Why the caller cannot approve its requests although they are an approver.
    cannot_approve: Option<String>,
    /// True if a worker could read a message.
    takes_messages: bool,
    /// The environment's `image`, `setup`, `installs`, `build`, `services` and `lock_files`.
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    set_up: SetUp,
    /// What is being installed now, if this server carries the run.
    setting_up: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Diff {
    patch: String,
    /// The size of all of it.
    bytes: usize,
    /// True if only the start of the patch is here. `changes` and `provost diff` have all of it.
    cut: bool,
}

pub(crate) fn status(call: &Call<'_>) -> Result<Reply, Problem> {
    let (provost, listing) = (call.provost, call.run()?);
    let (Summary { title, created, events, active, needs, .. }, state) = Summary::of(provost, &listing)?;
    let (run, state) = (provost.get(&listing.id), state?);
    let report = run.report()?;
    let (mut undoable, mut vouched) = (can_undo(&listing.id, &state), on_a_persons_word(&listing.id, &state));
    for child in &report.children {
        let state = provost.get(&child.run).state()?;
        undoable.extend(can_undo(&child.run, &state));
        vouched.extend(on_a_persons_word(&child.run, &state));
    }
    let refusal = (!report.approvals.is_empty()).then(|| run.check_approver(&call.person.on_record()).err());
    let setting_up = lock(&call.shared.activity.setting_up).get(&listing.id).cloned();
    Reply::json(&Run {
        proof: report.verdict.as_ref().and_then(wording::proof),
        compared: report.comparison.iter().flat_map(|comparison| comparison.lines()).collect(),
        cannot_approve: refusal.flatten().map(|problem| problem.message),
        adds_commit: state.open_request().is_some() && state.has_pull_request(),
        takes_messages: run.can_hear(&state)?,
        set_up: run.set_up(report.verdict.as_ref())?,
        setting_up,
        report,
        title,
        created,
        events,
        active,
        needs,
        undoable,
        vouched,
    })
}

/// An operation that a service or a look-up has confirmed has an account of that.
fn on_a_persons_word(run: &RunId, state: &RunState) -> Vec<String> {
    let entries = state.ledger.entries().iter();
    let vouched = entries.filter(|entry| entry.state == OpState::Confirmed && entry.account.is_none());
    vouched.map(|entry| entry.id.in_run(run)).collect()
}

fn can_undo(run: &RunId, state: &RunState) -> Vec<String> {
    let entries =
        state.ledger.entries().iter().filter(|_| state.errand.is_none() && !state.status.in_progress());
    entries.filter(|entry| state.ledger.undo(entry.id).is_ok()).map(|entry| entry.id.in_run(run)).collect()
}

pub(crate) fn diff(call: &Call<'_>) -> Result<Reply, Problem> {
    let whole = call.provost.get(&call.run()?.id).masked_diff()?;
    let (patch, cut) = cut(String::from_utf8_lossy(&whole).into_owned(), MAX_PATCH_BYTES);
    Reply::json(&Diff { patch, bytes: whole.len(), cut })
}

pub(crate) fn screenshot(call: &Call<'_>) -> Result<Reply, Problem> {
    let (run, digest) = (call.run()?.id, call.path[1].parse().map_err(|_| not_found("screenshot"))?);
    let image = call.provost.get(&run).screenshot(digest)?.ok_or_else(|| not_found("screenshot"))?;
    Ok(Reply::new("image/png", Body::Whole(image.into())))
}

/// The members that a script is likeliest to need. `docs/runs.md` lists them all.
fn report(_: &mut SchemaGenerator) -> Schema {
    let (text, count) = (json_schema!({"type": "string"}), json_schema!({"type": "integer"}));
    let (texts, maybe) =
        (json_schema!({"type": "array", "items": text}), json_schema!({"type": ["string", "null"]}));
    json_schema!({
        "type": "object",
        "required": ["run", "status", "reason", "verdict", "usage", "operations", "approvals", "not_done"],
        "properties": {
            "run": text, "status": text, "reason": text, "code": text, "hint": text, "repo": text,
            "goal": maybe, "base": maybe, "summary": maybe, "question": text, "parent": maybe,
            "changed": texts, "not_done": texts, "next": texts,
            "verdict": {"type": ["object", "null"], "properties": {
                "outcome": text, "evidence": text, "tree": text, "passed": count, "failed": count, "skipped": count,
                "fail_to_pass": texts, "regressions": texts, "not_checked": texts,
                "reasons": {"type": "array", "items": {"type": "object", "properties": {"code": text, "message": text}}},
            }},
            "usage": {"type": "object", "properties": {
                "usd": {"type": "number"}, "tokens": count, "model_calls": count, "tool_calls": count,
            }},
            "operations": {"type": "array", "items": {"type": "object", "properties": {
                "id": text, "kind": text, "state": text, "destination": text, "resource": maybe,
            }}},
            "approvals": {"type": "array", "items": {"type": "object", "properties": {
                "request": text, "expires": text, "action": text,
            }}},
        },
    })
}
