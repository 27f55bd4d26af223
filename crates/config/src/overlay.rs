//! Settings that a front end lays over a task file. They are the operator's word, as flags are.

use std::path::{Path, PathBuf};

use provost_core::Problem;
use serde::Serialize;

use super::{Layer, read_text};

#[derive(Clone, Debug, Serialize)]
pub struct Overlay {
    /// Relative paths are taken from it.
    file: PathBuf,
    text: String,
}

impl Overlay {
    pub fn read(file: &Path) -> Result<Self, Problem> {
        Layer::user(file)?;
        Ok(Self { text: read_text(file)?, file: std::path::absolute(file).unwrap_or(file.into()) })
    }

    /// `settings` is in the shape of a task file, with absolute paths and no nulls.
    pub fn of(settings: &serde_json::Value) -> Self {
        Self {
            file: "/settings".into(),
            text: toml::to_string(settings).expect("a table with no nulls has a TOML form"),
        }
    }

    /// `text` as if it were in `file`.
    pub fn written(file: PathBuf, text: &str) -> Self {
        Self { file, text: text.into() }
    }

    /// The overlay's `[sandbox]` table, and nothing else.
    pub fn sandbox(&self) -> Self {
        let mut table: toml::Table = toml::from_str(&self.text).unwrap_or_default();
        table.retain(|key, _| key == "sandbox");
        Self { text: table.to_string(), file: self.file.clone() }
    }

    /// A copy with each placeholder in a file's text replaced by its value.
    pub fn filled(&self, values: &[(&str, &str)]) -> Self {
        Self {
            text: values.iter().fold(self.text.clone(), |text, (name, value)| text.replace(name, value)),
            file: self.file.clone(),
        }
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    pub fn layer(&self) -> Result<Layer, Problem> {
        Layer::in_file(&self.file, self.text.as_bytes())
    }
}
