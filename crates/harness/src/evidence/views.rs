//! The views over the journal: why, impact, search and replay. None of them writes to it.

use std::path::Path;

use provost_audit::{
    content::family,
    graph::{Graph, Impact, Kind, Node},
    search::{Found, Query, search},
};
use provost_core::{Digest, Problem, RunId, Status};
use provost_journal::{Checkpoint, MemoryStatus};
use provost_workspace::Checkout;
use serde::Serialize;

use crate::home::Provost;

/// The fewest digits by which an artifact can be named.
const MIN_PREFIX_DIGITS: usize = 8;

/// What `why` starts from.
pub enum Subject<'a> {
    /// The claim, and the run's effects.
    Run,
    File(&'a str),
    /// An operation's id, or a record's.
    Step(&'a str),
}

#[derive(Debug, Serialize)]
pub struct Replay {
    pub run: RunId,
    pub events: u64,
    pub status: Status,
    pub checkpoint: Checkpoint,
    /// How many events the checkpoint covers.
    pub checkpoint_at: Option<u64>,
}

impl Provost {
    /// The graph of the run that an operator started, and all its descendants.
    pub fn graph(&self, run: &RunId) -> Result<Graph, Problem> {
        let (runs, mut listings) = (family(&self.journal, &self.root_of(run)?)?, self.journal.all_runs()?);
        listings.retain(|listing| runs.contains(&listing.id));
        let graph = Graph::of(&self.journal, listings)?;
        // Its own error says where a record is damaged.
        graph.unreadable.iter().try_for_each(|run| self.visit_events(run, |_| {}))?;
        Ok(graph)
    }

    /// The ids of the nodes that `subject` names, and all that they relied on.
    pub fn why(&self, run: &RunId, subject: &Subject<'_>) -> Result<(Vec<String>, Graph), Problem> {
        let graph = self.graph(run)?;
        let mut own = graph.nodes.iter().filter(|node| node.run.as_ref() == Some(run));
        let missing = |message: String, command| {
            Problem::new("not_in_graph", message, format!("see `provost {command} {run}`"))
        };
        let starts: Vec<String> = match subject {
            Subject::Run => {
                let effects = own.filter(|node| node.kind == Kind::Effect).map(|node| node.id.as_str());
                graph.claim_of(run).into_iter().chain(effects).map(str::to_owned).collect()
            }
            Subject::File(path) => {
                let file =
                    own.rfind(|node| node.kind == Kind::File && node.label == path.trim_start_matches("./"));
                vec![
                    file.ok_or_else(|| missing(format!("no patch of run {run} changes `{path}`"), "diff"))?
                        .id
                        .clone(),
                ]
            }
            Subject::Step(step) => {
                let id = format!("{run}-{step}");
                let node = own.find(|node| is_step(node, &id));
                vec![
                    node.ok_or_else(|| missing(format!("run {run} has no operation or record {id}"), "log"))?
                        .id
                        .clone(),
                ]
            }
        };
        let behind = graph.behind(&starts);
        Ok((starts, behind))
    }

    /// What relied on `bad`, which is a memory, an artifact or a record, over all runs. Without one, it is
    /// every memory that has been retracted. Returns their full names too.
    pub fn impact(&self, bad: Option<&str>) -> Result<(Vec<String>, Impact), Problem> {
        let graph = Graph::of(&self.journal, self.journal.all_runs()?)?;
        let names = match bad.map(|bad| (bad, bad.split_once('-'))) {
            None => {
                let retracted = self
                    .journal
                    .memories(None)?
                    .into_iter()
                    .filter(|memory| memory.status == MemoryStatus::Retracted);
                retracted.map(|memory| memory.id).collect()
            }
            Some((_, Some((run, step)))) => {
                let id = format!("{}-{step}", self.find(Some(run), Path::new("/"))?);
                if !graph.nodes.iter().any(|node| is_step(node, &id)) {
                    return Err(Problem::new(
                        "not_in_graph",
                        format!("there is no operation or record {id}"),
                        format!("see `provost log {run}`"),
                    ));
                }
                vec![id]
            }
            Some((memory, None)) if memory.starts_with('m') => vec![self.memory(memory)?.id],
            Some((other, None)) if !other.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                let hint =
                    "`provost memory list` shows memories, and `provost search WORDS` records and artifacts";
                return Err(Problem::new(
                    "bad_usage",
                    format!("`{other}` names no memory, artifact or record"),
                    hint,
                ));
            }
            Some((prefix, None)) => {
                vec![
                    one_digest(prefix, graph.nodes.iter().flat_map(|node| node.artifacts.iter().copied()))?
                        .to_string(),
                ]
            }
        };
        let digests: Vec<Digest> = names.iter().filter_map(|name| name.parse().ok()).collect();
        let is_bad = |node: &Node| {
            names.iter().any(|name| is_step(node, name))
                || digests.iter().any(|digest| node.artifacts.contains(digest))
        };
        let impact = graph.impact(is_bad);
        Ok((names, impact))
    }

    /// In the runs of the repository around `cwd`, or in all if there is none or `all` is set.
    pub fn search(&self, terms: &[String], cwd: &Path, all: bool, limit: u32) -> Result<Found, Problem> {
        let checkout = if all { None } else { Checkout::discover(cwd, &self.host).ok() };
        search(
            &self.journal,
            &self.state.join("index"),
            &Query { terms, repo: checkout.as_ref().map(Checkout::root), limit },
        )
    }

    /// Of the run, and then of each descendant.
    pub fn replay(&self, run: &RunId) -> Result<Vec<Replay>, Problem> {
        let (mut runs, mut replays) = (vec![run.clone()], Vec::new());
        while let Some(run) = runs.pop() {
            let provost_journal::Replayed { task, checkpoint, checkpoint_at } = self.journal.rebuild(&run)?;
            for child in task.children.iter().rev() {
                runs.extend(
                    Some(child.run.clone())
                        .filter(|_| self.journal.end_of(&child.run).is_ok_and(|(count, _)| count > 0)),
                );
            }
            replays.push(Replay { run, events: task.seq, status: task.status, checkpoint, checkpoint_at });
        }
        Ok(replays)
    }

    pub fn otlp(&self, run: &RunId) -> Result<serde_json::Value, Problem> {
        Ok(provost_audit::export::otlp(&self.journal, &family(&self.journal, run)?)?)
    }
}

fn is_step(node: &Node, id: &str) -> bool {
    node.id == id
        || (!matches!(node.kind, Kind::File | Kind::Memory) && node.records.iter().any(|record| record == id))
}

/// The one of `known` that starts with `prefix`.
pub(super) fn one_digest(prefix: &str, known: impl Iterator<Item = Digest>) -> Result<Digest, Problem> {
    let (hint, prefix) = ("`provost search WORDS` shows the digests of what it finds", prefix.to_lowercase());
    if prefix.len() < MIN_PREFIX_DIGITS || !prefix.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(Problem::new(
            "bad_usage",
            format!("`{prefix}` is not {MIN_PREFIX_DIGITS} or more digits of an artifact's digest"),
            hint,
        ));
    }
    let mut found = known.filter(|digest| digest.to_string().starts_with(&prefix));
    match found.next() {
        None => {
            Err(Problem::new("no_artifact", format!("no artifact's digest starts with `{prefix}`"), hint))
        }
        Some(first) if found.all(|other| other == first) => Ok(first),
        Some(_) => Err(Problem::new(
            "no_artifact",
            format!("several artifacts' digests start with `{prefix}`"),
            "give more of it",
        )),
    }
}
