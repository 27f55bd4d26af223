//! One run's nodes and edges, as they are gathered. Each record goes to the next node that is made.

use provost_core::{Digest, RunId};
use provost_journal::step_id;

use super::{Basis, Edge, Kind, Node, Relation};

/// A node's place among its run's.
pub(super) type Place = usize;

pub(super) struct Trace {
    pub(super) run: RunId,
    pub(super) nodes: Vec<Node>,
    pub(super) edges: Vec<Edge>,
    /// The id and the time of the record that is being read.
    pub(super) record: String,
    ts_ms: i64,
    /// How many model calls have been begun.
    pub(super) step: u64,
    records: Vec<String>,
    artifacts: Vec<Digest>,
}

impl Trace {
    pub(super) fn new(run: RunId) -> Self {
        let (nodes, edges, record, ts_ms, step, records, artifacts) = Default::default();
        Self { run, nodes, edges, record, ts_ms, step, records, artifacts }
    }

    pub(super) fn read(&mut self, seq: u64, ts_ms: i64, artifacts: impl Iterator<Item = Digest>) {
        (self.record, self.ts_ms) = (step_id(&self.run, seq), ts_ms);
        self.records.push(self.record.clone());
        self.artifacts.extend(artifacts);
    }

    /// A node named after this record, with all the records since the last one.
    pub(super) fn node(&mut self, kind: Kind, label: impl Into<String>) -> Place {
        let place = self.aside("", kind, label);
        self.nodes[place].records.clear();
        self.extend(place);
        place
    }

    /// A further node of this record.
    pub(super) fn aside(&mut self, suffix: &str, kind: Kind, label: impl Into<String>) -> Place {
        let (id, run, records) =
            (format!("{}{suffix}", self.record), Some(self.run.clone()), vec![self.record.clone()]);
        let (label, ts_ms, step) = (label.into(), self.ts_ms, self.step);
        self.nodes.push(Node {
            id,
            kind,
            label,
            run,
            records,
            artifacts: Vec::new(),
            ts_ms,
            step,
            tree: None,
        });
        self.nodes.len() - 1
    }

    /// Gives the records since the last node to one that exists.
    pub(super) fn extend(&mut self, place: Place) {
        let node = &mut self.nodes[place];
        node.records.append(&mut self.records);
        node.artifacts.append(&mut self.artifacts);
        node.artifacts.sort_unstable();
        node.artifacts.dedup();
    }

    /// The latest node with `digest` among its artifacts, of those before `before`.
    pub(super) fn holder_of(&self, digest: Digest, before: Place) -> Option<Place> {
        self.nodes[..before].iter().rposition(|node| node.artifacts.binary_search(&digest).is_ok())
    }

    pub(super) fn link(
        &mut self,
        from: Place,
        relation: Relation,
        to: impl IntoIterator<Item = Place>,
        basis: Basis,
    ) {
        for to in to {
            let mut records = vec![self.record.clone()];
            records.extend(self.nodes[to].records.last().filter(|theirs| **theirs != self.record).cloned());
            let (from, to) = (self.nodes[from].id.clone(), self.nodes[to].id.clone());
            self.edges.push(Edge { from, relation, to, basis, records });
        }
    }

    /// An edge with an end outside this run.
    pub(super) fn link_ids(&mut self, from: &str, relation: Relation, to: &str, basis: Basis) {
        self.edges.push(Edge {
            from: from.into(),
            relation,
            to: to.into(),
            basis,
            records: vec![self.record.clone()],
        });
    }

    pub(super) fn id(&self, place: Place) -> String {
        self.nodes[place].id.clone()
    }
}
