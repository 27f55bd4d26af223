//! One way of running the tasks, which an evaluation compares with others.

use std::path::PathBuf;

use provost::{
    record::Problem,
    settings::{Component, Overlay},
};
use serde_json::json;

/// Settings that are laid over every task.
#[derive(Clone, Debug)]
pub struct Configuration {
    pub name: String,
    /// The later wins.
    pub(crate) overlays: Vec<Overlay>,
    /// The component that it does without, in an ablation.
    pub(crate) lacks: Option<Component>,
}

impl Configuration {
    /// One for each file, named after it; or with none, the tasks' own settings.
    pub fn from_files(files: &[PathBuf]) -> Result<Vec<Self>, Problem> {
        let stem = |file: &PathBuf| file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let mut all: Vec<Self> = Vec::new();
        for (number, file) in (1..).zip(files) {
            let name = if all.iter().any(|other| other.name == stem(file)) {
                format!("{}-{number}", stem(file))
            } else {
                stem(file)
            };
            all.push(Self { name, overlays: vec![Overlay::read(file)?], lacks: None });
        }
        all.extend(files.is_empty().then(|| Self {
            name: "default".into(),
            overlays: Vec::new(),
            lacks: None,
        }));
        Ok(all)
    }

    /// Itself, and then itself less each component in turn.
    pub fn ablated(self) -> Vec<Self> {
        let less = |component: Component| {
            let without = Overlay::of(&json!({"scaffolding": {"without": [component]}}));
            Self { lacks: Some(component), ..self.with(format!("without {}", component.name()), without) }
        };
        [self.clone()].into_iter().chain(Component::ALL.map(less)).collect()
    }

    pub(crate) fn with(&self, name: String, overlay: Overlay) -> Self {
        Self { name, overlays: [&self.overlays[..], &[overlay]].concat(), lacks: None }
    }
}
