//! `fleet.toml`: where a fleet's services are. Credentials come from the environment.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use provost::settings::{Span, read_toml};
use provost_core::{ErrorCode, Problem};
use reqwest::Url;
use serde::Deserialize;

const DEFAULT_CONNECTIONS: usize = 8;
const DEFAULT_PATIENCE: Duration = Duration::from_secs(15 * 60);

/// The contents of `fleet.toml`. The type has no `Debug`, since `database` may hold a password.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Config {
    pub(crate) database: String,
    pub(crate) objects: String,
    /// The address of an object store other than Amazon's.
    pub(crate) objects_endpoint: Option<String>,
    /// Temporal's address. Without one the homes share a journal, and no run can be queued.
    pub(crate) temporal: Option<String>,
    /// The authorities that vouch for the three services, in place of the system's.
    pub(crate) ca_file: Option<PathBuf>,
    connections: Option<NonZeroUsize>,
    patience: Option<Span>,
}

impl Config {
    pub(crate) fn read(file: &Path) -> Result<Self, Problem> {
        let config: Self = read_toml(file)?;
        Ok(Self { ca_file: config.ca_file.map(|path| file.with_file_name("").join(path)), ..config })
    }

    /// The most that this process opens to the database.
    pub(crate) fn connections(&self) -> usize {
        self.connections.map_or(DEFAULT_CONNECTIONS, NonZeroUsize::get)
    }

    pub(crate) fn patience(&self) -> Duration {
        self.patience.map_or(DEFAULT_PATIENCE, Span::duration)
    }
}

/// The value is never repeated, since it may hold a password.
pub(crate) fn bad(key: &str, why: &str, example: &str) -> Problem {
    Problem::new(
        ErrorCode::BadSettings,
        format!("`{key}` in fleet.toml {why}"),
        format!("write it as {key} = \"{example}\""),
    )
}

/// `text` as an address with a host and one of `schemes`, and with no login.
pub(crate) fn address(key: &str, text: &str, schemes: &[&str], example: &str) -> Result<Url, Problem> {
    match Url::parse(text) {
        Ok(url) if provost_http::holds_credentials(&url) => {
            Err(bad(key, "holds a login, which belongs in the environment", example))
        }
        Ok(url) if schemes.contains(&url.scheme()) && url.has_host() => Ok(url),
        _ => Err(bad(
            key,
            &format!("is not an address that begins with {}://", schemes.join(":// or ")),
            example,
        )),
    }
}
