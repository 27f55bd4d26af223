//! A provenance graph, indexed so that it can be shown a part at a time.

use std::collections::{HashMap, HashSet, VecDeque};

use provost::evidence::{
    graph::{Graph, name},
    instant,
};
use schemars::JsonSchema;
use serde::Serialize;

const MAX_EDGES: usize = 2000;

/// The latest of a node's records are the ones that say how it came out.
const MAX_RECORDS: usize = 12;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Part {
    /// Newest first.
    nodes: Vec<Node>,
    /// The edges, each of which leads from a node to what it relied on.
    edges: Vec<Edge>,
    /// How many nodes the whole graph has.
    total: usize,
}

#[derive(Serialize, JsonSchema)]
struct Node {
    id: String,
    kind: String,
    label: String,
    at: String,
    /// The node's records, each as `RUN-SEQ`.
    records: Vec<String>,
    /// How many of its edges are left out. Ask `from` it for those.
    more: usize,
}

#[derive(Serialize, JsonSchema)]
struct Edge {
    from: String,
    relation: String,
    to: String,
    /// `instrumented`, `derived` or `inferred`.
    basis: String,
    /// The records that show it.
    records: Vec<String>,
}

/// A graph in which each node's edges can be found at once.
pub(super) struct Walkable {
    pub(crate) graph: Graph,
    /// For each node, the index of each edge and of the node that it leads to.
    ways: Vec<Vec<(usize, usize)>>,
    pub(crate) places: HashMap<String, usize>,
}

impl From<Graph> for Walkable {
    fn from(graph: Graph) -> Self {
        let places: HashMap<_, _> =
            graph.nodes.iter().enumerate().map(|(place, node)| (node.id.clone(), place)).collect();
        let mut ways = vec![Vec::new(); graph.nodes.len()];
        for (place, edge) in graph.edges.iter().enumerate() {
            ways[places[&edge.from]].push((place, places[&edge.to]));
        }
        Self { graph, ways, places }
    }
}

impl Walkable {
    pub(crate) fn behind(&self, mut next: VecDeque<usize>, limit: usize) -> Part {
        let mut reached = HashSet::new();
        while let Some(here) = next.pop_front().filter(|_| reached.len() < limit) {
            if reached.insert(here) {
                next.extend(self.ways[here].iter().rev().map(|(_, there)| there));
            }
        }
        let mut places: Vec<usize> = reached.iter().copied().collect();
        places.sort_by_key(|place| std::cmp::Reverse((self.graph.nodes[*place].ts_ms, *place)));
        let (mut nodes, mut edges) = (Vec::new(), Vec::new());
        for place in places {
            let (node, before) = (&self.graph.nodes[place], edges.len());
            let inside = self.ways[place].iter().filter(|(_, there)| reached.contains(there));
            edges.extend(inside.take(MAX_EDGES - before).map(|(edge, _)| &self.graph.edges[*edge]).map(
                |edge| Edge {
                    from: edge.from.clone(),
                    relation: name(edge.relation),
                    to: edge.to.clone(),
                    basis: name(edge.basis),
                    records: edge.records.clone(),
                },
            ));
            nodes.push(Node {
                id: node.id.clone(),
                kind: name(node.kind),
                label: node.label.clone(),
                at: instant(node.ts_ms),
                records: node.records[node.records.len().saturating_sub(MAX_RECORDS)..].into(),
                more: self.ways[place].len() - (edges.len() - before),
            });
        }
        Part { nodes, edges, total: self.graph.nodes.len() }
    }
}
