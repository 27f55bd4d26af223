//! The home's own chain, for what belongs to no single run or outlives one.

use provost_core::{Digest, GitId, RunId};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Journal,
    chain::{Draft, Head},
};

const CHAIN: &str = "home";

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
}

impl Journal {
    pub fn record(&self, event: &HomeEvent) -> Result<(), Error> {
        let transaction = self.write()?;
        self.append_home(event)?;
        Ok(transaction.commit()?)
    }

    pub fn trusts(&self, file: Digest) -> Result<bool, Error> {
        let mut trusted = false;
        self.read::<HomeEvent>(CHAIN, Head::default(), |entry| {
            trusted |= entry.event == HomeEvent::Trusted { file };
            Ok(())
        })?;
        Ok(trusted)
    }

    /// Within the caller's transaction, which is all the lock that this chain needs.
    pub(crate) fn append_home(&self, event: &HomeEvent) -> Result<(), Error> {
        let (name, run) = match event {
            HomeEvent::KeyCreated { .. } => ("provost.home.key_created", None),
            HomeEvent::RunCreated { run, .. } => ("provost.home.run_created", Some(run)),
            HomeEvent::RunEnded { run, .. } => ("provost.home.run_ended", Some(run)),
            HomeEvent::PatchApplied { run, .. } => ("provost.home.patch_applied", Some(run)),
            HomeEvent::Trusted { .. } => ("provost.home.trusted", None),
        };
        let run = run.map(RunId::as_str);
        let draft =
            Draft { name, success: true, agent: "provost", event, run, op: None, used: &[], fence: 0 };
        self.push(CHAIN, self.head(CHAIN)?, &draft).map(drop)
    }
}
