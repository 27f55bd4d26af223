//! Walks one run's receipts: each signature, link and artifact, the story that they tell, and the heads.

use std::collections::HashMap;

use provost_core::{Digest, Event, RunId};
use provost_journal::{PublicKey, SignedHead, step_id};
use serde::de::IgnoredAny;

use super::{
    Checked, Commitment, Flaw, HEAD, RECEIPTS, Transfer,
    artifacts::Artifacts,
    check::Publication,
    folder::Folder,
    read_ahead::ReadAhead,
    story::{Mark, Story},
    trust::Trust,
};
use crate::{
    content::named_by,
    record::{Record, place},
};

const MAX_HEAD_FILE_BYTES: u64 = 1 << 16;
/// How many lines are searched for a record that is not in its place, to tell moved from removed.
const LOOK_AHEAD_LINES: usize = 1000;

/// What lasts from one chain of a bundle to the next.
pub(super) struct Walk<'a> {
    pub(super) trust: Trust,
    pub(super) artifacts: Artifacts<'a>,
    /// The publications that have been read, so that each is read once however many effects name it.
    pub(super) publications: HashMap<Digest, Option<Publication>>,
    pub(super) outside: &'a [SignedHead],
    pub(super) found: &'a mut Checked,
    /// Hears how many records have been checked.
    pub(super) progress: &'a dyn Fn(u64),
}

/// How far a chain has been read.
#[derive(Default)]
struct Progress {
    story: Option<Story>,
    count: u64,
    first: Option<Digest>,
    last: Option<(Digest, PublicKey)>,
    /// What the chain must pass through, with who says so. The nearest is last.
    marks: Vec<(Mark, &'static str)>,
}

impl Walk<'_> {
    /// For a child, `expected` is its id, and `marks` are what its parent recorded of it.
    pub(super) fn chain(
        &mut self,
        folder: &Folder,
        expected: Option<&RunId>,
        marks: &[Mark],
    ) -> Result<Story, Flaw> {
        let mut lines = folder
            .lines(RECEIPTS)?
            .map(ReadAhead::new)
            .ok_or_else(|| folder.flaw("missing_file", RECEIPTS, "it is missing"))?;
        let mut so_far = Progress {
            marks: marks.iter().map(|mark| (*mark, "its parent's record")).collect(),
            ..Progress::default()
        };
        while lines.advance()? {
            self.record(&mut lines, &mut so_far, expected).map_err(|flaw| {
                let run = so_far.story.as_ref().map(|story| &story.run).or(expected);
                Flaw { record: run.map(|run| step_id(run, so_far.count)), ..flaw }
            })?;
            so_far.count += 1;
            self.found.records += 1;
            (self.progress)(self.found.records);
        }
        let Progress { story: Some(story), count, first: Some(first), last: Some((last, key)), marks } =
            so_far
        else {
            return Err(folder.flaw("missing_record", RECEIPTS, "it is empty"));
        };
        let run = &story.run;
        let cut = |promised: u64, by: &str| Flaw {
            record: Some(step_id(run, count)),
            ..lines.flaw(
                "cut_tail",
                format!(
                    "the tail is cut: there are {count} records, and {by} says that there were {promised}"
                ),
            )
        };
        match self.head(folder)? {
            Some(head) if head.chain_id != first => {
                return Err(folder.flaw("bad_head", HEAD, "it is the head of another run"));
            }
            Some(head) if head.count > count => return Err(cut(head.count, HEAD)),
            Some(head) if (head.count, head.head_hash) != (count, last) => {
                return Err(folder.flaw(
                    "bad_head",
                    HEAD,
                    format!("it is not for the last of these {count} records"),
                ));
            }
            Some(_) => {}
            None => {
                self.trust
                    .admit_as_last_word(key)
                    .map_err(|(code, message)| folder.flaw(code, RECEIPTS, message))?;
                let path = folder.path_of(HEAD);
                self.found.warnings.push(format!(
                    "{path} is missing, so anyone who held the bundle could have cut its tail"
                ));
            }
        }
        if let Some((mark, by)) = marks.first() {
            return Err(cut(mark.count, by));
        }
        let furthest = self.outside.iter().filter(|head| head.chain_id == first).map(|head| head.count).max();
        self.found.heads.extend(furthest.map(|covered| Commitment {
            run: run.clone(),
            count: covered,
            of: count,
        }));
        Ok(story)
    }

    fn head(&mut self, folder: &Folder) -> Result<Option<SignedHead>, Flaw> {
        let Some(bytes) = folder.read(HEAD, MAX_HEAD_FILE_BYTES)? else { return Ok(None) };
        let head = serde_json::from_slice(&bytes).ok().filter(SignedHead::is_genuine);
        let head = head.ok_or_else(|| {
            folder.flaw("bad_head", HEAD, "it is no head, or was changed after it was signed")
        })?;
        self.trust
            .admit_as_last_word(head.public_key)
            .map_err(|(code, message)| folder.flaw(code, HEAD, message))?;
        Ok(Some(head))
    }

    fn record(
        &mut self,
        lines: &mut ReadAhead,
        so_far: &mut Progress,
        expected: Option<&RunId>,
    ) -> Result<(), Flaw> {
        let key = match lines.signer {
            Some(key) => self.trust.admit(key).map(|()| key),
            None => self.trust.signer(&lines.line),
        };
        let key = key.map_err(|(code, message)| lines.flaw(code, message))?;
        let record: Record<Event> = serde_json::from_slice(&lines.line).map_err(|error| {
            lines.flaw(
                "malformed",
                format!(
                    "it is signed, but is no record that this version of Provost can read: {:.200}",
                    error.to_string()
                ),
            )
        })?;
        let (seq, hash) = (so_far.count, Digest::of(&lines.line));
        if record.seq != seq {
            return Err(misplaced(lines, seq, record.seq));
        } else if record.prev_hash != so_far.last.map(|(hash, _)| hash) {
            return Err(lines.flaw("broken_link", "it does not follow from the record before it"));
        }
        if so_far.last.is_none_or(|(_, before)| before != key) {
            if so_far.last.is_some_and(|(_, before)| {
                self.trust.rank(key).is_some() && self.trust.rank(key) < self.trust.rank(before)
            }) {
                return Err(lines.flaw(
                    "retired_key",
                    format!("it is signed with the key {key}, after that was retired"),
                ));
            }
            let is_rotation =
                |before: &PublicKey| self.trust.rank(*before).and(self.trust.rank(key)).is_some();
            let before = so_far.last.map(|(_, before)| before).filter(|before| !is_rotation(before));
            self.found.transfers.extend(before.map(|from| Transfer {
                record: record.step_id.clone(),
                from,
                to: key,
            }));
            self.found.keys.extend(Some(key).filter(|key| !self.found.keys.contains(key)));
        }
        if so_far.story.is_none() {
            let run = record
                .params
                .run
                .as_deref()
                .and_then(RunId::parse)
                .filter(|run| expected.is_none_or(|own| own == run));
            let run = run.ok_or_else(|| lines.flaw("malformed", "it is not a record of this run"))?;
            self.found.run.get_or_insert(run.clone());
            (so_far.story, so_far.first) = (Some(Story::new(run)), Some(hash));
            self.expect_outside_heads(hash, &mut so_far.marks)?;
        }
        let story = so_far.story.as_mut().expect("it has just been made");
        if let Some(message) = mislabelled(&record, &story.run) {
            return Err(lines.flaw("malformed", message));
        }
        while let Some((mark, by)) = so_far.marks.pop_if(|(mark, _)| mark.count <= seq + 1) {
            if mark.hash != hash {
                return Err(
                    lines.flaw("other_history", format!("{by} commits to another history up to here"))
                );
            }
        }
        named_by(&record.params.event)
            .into_iter()
            .try_for_each(|named| self.artifacts.check(&story.run, named))?;
        story.hear(&record).map_err(|message| lines.flaw("bad_story", message))?;
        so_far.last = Some((hash, key));
        Ok(())
    }

    fn expect_outside_heads(
        &mut self,
        chain_id: Digest,
        marks: &mut Vec<(Mark, &'static str)>,
    ) -> Result<(), Flaw> {
        for head in self.outside.iter().filter(|head| head.chain_id == chain_id) {
            if !head.is_genuine() {
                return Err(Flaw::new("bad_head", "--head", "it was changed after it was signed"));
            }
            self.trust
                .admit(head.public_key)
                .map_err(|(code, message)| Flaw::new(code, "--head", message))?;
            marks.push((Mark { count: head.count, hash: head.head_hash }, "the outside head"));
        }
        marks.sort_by_key(|(mark, _)| std::cmp::Reverse(mark.count));
        Ok(())
    }
}

fn misplaced(lines: &mut ReadAhead, wanted: u64, found: u64) -> Flaw {
    if found < wanted {
        return lines.flaw("repeated_record", format!("record {found} is repeated here"));
    }
    let removed =
        lines.flaw("missing_record", format!("record {wanted} was removed: record {found} is in its place"));
    for _ in 0..LOOK_AHEAD_LINES {
        if !lines.advance().unwrap_or(false) {
            break;
        } else if serde_json::from_slice::<Record<IgnoredAny>>(&lines.line)
            .is_ok_and(|later| later.seq == wanted)
        {
            let message = format!(
                "the records are out of order: record {found} is here, and record {wanted} on line {}",
                lines.number
            );
            return Flaw { code: "reordered_record", message, ..removed };
        }
    }
    removed
}

/// Other tools read the members around the event, so those must say the same.
fn mislabelled(record: &Record<Event>, run: &RunId) -> Option<&'static str> {
    let (event, run) = (&record.params.event, run.as_str());
    let is_earlier = |step: &String| place(step).is_some_and(|(its, seq)| its == run && seq < record.seq);
    if place(&record.step_id) != Some((run, record.seq)) || record.params.run.as_deref() != Some(run) {
        Some("it is not a record of this run")
    } else if record.action_id != event.name() || record.success != event.success() {
        Some("its `action_id` or `success` disagrees with its event")
    } else if !record.params.used.iter().all(is_earlier) {
        Some("it says that it used a step that does not come before it")
    } else {
        None
    }
}
