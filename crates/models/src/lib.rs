//! Talks to language models: one blocking call, over any of three wire APIs or from a script.
//!
//! [`resolve`] turns what the operator said into a [`Model`]. A [`Conversation`] holds the history in
//! that model's wire form, and a [`Client`] makes one attempt at the next [`Reply`]. Retries are the
//! caller's, so that each can be journalled. Variables are read only through the caller's closure.

mod client;
mod conversation;
mod endpoint;
mod error;
mod headers;
mod http;
mod key;
mod model;
mod prices;
mod provider;
mod rejection;
mod reply;
mod resolve;
mod script;
mod sse;

mod wire;

pub use client::{Client, Completion};
pub use conversation::{Conversation, ToolSpec};
pub use error::{CallError, SetupError};
pub use model::{Api, Choice, Model};
pub use reply::{Reply, Stop, ToolCall};
pub use resolve::resolve;

use provost_http::{Env, variable};
