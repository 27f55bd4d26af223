//! The `provost` command. It parses arguments and prints; no rule lives here.

mod args;
mod commands;
mod demo;
mod evidence;
mod fleet;
mod keyboard;
mod manual;
mod serve;
mod show;
mod signals;

use std::process::ExitCode;

fn main() -> ExitCode {
    provost::init();
    fleet::install();
    ExitCode::from(args::Cli::read().map_or_else(commands::bad_usage, commands::run))
}
