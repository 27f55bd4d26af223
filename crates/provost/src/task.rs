//! What a run is asked to do.

use std::path::PathBuf;

use provost_config::{Flags, Overlay};
use provost_core::Problem;
use provost_workspace::io_problem;

/// A goal, and the settings that a task file could give. Whatever is left out is detected.
#[derive(Clone, Debug, Default)]
pub struct Task {
    goal: Option<String>,
    file: Option<PathBuf>,
    dir: Option<PathBuf>,
    settings: Vec<String>,
}

impl Task {
    /// A task with this goal.
    pub fn new(goal: impl Into<String>) -> Self {
        Self { goal: Some(goal.into()), ..Self::default() }
    }

    /// The task in this task file.
    pub fn from_file(file: impl Into<PathBuf>) -> Self {
        Self { file: Some(file.into()), ..Self::default() }
    }

    /// A folder in the repository, from which relative paths in [`settings`](Self::settings) are taken too.
    /// The default is the current one.
    #[must_use]
    pub fn in_dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { dir: Some(dir.into()), ..self }
    }

    /// Lays TOML, with a task file's keys, over all that has been given. It has the operator's authority, so
    /// never build it from a stranger's text.
    #[must_use]
    pub fn settings(mut self, toml: impl Into<String>) -> Self {
        self.settings.push(toml.into());
        self
    }

    pub(crate) fn resolve(&self) -> Result<(PathBuf, Flags), Problem> {
        let dir = self.dir.clone().unwrap_or(".".into());
        let dir = std::path::absolute(&dir).map_err(io_problem(&dir))?;
        let overlays =
            self.settings.iter().map(|text| Overlay::written(dir.join("(settings)"), text)).collect();
        Ok((dir, Flags { goal: self.goal.clone(), task: self.file.clone(), overlays, ..Flags::default() }))
    }
}
