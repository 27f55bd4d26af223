//! The adapters, driven through their public API against the scripted server on loopback.

mod choosing;
mod dialects;
mod failures;
mod history;
mod scripts;
mod session;
