//! Reads the database's URL, and decides whether the connection needs TLS.

use std::{net::IpAddr, time::Duration};

use provost::Host;
use provost_core::Problem;
use tokio_postgres::config::{Host as Server, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{
    config::{Config, bad},
    tls,
};

const EXAMPLE: &str = "postgres://USER@HOST:5432/DATABASE";
/// After this much silence, a connection is probed. A peer that has vanished is then noticed within as long again.
const QUIET: Duration = Duration::from_secs(15);

pub(super) fn resolve(
    config: &Config,
    host: &Host,
) -> Result<(tokio_postgres::Config, MakeRustlsConnect), Problem> {
    let mut address = parse(&config.database)?;
    if let Some(password) = host.var("PGPASSWORD").filter(|_| address.get_password().is_none()) {
        address.password(password);
    }
    address.application_name("provost").keepalives_idle(QUIET).tcp_user_timeout(2 * QUIET);
    if address.get_hosts().len() > 1 {
        address.target_session_attrs(TargetSessionAttrs::ReadWrite);
    }
    let tls = tls::client(config.ca_file.as_deref(), address.get_ssl_mode() == SslMode::Disable)?;
    Ok((address, MakeRustlsConnect::new(tls)))
}

/// PostgreSQL's own default falls back to plain text and checks no certificate. Here TLS is checked whenever it
/// is used, and is used unless the server is on this machine or the URL says `sslmode=disable`.
fn parse(url: &str) -> Result<tokio_postgres::Config, Problem> {
    if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
        return Err(bad("database", "does not begin with postgres://", EXAMPLE));
    } else if url.contains("sslrootcert=") {
        return Err(bad("database", "has `sslrootcert`; name that file as `ca_file` instead", EXAMPLE));
    }
    let url =
        url.replace("sslmode=verify-full", "sslmode=require").replace("sslmode=verify-ca", "sslmode=require");
    let mut address: tokio_postgres::Config = url.parse().map_err(|error| {
        bad("database", &format!("cannot be read: {}", provost_http::root_cause(&error)), EXAMPLE)
    })?;
    let is_local = |server: &Server| match server {
        Server::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()),
        Server::Unix(_) => true,
    };
    if address.get_hosts().is_empty() || address.get_user().is_none() {
        return Err(bad("database", "lacks a user or a host", EXAMPLE));
    } else if address.get_ssl_mode() == SslMode::Prefer {
        let is_plain = address.get_hosts().iter().all(is_local)
            && address.get_hostaddrs().iter().all(IpAddr::is_loopback);
        address.ssl_mode(if is_plain { SslMode::Disable } else { SslMode::Require });
    }
    Ok(address)
}

#[cfg(test)]
mod tests {
    use provost::ErrorCode;

    use super::*;

    #[test]
    fn another_machine_is_reached_over_tls_unless_the_url_says_otherwise() {
        for (url, mode) in [
            ("postgres://me@db.invalid/x", SslMode::Require),
            ("postgres://me@db.invalid/x?sslmode=prefer", SslMode::Require),
            ("postgres://me@127.0.0.1,db.invalid/x", SslMode::Require),
            ("postgres://me@127.0.0.1/x?sslmode=verify-full", SslMode::Require),
            ("postgres://me@db.invalid/x?sslmode=disable", SslMode::Disable),
            ("postgresql://me@localhost:5433/x", SslMode::Disable),
        ] {
            assert_eq!(parse(url).unwrap().get_ssl_mode(), mode, "{url}");
        }
    }

    #[test]
    fn a_bad_url_is_refused_and_not_repeated() {
        assert!(
            parse("postgres://me@db.invalid/x?sslrootcert=ca.pem").unwrap_err().message.contains("`ca_file`")
        );
        for url in
            ["mysql://me:hunter2@db.invalid", "postgres://me:hunter2@db.invalid/x?colour=red", "postgres://"]
        {
            let problem = parse(url).unwrap_err();
            assert!(
                problem.code == ErrorCode::BadSettings && !problem.message.contains("hunter2"),
                "{problem}"
            );
        }
    }
}
