//! PostgreSQL, with a password, with TLS on offer, and with every commit synced.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Output,
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use super::daemon::Daemon;
use crate::free_ports;

/// The lock file names a process of a namespace that has gone.
const SERVE: &str = r#"
chmod 600 server.key
test -d data || initdb --pgdata data --username provost --pwfile password --auth scram-sha-256 --encoding UTF8 --no-locale --no-sync
rm -f data/postmaster.pid
postgres -D data -p PORT -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_connections=400 \
  -c ssl=on -c "ssl_cert_file=$HOME/server.pem" -c "ssl_key_file=$HOME/server.key"
"#;

pub struct Postgres {
    daemon: Daemon,
    pub port: u16,
    databases: AtomicU32,
}

impl Postgres {
    pub const PASSWORD: &str = "dummy-database-password";

    pub fn start() -> Self {
        let ([port], daemon) = (free_ports(), Daemon::new("postgresql"));
        fs::write(daemon.dir.join("password"), Self::PASSWORD).unwrap();
        let server = Self { daemon, port, databases: AtomicU32::new(0) };
        server.revive();
        server
    }

    /// With no warning, so that it comes back through its log.
    pub fn kill(&self) {
        self.daemon.kill();
    }

    pub fn revive(&self) {
        let is_up = || self.psql("postgres", "SELECT 1").status.success();
        self.daemon.start(&SERVE.replace("PORT", &self.port.to_string()), is_up);
    }

    /// The name of a new, empty one.
    pub fn database(&self) -> String {
        let name = format!("fleet_{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql("postgres", &format!("CREATE DATABASE {name}"));
        name
    }

    pub fn ca_file(&self) -> PathBuf {
        self.daemon.dir.join("ca.pem")
    }

    /// The rows, one a line, with `|` between their columns.
    #[track_caller]
    pub fn sql(&self, database: &str, sql: &str) -> String {
        let done = self.psql(database, sql);
        assert!(done.status.success(), "{sql}: {}", String::from_utf8_lossy(&done.stderr));
        String::from_utf8_lossy(&done.stdout).trim().into()
    }

    /// Writes to `file` the statements that make `database` again.
    pub fn dump(&self, database: &str, file: &Path) {
        let done = self.client(
            "pg_dump",
            database,
            &["--no-owner", "--no-privileges", "-f", file.to_str().unwrap()],
        );
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    }

    pub fn restore(&self, database: &str, file: &Path) {
        let done =
            self.client("psql", database, &["-Xqw", "-v", "ON_ERROR_STOP=1", "-f", file.to_str().unwrap()]);
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    }

    fn psql(&self, database: &str, sql: &str) -> Output {
        self.client("psql", database, &["-XAtqw", "-v", "ON_ERROR_STOP=1", "-c", sql])
    }

    fn client(&self, program: &str, database: &str, args: &[&str]) -> Output {
        let url = format!(
            "postgres://provost@127.0.0.1:{}/{database}?sslmode=disable&gssencmode=disable",
            self.port
        );
        let mut client = self.daemon.command(self.daemon.programs.join(program));
        client.env("PGPASSWORD", Self::PASSWORD).args(args).arg(url).output().unwrap()
    }

    /// The processor time that its live processes have had.
    pub fn cpu_used(&self) -> Duration {
        let used = |pid| {
            fs::read_to_string(format!("/proc/{pid}/schedstat")).ok()?.split(' ').next()?.parse::<u64>().ok()
        };
        Duration::from_nanos(self.daemon.processes().into_iter().filter_map(used).sum())
    }
}
