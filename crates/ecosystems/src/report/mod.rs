//! What the readers of all test runners share, and the formats that several languages write.

pub(crate) mod diagnose;
pub(crate) mod events;
pub(crate) mod findings;
pub(crate) mod json;
pub(crate) mod junit_xml;
pub(crate) mod lines;
pub(crate) mod regions;
pub(crate) mod tap;
pub(crate) mod text;
pub(crate) mod wants;

/// The deepest nesting of XML elements, JSON values or TAP subtests.
pub(crate) const MAX_DEPTH: usize = 200;
