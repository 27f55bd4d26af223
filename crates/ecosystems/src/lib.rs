//! All that Provost knows about languages: their toolchains and package managers, how to find their tests, make a runner report every case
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
mod c;
mod detect;
mod ecosystem;
mod edit;
mod focus;
mod go;
mod graft;
mod graft_toml;
mod grammar;
mod install;
mod java;
mod javascript;
mod linters;
mod managers;
mod mask;
mod members;
mod php;
mod pin_files;
mod pins;
mod prepare;
mod projects;
mod python;
mod read;
mod refresh;
mod report;
mod role;
mod ruby;
mod rule;
mod rust;
mod shell;
mod source;
mod suspicious;
mod toolchains;
mod tree;
mod usage;
mod workflow;

pub use all::{
    Languages, cache_only_variables, can_select, editing_variables, find_toolchains, is_lock_file,
    is_manifest, is_pin_file, is_quicker_unwatched, offline_variables, runs_on_one_core, toolchains_of_image,
    variables,
};
pub use detect::detect;
pub use ecosystem::Role;
pub use focus::Focus;
pub use graft::graft;
pub use install::Install;
pub use linters::{complaints, detect_linters, has_linter_in_script};
pub use members::unrun_members;
pub use pins::Pin;
pub use prepare::{Invocation, prepare};
pub use projects::Projects;
pub use python::{
    layout::PythonLayout,
    toolchain::{adopt_venv, is_venv},
};
pub use read::{Captured, MAX_REPORT_BYTES};
pub use report::{
    diagnose::missing_programs,
    text::without_escapes,
    wants::{Want, wants},
};
pub use role::{directives, is_aside, is_document, is_linter_settings, is_prose_or_figure, role};
pub use source::{Item, LineKind, Source, Token, TokenKind, module_name, without_new_suppressions};
pub use suspicious::{Flag, suspicious};
pub use toolchains::{Cache, CacheUse, Toolchains, addresses_in, names_in};
pub use tree::{MemoryTree, Tree};
