//! The home's own chain, for what belongs to no single run or outlives one.

use provost_core::{Digest, RunId};

use crate::{
    Error, Scope,
    chain::{Chain, Draft, Head},
    home_event::HomeEvent,
    lines::HOME_CHAIN,
    value::values,
};

#[derive(Clone, Copy)]
pub struct HomeChain<'a>(pub(crate) Chain<'a>);

impl HomeChain<'_> {
    pub fn record(&self, event: &HomeEvent) -> Result<(), Error> {
        self.write(|| self.append(event).map(drop))
    }

    /// Changes the home's chain and its views, while nobody else does.
    pub(crate) fn write<T>(&self, mut work: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
        self.0.db.write(Scope::Shared, || self.0.db.lock(HOME_CHAIN).and_then(|()| work()))
    }

    pub fn trusts(&self, file: Digest) -> Result<bool, Error> {
        Ok(!self.find(|event| (*event == HomeEvent::Trusted { file }).then_some(()))?.is_empty())
    }

    pub fn was_applied(&self, run: &RunId) -> Result<bool, Error> {
        let is_it =
            |event: &HomeEvent| matches!(event, HomeEvent::PatchApplied { run: its, .. } if its == run);
        Ok(!self.find(|event| is_it(event).then_some(()))?.is_empty())
    }

    /// What `pick` takes from the events, oldest first.
    pub(crate) fn find<T>(&self, pick: impl Fn(&HomeEvent) -> Option<T>) -> Result<Vec<T>, Error> {
        let mut found = Vec::new();
        self.0.read(Head::default(), |entry| {
            found.extend(pick(&entry.event));
            Ok(())
        })?;
        Ok(found)
    }

    /// The definition of `tool` that is pinned, if one is.
    pub fn pinned(&self, tool: Digest) -> Result<Option<Digest>, Error> {
        let sql = "SELECT definition FROM pins WHERE tool = ?1";
        Ok(self.0.db.one::<String>(sql, values![tool.to_string()])?.and_then(|digest| digest.parse().ok()))
    }

    pub fn pin(&self, tool: Digest, definition: Digest) -> Result<(), Error> {
        self.write(|| {
            let sql = "INSERT INTO pins VALUES (?1, ?2) ON CONFLICT (tool) DO UPDATE SET definition = ?2";
            self.0.db.put(sql, values![tool.to_string(), definition.to_string()])?;
            self.append(&HomeEvent::ToolPinned { tool, definition }).map(drop)
        })
    }

    /// Within the caller's transaction. Returns the line's place.
    pub(crate) fn append(&self, event: &HomeEvent) -> Result<u64, Error> {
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
        self.0.db.lock(HOME_CHAIN)?;
        self.0.keys.current()?;
        self.0.push(self.0.head()?, &draft).map(|head| head.count - 1)
    }
}
