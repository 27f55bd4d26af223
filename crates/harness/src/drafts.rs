//! A run's folder is made before the journal knows of the run. This removes those that a crash left in between.

use std::{
    fs::{self, File},
    path::PathBuf,
};

use provost_core::{Problem, RunId};
use provost_journal::create_private_dir;
use provost_workspace::{io_problem, remove_tree};

use crate::home::Provost;

/// A locked file, named for the run. The kernel unlocks it however the process ends.
pub(crate) struct Claim {
    path: PathBuf,
    _lock: File,
}

impl Provost {
    pub(crate) fn claim_folder(&self, run: &RunId) -> Result<Claim, Problem> {
        create_private_dir(&self.drafts_dir())?;
        let path = self.drafts_dir().join(run.as_str());
        let lock =
            File::create(&path).and_then(|file| file.lock().map(|()| file)).map_err(io_problem(&path))?;
        Ok(Claim { path, _lock: lock })
    }

    pub(crate) fn sweep_drafts(&self) {
        for entry in fs::read_dir(self.drafts_dir()).into_iter().flatten().flatten() {
            let Some(_lock) = File::open(entry.path()).ok().filter(|file| file.try_lock().is_ok()) else {
                continue;
            };
            let name = entry.file_name();
            match self.journal.runs(None, &name.to_string_lossy(), 1) {
                Ok(known) if known.is_empty() => remove_tree(&self.state.join("runs").join(name)),
                Ok(_) => {}
                Err(_) => continue,
            }
            let _ = fs::remove_file(entry.path());
        }
    }

    fn drafts_dir(&self) -> PathBuf {
        self.state.join("drafts")
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
