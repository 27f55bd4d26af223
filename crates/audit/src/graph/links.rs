//! Joins the graphs of several runs, by their children, their memories and their trees.

use std::collections::{HashMap, HashSet};

use provost_core::{JobKind, RunId};
use provost_journal::{Error, Journal, Note, RunListing};

use super::{Basis, Edge, Graph, Kind, Node, Relation, build::Builder, labels::gist};

impl Graph {
    /// The graph of `runs`, which come oldest first.
    pub fn of(journal: &Journal, runs: Vec<RunListing>) -> Result<Self, Error> {
        let mut graph = Self::default();
        for listing in runs {
            match Builder::build(journal, &listing) {
                Ok((trace, run)) => {
                    graph.nodes.extend(trace.nodes);
                    graph.edges.extend(trace.edges);
                    graph.runs.push(run);
                }
                Err(Error::Damaged { .. }) => graph.unreadable.push(listing.id),
                Err(other) => return Err(other),
            }
        }
        graph.link_children();
        graph.link_memories(journal)?;
        graph.places = graph.nodes.iter().enumerate().map(|(place, node)| (node.id.clone(), place)).collect();
        graph.link_trees();
        graph
            .edges
            .retain(|edge| graph.places.contains_key(&edge.from) && graph.places.contains_key(&edge.to));
        Ok(graph)
    }

    /// A parent's edge names its child by the run's id, and means the child's claim.
    fn link_children(&mut self) {
        let claims: HashMap<&str, &String> =
            self.runs.iter().map(|run| (run.listing.id.as_str(), &run.claim)).collect();
        for edge in self.edges.iter_mut().filter(|edge| edge.relation == Relation::HeardFrom) {
            claims.get(edge.to.as_str()).into_iter().for_each(|claim| edge.to.clone_from(claim));
        }
    }

    fn link_memories(&mut self, journal: &Journal) -> Result<(), Error> {
        let quoted: HashSet<String> = self
            .edges
            .iter()
            .filter(|edge| edge.relation == Relation::Quotes)
            .map(|edge| edge.to.clone())
            .collect();
        let calls = self.nodes.iter().filter(|node| node.kind == Kind::ToolCall);
        let calls: HashMap<&String, &String> =
            calls.flat_map(|node| node.records.iter().map(|record| (record, &node.id))).collect();
        let mut nodes = Vec::new();
        for memory in journal.memories().list(None)?.into_iter().rev() {
            let source = memory.source.as_ref().and_then(|step| calls.get(step));
            if source.is_none() && !quoted.contains(&memory.id) {
                continue;
            }
            let records: Vec<String> = memory.source.iter().cloned().collect();
            self.edges.extend(source.map(|call| Edge {
                from: memory.id.clone(),
                relation: Relation::ProposedBy,
                to: (*call).clone(),
                basis: Basis::Instrumented,
                records: records.clone(),
            }));
            let text =
                journal.json::<Note>(memory.note).map_or_else(|error| format!("[{error}]"), |note| note.text);
            let (label, artifacts) =
                (format!("{} ({})", gist(&text), memory.status.name()), vec![memory.note]);
            let (id, ts_ms) = (memory.id, memory.created_ms);
            nodes.push(Node {
                id,
                kind: Kind::Memory,
                label,
                run: None,
                records,
                artifacts,
                ts_ms,
                step: 0,
                tree: None,
            });
        }
        self.nodes.splice(0..0, nodes);
        Ok(())
    }

    /// A run that starts from the very tree that an earlier one made probably has that run's work in it.
    /// Only probably: someone may have made the same change without it.
    fn link_trees(&mut self) {
        let mut made: HashMap<_, Vec<&Node>> = HashMap::new();
        let mut edges = Vec::new();
        for run in self.runs.iter().filter(|run| run.listing.parent.is_none()) {
            let (id, repo): (&RunId, _) = (&run.listing.id, &run.listing.repo);
            let Some(base) = run.state.origin.as_ref().map(|origin| &origin.base.tree) else { continue };
            edges.extend(made.get(&(repo, base)).into_iter().flatten().map(|claim| Edge {
                from: format!("{id}-0/revision"),
                relation: Relation::BuildsOn,
                to: claim.id.clone(),
                basis: Basis::Inferred,
                records: [format!("{id}-0")].into_iter().chain(claim.records.last().cloned()).collect(),
            }));
            let is_made = run.state.kind() != JobKind::Judge;
            let own = run.state.accepted.as_ref().filter(|own| own.tree != *base && is_made);
            if let Some((own, claim)) = own.zip(self.node(&run.claim)) {
                made.entry((repo, &own.tree)).or_default().push(claim);
            }
        }
        self.edges.extend(edges);
    }
}
