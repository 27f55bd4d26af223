//! A service that commands in the sandbox may use through the proxy, and a write that one of them asked for.

use globset::GlobBuilder;
use provost_core::{ErrorCode, Problem};
use reqwest::{Method, Url};
use serde::{Deserialize, Serialize};

use crate::{
    EffectClient, Sent,
    client::{HttpRequest, SEND_TIMEOUT},
    tool::parse_url,
};

const WRITE_METHODS: [&str; 4] = ["POST", "PUT", "PATCH", "DELETE"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Service {
    pub name: String,
    /// An origin, optionally with a base path.
    pub url: String,
    pub token_env: Option<String>,
    pub header: String,
    pub prefix: String,
    /// The permitted writes, each as `METHOD /PATH` below the base path.
    pub writes: Vec<String>,
}

/// Stored in an artifact: add members with a default, and never remove one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Write {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    Text(String),
    Hex(String),
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(|error| Self::Hex(hex::encode(error.as_bytes())), Self::Text)
    }
}

impl Body {
    /// The body as text, for a person or a policy.
    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Hex(hex) => format!("[{} bytes that are not text]", hex.len() / 2),
        }
    }
}

impl Service {
    pub fn check(&self) -> Result<(), Problem> {
        let place = format!("the service `{}`", self.name);
        parse_url(&self.url, &place)?;
        match self.writes.iter().find(|rule| matches(rule, "", "").is_none()) {
            Some(rule) => Err(Problem::new(
                ErrorCode::BadSettings,
                format!("{place}: `{rule}` is not a write"),
                "give POST, PUT, PATCH or DELETE and a path, such as \"POST /issues/*/comments\"",
            )),
            None => Ok(()),
        }
    }

    pub fn permits(&self, method: &str, url: &str) -> bool {
        let (Ok(base), Ok(url)) = (Url::parse(&self.url), Url::parse(url)) else { return false };
        let below = url
            .path()
            .strip_prefix(base.path().trim_end_matches('/'))
            .filter(|_| url.origin() == base.origin());
        below.is_some_and(|path| self.writes.iter().any(|rule| matches(rule, method, path) == Some(true)))
    }

    pub fn send(&self, client: &EffectClient<'_>, operation: &str, write: &Write) -> Sent {
        let token = match self.token_env.as_ref().map(|name| client.credential(name)).transpose() {
            Ok(token) => token,
            Err(problem) => return Sent::not_sent(problem),
        };
        let (Ok(method), Ok(url)) = (Method::try_from(write.method.as_str()), Url::parse(&write.url)) else {
            return Sent::not_sent("the address is not valid.");
        };
        // The answer is read as text, so it must not be compressed.
        let is_ours = |name: &str| {
            ["accept-encoding", "provost-operation", &self.header]
                .iter()
                .any(|ours| ours.eq_ignore_ascii_case(name))
        };
        let theirs = write.headers.iter().filter(|(name, _)| !is_ours(name));
        let mut headers: Vec<_> = theirs.map(|(name, value)| (name.as_str(), value.clone())).collect();
        headers.push(("provost-operation", operation.into()));
        headers.extend(token.iter().map(|token| (self.header.as_str(), format!("{}{token}", self.prefix))));
        let body = Some(match &write.body {
            Body::Text(text) => text.clone().into_bytes(),
            Body::Hex(hex) => hex::decode(hex).unwrap_or_default(),
        });
        match client.exchange(HttpRequest {
            method,
            url,
            headers,
            body,
            secret: token.as_deref(),
            timeout: SEND_TIMEOUT,
        }) {
            Ok(answer) if answer.is_success() => Sent::Confirmed(Vec::new(), answer.account()),
            Ok(answer) => answer.not_confirmed(),
            Err(failure) => failure.into(),
        }
    }
}

/// `None` if `rule` is malformed.
fn matches(rule: &str, method: &str, path: &str) -> Option<bool> {
    let (wanted, pattern) = rule.trim().split_once(' ')?;
    let (wanted, pattern) = (wanted.to_uppercase(), pattern.trim());
    let glob = GlobBuilder::new(pattern).literal_separator(true).build().ok()?;
    (WRITE_METHODS.contains(&wanted.as_str()) && pattern.starts_with('/'))
        .then(|| wanted == method && glob.compile_matcher().is_match(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_is_permitted_by_origin_method_and_path() {
        let (name, token_env, header, prefix) = Default::default();
        let (url, writes) = ("https://tracker.example/api/".into(), vec!["post /issues/*/comments".into()]);
        let service = Service { name, url, token_env, header, prefix, writes };
        assert!(
            service.check().is_ok()
                && service.permits("POST", "https://tracker.example/api/issues/1/comments?a=b")
        );
        for (method, url) in [
            ("DELETE", "https://tracker.example/api/issues/1/comments"),
            ("POST", "http://tracker.example/api/issues/1/comments"),
            ("POST", "https://tracker.example/apix/issues/1/comments"),
            ("POST", "https://tracker.example/api/issues/1/2/comments"),
            ("POST", "https://tracker.example/api/issues/../comments"),
        ] {
            assert!(!service.permits(method, url), "{method} {url}");
        }
        assert!(Service { writes: vec!["GET /a".into()], ..service }.check().is_err());
    }
}
