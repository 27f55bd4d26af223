//! All that Provost knows about languages: their toolchains, how to find their tests, make a runner report every case
//! and read the report, which files are tests, and which code could fool a runner.
//!
//! Each language is a folder that implements the `Ecosystem` trait, and a line in `all.rs`. Nothing here starts a process.

/// A regular expression that is compiled once, when first used.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("the pattern is valid"));
        &*PATTERN
    }};
}

/// Files of `assets/`, each as its path and its text.
macro_rules! assets {
    ($($path:literal),* $(,)?) => {
        [$(($path, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/", $path)))),*]
    };
}

mod all;
mod detect;
mod ecosystem;
mod edit;
mod go;
mod graft;
mod graft_toml;
mod javascript;
mod mask;
mod prepare;
mod python;
mod read;
mod report;
mod role;
mod rule;
mod rust;
mod shell;
mod suspicious;
mod toolchains;
mod tree;

pub use all::{Languages, find_toolchains, is_lock_file, is_manifest, offline_variables, variables};
pub use detect::detect;
pub use ecosystem::Role;
pub use graft::graft;
pub use prepare::{Invocation, prepare};
pub use python::toolchain::{adopt_venv, is_venv};
pub use read::{Captured, MAX_REPORT_BYTES};
pub use role::role;
pub use suspicious::{Flag, suspicious};
pub use toolchains::{Cache, CacheUse, Toolchains, names_in};
pub use tree::{MemoryTree, Tree};
