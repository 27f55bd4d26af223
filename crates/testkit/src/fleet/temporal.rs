//! Temporal's development server, with its state in a file that a test can search.

use std::process::Output;

use super::daemon::Daemon;
use crate::free_ports;

pub struct Temporal {
    daemon: Daemon,
    pub port: u16,
}

impl Temporal {
    pub fn start() -> Self {
        let [port, http, metrics] = free_ports();
        let script = format!(
            "temporal server start-dev --headless --ip 127.0.0.1 --port {port} --http-port {http} --metrics-port {metrics} \
             --db-filename state.sqlite"
        );
        let server = Self { daemon: Daemon::new("temporalio-cli"), port };
        let is_open = || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok();
        server.daemon.start(&script, || is_open() && server.run(&["workflow", "count"]).status.success());
        server
    }

    /// What Temporal's own command prints, as JSON if it can.
    #[track_caller]
    pub fn ask(&self, args: &[&str]) -> String {
        let done = self.run(args);
        assert!(done.status.success(), "temporal {args:?}: {}", String::from_utf8_lossy(&done.stderr));
        String::from_utf8_lossy(&done.stdout).into()
    }

    fn run(&self, args: &[&str]) -> Output {
        let mut command = self.daemon.command(self.daemon.programs.join("temporal"));
        command
            .args(args)
            .args(["--output", "json", "--address", &format!("127.0.0.1:{}", self.port)])
            .output()
            .unwrap()
    }

    /// Whether `text` is anywhere in what it has stored.
    pub fn has_stored(&self, text: &str) -> bool {
        let files = std::fs::read_dir(&self.daemon.dir).unwrap().flatten();
        let files = files.filter(|file| file.file_name().to_string_lossy().starts_with("state.sqlite"));
        files
            .filter_map(|file| std::fs::read(file.path()).ok())
            .any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    }
}
