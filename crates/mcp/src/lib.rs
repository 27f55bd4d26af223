//! The client for MCP servers: their configuration, their tools, and one blocking call at a time.
//!
//! Whatever a server says is data. Its hints grant nothing, and its own requests are refused.

mod client;
mod config;
mod entry;
mod outcome;
mod server;
mod tool;
mod variables;
mod worker;

pub use config::Config;
pub use entry::{ServerConfig, Transport};
pub use outcome::Called;
pub use server::Server;
pub use tool::Tool;
pub use variables::expand;
