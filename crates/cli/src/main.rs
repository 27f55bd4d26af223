//! The `provost` command. It parses arguments and prints; no rule lives here.

mod args;
mod commands;
mod demo;
mod keyboard;
mod logging;
mod show;
mod signals;

use std::process::ExitCode;

fn main() -> ExitCode {
    provost::init();
    commands::fleet::install();
    ExitCode::from(args::Cli::read().map_or_else(commands::bad_usage, commands::run))
}
