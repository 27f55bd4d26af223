//! The command that serves the review pages.

use provost_core::Problem;

use crate::commands::Shell;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_: &Shell<'_>, _: Args) -> Result<u8, Problem> {
    Err(Problem::new("bad_usage", "this build has no review pages", "use `provost status`"))
}
