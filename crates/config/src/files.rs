//! Reads the files that an operator names, each within its limit.

use std::{fs::File, path::Path};

use provost_core::{ErrorCode, Problem, decode_text, read_within};
use serde::de::DeserializeOwned;

use super::parse::parse;

/// For a settings file, and a schema that it names.
pub(super) const MAX_SETTINGS_BYTES: usize = 1 << 20;
/// For a suite or a data set, which may list every test of many repositories.
const MAX_DATA_BYTES: usize = 1 << 30;

pub fn read_file(file: &Path, max_bytes: usize) -> Result<Vec<u8>, Problem> {
    read_within(&file.display().to_string(), File::open(file), max_bytes)
        .map_err(|problem| Problem { code: ErrorCode::FileError, ..problem })
}

fn read_data(file: &Path) -> Result<Vec<u8>, Problem> {
    read_within(&file.display().to_string(), File::open(file), MAX_DATA_BYTES)
}

/// A text file however it was saved, with `\n` for its line ends.
pub fn read_text(file: &Path) -> Result<String, Problem> {
    decode_text(&file.display().to_string(), &read_data(file)?)
}

/// A mistake is explained by its line, as in a task file.
pub fn read_toml<T: DeserializeOwned>(file: &Path) -> Result<T, Problem> {
    parse(&file.display().to_string(), &read_data(file)?)
}
