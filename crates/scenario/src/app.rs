//! Starts the application in a sandbox, waits until it is ready, plays a scenario against it and stops it.

use std::{
    thread,
    time::{Duration, Instant},
};

use provost_core::{Check, CheckKind, Ending, Place, Scenario};
use provost_sandbox::{Command, Error, Sandbox};

use crate::{AppResponse, Played, Sent, browser, run_exchanges};

const LOG: &str = "/tmp/provost-application.log";
const MAX_START_TIME: Duration = Duration::from_secs(120);
const MAX_REQUEST_TIME: Duration = Duration::from_secs(30);
const READY_POLL: Duration = Duration::from_millis(25);
const MAX_REPLY_BYTES: usize = 8 << 20;
const MAX_LOG_BYTES: usize = 4_000;
const MAX_HEADERS: usize = 128;

pub fn run_in_sandbox(sandbox: &mut Sandbox, check: &Check, scenario: &Scenario) -> Result<Played, Error> {
    let mut played = Played::new(if check.kind == CheckKind::Browser { "browser" } else { "http" });
    let Place::Sandbox { ready } = &scenario.place else { return Ok(played) };
    let deadline = Instant::now() + Duration::from_millis(check.timeout_ms);
    let (host, base) = scenario.url.trim_start_matches("http://").split_once('/').map_or_else(
        || (scenario.url.trim_start_matches("http://"), String::new()),
        |(host, base)| (host, format!("/{base}")),
    );
    let start = format!(
        "rm -f {LOG}.exit; setsid bash -c 'bash -c \"$0\"; echo $? >{LOG}.exit' \"$0\" >{LOG} 2>&1 </dev/null & echo $!"
    );
    let started = sandbox.run(Command {
        dir: check.dir.clone(),
        ..Command::program(["bash", "-c", &start, &check.command])
    })?;
    let mut app = App { sandbox, host, base, group: started.output.text().trim().into(), deadline };
    match app.wait_until_ready(ready)? {
        Ok(()) => {
            browser::visit_all(app.sandbox, scenario, deadline, &mut played)?;
            // After the visits, so that a request can read back what a page stored.
            if played.run.ending == Ending::Complete {
                run_exchanges(&scenario.requests, Default::default(), &mut played, |sent| app.send(sent))?;
            }
        }
        Err(Some(126 | 127)) => played.run.ending = Ending::Unavailable(app.printed()?),
        Err(exit) => {
            let how = exit
                .map_or(format!("{ready} did not answer in time"), |code| format!("it exited with {code}"));
            played
                .run
                .load_errors
                .insert(format!("`{}`", check.command), format!("{}\n{how}", app.printed()?));
        }
    }
    played.log += &format!("The application printed:\n{}\n", app.printed()?);
    app.shell(&format!("kill -KILL -- -{0}; while kill -0 -- -{0}; do sleep 0.01; done", app.group))?;
    Ok(played)
}

struct App<'a> {
    sandbox: &'a mut Sandbox,
    /// The application's host, with its port.
    host: &'a str,
    base: String,
    /// The application's process group.
    group: String,
    deadline: Instant,
}

impl App<'_> {
    /// The error has its exit code, if it has ended. One that ends well may have left a server behind.
    fn wait_until_ready(&mut self, path: &str) -> Result<Result<(), Option<i32>>, Error> {
        let probe =
            Sent { method: "GET".into(), path: path.into(), headers: Vec::new(), body: String::new() };
        let deadline = self.deadline.min(Instant::now() + MAX_START_TIME);
        while !self.send(&probe)?.is_ok_and(|answer| answer.status < 500) {
            let exit = self.shell(&format!("cat {LOG}.exit"))?.parse().ok().filter(|code| *code != 0);
            if exit.is_some() || Instant::now() >= deadline {
                return Ok(Err(exit));
            }
            thread::sleep(READY_POLL);
        }
        Ok(Ok(()))
    }

    /// Sends a request in HTTP/1.0, whose reply is never chunked and ends with its connection. The shell only carries
    /// the bytes.
    fn send(&mut self, sent: &Sent) -> Result<Result<AppResponse, String>, Error> {
        let Sent { method, path, headers, body } = sent;
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let (host, base, length) = (self.host, &self.base, body.len());
        let request = format!(
            "{method} {base}{path} HTTP/1.0\r\nHost: {host}\r\nContent-Length: {length}\r\n{headers}\r\n{body}"
        );
        let address = format!(
            "/dev/tcp/{}",
            if host.contains(':') { host.replace(':', "/") } else { format!("{host}/80") }
        );
        let finished = self.sandbox.run(Command {
            stdin: request.into(),
            timeout: self.deadline.saturating_duration_since(Instant::now()).min(MAX_REQUEST_TIME),
            max_output_bytes: MAX_REPLY_BYTES,
            ..Command::program(["bash", "-c", "exec 3<>\"$0\" && cat >&3; cat <&3", &address])
        })?;
        let (bytes, mut headers) = (&finished.output.bytes, [httparse::EMPTY_HEADER; MAX_HEADERS]);
        let mut reply = httparse::Response::new(&mut headers);
        Ok(match (reply.parse(bytes), reply.code) {
            _ if finished.exit.is_none() => Err("no whole reply came in time".into()),
            _ if finished.output.dropped > 0 => Err(format!("the reply is over {MAX_REPLY_BYTES} bytes")),
            (Ok(httparse::Status::Complete(end)), Some(status)) => {
                Ok(AppResponse { status, body: String::from_utf8_lossy(&bytes[end..]).into() })
            }
            _ if bytes.is_empty() => Err(format!("nothing answered at {host}")),
            _ => Err("the reply is not HTTP".into()),
        })
    }

    fn printed(&mut self) -> Result<String, Error> {
        self.shell(&format!("tail -c {MAX_LOG_BYTES} {LOG}"))
    }

    fn shell(&mut self, script: &str) -> Result<String, Error> {
        let command = Command { timeout: MAX_REQUEST_TIME, ..Command::program(["bash", "-c", script]) };
        Ok(self.sandbox.run(command)?.output.text().trim().into())
    }
}
