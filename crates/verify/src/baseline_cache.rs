//! Keeps the runs of a base under the digests of all that they depend on.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use provost_core::{Artifact, Check, CheckResult, Digest, Ending, GitId, Trial};

/// Raised when runs come to record something that the rule compares, since an older entry would seem to lack it.
const FORMAT: u32 = 2;

pub(crate) struct BaselineCache {
    file: PathBuf,
    /// How many checks there are, and how many of them come before the linters.
    checks: usize,
    stated: usize,
}

impl BaselineCache {
    /// Linters follow from the base and the environment, so runs with and without them share an entry.
    pub(crate) fn new(cache: &Path, tree: &GitId, environment: Digest, checks: &[Check]) -> Self {
        let how: Vec<_> = checks
            .iter()
            .filter(|check| !check.is_linter)
            .map(|check| (check.kind, &check.command, &check.dir, &check.report, &check.scenario))
            .collect();
        Self {
            checks: checks.len(),
            stated: how.len(),
            file: cache
                .join("baselines")
                .join(format!("{}.json", Artifact::json(&(FORMAT, tree, environment, how)).digest())),
        }
    }

    pub(crate) fn load(&self) -> Vec<Trial> {
        let trials: Option<Vec<Trial>> =
            fs::read(&self.file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let fit = |mut trial: Trial| {
            trial.results.resize(self.checks, CheckResult::Elsewhere);
            Trial { cached: true, ..trial }
        };
        trials.into_iter().flatten().map(fit).collect()
    }

    /// A run that went wrong is not kept, since its cause may be mended in a way that no digest shows.
    pub(crate) fn save(&self, trials: &[Trial]) {
        let is_sound = |result: &CheckResult| match result {
            CheckResult::Tests(run) => {
                let lacks_nothing = run.missing_modules.is_empty() && run.missing_programs.is_empty();
                run.ending == Ending::Complete && !run.cases.is_empty() && lacks_nothing
            }
            CheckResult::Elsewhere => true,
            CheckResult::Command(run) => run.exit.is_some() && !run.could_not_start(),
        };
        if let Some(dir) = self
            .file
            .parent()
            .filter(|_| trials.iter().flat_map(|trial| &trial.results[..self.stated]).all(is_sound))
        {
            // Failing to cache costs only time.
            let _ = fs::create_dir_all(dir).and_then(|()| {
                let mut draft = tempfile::NamedTempFile::new_in(dir)?;
                draft.write_all(Artifact::json(&trials).bytes())?;
                Ok(draft.persist(&self.file)?)
            });
        }
    }
}
