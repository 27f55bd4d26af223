//! Notes that outlast a run, each for one repository and one principal.

use std::{
    collections::BTreeMap,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use provost_core::{Artifact, Digest, GitId};
use serde::{Deserialize, Serialize};

use crate::{Error, HomeEvent, Journal, store::now_ms};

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
    /// Only these reach a model.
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

impl Journal {
    /// Returns its id.
    pub fn propose_memory(
        &self,
        note: &Note,
        source: Option<String>,
        expires_ms: u64,
    ) -> Result<String, Error> {
        let (artifact, memory) = (Artifact::json(note), format!("m{}", hex::encode(crate::random::<4>())));
        let transaction = self.write()?;
        self.store(&artifact)?;
        let (repo, digest) = (note.repo.as_os_str().as_bytes(), artifact.digest().to_string());
        self.db.execute(
            "INSERT INTO memories VALUES (?, ?, ?, ?, ?, 'proposed', ?, ?)",
            (&memory, repo, &self.principal, digest, &source, now_ms(), expires_ms as i64),
        )?;
        self.append_home(&HomeEvent::MemoryProposed {
            memory: memory.clone(),
            note: artifact.digest(),
            source,
            expires_ms,
        })?;
        transaction.commit()?;
        Ok(memory)
    }

    /// `rule` is the policy's, unless a person does it. Returns false unless the memory was proposed.
    pub fn promote_memory(&self, memory: &str, rule: Option<String>) -> Result<bool, Error> {
        let update = "UPDATE memories SET status = 'promoted' WHERE memory = ? AND status = 'proposed'";
        self.change_memory(update, memory, &HomeEvent::MemoryPromoted { memory: memory.into(), rule })
    }

    /// Returns false if it was retracted already.
    pub fn retract_memory(&self, memory: &str) -> Result<bool, Error> {
        let update = "UPDATE memories SET status = 'retracted' WHERE memory = ? AND status != 'retracted'";
        self.change_memory(update, memory, &HomeEvent::MemoryRetracted { memory: memory.into() })
    }

    fn change_memory(&self, update: &str, memory: &str, event: &HomeEvent) -> Result<bool, Error> {
        let transaction = self.write()?;
        let changed = self.db.execute(update, [memory])? > 0;
        if changed {
            self.append_home(event)?;
            transaction.commit()?;
        }
        Ok(changed)
    }

    /// This principal's, for `repo` if one is given. Newest first.
    pub fn memories(&self, repo: Option<&Path>) -> Result<Vec<Memory>, Error> {
        let mut select = self.db.prepare_cached(
            "SELECT memory, note, source, status, created_ms, expires_ms FROM memories
             WHERE (?1 IS NULL OR repo = ?1) AND principal = ?2 ORDER BY rowid DESC",
        )?;
        let rows =
            select.query_map((repo.map(|repo| repo.as_os_str().as_bytes()), &self.principal), |row| {
                let (id, source, created_ms, expires_ms) =
                    (row.get(0)?, row.get(2)?, row.get(4)?, row.get(5)?);
                let status = match row.get_ref(3)?.as_str()? {
                    "retracted" => MemoryStatus::Retracted,
                    _ if expires_ms <= now_ms() => MemoryStatus::Expired,
                    "promoted" => MemoryStatus::Promoted,
                    _ => MemoryStatus::Proposed,
                };
                let note = row.get_ref(1)?.as_str()?.parse().ok();
                Ok(note.map(|note| Memory { id, note, source, status, created_ms, expires_ms }))
            })?;
        Ok(rows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
    }
}
