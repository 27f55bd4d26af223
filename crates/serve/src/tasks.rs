//! The task files from which runs may be started.

use std::{collections::BTreeMap, path::PathBuf};

use provost::record::{ErrorCode, Problem, name_some};

/// The task files that the server was given, by their names without `.toml`.
pub(crate) struct Tasks(BTreeMap<String, PathBuf>);

impl Tasks {
    pub(crate) fn new(files: &[PathBuf]) -> Result<Self, Problem> {
        let mut tasks = BTreeMap::new();
        for file in files {
            let refuse = |why: &str| {
                Problem::new(ErrorCode::BadUsage, format!("--task {}: {why}", file.display()), "")
            };
            let path = std::path::absolute(file).ok().filter(|path| path.is_file());
            let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            if tasks.insert(name, path.ok_or_else(|| refuse("there is no such file"))?).is_some() {
                return Err(refuse("another task file has that name"));
            }
        }
        Ok(Self(tasks))
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    pub(crate) fn file(&self, name: &str) -> Result<PathBuf, Problem> {
        self.0.get(name).cloned().ok_or_else(|| {
            let hint = match &self.names()[..] {
                [] => "start the server with --task FILE".into(),
                names => format!("it has {}", name_some(names)),
            };
            Problem::new(ErrorCode::BadUsage, format!("the server has no task `{name}`"), hint)
        })
    }
}
