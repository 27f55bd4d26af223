//! The loop that carries a task from goal to verdict.
//!
//! This crate has no public API yet: script against the `provost` command and its JSON.

mod context;
mod create;
mod diagnose;
mod driver;
mod gate;
mod heartbeat;
mod home;
mod launch;
mod patch;
mod people;
mod policy;
mod progress;
mod report;
mod rewind;
mod settings;
mod site;
mod transcript;
mod trust;
mod world;

/// What Provost's own front ends use. It may change in any release.
#[doc(hidden)]
pub mod frontend {
    pub use provost_journal::RunListing;
    pub use provost_sandbox::{Halt, serve_if_executor};
    pub use provost_verify::Stage;
    pub use provost_workspace::{Applied, Host};

    pub use crate::{
        diagnose::{Finding, Health},
        home::{Listed, Provost},
        launch::{Refusal, Session, Subject},
        patch::Application,
        policy::{PolicyCheck, PolicyDiff},
        progress::Progress,
        report::{Operation, Report, markdown, shell_word, wording},
        settings::{Flags, Span, Uncommitted},
    };
}
