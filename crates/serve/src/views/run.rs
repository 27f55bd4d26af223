//! One run's report and its patch.

use provost::frontend::{Report, wording};
use provost_core::{Problem, RunId, Task};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Serialize;

use super::cut;
use crate::{
    index::{Need, Summary},
    reply::{Body, Reply},
    request::{Call, not_found},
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
    /// In a sentence, whose tests speak for the patch.
    proof: Option<String>,
    /// The operations that `undo` would take.
    undoable: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Diff {
    patch: String,
    /// The size of all of it.
    bytes: usize,
    /// Only its start is here. `provost diff` has it all.
    cut: bool,
}

pub(crate) fn status(call: &Call<'_>) -> Result<Reply, Problem> {
    let (provost, listing) = (call.provost, call.run()?);
    let (Summary { title, created, events, active, needs, .. }, task) = Summary::of(provost, &listing)?;
    let report = provost.report(&listing.id)?;
    let mut undoable = can_undo(&listing.id, &task?);
    for child in &report.children {
        undoable.extend(can_undo(&child.run, &provost.task(&child.run)?));
    }
    let proof = report.verdict.as_ref().and_then(wording::proof);
    Reply::json(&Run { report, title, created, events, active, needs, proof, undoable })
}

fn can_undo(run: &RunId, task: &Task) -> Vec<String> {
    let entries =
        task.ledger.entries().iter().filter(|_| task.errand.is_none() && !task.status.in_progress());
    entries.filter(|entry| task.ledger.undo(entry.id).is_ok()).map(|entry| entry.id.in_run(run)).collect()
}

pub(crate) fn diff(call: &Call<'_>) -> Result<Reply, Problem> {
    let whole = call.provost.shown_patch(&call.run()?.id)?;
    let (patch, cut) = cut(String::from_utf8_lossy(&whole).into_owned(), MAX_PATCH_BYTES);
    Reply::json(&Diff { patch, bytes: whole.len(), cut })
}

pub(crate) fn screenshot(call: &Call<'_>) -> Result<Reply, Problem> {
    let (run, digest) = (call.run()?.id, call.path[1].parse().map_err(|_| not_found("screenshot"))?);
    let image = call.provost.screenshot(&run, digest)?.ok_or_else(|| not_found("screenshot"))?;
    Ok(Reply::new("image/png", Body::Whole(image.into())))
}

/// The members that a script is likeliest to need. `docs/commands.md` lists them all.
fn report(_: &mut SchemaGenerator) -> Schema {
    let (text, count) = (json_schema!({"type": "string"}), json_schema!({"type": "integer"}));
    let (texts, maybe) =
        (json_schema!({"type": "array", "items": text}), json_schema!({"type": ["string", "null"]}));
    json_schema!({
        "type": "object",
        "required": ["run", "status", "reason", "verdict", "usage", "operations", "approvals", "not_done"],
        "properties": {
            "run": text, "status": text, "reason": text, "code": text, "hint": text, "repo": text,
            "goal": maybe, "base": maybe, "summary": maybe, "parent": maybe,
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
