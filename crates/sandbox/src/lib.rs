//! The bubblewrap sandbox and the executor inside it.
//!
//! The host side builds the sandbox from a [`Spec`] and sends requests over an inherited socket. The
//! executor is this same program, run as process 1 of the sandbox. Whatever it sends is untrusted.

mod caps;
mod cgroups;
mod descriptors;
mod disk;
mod error;
mod executor;
mod host;
mod launch;
mod mounts;
mod network;
mod program;
mod protocol;
mod remedy;
mod root;
mod session;
mod wait;

pub use caps::{Caps, Enforced, Exceeded, Strength};
pub use error::Error;
pub use executor::{TEMPORARY_PREFIX, serve_if_executor};
pub use host::Host;
pub use launch::Launcher;
pub use mounts::{Fallback, HOME, Mount, SYSTEM_PATH, Spec};
pub use network::Network;
pub use program::find_program;
pub use protocol::{Capture, Command, FileError, Finished, MAX_ARGUMENT_BYTES, Matches};
pub use root::{RootFs, is_system_path};
pub use session::Sandbox;
pub use wait::Halt;
