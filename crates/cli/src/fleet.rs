//! The commands of a fleet, and the link to its services in a build that has them.

use std::{env, net::SocketAddr, num::NonZeroUsize};

use clap::Subcommand;
use provost::frontend::{Host, Provost, Span};
use provost_core::{Problem, counted};

use crate::show::{Screen, Tone};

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
    #[arg(long, value_name = "NAME", value_parser = provost::frontend::queue_name)]
    queue: String,
    /// How many runs to carry at once
    #[arg(long, value_name = "N", default_value = "4")]
    slots: NonZeroUsize,
    /// Serve /live, /health and /metrics at IP:PORT, or at a port on loopback
    #[arg(long, value_name = "ADDR", value_parser = crate::serve::address)]
    listen: Option<SocketAddr>,
    /// How long a step in flight may take once the worker is draining
    #[arg(long, value_name = "TIME", default_value = "60s")]
    grace: Span,
}

#[derive(Subcommand)]
pub(crate) enum FleetCommand {
    /// Move this home's runs, budgets, memories and keys' history into the empty stores that fleet.toml names
    Migrate,
}

/// No home has been opened yet.
pub(crate) fn run(command: Command, json: bool) -> Result<u8, Problem> {
    let host = Host::new(env::vars_os());
    match command {
        Command::Worker(worker) => link::work(host, worker, json),
        Command::Fleet(FleetCommand::Migrate) => migrate(host, json),
    }
    .map(|()| 0)
}

fn migrate(host: Host, json: bool) -> Result<(), Problem> {
    let (done, screen) = (Provost::migrate(host)?, Screen::stdout());
    if json {
        screen.json(&done);
        return Ok(());
    }
    let (runs, records) = (counted(done.moved.runs, "run"), counted(done.moved.lines as usize, "record"));
    let rest = format!(" {runs}: {records} and {}.", counted(done.moved.artifacts, "artifact"));
    screen.line(&[(Tone::Good, "Moved"), (Tone::Plain, &rest)]);
    done.not_done.iter().for_each(|gap| screen.line(&[(Tone::Warning, gap)]));
    let kept = format!("The old journal is in {}. Nothing reads it any more.", done.moved.kept.display());
    screen.line(&[(Tone::Faint, &kept)]);
    screen.next("provost list --all");
    Ok(())
}

pub(crate) use link::install;

#[cfg(not(feature = "fleet"))]
mod link {
    use super::{Host, Problem, Provost, Worker};

    pub(crate) fn install() {}

    /// With nothing installed no home has a fleet, and the home says why.
    pub(super) fn work(host: Host, _: Worker, _: bool) -> Result<(), Problem> {
        Provost::open(host)?.fleet().map(drop)
    }
}

#[cfg(feature = "fleet")]
mod link {
    use std::{
        path::Path,
        sync::{Arc, OnceLock},
    };

    use provost::frontend::{Fleet, evidence::instant, review::now_ms};
    use provost_fleet::{Services, Shift, Waiting};
    use serde_json::json;

    use super::{Host, Problem, Provost, Screen, Tone, Worker};
    use crate::signals::halt_on_signals;

    /// A process has one home, and all its threads share the connections.
    static SERVICES: OnceLock<Arc<Services>> = OnceLock::new();
    /// Set by a worker. Any other command says that it waits, and gives up at Ctrl-C.
    static WAITING: OnceLock<Waiting> = OnceLock::new();

    pub(crate) fn install() {
        provost::frontend::reach_fleets_with(connect);
    }

    fn connect(file: &Path, host: &Host) -> Result<Arc<dyn Fleet>, Problem> {
        let tell = |note: &str| Screen::stderr().line(&[(Tone::Warning, "note  "), (Tone::Plain, note)]);
        let waiting =
            WAITING.get_or_init(|| Waiting { tell, is_cut_short: Some(|| halt_on_signals().is_raised()) });
        let services = SERVICES.get().cloned().map_or_else(|| Services::connect(file, host, *waiting), Ok)?;
        Ok(SERVICES.get_or_init(|| services).clone())
    }

    fn log(line: &str) {
        Screen::stderr().line(&[(Tone::Faint, &instant(now_ms())), (Tone::Plain, &format!(" {line}"))]);
    }

    pub(super) fn work(host: Host, worker: Worker, json: bool) -> Result<(), Problem> {
        WAITING.get_or_init(|| Waiting { tell: log, is_cut_short: None });
        let provost = Provost::open(host)?;
        provost.fleet()?;
        let (services, key) = (SERVICES.get().expect("the home has a fleet").clone(), provost.keys()?.0);
        let Worker { queue, slots, listen, grace } = worker;
        let (slots, grace, stop) = (slots.get(), grace.duration(), halt_on_signals());
        provost_fleet::work(
            services,
            &provost,
            Shift { queue: queue.clone(), slots, listen, grace, stop, log },
            |address| {
                let url = address.map(|address| format!("http://{address}"));
                let health =
                    url.as_ref().map(|url| format!(", with health at {url}/health")).unwrap_or_default();
                log(&format!(
                    "taking up to {slots} at a time from the queue `{queue}`{health}, and signing as {key}"
                ));
                if json {
                    Screen::stdout()
                        .json(&json!({"queue": queue, "slots": slots, "public_key": key, "url": url}));
                }
            },
        )
    }
}
