//! Disposable copies of a repository, and the environment around them.
//!
//! [`Checkout`] is the user's repository, read with the user's own git. [`Store`] is a run's own
//! repository, whose git runs in a sandbox. [`Environment`] says what surrounds a copy.

mod apply;
mod attributes;
mod carried;
mod checkout;
mod commits;
mod delegation;
mod dependencies;
mod disk;
mod environment;
mod filters;
mod git;
mod history;
mod history_cache;
mod host;
mod inherit;
mod lfs;
mod manifest;
mod merge;
mod packs;
mod python_layout;
mod remote;
mod repository;
mod secret_values;
mod setup;
mod staging;
mod store;
mod submodules;
mod swap;
mod telling_lines;
mod toolchains;
mod unpushed;
mod watch;

pub use apply::{Applied, Patch};
pub use checkout::Checkout;
pub use disk::{io_problem, remove_tree};
pub use environment::{Environment, Extras, Purpose, Reach, Reinstall, SandboxSettings};
pub use git::{Change, Entry, Listing};
pub use host::Host;
pub use manifest::Manifest;
pub use packs::Shipment;
pub use remote::{Pushed, Remote};
pub use repository::Repository;
pub use store::{Start, Store};
pub use toolchains::Toolchains;
pub use watch::Watch;
