//! What shells, `man` and editors are told about the command. None of it needs a home.

use std::fs;

use provost::{
    record::{ErrorCode, Problem},
    settings::task_schema,
};

use crate::{
    args::{Cli, manual::Command},
    show::Screen,
};

pub(crate) fn run(command: Command) -> Result<u8, Problem> {
    let mut text = Vec::new();
    match command {
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Cli::described(), "provost", &mut text)
        }
        Command::Schema => text.extend(format!("{:#}\n", task_schema()).bytes()),
        Command::Man { out } => fs::create_dir_all(&out)
            .and_then(|()| clap_mangen::generate_to(Cli::described(), &out))
            .map_err(|error| {
                Problem::new(
                    ErrorCode::BadUsage,
                    format!("{}: {error}", out.display()),
                    "name a folder that you can write to",
                )
            })?,
    }
    Screen::stdout().bytes(&text);
    Ok(0)
}
