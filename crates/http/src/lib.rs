//! The HTTP client and server that the other crates share. The client never retries, follows no redirect, and reads
//! variables only through its caller.

pub mod loopback;
pub mod server;
mod transport;

use std::{error::Error, net::IpAddr, pin::pin, time::Duration};

use reqwest::Url;
pub use transport::{client, pinned_client, proxy, proxy_exemptions};

/// Looks up an environment variable.
pub type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// How often a wait asks whether to give up.
const CANCEL_POLL: Duration = Duration::from_millis(50);
/// Endings of the query parameters in which services take credentials.
const SECRET_PARAMETERS: [&str; 6] = ["key", "token", "secret", "password", "sig", "signature"];

/// A variable's value without surrounding space. A blank one counts as unset, as CI systems pass a
/// missing secret that way.
pub fn variable(env: Env<'_>, name: &str) -> Option<String> {
    env(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Whether the server is on this machine. Servers print `0.0.0.0` as their address, and it leads there too.
pub fn is_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).trim_end_matches('.');
    match host.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

/// True if `url` has a login or a key, and so must not be stored with a run. A placeholder in braces is no credential.
pub fn holds_credentials(url: &Url) -> bool {
    let is_secret = |name: &str| SECRET_PARAMETERS.iter().any(|end| name.to_lowercase().ends_with(end));
    let has_user = !url.username().is_empty() || url.password().is_some();
    has_user || url.query_pairs().any(|(name, value)| is_secret(&name) && !value.starts_with('{'))
}

/// The outcome of `work`, or `None` if it was given up.
pub async fn unless<T>(cancelled: &dyn Fn() -> bool, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    loop {
        match tokio::time::timeout(CANCEL_POLL, &mut work).await {
            Ok(outcome) => return Some(outcome),
            Err(_) if cancelled() => return None,
            Err(_) => {}
        }
    }
}

pub fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
