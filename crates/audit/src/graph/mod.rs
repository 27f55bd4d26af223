//! The provenance graph, which is a view of the journal. An edge leads from a thing to what it relied on.
//! It shows what was at hand, and never that one thing caused another.
//!
//! These shapes are what `--json` prints: members may be added, and never renamed or removed.

mod build;
mod impact;
mod labels;
mod links;
mod repair;
mod trace;

use std::collections::{HashMap, VecDeque};

pub use impact::{Finding, Impact};
use provost_core::{Digest, GitId, RunId, RunState};
use provost_journal::RunListing;
pub use repair::{Remedy, Repair};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Issue,
    Revision,
    Memory,
    /// The worker's first message.
    Briefing,
    ModelCall,
    /// A call that changed no file.
    ToolCall,
    Edit,
    File,
    Patch,
    TestRun,
    Approval,
    Effect,
    Claim,
}

/// How an edge is known, from the surest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// A record names it.
    Instrumented,
    /// The edge follows by a rule from the order of the records.
    Derived,
    /// The edge is a guess from a likeness.
    Inferred,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Relation {
    Answers,
    ApprovedBy,
    BasedOn,
    BuildsOn,
    Contains,
    Continues,
    Covers,
    Follows,
    HeardFrom,
    ProposedBy,
    Publishes,
    Quotes,
    RanOn,
    RestsOn,
    Tested,
    Undoes,
    WasShown,
    WrittenBy,
}

/// The name that a kind, basis or relation has in JSON.
pub fn name(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}

/// The same, with spaces between its words.
pub fn words(value: impl Serialize) -> String {
    name(value).replace('_', " ")
}

#[derive(Clone, Debug, Serialize)]
pub struct Node {
    pub id: String,
    pub kind: Kind,
    pub label: String,
    pub run: Option<RunId>,
    /// The steps that it is made from.
    pub records: Vec<String>,
    pub artifacts: Vec<Digest>,
    pub ts_ms: i64,
    /// How many model calls its run had made, which is the number that `rewind` takes.
    #[serde(skip)]
    step: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tree: Option<GitId>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Edge {
    pub from: String,
    pub relation: Relation,
    pub to: String,
    pub basis: Basis,
    /// The steps that show it.
    pub records: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    /// Runs whose record is damaged, which are left out.
    pub unreadable: Vec<RunId>,
    #[serde(skip)]
    runs: Vec<Run>,
    /// Each node's place, by its id.
    #[serde(skip)]
    places: HashMap<String, usize>,
}

#[derive(Debug)]
struct Run {
    listing: RunListing,
    state: RunState,
    /// The id of the node that says where it stands.
    claim: String,
    is_collected: bool,
}

/// The edges at each node, in one direction.
struct Ways<'a>(HashMap<&'a str, Vec<(&'a str, Basis)>>);

impl<'a> Ways<'a> {
    /// All that is reached from `starts` over edges no less sure than `weakest`, each with the node before
    /// it on a shortest way.
    fn reach(
        &self,
        starts: impl IntoIterator<Item = &'a str>,
        weakest: Basis,
    ) -> HashMap<&'a str, Option<&'a str>> {
        let mut next: VecDeque<&str> = starts.into_iter().collect();
        let mut reached: HashMap<_, _> = next.iter().map(|start| (*start, None)).collect();
        while let Some(here) = next.pop_front() {
            for (there, _) in self.0.get(here).into_iter().flatten().filter(|(_, basis)| *basis <= weakest) {
                reached.entry(*there).or_insert_with(|| {
                    next.push_back(there);
                    Some(here)
                });
            }
        }
        reached
    }
}

impl Graph {
    pub fn node(&self, id: &str) -> Option<&Node> {
        self.places.get(id).map(|place| &self.nodes[*place])
    }

    /// The id of the node that says where `run` stands.
    pub fn claim_of(&self, run: &RunId) -> Option<&str> {
        self.runs.iter().find(|known| known.listing.id == *run).map(|known| known.claim.as_str())
    }

    fn ways<'a>(&'a self, ends: impl Fn(&'a Edge) -> (&'a str, &'a str)) -> Ways<'a> {
        let mut ways: HashMap<_, Vec<_>> = HashMap::new();
        for edge in &self.edges {
            let (here, there) = ends(edge);
            ways.entry(here).or_default().push((there, edge.basis));
        }
        Ways(ways)
    }

    fn backwards(&self) -> Ways<'_> {
        self.ways(|edge| (&edge.from, &edge.to))
    }

    /// The part that `starts` relied on, newest first.
    pub fn behind(&self, starts: &[String]) -> Self {
        let reached = self.backwards().reach(starts.iter().map(String::as_str), Basis::Inferred);
        let mut nodes: Vec<Node> =
            self.nodes.iter().rev().filter(|node| reached.contains_key(&*node.id)).cloned().collect();
        nodes.sort_by_key(|node| std::cmp::Reverse(node.ts_ms));
        let edges = self.edges.iter().filter(|edge| reached.contains_key(&*edge.from)).cloned().collect();
        let places = nodes.iter().enumerate().map(|(place, node)| (node.id.clone(), place)).collect();
        Self { nodes, edges, unreadable: self.unreadable.clone(), runs: Vec::new(), places }
    }
}
