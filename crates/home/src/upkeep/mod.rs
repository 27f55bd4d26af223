//! Removing content from a home: collection and redaction.

pub mod disk;
mod families;
pub mod gc;
pub mod redact;
