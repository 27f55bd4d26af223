//! What shells, `man` and editors are told about the command. None of it needs a home.

use std::{fs, path::PathBuf};

use clap::Subcommand;
use clap_complete::Shell;
use provost_core::Problem;

use crate::{args::Cli, show::Screen};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Print the completions for a shell
    Completions { shell: Shell },
    /// Write a manual page for each command
    Man {
        /// The folder to put them in
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// Print the JSON Schema of a task file
    Schema,
}

pub(crate) fn run(command: Command) -> Result<u8, Problem> {
    let mut text = Vec::new();
    match command {
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Cli::described(), "provost", &mut text)
        }
        Command::Schema => text.extend(provost::frontend::TASK_SCHEMA.bytes()),
        Command::Man { out } => fs::create_dir_all(&out)
            .and_then(|()| clap_mangen::generate_to(Cli::described(), &out))
            .map_err(|error| {
                Problem::new(
                    "bad_usage",
                    format!("{}: {error}", out.display()),
                    "name a folder that you can write to",
                )
            })?,
    }
    Screen::stdout().bytes(&text);
    Ok(0)
}
