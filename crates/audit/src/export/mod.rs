//! The graph and the trace of a run, in formats that other tools read.

mod drawing;
mod otlp;
mod prov;

pub use drawing::{dot, mermaid};
pub use otlp::otlp;
pub use prov::prov;
