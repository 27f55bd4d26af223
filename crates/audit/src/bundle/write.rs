//! Writes a run and its descendants as a bundle, which appears whole or not at all.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::Path,
};

use provost_core::{Digest, ErrorCode, Event, Problem, RunId};
use provost_journal::{Error, Journal, PublicKey, Removal, SignedHead, step_id};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    ARTIFACTS, CHILDREN, HANDOVERS, HEAD, PATCH, RECEIPTS, REMOVALS, REMOVALS_SEAL, VERDICT,
    statement::{about_removals, seal, statement},
    story::Story,
};
use crate::{
    content::{Named, named_by, named_within},
    record::Record,
};

#[derive(Debug, Serialize)]
pub struct Written {
    pub run: RunId,
    pub children: Vec<RunId>,
    pub records: u64,
    pub artifacts: usize,
    /// Artifacts that were collected or redacted.
    pub absent: usize,
    pub key: PublicKey,
    /// The keys of other homes in the fleet that signed part of the bundle. A reader must trust these too.
    pub other_keys: Vec<PublicKey>,
    pub head: SignedHead,
}

/// Why no bundle was written.
pub(super) enum Unwritten {
    Folder(Problem),
    /// `record` is the one whose content was being copied, if any was.
    Journal {
        error: Error,
        record: Option<String>,
    },
}

impl From<Unwritten> for Problem {
    fn from(why: Unwritten) -> Self {
        match why {
            Unwritten::Folder(problem) => problem,
            Unwritten::Journal { error, .. } => error.into(),
        }
    }
}

struct Writer<'a> {
    journal: &'a Journal,
    dir: &'a Path,
    copies_artifacts: bool,
    /// The artifacts met so far, each with whether it was there to be written.
    seen: HashMap<Digest, bool>,
    removals: BTreeSet<Vec<u8>>,
    records: u64,
    /// The keys that have signed a record, in order.
    signers: Vec<PublicKey>,
    /// The record whose content could not be copied.
    failed_at: Option<String>,
    /// Hears how many records have been written.
    progress: &'a dyn Fn(u64),
}

/// `out` must be absent or empty. A run that is in progress is written as far as it has got.
pub fn write(journal: &Journal, run: &RunId, out: &Path) -> Result<Written, Problem> {
    Ok(write_watched(journal, run, out, true, &|_| ())?.0)
}

/// As [`write`], and tells `progress` how many records have been written. Also gives the bundle's artifacts, which
/// are only read and checked unless it `copies_artifacts`.
pub(super) fn write_watched(
    journal: &Journal,
    run: &RunId,
    out: &Path,
    copies_artifacts: bool,
    progress: &dyn Fn(u64),
) -> Result<(Written, HashSet<Digest>), Unwritten> {
    let unwritable = |why: String, hint| {
        Unwritten::Folder(Problem::new(ErrorCode::CannotExport, format!("{}: {why}", out.display()), hint))
    };
    let io_problem = |error: io::Error| unwritable(error.to_string(), "name a folder that you can write to");
    if out.symlink_metadata().is_ok() && !fs::read_dir(out).is_ok_and(|mut entries| entries.next().is_none())
    {
        return Err(unwritable("it exists, and is not an empty folder".into(), "name a new folder"));
    }
    let draft =
        fs::create_dir_all(out).and_then(|()| tempfile::Builder::new().prefix(".draft-").tempdir_in(out));
    let draft = draft.map_err(io_problem)?;
    let mut writer = Writer {
        journal,
        dir: draft.path(),
        copies_artifacts,
        seen: HashMap::new(),
        removals: BTreeSet::new(),
        records: 0,
        signers: Vec::new(),
        failed_at: None,
        progress,
    };
    let written = writer.bundle(run).map_err(|error| match error {
        Error::File { source, .. } => io_problem(source),
        error => Unwritten::Journal { error, record: writer.failed_at.take() },
    })?;
    // The receipts come last, since nothing without them is a bundle.
    let parts = [ARTIFACTS, CHILDREN, PATCH, VERDICT, HANDOVERS, REMOVALS, REMOVALS_SEAL, HEAD, RECEIPTS];
    for part in parts.into_iter().filter(|part| draft.path().join(part).exists()) {
        fs::rename(draft.path().join(part), out.join(part)).map_err(io_problem)?;
    }
    Ok((
        written,
        writer.seen.into_iter().filter_map(|(digest, is_there)| is_there.then_some(digest)).collect(),
    ))
}

fn failed(source: io::Error) -> Error {
    Error::File { path: Default::default(), source }
}

impl Writer<'_> {
    fn bundle(&mut self, run: &RunId) -> Result<Written, Error> {
        fs::create_dir(self.dir.join(ARTIFACTS)).map_err(failed)?;
        let (story, head) = self.chain(run, self.dir)?;
        // Children come after their parent, so each is at least as long as the parent says.
        let mut children = crate::content::family(self.journal, run)?.split_off(1);
        children.sort();
        for child in &children {
            self.chain(child, &self.dir.join(CHILDREN).join(child.as_str()))?;
        }
        if let Some(patch) =
            story.candidate.as_ref().map(|candidate| candidate.patch).filter(|patch| self.has(*patch))
        {
            fs::write(self.dir.join(PATCH), self.journal.artifact(patch)?).map_err(failed)?;
        }
        if let Some(judged) = &story.judged {
            let (verdict, evidence) = (self.json(judged.verdict)?, self.json(judged.evidence)?);
            self.lines(
                VERDICT,
                [seal(self.journal, &statement(&story, judged, verdict.as_ref(), evidence.as_ref()))?],
            )?;
        }
        self.lines(
            HANDOVERS,
            self.journal.keys().handovers()?.iter().map(|handover| serde_json::json!(handover).to_string()),
        )?;
        self.removals.clone().iter().for_each(|line| self.note_signer(line));
        self.lines(REMOVALS, &self.removals)?;
        if let Ok(removals) = fs::read(self.dir.join(REMOVALS)) {
            self.lines(REMOVALS_SEAL, [seal(self.journal, &about_removals(Digest::of(removals)))?])?;
        }
        let artifacts = self.seen.values().filter(|is_there| **is_there).count();
        let (records, absent, key) = (self.records, self.seen.len() - artifacts, head.public_key);
        let (own, mut other_keys) = (self.journal.keys().handovers()?, std::mem::take(&mut self.signers));
        other_keys.retain(|signer| *signer != key && !own.iter().any(|handover| handover.from == *signer));
        Ok(Written { run: run.clone(), children, records, artifacts, absent, key, other_keys, head })
    }

    fn chain(&mut self, run: &RunId, dir: &Path) -> Result<(Story, SignedHead), Error> {
        let (journal, mut story) = (self.journal, Story::new(run.clone()));
        let head = journal.signed_head(run)?;
        let file = fs::create_dir_all(dir).and_then(|()| File::create(dir.join(RECEIPTS)));
        let mut receipts = BufWriter::new(file.map_err(failed)?);
        journal.read_from(run, 0, |entry| {
            if entry.seq >= head.count {
                return Ok(());
            }
            receipts.write_all(&entry.line).and_then(|()| receipts.write_all(b"\n")).map_err(failed)?;
            self.note_signer(&entry.line);
            // A record that breaks a promise is evidence too. It is for the checker to refuse.
            let _ = serde_json::from_slice::<Record<Event>>(&entry.line).map(|record| story.hear(&record));
            (self.progress)(self.records + entry.seq + 1);
            let copied =
                named_by(&entry.event).into_iter().try_for_each(|named| self.artifact(named, entry.ts_ms));
            copied.inspect_err(|_| self.failed_at = Some(step_id(run, entry.seq)))
        })?;
        receipts.flush().and_then(|()| fs::write(dir.join(HEAD), format!("{head}\n"))).map_err(failed)?;
        self.removals.extend(journal.removals().collection(run)?.map(|entry| entry.line));
        self.records += head.count;
        Ok((story, head))
    }

    fn artifact(&mut self, (digest, kind): Named, named_ms: i64) -> Result<(), Error> {
        if self.seen.contains_key(&digest) {
            return Ok(());
        }
        // What was redacted stays out of the runs that had it then, even if a later one has stored it again.
        let content = match self.journal.removals().of(digest)? {
            Some(Removal::Redacted { at_ms, .. })
                if at_ms < named_ms && self.journal.artifact(digest).is_ok() =>
            {
                self.journal.artifact(digest).ok()
            }
            Some(Removal::Redacted { line, .. }) => {
                self.removals.insert(line);
                None
            }
            Some(Removal::Collected) => self.journal.artifact(digest).ok(),
            None => Some(self.journal.artifact(digest)?),
        };
        self.seen.insert(digest, content.is_some());
        let Some(content) = content else { return Ok(()) };
        if self.copies_artifacts {
            fs::write(self.dir.join(ARTIFACTS).join(digest.to_string()), &content).map_err(failed)?;
        }
        let within = named_within(kind, &content).map_err(|_| Error::BadArtifact(digest))?;
        within.into_iter().try_for_each(|named| self.artifact(named, named_ms))
    }

    /// Notes the key that signed `line`. Only a key that the fleet knows is passed on as one to trust.
    fn note_signer(&mut self, line: &[u8]) {
        let signer = self.journal.is_shared().then(|| PublicKey::named_in(line)).flatten();
        let is_new = |key: &PublicKey| {
            !self.signers.contains(key) && self.journal.keys().knows(|known| known == key).unwrap_or(false)
        };
        self.signers.extend(signer.filter(is_new));
    }

    fn has(&self, digest: Digest) -> bool {
        self.seen.get(&digest) == Some(&true)
    }

    fn json<T: DeserializeOwned>(&self, digest: Digest) -> Result<Option<T>, Error> {
        self.has(digest).then(|| self.journal.json(digest)).transpose()
    }

    /// No file is made for no lines.
    fn lines(&self, name: &str, lines: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<(), Error> {
        let bytes: Vec<u8> = lines.into_iter().flat_map(|line| [line.as_ref(), b"\n"].concat()).collect();
        if bytes.is_empty() { Ok(()) } else { fs::write(self.dir.join(name), bytes).map_err(failed) }
    }
}
