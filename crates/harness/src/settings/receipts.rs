//! The settings under `[receipts]`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct ReceiptsLayer {}

impl ReceiptsLayer {
    /// Those that are relative to the file that gives them.
    pub(super) fn paths(&mut self) -> Vec<&mut PathBuf> {
        Vec::new()
    }
}
