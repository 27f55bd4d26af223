//! Effects outside the sandbox: pull requests on forges, and the HTTP tools that an operator declares.
//!
//! Each function makes one attempt or one look-up. Whether to try again is the state machine's decision.

mod client;
mod deployment;
mod forge;
mod issue;
mod plain_text;
mod pull_request;
mod schema;
mod service;
mod tool;
mod tool_call;

pub use client::{EffectClient, Reply, Resource, Sent};
pub use forge::{Forge, ForgeKind};
pub use issue::Issue;
pub use plain_text::defuse;
pub use pull_request::PullRequest;
pub use schema::Schema;
pub use service::{Body, Service, Write};
pub use tool::{EffectClass, Endpoint, HttpTool, Key, LookupEndpoint, origin_of};
