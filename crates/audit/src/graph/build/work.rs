//! The nodes for the work in the sandbox: calls, edits, files and patches.

use provost_core::{Candidate, Child, Footprint, GitId, counted, file_name, name_some};

use super::{Builder, Derived, ISSUE, Instrumented, Kind, Place, Relation, labels};
use crate::graph::Basis::Inferred;

/// The most files of one patch that get a node.
const MAX_FILES: usize = 2000;

impl Builder<'_> {
    /// The call in the sandbox has ended. It is an edit if it left a new `tree`, or `may_have_edited` unseen.
    pub(super) fn called(&mut self, tree: Option<&GitId>, may_have_edited: bool) {
        let (call, proposer) = std::mem::take(&mut self.call);
        let is_edit = may_have_edited || tree.is_some_and(|tree| self.tips.tree.as_ref() != Some(tree));
        let place = self.trace.node(if is_edit { Kind::Edit } else { Kind::ToolCall }, call.label());
        match proposer {
            Some(_) => self.trace.link(place, Relation::ProposedBy, proposer, Instrumented),
            None => self.trace.link(
                place,
                Relation::Follows,
                self.tips.model_call.or(self.tips.unseen.last().copied()),
                Derived,
            ),
        }
        self.trace.link(place, Relation::ApprovedBy, self.approved, Instrumented);
        self.trace.link(place, Relation::RanOn, self.tips.edit.or(self.tips.revision), Derived);
        if is_edit {
            self.edits.insert(place, (call, self.tips.edit.replace(place)));
            (self.tips.tree, self.trace.nodes[place].tree) = (tree.cloned(), tree.cloned());
        }
        self.tips.unseen.push(place);
    }

    pub(super) fn recalled(&mut self, footprint: &Footprint) {
        let place = self.trace.nodes.len() - 1;
        let earlier: Vec<Place> =
            footprint.recalled.iter().filter_map(|digest| self.trace.holder_of(*digest, place)).collect();
        self.trace.link(place, Relation::Quotes, earlier, Instrumented);
        self.quote(place, &footprint.memories);
    }

    pub(super) fn quote(&mut self, place: Place, memories: &[String]) {
        let id = self.trace.id(place);
        memories.iter().for_each(|memory| self.trace.link_ids(&id, Relation::Quotes, memory, Instrumented));
    }

    pub(super) fn delegated(&mut self, children: &[Child], tree: Option<&GitId>) {
        self.call.0.subject = name_some(&children.iter().map(|child| child.run.as_str()).collect::<Vec<_>>());
        self.called(tree, false);
        let id = self.trace.id(self.trace.nodes.len() - 1);
        children.iter().for_each(|child| {
            self.trace.link_ids(&id, Relation::HeardFrom, child.run.as_str(), Instrumented)
        });
    }

    pub(super) fn snapshot(&mut self, candidate: &Candidate) {
        let files = labels::changed_files(self.journal, candidate.changes);
        let nodes: Vec<Place> = files.iter().take(MAX_FILES).map(|path| self.file(path)).collect();
        let patch = self.trace.node(
            Kind::Patch,
            format!("{} changed, making tree {:.12}", counted(files.len(), "file"), candidate.tree),
        );
        self.trace.link(patch, Relation::Contains, nodes, Instrumented);
        self.trace.link(patch, Relation::Contains, self.tips.edit, Derived);
        self.trace.link(patch, Relation::Follows, self.tips.model_call, Derived);
        self.trace.link(patch, Relation::BasedOn, self.tips.revision, Instrumented);
        self.trace.link(patch, Relation::Answers, ISSUE, Derived);
        (self.trace.nodes[patch].tree, self.patch) = (Some(candidate.tree.clone()), Some(patch));
    }

    /// A file tool names the file that it writes. Of a command it is known only that it changed some file.
    fn file(&mut self, path: &str) -> Place {
        let file = self.trace.aside(&format!("/file/{path}"), Kind::File, path);
        let edits = std::iter::successors(self.tips.edit, |place| self.edits[place].1)
            .map(|place| (place, &self.edits[&place].0));
        let (mut named, mut mentioned, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for (place, call) in edits {
            match &call.path {
                Some(own) if own == path || (own.starts_with('/') && own.ends_with(&format!("/{path}"))) => {
                    named.push(place)
                }
                Some(_) => {}
                None if call.subject.contains(file_name(path)) => mentioned.push(place),
                None => others.push(place),
            }
        }
        // Each edit leads to those before it, so the latest stands for all.
        let guessed = if named.is_empty() && mentioned.is_empty() {
            others.first().copied().into_iter().collect()
        } else {
            mentioned
        };
        self.trace.link(file, Relation::WrittenBy, named, Instrumented);
        self.trace.link(file, Relation::WrittenBy, guessed, Inferred);
        file
    }
}
