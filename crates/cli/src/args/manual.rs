//! The commands that describe `provost` to shells, `man` and editors.

use std::path::PathBuf;

use clap::Subcommand;
use clap_complete::Shell;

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
