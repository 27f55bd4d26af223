//! The `provost` command. It parses arguments and prints; no rule lives here.

mod args;
mod commands;
mod demo;
mod show;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    provost::frontend::serve_if_executor();
    ExitCode::from(commands::run(args::Cli::parse()))
}
