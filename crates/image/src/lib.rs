//! Turns the name of an OCI image into an unpacked root file system, without root or a daemon, and reads the settings
//! of a dev container.

mod archive;
mod cache;
mod client;
mod compression;
mod dev_container;
mod digest;
mod error;
mod layer;
mod manifest;
mod name;
mod network;
mod open;
mod paths;
mod pull;
mod readers;
mod registry;
#[cfg(test)]
mod tests;

pub use cache::Image;
pub use dev_container::DevContainer;
pub use name::ImageName;
pub use network::Network;
pub use open::open;
