//! The commands of a fleet, and the link to its services in a build that has them.

use std::env;

use provost::{
    Host,
    record::{Problem, counted},
};

use crate::{
    args::fleet::{Command, FleetCommand},
    show::{Screen, Tone},
};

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
    let (done, screen) = (provost::fleet::migrate(host)?, Screen::stdout());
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
    use provost::{Harness, Host, record::Problem};

    use crate::args::fleet::Worker;

    pub(crate) fn install() {}

    /// With nothing installed no home has a fleet, and the home says why.
    pub(super) fn work(host: Host, _: Worker, _: bool) -> Result<(), Problem> {
        Harness::with_host(host)?.fleet().map(drop)
    }
}

#[cfg(feature = "fleet")]
mod link {
    use std::{
        path::Path,
        sync::{Arc, OnceLock},
    };

    use provost::{
        Harness, Host,
        evidence::instant,
        fleet::Fleet,
        record::{Problem, now_ms},
    };
    use provost_fleet::{Services, Shift, Waiting};
    use serde_json::json;

    use crate::{
        args::fleet::Worker,
        show::{Screen, Tone},
        signals::halt_on_signals,
    };

    /// A process has one home, and all its threads share the connections.
    static SERVICES: OnceLock<Arc<Services>> = OnceLock::new();
    /// Set by a worker. Any other command says that it waits, and gives up at Ctrl-C.
    static WAITING: OnceLock<Waiting> = OnceLock::new();

    pub(crate) fn install() {
        provost::fleet::reach_fleets_with(connect);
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
        let provost = Harness::with_host(host)?;
        provost.fleet()?;
        let (services, key) =
            (SERVICES.get().expect("the home has a fleet").clone(), provost.keys().current()?);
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
