//! The `provost` command. It parses arguments and prints; no rule lives here.

mod args;
mod commands;
mod demo;
mod evidence;
mod serve;
mod show;
mod signals;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    provost::frontend::serve_if_executor();
    ExitCode::from(args::Cli::try_parse().map_or_else(commands::bad_usage, commands::run))
}
