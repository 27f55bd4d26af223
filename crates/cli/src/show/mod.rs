//! All that Provost prints.

mod listing;
mod live;
mod log;
mod markdown;
mod report;
mod screen;
mod wording;

pub(crate) use listing::{findings, list, patch, problem};
pub(crate) use live::Live;
pub(crate) use log::log;
pub(crate) use markdown::markdown;
pub(crate) use report::report;
pub(crate) use screen::{Screen, Tone};
