//! A service whose requests the broker reads, and the credential that it may add to them.

use std::{fmt, str::FromStr};

use globset::{GlobBuilder, GlobMatcher};
use hyper::{
    Method,
    header::{HeaderName, HeaderValue},
};
use provost_core::{ErrorCode, Problem};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{
    destination::{Destination, HTTPS_PORT, Origin},
    path,
};

const METHODS: [&str; 8] = ["GET", "HEAD", "OPTIONS", "POST", "PROPFIND", "QUERY", "REPORT", "SEARCH"];

#[derive(Clone, Debug, Default)]
pub struct Guard {
    /// An origin, optionally with a base path. The whole origin is guarded.
    pub url: String,
    /// The requests that change nothing, with paths that start below the base path.
    pub reads: Vec<ReadRule>,
    pub credential: Option<Credential>,
}

#[derive(Clone)]
pub struct Credential {
    /// The variable that holds the stand-in inside the sandbox. If empty, none does.
    pub env: String,
    pub value: String,
    pub header: String,
    /// What comes before the value in the header, with its space: `Bearer `.
    pub prefix: String,
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential").field("env", &self.env).finish_non_exhaustive()
    }
}

/// `METHOD /PATH`, where `*` stays within a segment and `**` crosses them. `GET` includes `HEAD`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ReadRule {
    method: Method,
    path: GlobMatcher,
}

impl FromStr for ReadRule {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let bad = |why: &str| {
            Problem::new(
                ErrorCode::ReadRule,
                format!("`{text}` is not a read: {why}"),
                "write it like `GET /issues/**`",
            )
        };
        let (method, path) =
            text.trim().split_once(' ').ok_or_else(|| bad("it needs a method and a path"))?;
        let (method, path) = (method.to_ascii_uppercase(), path.trim_start());
        let method = method.parse().ok().filter(|_| METHODS.contains(&method.as_str()));
        let method =
            method.ok_or_else(|| bad(&format!("the method must be one of {}", METHODS.join(", "))))?;
        if !path.starts_with('/') || path.contains(['?', ' ']) {
            return Err(bad("the path must start with `/`, and has no query"));
        }
        let glob = GlobBuilder::new(path).literal_separator(true).build();
        Ok(Self { method, path: glob.map_err(|error| bad(&error.kind().to_string()))?.compile_matcher() })
    }
}

impl fmt::Display for ReadRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.path.glob())
    }
}

impl PartialEq for ReadRule {
    fn eq(&self, other: &Self) -> bool {
        self.method == other.method && self.path.glob() == other.path.glob()
    }
}

impl Eq for ReadRule {}

impl TryFrom<String> for ReadRule {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self, Problem> {
        text.parse()
    }
}

impl From<ReadRule> for String {
    fn from(rule: ReadRule) -> Self {
        rule.to_string()
    }
}

/// A guard that has been checked.
pub(crate) struct Service {
    pub origin: Origin,
    /// The base path, without a trailing slash.
    base: String,
    reads: Vec<ReadRule>,
    pub credential: Option<(HeaderName, HeaderValue)>,
}

impl Service {
    pub(crate) fn new(guard: &Guard) -> Result<Self, Problem> {
        let bad = |why: &str| {
            // The URL is not repeated, since it may hold a password.
            let message = format!("the URL of a guarded service cannot be used: {why}");
            Problem::new(ErrorCode::Guard, message, "write it like `https://tracker.example/api`")
        };
        let url = Url::parse(&guard.url).map_err(|error| bad(&error.to_string()))?;
        if provost_http::holds_credentials(&url) || url.query().is_some() || url.fragment().is_some() {
            return Err(bad("it takes no user, query or fragment"));
        }
        let origin = Origin::of(&url).map_err(bad)?;
        let base = path::normalise(url.path()).map_err(|flaw| bad(&format!("its path has {flaw}")))?;
        let credential = guard.credential.as_ref().map(|given| header(given, &origin)).transpose()?;
        Ok(Self { origin, base: base.trim_end_matches('/').into(), reads: guard.reads.clone(), credential })
    }

    /// The origin as which traffic to `destination` is read. A service on one of the web's two ports is
    /// guarded on both, since many answer on both.
    pub(crate) fn guards(&self, destination: &Destination) -> Option<Origin> {
        let own = &self.origin.destination;
        if own.is_same_as(destination) {
            return Some(self.origin.clone());
        }
        let is_sibling = own.is_on_host_of(destination) && own.has_web_port() && destination.has_web_port();
        is_sibling.then(|| Origin { tls: destination.port == HTTPS_PORT, destination: destination.clone() })
    }

    /// What follows the base path.
    pub(crate) fn below<'a>(&self, path: &'a str) -> Option<&'a str> {
        match path.strip_prefix(&self.base)? {
            "" => Some("/"),
            rest => rest.starts_with('/').then_some(rest),
        }
    }

    pub(crate) fn is_read(&self, method: &Method, path: &str) -> bool {
        let fits = |own: &Method| own == method || (own == Method::GET && method == Method::HEAD);
        let rest = self.below(path).filter(|rest| !rest.contains(path::ENCODED_SLASH));
        rest.is_some_and(|rest| self.reads.iter().any(|read| fits(&read.method) && read.path.is_match(rest)))
    }
}

fn header(credential: &Credential, origin: &Origin) -> Result<(HeaderName, HeaderValue), Problem> {
    let Credential { env, value, header, prefix } = credential;
    let bad = |why: String, hint| {
        Problem::new(ErrorCode::Guard, format!("the credential for {origin} {why}"), hint)
    };
    if !env.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(bad(format!("names the variable `{env}`"), "use only letters, digits and `_`"));
    }
    let name = header.parse().map_err(|_| {
        bad(format!("names the header `{header}`"), "give the header's name alone, like `Authorization`")
    })?;
    let line = HeaderValue::try_from(format!("{prefix}{value}")).ok().filter(|_| !value.trim().is_empty());
    let mut line = line.ok_or_else(|| bad("is empty or holds a line break".into(), "check its value"))?;
    line.set_sensitive(true);
    Ok((name, line))
}

pub(crate) const STAND_IN_PREFIX: &str = "provost-stand-in-";
