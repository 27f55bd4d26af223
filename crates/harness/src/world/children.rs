//! A parent's side of delegation: checking a brief, running its children side by side, and merging their work.

use std::{
    sync::{
        atomic::{AtomicUsize, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    thread,
};

use provost_core::{
    Artifact, Base, Child, Commission, GitId, Observation, Problem, Proposal, RunId, Status, Stop, Task,
    name_some,
};
use provost_journal::Lease;
use provost_sandbox::{Error, Halt};
use provost_sinks::Schema;
use provost_tools::Brief;

use super::{HALT_POLL, World};
use crate::{child::Assignment, context, launch::Session, progress::Progress, site::Changes};

impl World<'_> {
    /// The error is for the model.
    pub(super) fn propose_child(
        &mut self,
        brief: &Brief,
        siblings: &mut Vec<Brief>,
    ) -> Result<Proposal, String> {
        let (settings, known) = (&self.settings, self.settings.outside_tools());
        let is_foreign = |path: &&String| settings.brief.as_ref().is_some_and(|own| !own.covers(path));
        if settings.said.limits.depth() == 0 || !settings.has(crate::settings::Component::Delegate) {
            return Err("you may not start children".into());
        } else if let Some(path) = siblings.iter().find_map(|other| brief.overlap(other)) {
            return Err(format!("another child of this turn would own `{path}` too"));
        } else if let Some(path) = brief.owns.iter().find(is_foreign) {
            return Err(format!("you do not own `{path}`, so you cannot give it"));
        } else if let Some(name) = brief.tools.iter().find(|name| !known.contains(name)) {
            return Err(format!("`{name}` is not among your tools that act outside the sandbox"));
        } else if brief.usd.is_some() && settings.model.as_ref().is_none_or(|model| model.price.is_none()) {
            return Err("the model's price is not known, so `usd` could not hold; use `model_calls`".into());
        }
        brief
            .schema
            .as_deref()
            .map(schema)
            .transpose()
            .map_err(|why| format!("`schema` is no JSON Schema: {why}"))?;
        siblings.push(brief.clone());
        let run = crate::launch::new_id();
        Ok(Proposal::Delegate(Commission { run, brief: self.keep(Artifact::json(brief)).digest }))
    }

    pub(super) fn delegate(
        &mut self,
        children: &[Commission],
        lease: &Lease,
        task: &Task,
    ) -> Result<Observation, Error> {
        self.worker = None;
        let site = self.site(task)?;
        let (base, tree) = (site.store.base().clone(), site.environment.snapshot(&site.store)?);
        let assign = |commission| self.assign(commission, children.len(), &base, &tree, task);
        let assignments = children.iter().map(assign).collect::<Result<Vec<_>, _>>()?;
        let trouble = self.run_children(&assignments, lease, task);

        let (journal, mut seen, mut waits) = (&self.provost.journal, Vec::new(), Vec::new());
        for Commission { run, .. } in children {
            let (count, head) = journal.end_of(run).map_err(Problem::from)?;
            let state = if count == 0 { Task::default() } else { self.provost.task(run)? };
            let status = if count == 0 { Status::Interrupted } else { state.status };
            waits.extend(self.wait_for(run, status, &state)?);
            seen.push((Child { run: run.clone(), status, usage: state.total_usage(), count, head }, state));
        }
        // What a person can mend comes before a mere interruption.
        waits.sort_by_key(|(status, _)| matches!(status, Status::Interrupted | Status::Queued));
        let waits = trouble.map(|problem| (Status::Blocked, problem)).or(waits.into_iter().next());
        let waits = waits.map(|(status, problem)| Stop { status, why: self.fault(&problem) });
        let (mut answers, mut merged) = (Vec::new(), tree.clone());
        for ((child, state), assignment) in seen.iter().zip(&assignments).filter(|_| waits.is_none()) {
            let answer = self.take_work(&child.run, state, assignment, &mut merged, task)?;
            answers.push(self.say(answer));
        }
        if merged != tree {
            let site = self.site(task)?;
            site.environment.merge(&site.store, &tree, &merged)?;
        }
        let tree = Some(merged).filter(|merged| *merged != tree);
        Ok(Observation::Delegated {
            children: seen.into_iter().map(|(child, _)| child).collect(),
            waits,
            answers,
            tree,
        })
    }

    fn assign(
        &self,
        commission: &Commission,
        siblings: usize,
        base: &Base,
        tree: &GitId,
        task: &Task,
    ) -> Result<Assignment, Error> {
        let (journal, site) = (&self.provost.journal, self.site.as_ref().expect("the site is open"));
        let brief: Brief = journal.json(commission.brief).map_err(Problem::from)?;
        let used_ms = journal.load(&commission.run).map_or(0, |child| child.usage.wall_ms);
        let settings = self.settings.for_child((&self.run, task), &brief, siblings as u64, used_ms);
        let patch = brief.review.then(|| site.store.patch(&base.tree, tree)).transpose()?;
        let briefing =
            context::child_briefing(&self.settings, &brief, site, patch.as_deref(), self.result_bytes())?;
        Ok(Assignment {
            commission: commission.clone(),
            parent: self.run.clone(),
            depth: task.parent().map_or(1, |parent| parent.depth + 1),
            base: Base { commit: base.commit.clone(), tree: tree.clone() },
            briefing: self.secrets().scrub_text(briefing),
            settings,
            token: self.credential.held.clone(),
        })
    }

    /// Returns once every child has stopped, with the first thing that kept one from being run.
    fn run_children(&mut self, assignments: &[Assignment], lease: &Lease, task: &Task) -> Option<Problem> {
        let (halts, next) =
            (assignments.iter().map(|_| Halt::default()).collect::<Vec<_>>(), AtomicUsize::new(0));
        let (lines, heard) = mpsc::channel::<(RunId, String)>();
        for Assignment { settings, .. } in assignments {
            self.show(Progress::Calling {
                tool: "delegate",
                subject: settings.goal(),
                task,
                window: self.window(),
            });
        }
        let (since, cwd) = (std::time::Instant::now(), self.session.cwd);
        thread::scope(|scope| {
            let mut threads = Vec::new();
            for _ in 0..self.settings.said.limits.width().min(assignments.len()) {
                let (provost, lines, halts, next) = (self.provost.reopen(), lines.clone(), &halts, &next);
                threads.push(scope.spawn(move || {
                    let provost = provost?;
                    while let Some((assignment, halt)) =
                        assignments.iter().zip(halts).nth(next.fetch_add(1, Ordering::Relaxed))
                    {
                        let run = &assignment.commission.run;
                        let progress = |progress: Progress<'_>| {
                            progress.gist().into_iter().for_each(|line| _ = lines.send((run.clone(), line)))
                        };
                        let session = Session { cwd, halt: halt.clone(), progress: &progress };
                        if !halt.is_raised() {
                            provost.carry_child(assignment, since.elapsed(), &session)?;
                        }
                    }
                    Ok(())
                }));
            }
            drop(lines);
            let mut trouble = None;
            loop {
                match heard.recv_timeout(HALT_POLL) {
                    Ok((run, line)) => self.show(Progress::Child { run: &run, line: &line }),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => break,
                }
                // The children renew their tokens from this one.
                trouble = trouble
                    .or(self.credential.refresh(self.provost, &self.run, &self.settings, Some(lease)).err());
                if self.session.halt.is_raised() {
                    halts.iter().for_each(|halt| halt.set(true));
                }
            }
            let ends = threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            ends.fold(trouble, |first, end: Result<(), Problem>| first.or(end.err()))
        })
    }

    /// How the parent must stop for this child, if it must.
    fn wait_for(
        &self,
        run: &RunId,
        status: Status,
        child: &Task,
    ) -> Result<Option<(Status, Problem)>, Problem> {
        let unsettled = child.ledger.entries().iter().find(|entry| entry.is_unsettled());
        let (status, problem) = match (&child.stop, unsettled) {
            (_, Some(entry)) if status.is_final() => {
                let message = format!("the outcome of {} is not settled", entry.id.in_run(run));
                (Status::WaitingForResolution, Problem::new("unknown_outcome", message, ""))
            }
            _ if status.is_final() => return Ok(None),
            (Some(stop), _) => (stop.status, self.provost.journal.json(stop.why.detail)?),
            (None, _) => (Status::Interrupted, Problem::new("interrupted", "the run was interrupted", "")),
        };
        Ok(Some((status, Problem { message: format!("in the child {run}, {}", problem.message), ..problem })))
    }

    /// Lays the child's work over `merged` if it was handed in, and returns what the parent's worker is told.
    fn take_work(
        &mut self,
        run: &RunId,
        child: &Task,
        assignment: &Assignment,
        merged: &mut GitId,
        task: &Task,
    ) -> Result<String, Error> {
        let (provost, brief) =
            (self.provost, assignment.settings.brief.as_ref().expect("a child has a brief"));
        let journal = &provost.journal;
        let mut text = match (&child.candidate, &child.base, child.status) {
            (_, _, Status::Returned) if brief.review => {
                format!(
                    "The reviewer {run} has finished. Any change that you make on its advice is verified like any other."
                )
            }
            (_, _, Status::Returned) if brief.owns.is_empty() => {
                format!("The child {run} has finished. It owns nothing, so nothing was merged.")
            }
            (Some(candidate), Some(base), Status::Returned) => {
                provost.fetch_objects(run, &assignment.settings)?;
                *merged = self.site(task)?.store.overlay_changes(
                    merged,
                    &provost.run_dir(run),
                    &base.tree,
                    &candidate.tree,
                )?;
                let changes: Changes = journal.json(candidate.changes).map_err(Problem::from)?;
                let done = match changes.files.into_iter().map(|change| change.path).collect::<Vec<_>>()[..] {
                    [] => format!("The child {run} has finished, and changed nothing."),
                    ref paths => format!(
                        "The child {run} has finished. Merged into your files, and not tested: {}.",
                        name_some(paths)
                    ),
                };
                match self.site(task)?.environment.base().submodules_holding(&changes.left_out)[..] {
                    [] => done,
                    ref paths => {
                        format!("{done} Its changes in the submodule {} were lost.", name_some(paths))
                    }
                }
            }
            _ => format!(
                "The child {run} did not finish, and nothing of its work was merged: {}.",
                provost.why_it_ended(run, child)?
            ),
        };
        for operation in provost.operations(run, child)? {
            text += &format!(
                "\nIts operation `{}` to {} is {}.",
                operation.kind,
                operation.destination,
                operation.state.name()
            );
        }
        if child.status == Status::Returned {
            let words = provost.last_words(run, child)?;
            text += &format!(
                "\nIts report, which is its own word:\n{}",
                &words[..words.floor_char_boundary(self.result_bytes())]
            );
        }
        Ok(text)
    }

    /// A child's side: its work must keep to the paths that its token grants, and its report to its schema.
    pub(super) fn hand_in(&mut self, task: &Task) -> Result<Observation, Problem> {
        let (brief, now_ms) =
            (self.settings.brief.clone().expect("a child has a brief"), provost_journal::now_ms() as u64);
        let journal = &self.provost.journal;
        if let Some(why) = self.credential.refusal(journal, provost_authority::Use::Model, now_ms) {
            return Err(Problem::new("no_authority", format!("the run's token {why}"), ""));
        }
        let is_foreign = |path: &String| {
            self.credential.refusal(journal, provost_authority::Use::Change(path.clone()), now_ms).is_some()
        };
        let changed = self.changes(task)?.files.into_iter().map(|change| change.path);
        let foreign: Vec<String> =
            changed.filter(|path| !brief.owns.is_empty() && is_foreign(path)).collect();
        let words = self.provost.last_words(&self.run, task)?;
        let fits = |text: &str| {
            schema(text)?
                .validate(&serde_json::from_str(&words).map_err(|error| format!("it is not JSON ({error})"))?)
        };
        let objection = match brief.schema.as_deref().map(fits) {
            _ if !foreign.is_empty() => Some(format!(
                "Not taken: you own only {}, and have changed {}. Put those back as they were, and say in your report what they need.",
                brief.owns.join(", "),
                name_some(&foreign)
            )),
            Some(Err(why)) => Some(format!(
                "Not taken: the summary must be JSON that fits the schema in your task, and nothing else: {why:.600}"
            )),
            _ => None,
        };
        Ok(Observation::HandedIn {
            objection: objection.map(|text| self.say(text + "\nThen call finish again.")),
        })
    }
}

fn schema(text: &str) -> Result<Schema, String> {
    Schema::new(&serde_json::from_str(text).map_err(|error| error.to_string())?)
}
