//! Starts the fixture server, and ends it when dropped.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader},
    net::SocketAddr,
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::{Child, Command, Stdio},
    time::Duration,
};

use provost_core::Problem;
use provost_mcp::{Called, Server};
use serde_json::json;
use tempfile::TempDir;

pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Fixture {
    child: Child,
    folder: TempDir,
}

impl Fixture {
    fn start(flags: &[&str], input: Stdio, output: Stdio) -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = Command::new(provost_testkit::tools_dir().join("python/bin/python3"));
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/server.py")).args(flags);
        let child = command.env_clear().current_dir(&folder).stdin(input).stdout(output).spawn().unwrap();
        Self { child, folder }
    }

    pub(crate) fn stdio(flags: &[&str]) -> (Self, Server) {
        let (ours, theirs) = UnixStream::pair().unwrap();
        let fixture = Self::start(
            flags,
            OwnedFd::from(theirs.try_clone().unwrap()).into(),
            OwnedFd::from(theirs).into(),
        );
        (fixture, Server::over_stream(ours, PATIENCE).unwrap())
    }

    /// Starts the fixture over HTTP, and returns it with its URL.
    pub(crate) fn http(flags: &[&str]) -> (Self, String) {
        let mut fixture = Self::start(&[flags, &["--http"]].concat(), Stdio::null(), Stdio::piped());
        let url = BufReader::new(fixture.child.stdout.as_mut().unwrap()).lines().next();
        (fixture, url.expect("the server did not start: run scripts/setup").unwrap())
    }

    pub(crate) fn notes(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("notes.txt")).unwrap_or_default()
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

pub(crate) fn address(url: &str) -> SocketAddr {
    url.split('/').nth(2).unwrap().parse().unwrap()
}

pub(crate) fn connect(url: &str) -> Result<Server, Problem> {
    Server::over_http(url, &BTreeMap::new(), vec![address(url)], PATIENCE)
}

pub(crate) fn call(server: &Server, name: &str, text: &str) -> Called {
    server.call(name, &json!({"text": text}), PATIENCE, &|| false)
}
