//! The flags of a fleet's commands.

use std::{net::SocketAddr, num::NonZeroUsize};

use clap::Subcommand;
use provost::settings::Span;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Carry the runs of a fleet's queue, until SIGTERM drains it
    Worker(Worker),
    /// Move a home into a fleet
    #[command(subcommand)]
    Fleet(FleetCommand),
}

#[derive(clap::Args)]
pub(crate) struct Worker {
    /// The queue to take runs from
    #[arg(long, value_name = "NAME", value_parser = provost::settings::queue_name)]
    pub(crate) queue: String,
    /// How many runs to carry at once
    #[arg(long, value_name = "N", default_value = "4")]
    pub(crate) slots: NonZeroUsize,
    /// Serve /live, /health and /metrics at IP:PORT, or at a port on loopback
    #[arg(long, value_name = "ADDR", value_parser = crate::args::serve::address)]
    pub(crate) listen: Option<SocketAddr>,
    /// How long a step in flight may take once the worker is draining
    #[arg(long, value_name = "TIME", default_value = "60s")]
    pub(crate) grace: Span,
}

#[derive(Subcommand)]
pub(crate) enum FleetCommand {
    /// Move this home's runs, budgets, memories and keys' history into the empty stores that fleet.toml names
    Migrate,
}
