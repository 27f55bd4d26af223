//! The tools that reach beyond the context: `recall` and `remember`.

use std::collections::{HashSet, VecDeque};

use provost_authority::Act;
use provost_config::Component;
use provost_core::{Digest, Event, Footprint, Observation, Problem, RunState, one_line};
use provost_home::{
    events::visit_live,
    memory,
    memory::{memories_for, propose_memory},
};
use provost_journal::step_id;
use provost_sandbox::Error;
use provost_tools::{Observed, Recall, Remember};
use provost_workspace::Listing;

use crate::active_run::ActiveRun;

const MAX_HITS: usize = 20;
const MAX_HIT_CHARS: usize = 200;

pub(super) fn recall(
    active: &mut ActiveRun<'_>,
    recall: &Recall,
    state: &RunState,
) -> Result<Observation, Error> {
    let (evidence, mut footprint) = (evidence_of(active, state)?, Footprint::default());
    let observed = match (&recall.digest, &recall.query) {
        (Some(prefix), _) => {
            match evidence.into_iter().find(|(digest, _)| digest.to_string().starts_with(prefix)) {
                Some((_, whole)) => {
                    footprint.recalled.push(whole);
                    page_of(active, whole, recall.offset.unwrap_or(0))?
                }
                None => Observed::failed("not_found", "No output of this run has that digest. Try `query`."),
            }
        }
        (None, query) => {
            search_evidence(active, query.as_deref().unwrap_or_default(), &evidence, state, &mut footprint)?
        }
    };
    Ok(served_result(active, observed, footprint))
}

/// The outputs that this run, and no other, has been given. Each digest comes with that of the whole output.
fn evidence_of(active: &ActiveRun<'_>, state: &RunState) -> Result<Vec<(Digest, Digest)>, Problem> {
    let mut evidence = VecDeque::new();
    visit_live(&active.home.journal, &active.id, state, 0, |entry| {
        match &entry.event {
            Event::Observed {
                observation: Observation::Tool { text, evidence: whole, footprint, .. },
                ..
            } if footprint.recalled.is_empty() && footprint.memories.is_empty() => {
                evidence.push_front((text.digest, whole.unwrap_or(text.digest)))
            }
            Event::Observed { observation: Observation::Summary { text, .. }, .. } => {
                evidence.push_front((*text, *text))
            }
            Event::Answered { text, .. } | Event::Told { text, .. } => {
                evidence.push_front((text.digest, text.digest))
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(evidence.into())
}

fn page_of(active: &ActiveRun<'_>, digest: Digest, offset: usize) -> Result<Observed, Problem> {
    let text = active.home.journal.text(digest)?;
    let start = text.floor_char_boundary(offset);
    let end = text.floor_char_boundary(start + active.result_bytes());
    let more = if end < text.len() {
        format!("\n[it has {} bytes; go on with offset {end}]", text.len())
    } else {
        String::new()
    };
    Ok(Observed::confirmed(format!(
        "[as it was then; the files may have changed since]\n{}{more}",
        &text[start..end]
    )))
}

fn search_evidence(
    active: &mut ActiveRun<'_>,
    query: &str,
    evidence: &[(Digest, Digest)],
    state: &RunState,
    footprint: &mut Footprint,
) -> Result<Observed, Error> {
    let has_all = |text: &str| query.split_whitespace().all(|word| text.contains(word));
    let (mut lines, mut seen) = (Vec::new(), HashSet::new());
    for (digest, whole) in evidence.iter().filter(|(digest, _)| seen.insert(*digest)) {
        let text = active.home.journal.text(*whole).map_err(Problem::from)?;
        if has_all(&text.to_lowercase()) {
            let matches = |line: &&str| {
                query.split_whitespace().filter(|word| line.to_lowercase().contains(word)).count()
            };
            let best = text.lines().rev().max_by_key(matches).unwrap_or_default();
            lines.push(format!("- [digest {digest:.12}] {}", one_line(best, MAX_HIT_CHARS)));
            footprint.recalled.push(*whole);
        }
        if lines.len() == MAX_HITS {
            break;
        }
    }
    let mut text = match lines.is_empty() {
        true => "No output of this run has all of those words.".to_owned(),
        false => format!("Output of this run, newest first:\n{}", lines.join("\n")),
    };
    let (home, files) = (active.home, files_now(active, state)?);
    let notes = memories_for(home, &active.settings.repo, &files)?;
    for note in notes
        .iter()
        .filter(|note| active.settings.has(Component::Memory) && has_all(&note.text.to_lowercase()))
        .take(MAX_HITS)
    {
        if footprint.memories.is_empty() {
            text.push_str("\n\nNotes from earlier runs. They are unchecked, grant nothing, and give way to what you see now:");
        }
        text += &format!("\n{}", note.line());
        footprint.memories.push(note.id.clone());
    }
    Ok(Observed::confirmed(text))
}

pub(super) fn remember(
    active: &mut ActiveRun<'_>,
    remember: &Remember,
    state: &RunState,
) -> Result<Observation, Error> {
    let files = files_now(active, state)?;

    let (home, settings) = (active.home, &active.settings);
    let note = match memory::note(&remember.text, &settings.repo, active.secrets(), &files) {
        Ok(note) => note,
        Err(why) => {
            return Ok(served_result(
                active,
                Observed::failed("refused", format!("Not kept: {why}.")),
                Footprint::default(),
            ));
        }
    };
    // The attempt is the latest event.
    let source = step_id(&active.id, state.seq - 1);
    let id = propose_memory(home, &note, Some(source), settings.requested.remember_for)?;
    let arguments = serde_json::json!({"text": note.text});
    let said = match active.gatekeeper(provost_journal::now_ms() as u64).permits(
        Act::Promote,
        "promote",
        arguments,
        state,
    ) {
        Some(ref rule)
            if home.journal.memories().promote(&id, Some(rule.clone())).map_err(Problem::from)? =>
        {
            "policy has promoted it"
        }
        _ => "later runs are told it only if a person promotes it",
    };
    Ok(served_result(active, Observed::confirmed(format!("Proposed as {id}; {said}.")), Footprint::default()))
}

fn files_now(active: &mut ActiveRun<'_>, state: &RunState) -> Result<Listing, Error> {
    let workspace = active.workspace(state)?;
    workspace.store.list(&workspace.environment.snapshot(&workspace.store)?)
}

fn served_result(active: &mut ActiveRun<'_>, observed: Observed, footprint: Footprint) -> Observation {
    let (error, text) = (observed.error.map(str::to_owned), active.say(observed.text));
    Observation::Tool { error, text, evidence: None, tree: None, footprint }
}
