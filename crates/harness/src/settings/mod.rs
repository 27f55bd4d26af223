//! A run's settings: from flags, then the task file, then the repository's `provost.toml`, then the
//! user's `config.toml`, then detection.

/// Takes each named field from `$lower` where `$upper` has none.
macro_rules! fill {
    ($upper:expr, $lower:expr; $($field:ident),+) => { $($upper.$field = $upper.$field.take().or($lower.$field);)+ };
}

mod checks;
mod child;
mod effects;
mod files;
mod flags;
mod layer;
mod limits;
mod mcp;
mod misnamed;
mod names;
mod overlay;
mod parse;
pub(crate) mod receipts;
mod resolve;
mod scaffolding;
mod services;
mod sources;
#[cfg(test)]
mod tests;
mod values;
mod worker;

pub(crate) use checks::CheckLayer;
pub(crate) use effects::check_name;
pub(crate) use files::read_file;
pub use files::{read_text, read_toml};
pub use flags::Flags;
pub(crate) use layer::Layer;
pub(crate) use limits::{require_price, require_price_if_hosted};
pub(crate) use mcp::{McpLayer, McpTool, read_servers};
pub(crate) use misnamed::{is_unread_settings, refuse_misnamed};
pub use overlay::Overlay;
pub use provost_core::decode_text;
pub use resolve::Uncommitted;
pub(crate) use resolve::{Settings, expand, no_model, resolve_model};
pub use scaffolding::Component;
pub use values::{Size, Span, queue_name};
pub(crate) use worker::{Agent, WorkerLayer};

/// For editors. A test holds it to the keys that are really read.
pub const TASK_SCHEMA: &str = include_str!("task.schema.json");
