//! The home's own chain, for what belongs to no single run or outlives one.

use provost_core::{Digest, GitId, Limits, RunId};
use serde::{Deserialize, Serialize};

use crate::{
    Entry, Error, Handover, Journal, Scope,
    chain::{Draft, Head},
    value::values,
};

pub(crate) const CHAIN: &str = "home";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum HomeEvent {
    KeyCreated {
        public_key: String,
    },
    /// `chain_id` is the hash of the run's first line.
    RunCreated {
        run: RunId,
        chain_id: Option<Digest>,
    },
    RunEnded {
        run: RunId,
        count: u64,
        head_hash: Option<Digest>,
    },
    PatchApplied {
        run: RunId,
        tree: GitId,
        accepted: bool,
    },
    /// The operator admits the task file with this content.
    Trusted {
        file: Digest,
    },
    /// With `reset`, what it had used no longer counts.
    BudgetSet {
        name: String,
        limits: Limits,
        reset: bool,
    },
    /// `source` is the id of the step that proposed it, unless a person did.
    MemoryProposed {
        memory: String,
        note: Digest,
        source: Option<String>,
        expires_ms: u64,
    },
    /// By the policy's `rule`, or else by the line's `actor.user`.
    MemoryPromoted {
        memory: String,
        rule: Option<String>,
    },
    MemoryRetracted {
        memory: String,
    },
    /// `token` is the id by which it can be revoked.
    TokenIssued {
        run: RunId,
        token: String,
        expires_ms: u64,
    },
    TokensRevoked {
        run: RunId,
        tokens: Vec<String>,
    },
    /// Whether new tokens are barred, for one run or for all.
    IssuanceBarred {
        run: Option<RunId>,
        barred: bool,
    },
    /// The definition of an MCP server's tool that the operator has seen. `tool` is a digest of where it is from.
    ToolPinned {
        tool: Digest,
        definition: Digest,
    },
    /// The last line that the old key signs.
    KeyRotated {
        handover: Box<Handover>,
    },
    /// The run's transcript, outputs and patches are removed, unless another run needs them.
    Collected {
        run: RunId,
    },
    /// `stand_in` is read in its place, in this home alone.
    Redacted {
        artifact: Digest,
        reason: String,
        stand_in: Option<Digest>,
    },
}

impl Journal {
    pub fn record(&self, event: &HomeEvent) -> Result<(), Error> {
        self.write_home(|| self.append_home(event).map(drop))
    }

    /// Changes the home's chain and its views, while nobody else does.
    pub(crate) fn write_home<T>(&self, mut work: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
        self.db.write(Scope::Shared, || self.db.lock(CHAIN).and_then(|()| work()))
    }

    pub fn trusts(&self, file: Digest) -> Result<bool, Error> {
        self.has_recorded(|event| *event == HomeEvent::Trusted { file })
    }

    pub fn was_applied(&self, run: &RunId) -> Result<bool, Error> {
        self.has_recorded(|event| matches!(event, HomeEvent::PatchApplied { run: its, .. } if its == run))
    }

    fn has_recorded(&self, is_wanted: impl Fn(&HomeEvent) -> bool) -> Result<bool, Error> {
        let mut found = false;
        self.read::<HomeEvent>(CHAIN, Head::default(), |entry| {
            found |= is_wanted(&entry.event);
            Ok(())
        })?;
        Ok(found)
    }

    /// The definition of `tool` that is pinned, if one is.
    pub fn pinned(&self, tool: Digest) -> Result<Option<Digest>, Error> {
        let pinned = self
            .db
            .one::<String>("SELECT definition FROM pins WHERE tool = ?1", values![tool.to_string()])?;
        Ok(pinned.and_then(|digest| digest.parse().ok()))
    }

    pub fn pin(&self, tool: Digest, definition: Digest) -> Result<(), Error> {
        self.write_home(|| {
            let sql = "INSERT INTO pins VALUES (?1, ?2) ON CONFLICT (tool) DO UPDATE SET definition = ?2";
            self.db.put(sql, values![tool.to_string(), definition.to_string()])?;
            self.append_home(&HomeEvent::ToolPinned { tool, definition }).map(drop)
        })
    }

    pub(crate) fn home_line(&self, seq: i64) -> Result<Entry<HomeEvent>, Error> {
        self.read_one(CHAIN, seq as u64)
    }

    /// Within the caller's transaction. Returns the line's place.
    pub(crate) fn append_home(&self, event: &HomeEvent) -> Result<u64, Error> {
        let (name, run) = match event {
            HomeEvent::KeyCreated { .. } => ("provost.home.key_created", None),
            HomeEvent::RunCreated { run, .. } => ("provost.home.run_created", Some(run)),
            HomeEvent::RunEnded { run, .. } => ("provost.home.run_ended", Some(run)),
            HomeEvent::PatchApplied { run, .. } => ("provost.home.patch_applied", Some(run)),
            HomeEvent::Trusted { .. } => ("provost.home.trusted", None),
            HomeEvent::BudgetSet { .. } => ("provost.home.budget_set", None),
            HomeEvent::MemoryProposed { .. } => ("provost.home.memory_proposed", None),
            HomeEvent::MemoryPromoted { .. } => ("provost.home.memory_promoted", None),
            HomeEvent::MemoryRetracted { .. } => ("provost.home.memory_retracted", None),
            HomeEvent::TokenIssued { run, .. } => ("provost.home.token_issued", Some(run)),
            HomeEvent::TokensRevoked { run, .. } => ("provost.home.tokens_revoked", Some(run)),
            HomeEvent::IssuanceBarred { run, .. } => ("provost.home.issuance_barred", run.as_ref()),
            HomeEvent::ToolPinned { .. } => ("provost.home.tool_pinned", None),
            HomeEvent::KeyRotated { .. } => ("provost.home.key_rotated", None),
            HomeEvent::Collected { run } => ("provost.home.collected", Some(run)),
            HomeEvent::Redacted { .. } => ("provost.home.redacted", None),
        };
        let run = run.map(RunId::as_str);
        let draft =
            Draft { name, success: true, agent: "provost", event, run, op: None, used: &[], fence: 0 };
        self.db.lock(CHAIN)?;
        self.keys()?;
        self.push(CHAIN, self.head(CHAIN)?, &draft).map(|head| head.count - 1)
    }
}
