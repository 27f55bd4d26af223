//! Notes that outlast a run, each for one repository and one principal.

use std::{
    collections::BTreeMap,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use provost_core::{Artifact, Digest, GitId};
use serde::{Deserialize, Serialize};

use crate::{Artifacts, Error, HomeChain, HomeEvent, Scope, database::Db, system::now_ms, value::values};

/// What a memory says. Stored as an artifact: add members with a default, and never remove one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub text: String,
    pub repo: PathBuf,
    /// The files that it names, as they were when it was written.
    pub about: BTreeMap<String, GitId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoryStatus {
    Proposed,
    /// The note is given to models, as no other is.
    Promoted,
    Retracted,
    Expired,
}

impl MemoryStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Proposed => "proposed",
            Self::Promoted => "promoted",
            Self::Retracted => "retracted",
            Self::Expired => "expired",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Memory {
    pub id: String,
    /// A [`Note`].
    pub note: Digest,
    /// The id of the step that proposed it, unless a person did.
    pub source: Option<String>,
    pub status: MemoryStatus,
    pub created_ms: i64,
    pub expires_ms: i64,
}

/// One principal's notes.
pub struct Memories<'a> {
    pub(crate) db: &'a Db,
    pub(crate) home: HomeChain<'a>,
    pub(crate) artifacts: Artifacts<'a>,
    pub(crate) principal: &'a str,
}

impl Memories<'_> {
    /// Returns its id.
    pub fn propose(&self, note: &Note, source: Option<String>, expires_ms: u64) -> Result<String, Error> {
        let (artifact, memory) = (Artifact::json(note), format!("m{}", hex::encode(crate::random::<4>())));
        let (repo, digest) = (note.repo.as_os_str().as_bytes(), artifact.digest());
        self.db.write(Scope::Shared, || {
            self.artifacts.store(&artifact)?;
            self.db.put(
                "INSERT INTO memories VALUES (?1, ?2, ?3, ?4, ?5, 'proposed', ?6, ?7)",
                values![
                    &memory,
                    repo,
                    self.principal,
                    digest.to_string(),
                    source.as_ref(),
                    now_ms(),
                    expires_ms
                ],
            )?;
            let (memory, source) = (memory.clone(), source.clone());
            self.home.append(&HomeEvent::MemoryProposed { memory, note: digest, source, expires_ms })
        })?;
        Ok(memory)
    }

    /// `rule` is the policy's, unless a person does it. Returns false unless the memory was proposed.
    pub fn promote(&self, memory: &str, rule: Option<String>) -> Result<bool, Error> {
        let update = "UPDATE memories SET status = 'promoted' WHERE memory = ?1 AND status = 'proposed'";
        self.change(update, memory, &HomeEvent::MemoryPromoted { memory: memory.into(), rule })
    }

    /// Returns false if it was retracted already.
    pub fn retract(&self, memory: &str) -> Result<bool, Error> {
        let update = "UPDATE memories SET status = 'retracted' WHERE memory = ?1 AND status != 'retracted'";
        self.change(update, memory, &HomeEvent::MemoryRetracted { memory: memory.into() })
    }

    fn change(&self, update: &str, memory: &str, event: &HomeEvent) -> Result<bool, Error> {
        self.home.write(|| {
            let changed = self.db.any(&format!("{update} RETURNING memory"), values![memory])?;
            changed.then(|| self.home.append(event)).transpose().map(|_| changed)
        })
    }

    /// This principal's, for `repo` if one is given. Newest first.
    pub fn list(&self, repo: Option<&Path>) -> Result<Vec<Memory>, Error> {
        let rows = self.db.all::<(String, String, Option<String>, String, i64, i64)>(
            "SELECT memory, note, source, status, created_ms, expires_ms FROM memories
             WHERE (repo = ?1 OR ?1 IS NULL) AND principal = ?2 ORDER BY rowid DESC",
            values![repo.map(|repo| repo.as_os_str().as_bytes()), self.principal],
        )?;
        let memories = rows.into_iter().filter_map(|(id, note, source, status, created_ms, expires_ms)| {
            let status = match status.as_str() {
                "retracted" => MemoryStatus::Retracted,
                _ if expires_ms <= now_ms() => MemoryStatus::Expired,
                "promoted" => MemoryStatus::Promoted,
                _ => MemoryStatus::Proposed,
            };
            Some(Memory { id, note: note.parse().ok()?, source, status, created_ms, expires_ms })
        });
        Ok(memories.collect())
    }
}
