//! Keeps a run's git objects in the object store, so that its work can go on, or be read, on any machine.
//!
//! Objects are named by their content and only added, so a holder that has lost the run can do no harm here. Which
//! tree is the latest is the journal's word.

use std::{collections::BTreeSet, fs, path::PathBuf};

use provost_core::{Digest, GitId, Observation, Problem, RunId};
use provost_journal::{Journal, Lease, create_private_dir};
use provost_workspace::{Checkout, Store, io_problem};

use crate::{home::Provost, rewind::tree_after, settings::Settings};

/// What this process has sent of a run's objects.
#[derive(Default)]
pub(crate) struct Saved {
    /// The next commit's events may name objects that have not been sent.
    is_behind: bool,
    ids: BTreeSet<String>,
    checkout: Option<Checkout>,
}

impl Saved {
    /// For a store that may hold anything.
    pub(crate) fn behind() -> Self {
        Self { is_behind: true, ..Self::default() }
    }

    pub(crate) fn notice(&mut self, observation: &Observation) {
        self.is_behind |= matches!(
            observation,
            Observation::Tool { tree: Some(_), .. }
                | Observation::Delegated { tree: Some(_), .. }
                | Observation::Snapshot(_)
                | Observation::Rebased { .. }
                | Observation::Prepared { .. }
        );
    }
}

impl Provost {
    /// Sends the objects that are new. They are stored before any event names them.
    pub(crate) fn save_objects(
        &self,
        run: &RunId,
        settings: &Settings,
        saved: &mut Saved,
    ) -> Result<(), Problem> {
        let objects = Store::objects_in(&self.run_dir(run));
        let Some(fleet) = self.fleet.as_ref().filter(|_| saved.is_behind && objects.exists()) else {
            return Ok(());
        };
        let checkout =
            saved.checkout.take().map_or_else(|| self.checkout_of(&self.run_dir(run), settings), Ok)?;
        let now = checkout.objects_in(&objects)?;
        if !now.is_subset(&saved.ids) {
            let (pack, new) = (self.scratch_file()?, || now.difference(&saved.ids));
            let name = format!("{}.pack", Digest::of(new().map(String::as_str).collect::<String>()));
            checkout.pack_objects(&objects, new(), &pack)?;
            fleet.upload(&format!("{}/{name}", Journal::snapshot_folder(run)), &pack)?;
            self.note_pack(run, &name)?;
        }
        *saved = Saved { is_behind: false, ids: now, checkout: Some(checkout) };
        Ok(())
    }

    /// Gives this machine's store of the run all that any machine has sent.
    pub(crate) fn fetch_objects(&self, run: &RunId, settings: &Settings) -> Result<(), Problem> {
        let Some(fleet) = &self.fleet else { return Ok(()) };
        let (dir, folder, checkout) = (
            self.run_dir(run),
            Journal::snapshot_folder(run),
            self.checkout_of(&self.run_dir(run), settings)?,
        );
        // It is written last.
        if !dir.join("store/HEAD").exists() {
            Store::create(&dir, &checkout)?;
        }
        for (name, _) in fleet.objects().list(&folder)? {
            if !self.packs_dir(run).join(&name).exists() {
                let pack = self.scratch_file()?;
                self.download(&format!("{folder}/{name}"), &pack)?;
                checkout.unpack(&pack, &Store::objects_in(&dir))?;
                self.note_pack(run, &name)?;
            }
        }
        Ok(())
    }

    /// It has an empty file for each pack whose objects the store holds.
    fn packs_dir(&self, run: &RunId) -> PathBuf {
        self.run_dir(run).join("store/packs-held")
    }

    fn note_pack(&self, run: &RunId, name: &str) -> Result<(), Problem> {
        let dir = self.packs_dir(run);
        create_private_dir(&dir)?;
        fs::write(dir.join(name), "").map_err(io_problem(&dir))
    }

    /// The workspace as the record last saw it.
    pub(crate) fn latest_tree(&self, run: &RunId) -> Result<Option<GitId>, Problem> {
        let mut latest = None;
        self.journal.read_from(run, 0, |entry| {
            latest = tree_after(&entry.event).cloned().or(latest.take());
            Ok(())
        })?;
        Ok(latest)
    }

    /// Whether no other machine has worked on the run since this one last did.
    pub(crate) fn has_workspace(&self, run: &RunId) -> Result<bool, Problem> {
        let own =
            || fs::read_to_string(self.run_dir(run).join("fence")).ok().and_then(|text| text.parse().ok());
        Ok(self.fleet.is_none() || self.journal.workspace_fence(run)? == own())
    }

    /// Makes this the machine that has the run's workspace. One that is out of date goes, and is made again from
    /// the latest snapshot when it is needed.
    pub(crate) fn claim_workspace(&self, lease: &Lease) -> Result<(), Problem> {
        if self.fleet.is_none() {
            return Ok(());
        } else if !self.has_workspace(lease.run())? {
            self.remove_workspace(lease.run());
        }
        let dir = self.run_dir(lease.run());
        self.journal.claim_workspace(lease)?;
        create_private_dir(&dir)?;
        fs::write(dir.join("fence"), lease.fence().to_string()).map_err(io_problem(&dir))
    }
}
