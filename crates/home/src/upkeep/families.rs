//! What each run, with its descendants, names and may still need. They are kept or collected together.

use std::collections::{HashMap, HashSet};

use provost_audit::content::{Kind, Named, named_by, reached_from};
use provost_core::{Digest, Entry, Problem, RunId};
use provost_journal::{Error, Removal, RunListing};

use crate::{home::Home, stored::Changes};

pub(super) struct Family {
    pub(super) root: RunListing,
    /// The family's runs, each with the length of its chain.
    pub(super) runs: Vec<(RunId, u64)>,
    pub(super) last_ms: i64,
    /// Why all of its content is still needed, if it is.
    pub(super) busy: Option<&'static str>,
    /// Some of its work exists only in its workspace.
    pub(super) is_unsaved: bool,
    /// A patch was stored without a secret or without its LFS content, so only the run's folder holds all of it.
    pub(super) has_partial_patch: bool,
    pub(super) is_collected: bool,
    /// The artifacts that it names, as far as the [`Sift`] left them. A stand-in is of the redacted artifact's kind.
    pub(super) named: HashMap<Digest, Kind>,
}

/// Sees all that a family names, by the id of its root, and takes out what need not stay in memory.
pub(super) type Sift<'a> = &'a dyn Fn(&RunId, &mut HashMap<Digest, Kind>) -> Result<(), Problem>;

/// Oldest first. Those of `known` that have not changed are not read again, so a second call is quick
/// enough to make while every run is held up.
pub(crate) fn read_families(home: &Home, known: Vec<Family>, sift: Sift<'_>) -> Result<Vec<Family>, Problem> {
    let mut known: HashMap<RunId, Family> =
        known.into_iter().map(|family| (family.root.id.clone(), family)).collect();
    let (mut groups, mut places) = (Vec::<(RunListing, Vec<(RunId, u64)>)>::new(), HashMap::new());
    for listing in home.journal.index().all_runs()? {
        let run = (listing.id.clone(), home.journal.end_of(&listing.id)?.0);
        let place =
            listing.parent.as_ref().and_then(|parent| places.get(parent)).copied().unwrap_or(groups.len());
        places.insert(listing.id.clone(), place);
        match groups.get_mut(place) {
            Some((_, runs)) => runs.push(run),
            None => groups.push((listing, vec![run])),
        }
    }
    let refresh = |(root, runs): (RunListing, Vec<_>)| {
        let mut family = match known.remove(&root.id).filter(|family| family.runs == runs) {
            Some(unchanged) => unchanged,
            None => {
                let mut family = read_family(home, root, runs)?;
                sift(&family.root.id, &mut family.named)?;
                family.named.shrink_to_fit();
                family
            }
        };
        for (run, _) in &family.runs {
            family.busy = family.busy.or(home.journal.leases().holder(run)?.map(|_| "it is being worked on"));
        }
        family.is_collected = home.journal.removals().collection(&family.root.id)?.is_some();
        Ok(family)
    };
    groups.into_iter().map(refresh).collect()
}

fn read_family(home: &Home, root: RunListing, runs: Vec<(RunId, u64)>) -> Result<Family, Error> {
    let (journal, mut last_ms, mut busy, mut is_unsaved) = (&home.journal, root.created_ms, None, false);
    let (mut named, mut has_partial_patch) = (HashMap::new(), false);
    // Content that serves as two kinds is kept as long as either would be.
    let mut name = |(digest, kind): Named| {
        let known = named.entry(digest).or_insert(kind);
        *known = if kind.is_reported() { kind } else { *known };
    };
    for (run, _) in &runs {
        let state = journal.replay(run, |entry| {
            last_ms = last_ms.max(entry.ts_ms);
            reached_from(journal, &entry.event)
                .unwrap_or_else(|_| named_by(&entry.event))
                .into_iter()
                .for_each(&mut name);
            Ok(())
        });
        busy = busy.or(match state {
            Err(Error::Damaged { .. }) => {
                journal.unchecked_lines(run, |line| {
                    digests_in(line).into_iter().for_each(|digest| name((digest, Kind::Output)))
                })?;
                Some("its record is damaged")
            }
            Err(other) => return Err(other),
            Ok(state) if !state.status.is_final() || state.errand.is_some() => Some("it has not ended"),
            Ok(state) if state.ledger.entries().iter().any(Entry::is_unsettled) => {
                Some("the outcome of an operation is not known")
            }
            Ok(state) => {
                is_unsaved |= !state.work_is_captured();
                let changes = state.candidate.map(|candidate| journal.json::<Changes>(candidate.changes));
                has_partial_patch |= changes
                    .is_some_and(|changes| changes.is_ok_and(|it| it.holds_secret || it.needs_lfs_objects));
                None
            }
        });
    }
    for (mut digest, kind) in named.clone() {
        while let Some(Removal::Redacted { stand_in: Some(stand_in), .. }) = journal.removals().of(digest)? {
            digest = stand_in;
            if named.insert(stand_in, kind).is_some() {
                break;
            }
        }
    }
    Ok(Family { root, runs, last_ms, busy, is_unsaved, has_partial_patch, is_collected: false, named })
}

/// Everything in some JSON that looks like a digest.
pub(crate) fn digests_in(json: &[u8]) -> HashSet<Digest> {
    json.split(|byte| *byte == b'"').filter_map(|text| str::from_utf8(text).ok()?.parse().ok()).collect()
}
