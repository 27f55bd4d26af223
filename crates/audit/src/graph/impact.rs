//! What relied on something bad: the claims and effects that still stand, and the memories that it led to.

use std::collections::HashMap;

use provost_core::{JobKind, OpState, RunId, RunState, Status};
use serde::Serialize;

use super::{Basis, Graph, Kind, Node, Repair, Run, repair};

#[derive(Debug, Serialize)]
pub struct Finding {
    /// A claim's, an operation's or a memory's.
    pub id: String,
    pub kind: Kind,
    pub run: Option<RunId>,
    pub label: String,
    /// The nodes on a shortest way to it, from what is bad.
    pub path: Vec<String>,
    /// What has been done about it already.
    pub repaired: Option<String>,
    /// The first is the one that `--apply` takes by default.
    pub repairs: Vec<Repair>,
}

#[derive(Debug, Default, Serialize)]
pub struct Impact {
    /// Every run in which some step relied on it, whether or not anything of that run stands.
    pub runs: Vec<RunId>,
    pub findings: Vec<Finding>,
    /// The findings that only an inferred edge leads to. No repair is applied to them.
    pub possible: Vec<Finding>,
    pub runs_examined: usize,
    pub unreadable: Vec<RunId>,
}

type Reached<'a> = HashMap<&'a str, Option<&'a str>>;

impl Graph {
    pub fn impact(&self, is_bad: impl Fn(&Node) -> bool) -> Impact {
        let (bad, forwards) =
            (self.nodes.iter().filter(|node| is_bad(node)), self.ways(|edge| (&edge.to, &edge.from)));
        let bad: Vec<&str> = bad.map(|node| node.id.as_str()).collect();
        let (sure, possible) =
            (forwards.reach(bad.clone(), Basis::Derived), forwards.reach(bad.clone(), Basis::Inferred));
        let mut runs: Vec<RunId> = self
            .nodes
            .iter()
            .filter(|node| sure.contains_key(&*node.id))
            .filter_map(|node| node.run.clone())
            .collect();
        runs.dedup();
        let mut impact = Impact {
            runs,
            runs_examined: self.runs.len(),
            unreadable: self.unreadable.clone(),
            ..Impact::default()
        };
        let mut add = |node: &Node, propose: &dyn Fn() -> (Option<String>, Vec<Repair>)| {
            let (list, reached, (repaired, repairs)) = match &*node.id {
                id if sure.contains_key(id) => (&mut impact.findings, &sure, propose()),
                id if possible.contains_key(id) => {
                    (&mut impact.possible, &possible, (None, vec![repair::for_guess(node)]))
                }
                _ => return,
            };
            let mut path: Vec<String> =
                std::iter::successors(Some(&*node.id), |here| reached[here]).map(str::to_owned).collect();
            path.reverse();
            let (id, kind, run, label) = (node.id.clone(), node.kind, node.run.clone(), node.label.clone());
            list.push(Finding { id, kind, run, label, path, repaired, repairs });
        };
        let backwards = self.backwards();
        for run in &self.runs {
            let claim = self
                .node(&run.claim)
                .filter(|_| !matches!(run.state.status, Status::Failed | Status::Cancelled));
            claim.into_iter().for_each(|claim| {
                let propose = || {
                    let first_step =
                        self.first_step(run, &backwards.reach([&*claim.id], Basis::Derived), &sure);
                    (self.verified_again(run), repair::for_claim(run, first_step))
                };
                add(claim, &propose)
            });
            let counts = |entry: &&provost_core::Entry| {
                entry.effect.undoes.is_none() && !matches!(entry.state, OpState::Rejected | OpState::Failed)
            };
            for entry in run.state.ledger.entries().iter().rev().filter(counts) {
                let effect = self.node(&entry.id.in_run(&run.listing.id));
                effect.into_iter().for_each(|effect| add(effect, &|| repair::for_effect(run, entry)));
            }
        }
        let memories =
            self.nodes.iter().filter(|node| node.kind == Kind::Memory && !bad.contains(&&*node.id));
        memories.for_each(|memory| add(memory, &|| (None, vec![repair::for_memory(memory)])));
        impact
    }

    /// The earliest step of `run` that both relied on what is bad and is `behind` its claim.
    fn first_step(&self, run: &Run, behind: &Reached<'_>, relied: &Reached<'_>) -> u64 {
        let nodes = behind.keys().filter(|id| relied.contains_key(*id)).filter_map(|id| self.node(id));
        nodes
            .filter(|node| node.run.as_ref() == Some(&run.listing.id))
            .map(|node| node.step)
            .min()
            .unwrap_or(0)
    }

    /// What the latest later run that only judged the same patch, by the same checks, found.
    fn verified_again(&self, run: &Run) -> Option<String> {
        let (tree, base) = (&run.state.accepted.as_ref()?.tree, &run.state.base);
        let later = self.runs.iter().rev().take_while(|other| other.listing.id != run.listing.id);
        let is_same_question =
            |state: &RunState| state.base == *base && state.terms.criteria == run.state.terms.criteria;
        let mut same =
            later.filter(|other| other.state.kind() == JobKind::Judge && is_same_question(&other.state));
        let other = same
            .find(|other| other.state.candidate.as_ref().is_some_and(|candidate| candidate.tree == *tree))?;
        let how = if other.state.accepted.is_some() { "accepted" } else { "NOT accepted" };
        Some(format!("verified again by run {}, and {how}", other.listing.id))
    }
}
