//! A run's settings: from flags, then the task file, then the repository's `provost.toml`, then the
//! user's `config.toml`, then detection.

mod effects;
mod flags;
mod layer;
mod parse;
mod resolve;
mod sources;
#[cfg(test)]
mod tests;
mod values;

pub use flags::Flags;
pub(crate) use layer::Layer;
pub use resolve::Uncommitted;
pub(crate) use resolve::{Settings, expand, no_model, resolve_model};
pub use values::Span;
