//! How one server is reached, in the shape that JSON and TOML both give it.

use std::collections::BTreeMap;

use provost_core::Problem;
use provost_http::Env;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::expand;

const LEGACY_SSE: &str = "the HTTP+SSE transport is not supported; use the server's streamable HTTP endpoint, \
                          usually at /mcp, with the type `http`";

/// Members that belong to other clients, such as `autoApprove`, are ignored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Entry", into = "Entry")]
pub struct ServerConfig {
    pub transport: Transport,
    pub disabled: bool,
}

/// How a server is reached. The texts keep their `${VARIABLES}` until the transport is [`expanded`](Self::expanded).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Transport {
    Stdio { command: String, args: Vec<String>, env: BTreeMap<String, String>, cwd: Option<String> },
    Http { url: String, headers: BTreeMap<String, String> },
}

impl Transport {
    /// The result may hold secrets, so it must not be stored.
    pub fn expanded(&self, variables: Env) -> Result<Self, Problem> {
        let mut expanded = self.clone();
        let texts: Vec<_> = match &mut expanded {
            Self::Stdio { command, args, env, cwd } => {
                [command].into_iter().chain(args).chain(env.values_mut()).chain(cwd).collect()
            }
            Self::Http { url, headers } => [url].into_iter().chain(headers.values_mut()).collect(),
        };
        for text in texts {
            *text = expand(text, variables)?;
        }
        Ok(expanded)
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "a server's settings")]
struct Entry {
    #[serde(rename = "type", alias = "transportType", skip_serializing_if = "Option::is_none")]
    kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    args: Vec<Scalar>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    env: BTreeMap<String, Scalar>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cwd: Option<String>,
    #[serde(alias = "serverUrl", alias = "httpUrl", skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<String, Scalar>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    disabled: bool,
}

/// People leave the quotes off a port or a flag.
#[derive(Serialize, Deserialize)]
#[serde(try_from = "Value")]
struct Scalar(String);

impl TryFrom<Value> for Scalar {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) if text.contains('\0') => Err("it may not hold a NUL character"),
            Value::String(text) => Ok(Self(text)),
            Value::Bool(_) | Value::Number(_) => Ok(Self(value.to_string())),
            Value::Null | Value::Array(_) | Value::Object(_) => Err("it must be a string"),
        }
    }
}

impl TryFrom<Entry> for ServerConfig {
    type Error = String;

    fn try_from(entry: Entry) -> Result<Self, String> {
        let Entry { kind, command, args, env, cwd, url, headers, disabled } = entry;
        let texts =
            |map: BTreeMap<String, Scalar>| map.into_iter().map(|(name, text)| (name, text.0)).collect();
        let is_sse = |url: &str| {
            url.split('?').next().is_some_and(|path| path.trim_end_matches('/').ends_with("/sse"))
        };
        let [command, url] = [command, url].map(|text| text.filter(|text| !text.trim().is_empty()));
        let kind = kind.map(|kind| kind.to_lowercase().replace(['-', '_'], ""));
        let transport = match (kind.as_deref(), command, url) {
            (Some("sse"), ..) => return Err(LEGACY_SSE.into()),
            (_, Some(_), Some(_)) => return Err("a server has either `command` or `url`, not both".into()),
            (None | Some("stdio" | "local"), Some(command), None) => {
                let args = args.into_iter().map(|arg| arg.0).collect();
                Transport::Stdio { command, args, env: texts(env), cwd }
            }
            (None, None, Some(url)) if is_sse(&url) => return Err(LEGACY_SSE.into()),
            (None | Some("http" | "streamablehttp" | "remote"), None, Some(url)) => {
                Transport::Http { url, headers: texts(headers) }
            }
            (None, None, None) => return Err("a server needs `command` or `url`".into()),
            (Some(_), ..) => {
                return Err("`type` must be `stdio` with a `command`, or `http` with a `url`".into());
            }
        };
        Ok(Self { transport, disabled })
    }
}

impl From<ServerConfig> for Entry {
    fn from(ServerConfig { transport, disabled }: ServerConfig) -> Self {
        let scalars = |map: BTreeMap<String, String>| {
            map.into_iter().map(|(name, text)| (name, Scalar(text))).collect()
        };
        let entry = Self { disabled, ..Self::default() };
        match transport {
            Transport::Stdio { command, args, env, cwd } => {
                let args = args.into_iter().map(Scalar).collect();
                Self { command: Some(command), args, env: scalars(env), cwd, ..entry }
            }
            Transport::Http { url, headers } => {
                Self { kind: Some("http".into()), url: Some(url), headers: scalars(headers), ..entry }
            }
        }
    }
}
