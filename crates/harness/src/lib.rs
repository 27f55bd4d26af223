//! Lets a coding agent work unattended in a sandbox, and says "done" only on test evidence.
//!
//! A [`Harness`] carries a [`Task`] to a [`Report`], with any [`Tool`] or [`Check`] of your own.
//!
//! ```no_run
#![doc = include_str!("../examples/embed.rs")]
//! ```

mod agents;
mod agreement;
mod api;
mod applying;
mod checkouts;
mod child;
mod conduct;
mod consult;
mod context;
mod controls;
mod create;
mod credential;
mod diagnose;
mod drafts;
mod driver;
mod evidence;
mod fleet;
mod gate;
mod heartbeat;
mod home;
mod init;
mod issue;
mod launch;
mod mcp;
mod memory;
mod network;
mod opinion;
mod patch;
mod people;
mod policy;
mod preflight;
mod progress;
mod report;
mod resume;
mod review;
mod rewind;
mod settings;
mod site;
mod steer;
mod transcript;
mod trust;
mod world;

pub use api::{
    Call, Check, Error, Harness, Interrupter, Patch, Report, Request, Task, Tool, ToolError, init,
};

/// What Provost's own front ends use. It may change in any release.
#[doc(hidden)]
pub mod frontend {
    pub use crate::evidence::api as evidence;
    pub use crate::review::api as review;
    pub use provost_broker::Route;
    pub use provost_journal::{MemoryStatus, RunListing};
    pub use provost_sandbox::{Halt, Strength};
    pub use provost_verify::Stage;
    pub use provost_workspace::{Applied, Host};

    pub use crate::{
        agreement::Agreement,
        context::usual_scaffolding,
        controls::{Budget, Tokens},
        diagnose::{Finding, Health},
        fleet::{Connect, Fleet, Role, reach_fleets_with},
        home::{Listed, Provost},
        init::Initialised,
        launch::{Refusal, Session, Subject, new_id},
        memory::Memory,
        policy::{PolicyCheck, PolicyDiff},
        progress::Progress,
        report::{Child, Operation, Report, markdown, shell_word, wording},
        settings::{
            Component, Flags, Overlay, Size, Span, TASK_SCHEMA, Uncommitted, decode_text, queue_name,
            read_text, read_toml,
        },
    };
}
