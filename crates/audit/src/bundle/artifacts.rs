//! Checks that each artifact that a record names is there and unchanged, or that the signer has removed it.

use std::collections::{BTreeSet, HashSet};

use provost_core::{Digest, RunId};
use provost_journal::{Error, HomeEvent, Journal};
use serde::de::DeserializeOwned;
use sha2::{Digest as _, Sha256};

use super::{
    ARTIFACTS, Flaw, REMOVALS, REMOVALS_SEAL,
    folder::Folder,
    statement::{about_removals, unseal},
    trust::Trust,
};
use crate::{
    content::{Kind, Named, named_within},
    record::Record,
};

pub(super) const MAX_ARTIFACT_BYTES: u64 = 1 << 30;
/// The largest artifact that is parsed.
pub(super) const MAX_DOCUMENT_BYTES: u64 = 256 << 20;
const MAX_ARTIFACTS: usize = 1_000_000;

/// The artifacts of a bundle that was written without them, since the home that holds them checks it.
#[derive(Clone, Copy)]
pub(super) struct InHome<'a> {
    pub(super) journal: &'a Journal,
    /// Those that the bundle would hold. Each has just been read and held against its digest.
    pub(super) included: &'a HashSet<Digest>,
}

pub(super) struct Artifacts<'a> {
    folder: Option<Folder>,
    in_home: Option<InHome<'a>>,
    present: HashSet<Digest>,
    may_be_redacted: HashSet<Digest>,
    may_be_collected: HashSet<RunId>,
    pub(super) redacted: BTreeSet<Digest>,
    pub(super) collected: HashSet<Digest>,
}

impl<'a> Artifacts<'a> {
    pub(super) fn open(
        bundle: &Folder,
        in_home: Option<InHome<'a>>,
        trust: &mut Trust,
    ) -> Result<Self, Flaw> {
        let (present, may_be_redacted, may_be_collected, redacted, collected) = Default::default();
        let mut all = Self {
            folder: bundle.folder(ARTIFACTS)?,
            in_home,
            present,
            may_be_redacted,
            may_be_collected,
            redacted,
            collected,
        };
        let Some(mut lines) = bundle.lines(REMOVALS)? else { return Ok(all) };
        while lines.advance()? {
            trust.signer(&lines.line).map_err(|(code, message)| lines.flaw(code, message))?;
            match serde_json::from_slice::<Record<HomeEvent>>(&lines.line).map(|record| record.params.event) {
                _ if lines.number > MAX_ARTIFACTS as u64 => {
                    return Err(lines.flaw("oversized", "there are too many removals"));
                }
                Ok(HomeEvent::Redacted { artifact, .. }) => all.may_be_redacted.insert(artifact),
                Ok(HomeEvent::Collected { run }) => all.may_be_collected.insert(run),
                _ => return Err(lines.flaw("malformed", "it records no redaction or collection")),
            };
        }
        let seal = bundle
            .read(REMOVALS_SEAL, MAX_DOCUMENT_BYTES)?
            .ok_or_else(|| bundle.flaw("missing_file", REMOVALS_SEAL, "it is missing"))?;
        if Some(unseal(REMOVALS_SEAL, &seal, trust)?) != digest_of(bundle, REMOVALS)?.map(about_removals) {
            return Err(bundle.flaw(
                "bad_artifact",
                REMOVALS,
                "it is not the list that was signed for this bundle",
            ));
        }
        Ok(all)
    }

    pub(super) fn count(&self) -> usize {
        self.present.len()
    }

    /// Checks one that `run` names, and those that it names in turn.
    pub(super) fn check(&mut self, run: &RunId, (digest, kind): Named) -> Result<(), Flaw> {
        let flaw = |code, message: &str| Flaw::new(code, &format!("{ARTIFACTS}/{digest}"), message);
        if self.present.contains(&digest) {
            return Ok(());
        } else if self.present.len() + self.collected.len() >= MAX_ARTIFACTS {
            return Err(flaw("oversized", &format!("the records name more than {MAX_ARTIFACTS} artifacts")));
        }
        let content = if kind.names_others() { self.read(digest)? } else { None };
        let found = match (&content, &self.folder) {
            _ if let Some(home) = self.in_home => home.included.get(&digest).copied(),
            (None, Some(folder)) => digest_of(folder, &digest.to_string())?,
            (content, _) => content.as_ref().map(|_| digest),
        };
        match found {
            Some(found) if found == digest => self.present.insert(digest),
            Some(_) => return Err(swapped(digest)),
            None if self.may_be_redacted.contains(&digest) => self.redacted.insert(digest),
            None if self.may_be_collected.contains(run) && !kind.is_reported() => {
                self.collected.insert(digest)
            }
            None => {
                return Err(flaw(
                    "missing_artifact",
                    "it is missing, and no signed record accounts for that",
                ));
            }
        };
        let within = content.map(|content| named_within(kind, &content)).transpose();
        let within = within.map_err(|_| flaw("malformed", "it is not what the record takes it for"))?;
        within.into_iter().flatten().try_for_each(|named: (Digest, Kind)| self.check(run, named))
    }

    fn read(&self, digest: Digest) -> Result<Option<Vec<u8>>, Flaw> {
        if let Some(InHome { journal, included }) = self.in_home {
            let unreadable =
                |error: Error| Flaw::new("unreadable", &format!("{ARTIFACTS}/{digest}"), error.to_string());
            return included
                .contains(&digest)
                .then(|| journal.artifact(digest).map_err(unreadable))
                .transpose();
        }
        let Some(folder) = &self.folder else { return Ok(None) };
        match folder.read(&digest.to_string(), MAX_DOCUMENT_BYTES)? {
            Some(content) if Digest::of(&content) != digest => Err(swapped(digest)),
            content => Ok(content),
        }
    }

    /// `None` if it is absent.
    pub(super) fn json<T: DeserializeOwned>(&self, digest: Digest) -> Result<Option<T>, Flaw> {
        let malformed = |_| {
            Flaw::new("malformed", &format!("{ARTIFACTS}/{digest}"), "it is not what the record takes it for")
        };
        self.read(digest)?.map(|content| serde_json::from_slice(&content).map_err(malformed)).transpose()
    }

    pub(super) fn has(&self, digest: Digest) -> bool {
        self.present.contains(&digest)
    }

    pub(super) fn strangers(&self) -> Result<(usize, Option<String>), Flaw> {
        let is_named = |name: &str| {
            !name.contains(char::is_uppercase) && name.parse().is_ok_and(|digest| self.has(digest))
        };
        self.folder.as_ref().map_or(Ok((0, None)), |folder| folder.strangers(is_named))
    }
}

fn swapped(digest: Digest) -> Flaw {
    Flaw::new(
        "bad_artifact",
        &format!("{ARTIFACTS}/{digest}"),
        "its content does not match its digest, so it was changed or swapped",
    )
}

/// Hashes a file without holding it in memory. `None` if it is absent.
pub(super) fn digest_of(folder: &Folder, name: &str) -> Result<Option<Digest>, Flaw> {
    let Some(mut file) = folder.file(name, MAX_ARTIFACT_BYTES)? else { return Ok(None) };
    let (mut hash, mut buffer) = (Sha256::new(), vec![0; file.limit().min(1 << 16) as usize]);
    loop {
        match std::io::Read::read(&mut file, &mut buffer).map_err(|error| folder.unreadable(name, &error))? {
            0 => return Ok(hex::encode(hash.finalize()).parse().ok()),
            bytes => hash.update(&buffer[..bytes]),
        }
    }
}
