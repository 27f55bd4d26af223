//! The conformance suite, which every store must pass, and what only a fleet's stores promise. PostgreSQL and
//! SeaweedFS are real.

mod conformance;
mod failures;
mod members;
mod rig;
