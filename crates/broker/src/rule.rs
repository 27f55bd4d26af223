//! One entry of `allow_hosts`.

use std::{fmt, str::FromStr};

use provost_core::{ErrorCode, Problem};
use serde::{Deserialize, Serialize};

use crate::destination::{Destination, Host, Origin};

const PRIVATE: &str = "private:";

/// `NAME`, `*.SUFFIX`, `private:NAME` or an address, each with an optional `:PORT`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HostRule {
    host: Host,
    form: Form,
    /// Without one, 80 and 443.
    port: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Form {
    Exact,
    /// Every name below the host, but not the host itself.
    Wildcard,
    Private,
}

impl HostRule {
    /// The narrowest rule that admits `destination`.
    pub(crate) fn admitting(destination: &Destination, private: bool) -> Self {
        let port = (!destination.has_web_port()).then_some(destination.port);
        Self { host: destination.host.clone(), form: if private { Form::Private } else { Form::Exact }, port }
    }

    /// The rule for a registry that the operator's package manager uses, which is often on a private network.
    pub(crate) fn of_registry(destination: &Destination) -> Self {
        Self::admitting(
            destination,
            matches!(destination.host, Host::Name(_)) && !destination.host.is_loopback(),
        )
    }

    /// The rule for the registry at `url`, unless that is no address on the web.
    pub fn for_registry(url: &str) -> Option<Self> {
        Some(Self::of_registry(&Origin::of(&url.parse().ok()?).ok()?.destination))
    }

    pub(crate) fn covers(&self, destination: &Destination) -> bool {
        let host_fits = match (self.form, &self.host, &destination.host) {
            (Form::Wildcard, Host::Name(suffix), Host::Name(name)) => {
                name.strip_suffix(suffix).is_some_and(|rest| rest.ends_with('.'))
            }
            (_, own, asked) => own == asked,
        };
        host_fits && self.port.map_or(destination.has_web_port(), |port| port == destination.port)
    }

    pub(crate) fn is_private(&self) -> bool {
        self.form == Form::Private
    }

    /// The port on this machine that the rule names.
    pub(crate) fn loopback(&self) -> Option<Destination> {
        let port = self.port.filter(|_| self.form != Form::Wildcard && self.host.is_loopback())?;
        Some(Destination { host: self.host.clone(), port })
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        let (form, rest) = match (text.strip_prefix(PRIVATE), text.strip_prefix("*.")) {
            (Some(rest), _) if rest.contains('*') => return Err("a private host must be named exactly"),
            (Some(rest), _) => (Form::Private, rest),
            (None, Some(rest)) => (Form::Wildcard, rest),
            (None, None) => (Form::Exact, text),
        };
        if rest.contains(['/', '@', '?', '#']) {
            return Err("it takes no scheme, user, path or address range");
        }
        if rest.contains('*') {
            return Err("`*` stands only before a suffix");
        }
        match (form, Host::with_port(rest)?) {
            (Form::Wildcard, (Host::Address(_), _)) => Err("an address takes no wildcard"),
            (Form::Private, (host @ Host::Address(_), port)) => Ok(Self { host, form: Form::Exact, port }),
            (form, (host, port)) => Ok(Self { host, form, port }),
        }
    }
}

impl FromStr for HostRule {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        Self::parse(text).map_err(|why| {
            // What stands before an `@` may be a password.
            let shown = text.rsplit('@').next().unwrap_or_default();
            Problem::new(
                ErrorCode::HostRule,
                format!("`{shown}` is not a host rule: {why}"),
                "write it like `files.example`, `*.files.example`, `10.0.0.7:8080` or `private:db.corp.example:8443`",
            )
        })
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.form {
            Form::Exact => "",
            Form::Wildcard => "*.",
            Form::Private => PRIVATE,
        };
        write!(f, "{prefix}{}", self.host)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl TryFrom<String> for HostRule {
    type Error = Problem;

    fn try_from(text: String) -> Result<Self, Problem> {
        text.parse()
    }
}

impl From<HostRule> for String {
    fn from(rule: HostRule) -> Self {
        rule.to_string()
    }
}
