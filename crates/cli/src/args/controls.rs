//! The commands for budgets, tokens and memory, and the limits that a run and a budget share.

use clap::{Args, Subcommand};
use provost::settings::{Flags, Span};

use super::Which;

#[derive(Args, Default)]
pub(crate) struct LimitFlags {
    /// The most to spend, in dollars [a run's default: 5, if the model's price is known]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    usd: Option<f64>,
    /// The most tokens, in and out
    #[arg(long, value_name = "N", help_heading = "Limits")]
    tokens: Option<u64>,
    /// The most calls to the model [a run's default: 500]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    model_calls: Option<u64>,
    /// The most calls of tools [a run's default: 500]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    tool_calls: Option<u64>,
    /// The most retries of failed model calls [a run's default: 50]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    retries: Option<u64>,
    /// The most child workers [a run's default: 16]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    workers: Option<u64>,
    /// The most working time [a run's default: 30m]
    #[arg(long, value_name = "TIME", help_heading = "Limits")]
    wall: Option<Span>,
    /// The most processor time for the worker's commands
    #[arg(long, value_name = "TIME", help_heading = "Limits")]
    compute: Option<Span>,
}

impl LimitFlags {
    pub(crate) fn into_flags(self) -> Flags {
        let Self { usd, tokens, model_calls, tool_calls, retries, workers, wall, compute } = self;
        Flags { usd, tokens, model_calls, tool_calls, retries, workers, wall, compute, ..Flags::default() }
    }
}

#[derive(Subcommand)]
pub(crate) enum BudgetCommand {
    /// Make a budget, or change its limits. They are totals, which what it has used counts against
    Set {
        /// What runs give to --budget
        name: String,
        #[command(flatten)]
        limits: LimitFlags,
        /// Forget what it has used so far
        #[arg(long)]
        reset: bool,
    },
    /// Show each budget, and what it has used
    List,
}

#[derive(Subcommand)]
pub(crate) enum TokenCommand {
    /// Show the tokens that a run has had
    Show(Which),
    /// Revoke a run's tokens, and so its children's. They stop at their next action
    Revoke {
        /// A run's id, or the start of it
        run: String,
    },
    /// Issue no new tokens. Those that were issued last until they expire
    Bar(Whom),
    /// Lift a bar
    Unbar(Whom),
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub(crate) struct Whom {
    /// A run's id, or the start of it
    pub(crate) run: Option<String>,
    /// Every run, present and future
    #[arg(long)]
    all: bool,
}

#[derive(Subcommand)]
pub(crate) enum MemoryCommand {
    /// Show the notes for this repository, newest first
    List {
        /// Show those of every repository
        #[arg(long)]
        all: bool,
    },
    /// Write a note that later runs in this repository are told
    Add {
        /// What workers are to know
        text: String,
        /// How long the note lasts [default: 90d]
        #[arg(long, value_name = "TIME")]
        expires: Option<Span>,
    },
    /// Let later runs be told a note that a worker proposed
    Promote {
        /// The note's id
        id: String,
    },
    /// Withdraw a note, and show what relied on it
    Retract {
        /// The note's id
        id: String,
    },
}
