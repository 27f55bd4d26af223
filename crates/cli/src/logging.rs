//! Writes Provost's `tracing` spans and events to standard error, as `-v` and `PROVOST_LOG` ask.

use std::{env, io};

use provost::record::{ErrorCode, Problem};
use tracing::Level;
use tracing_subscriber::{
    filter::{Targets, filter_fn},
    fmt::{self, format::FmtSpan, time},
    prelude::*,
};

use crate::show::{Screen, Tone};

/// Starts the log if it is wanted. `verbosity` is the number of `-v` flags, and overrides the variable.
pub(crate) fn start(verbosity: u8) -> Result<(), Problem> {
    let filter = env::var("PROVOST_LOG").unwrap_or_default();
    let targets: Targets = match (verbosity, filter.trim()) {
        (0, "") => return Ok(()),
        (0, filter) => filter.parse().map_err(|error| {
            let hint = "write a level, such as `debug`, or a list such as `info,provost_workspace=debug`";
            Problem::new(ErrorCode::BadUsage, format!("PROVOST_LOG cannot be read: {error}"), hint)
        })?,
        (1, _) => Targets::new().with_default(Level::INFO),
        _ => Targets::new().with_default(Level::DEBUG),
    };
    // Libraries log requests and queries whole, with the secrets in them.
    let only_provost = filter_fn(|metadata| metadata.target().starts_with("provost"));
    // The fleet's libraries switch on the feature for colours, whose codes would be shown as text.
    let lines = fmt::layer()
        .with_ansi(false)
        .with_timer(time::uptime())
        .with_span_events(FmtSpan::CLOSE)
        .with_writer(|| Stderr);
    tracing_subscriber::registry().with(lines).with(targets).with(only_provost).init();
    Ok(())
}

/// Standard error, with control characters made visible.
struct Stderr;

impl io::Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        Screen::stderr().part(&[(Tone::Faint, &String::from_utf8_lossy(line))]);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
