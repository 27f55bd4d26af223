//! The flags of `provost serve`.

use std::{net::SocketAddr, path::PathBuf};

use clap::{Subcommand, ValueEnum};

const EXAMPLES: &str = "Examples:
  provost serve                                Print a link, and serve until Ctrl-C
  provost serve --task nightly.toml            Also let approvers start runs from that file
  provost serve grant on-call --role approver  Print a token that lasts, under that name";

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    /// IP:PORT, or a port on loopback; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7707", value_parser = address)]
    pub(crate) listen: SocketAddr,
    /// Where people reach it, if that is through a proxy or by a name
    #[arg(long)]
    pub(crate) url: Option<String>,
    /// A task file that approvers may start runs from; may be repeated
    #[arg(long = "task", value_name = "TASK.toml")]
    pub(crate) tasks: Vec<PathBuf>,
    /// Also show the evaluation in this folder, or those directly inside it; may be repeated
    #[arg(long, value_name = "DIR")]
    pub(crate) evals: Vec<PathBuf>,
    /// Post a signed notice here whenever a run needs a person
    #[arg(long, value_name = "URL")]
    pub(crate) webhook: Option<String>,
    /// The variable that holds the webhook's secret
    #[arg(long, value_name = "NAME", default_value = "PROVOST_WEBHOOK_SECRET", requires = "webhook")]
    pub(crate) webhook_secret_env: String,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Print a token for a person, in place of any that they had
    Grant {
        /// The name under which their decisions are recorded
        name: String,
        #[arg(long, default_value = "viewer")]
        role: RoleName,
    },
    /// End a person's token, at once
    Revoke {
        /// The name that it was granted under
        name: String,
    },
    /// Show who has a token
    People,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum RoleName {
    /// Reads everything, and changes nothing
    Viewer,
    /// Also decides, undoes, cancels, resumes and starts
    Approver,
}

pub(crate) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>();
    let on_loopback = port.map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
    on_loopback.or_else(|_| text.parse()).map_err(|_| "write it as 127.0.0.1:7707, [::1]:7707 or 7707")
}
