//! The views over the journal: why, impact, search and replay. None of them writes to it.

use std::path::Path;

use provost_audit::{
    content::family,
    graph::{Graph, Impact, Kind, Node},
    search::{Found, Query, search},
};
use provost_core::{Digest, ErrorCode, Problem, RunId, Status};
use provost_home::{
    events::visit_events,
    family::root_of,
    home::Home,
    lookup::{find, one_digest},
    memory::find_memory,
};
use provost_journal::{Checkpoint, MemoryStatus, rebuild};
use provost_workspace::Checkout;
use serde::Serialize;

/// What `why` starts from.
pub enum WhySubject<'a> {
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

/// The graph of the run that an operator started, and all its descendants.
pub fn graph_of(home: &Home, run: &RunId) -> Result<Graph, Problem> {
    let (runs, mut listings) =
        (family(&home.journal, &root_of(home, run)?)?, home.journal.index().all_runs()?);
    listings.retain(|listing| runs.contains(&listing.id));
    let graph = Graph::of(&home.journal, listings)?;
    // Its own error says where a record is damaged.
    graph.unreadable.iter().try_for_each(|run| visit_events(home, run, |_| {}))?;
    Ok(graph)
}

/// The ids of the nodes that `subject` names, and all that they relied on.
pub fn why(home: &Home, run: &RunId, subject: &WhySubject<'_>) -> Result<(Vec<String>, Graph), Problem> {
    let graph = graph_of(home, run)?;
    let mut own = graph.nodes.iter().filter(|node| node.run.as_ref() == Some(run));
    let missing = |message: String, command| {
        Problem::new(ErrorCode::NotInGraph, message, format!("see `provost {command} {run}`"))
    };
    let starts: Vec<String> = match subject {
        WhySubject::Run => {
            let effects = own.filter(|node| node.kind == Kind::Effect).map(|node| node.id.as_str());
            graph.claim_of(run).into_iter().chain(effects).map(str::to_owned).collect()
        }
        WhySubject::File(path) => {
            let file =
                own.rfind(|node| node.kind == Kind::File && node.label == path.trim_start_matches("./"));
            vec![
                file.ok_or_else(|| missing(format!("no patch of run {run} changes `{path}`"), "diff"))?
                    .id
                    .clone(),
            ]
        }
        WhySubject::Step(step) => {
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
pub fn impact_of(home: &Home, bad: Option<&str>) -> Result<(Vec<String>, Impact), Problem> {
    let graph = Graph::of(&home.journal, home.journal.index().all_runs()?)?;
    let names = match bad.map(|bad| (bad, bad.split_once('-'))) {
        None => {
            let memories = home.journal.memories().list(None)?;
            let retracted = memories.into_iter().filter(|memory| memory.status == MemoryStatus::Retracted);
            retracted.map(|memory| memory.id).collect()
        }
        Some((_, Some((run, step)))) => {
            let id = format!("{}-{step}", find(home, Some(run), Path::new("/"))?);
            if !graph.nodes.iter().any(|node| is_step(node, &id)) {
                return Err(Problem::new(
                    ErrorCode::NotInGraph,
                    format!("there is no operation or record {id}"),
                    format!("see `provost log {run}`"),
                ));
            }
            vec![id]
        }
        Some((memory, None)) if memory.starts_with('m') => vec![find_memory(home, memory)?.id],
        Some((other, None)) if !other.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            let hint =
                "`provost memory list` shows memories, and `provost search WORDS` records and artifacts";
            return Err(Problem::new(
                ErrorCode::BadUsage,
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
pub fn search_runs(
    home: &Home,
    terms: &[String],
    cwd: &Path,
    all: bool,
    limit: u32,
) -> Result<Found, Problem> {
    let checkout = if all { None } else { Checkout::discover(cwd, &home.host).ok() };
    search(
        &home.journal,
        &home.state.join("index"),
        &Query { terms, repo: checkout.as_ref().map(Checkout::root), limit },
    )
}

/// Replays the run, and then each descendant.
pub fn replay_family(home: &Home, run: &RunId) -> Result<Vec<Replay>, Problem> {
    let (mut runs, mut replays) = (vec![run.clone()], Vec::new());
    while let Some(run) = runs.pop() {
        let provost_journal::Replayed { state, checkpoint, checkpoint_at } = rebuild(&home.journal, &run)?;
        for child in state.children.iter().rev() {
            runs.extend(
                Some(child.run.clone())
                    .filter(|_| home.journal.end_of(&child.run).is_ok_and(|(count, _)| count > 0)),
            );
        }
        replays.push(Replay { run, events: state.seq, status: state.status, checkpoint, checkpoint_at });
    }
    Ok(replays)
}

pub fn otlp(home: &Home, run: &RunId) -> Result<serde_json::Value, Problem> {
    Ok(provost_audit::export::otlp(&home.journal, &family(&home.journal, run)?)?)
}

fn is_step(node: &Node, id: &str) -> bool {
    node.id == id
        || (!matches!(node.kind, Kind::File | Kind::Memory) && node.records.iter().any(|record| record == id))
}

/// The number of events that the run's graph is made from, and a digest that changes when the graph does.
pub fn graph_stamp(home: &Home, run: &RunId) -> Result<(u64, Digest), Problem> {
    let mut events = 0;
    for run in family(&home.journal, &root_of(home, run)?)? {
        events += home.journal.end_of(&run)?.0;
    }
    let notes: String = home.journal.memories().list(None)?.iter().map(|note| note.status.name()).collect();
    Ok((events, Digest::of(format!("{events} {} {notes}", home.journal.removals().mark()?))))
}
