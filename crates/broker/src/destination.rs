//! Hosts, ports and origins, each with one spelling.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use url::{Position, Url};

pub(crate) const HTTP_PORT: u16 = 80;
pub(crate) const HTTPS_PORT: u16 = 443;
const MAX_NAME_BYTES: usize = 253;
const MAX_LABEL_BYTES: usize = 63;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Host {
    /// In lower case and ASCII, without a trailing dot.
    Name(String),
    Address(IpAddr),
}

impl Host {
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        let unbracketed = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        if let Ok(address) = unbracketed.unwrap_or(text).parse::<Ipv6Addr>() {
            return Ok(Self::Address(address.to_canonical()));
        }
        if let Ok(address) = text.parse::<Ipv4Addr>() {
            return Ok(Self::Address(address.into()));
        }
        let is_label = |label: &str| {
            (1..=MAX_LABEL_BYTES).contains(&label.len())
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        match url::Host::parse(text) {
            Ok(url::Host::Domain(name)) if !text.contains('%') => {
                let name = name.strip_suffix('.').unwrap_or(&name);
                let is_name = name.len() <= MAX_NAME_BYTES && name.split('.').all(is_label);
                is_name.then(|| Self::Name(name.into())).ok_or("it is not a host name")
            }
            // Resolvers read `0x7f.1` and `2130706433` as addresses, and not all in the same way.
            Ok(url::Host::Ipv4(_)) | Err(url::ParseError::InvalidIpv4Address) => {
                Err("an IPv4 address must be four decimal numbers from 0 to 255")
            }
            _ => Err("it is not a host name"),
        }
    }

    /// Splits `HOST[:PORT]`. An IPv6 address needs brackets to have a port.
    pub(crate) fn with_port(text: &str) -> Result<(Self, Option<u16>), &'static str> {
        match text.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']')) {
            Some((host, port)) => {
                let number = port.parse().ok().filter(|number| *number != 0 && !port.starts_with('+'));
                Ok((Self::parse(host)?, Some(number.ok_or("a port is a number from 1 to 65535")?)))
            }
            None => Ok((Self::parse(text)?, None)),
        }
    }

    pub(crate) fn is_loopback(&self) -> bool {
        match self {
            Self::Name(name) => name == "localhost",
            Self::Address(address) => address.is_loopback(),
        }
    }

    /// Without brackets, as certificates name it.
    pub(crate) fn bare(&self) -> String {
        match self {
            Self::Name(name) => name.clone(),
            Self::Address(address) => address.to_string(),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
            Self::Address(IpAddr::V4(address)) => address.fmt(f),
            Self::Name(name) => f.write_str(name),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Destination {
    pub host: Host,
    pub port: u16,
}

impl Destination {
    pub(crate) fn parse(authority: &str, default_port: u16) -> Result<Self, &'static str> {
        let (host, port) = Host::with_port(authority)?;
        Ok(Self { host, port: port.unwrap_or(default_port) })
    }

    pub(crate) fn has_web_port(&self) -> bool {
        matches!(self.port, HTTP_PORT | HTTPS_PORT)
    }

    /// This machine goes by several names.
    pub(crate) fn is_on_host_of(&self, other: &Self) -> bool {
        self.host == other.host || (self.host.is_loopback() && other.host.is_loopback())
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.port == other.port && self.is_on_host_of(other)
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Origin {
    pub tls: bool,
    pub destination: Destination,
}

impl Origin {
    pub(crate) fn parse(scheme: &str, authority: &str) -> Result<Self, &'static str> {
        let (tls, port) = match scheme {
            "http" => (false, HTTP_PORT),
            "https" => (true, HTTPS_PORT),
            _ => return Err("only http and https are served"),
        };
        Ok(Self { tls, destination: Destination::parse(authority, port)? })
    }

    pub(crate) fn of(url: &Url) -> Result<Self, &'static str> {
        Self::parse(url.scheme(), &url[Position::BeforeHost..Position::AfterPort])
    }

    pub(crate) fn default_port(&self) -> u16 {
        if self.tls { HTTPS_PORT } else { HTTP_PORT }
    }

    /// The host and port, as a `Host` header gives them.
    pub(crate) fn authority(&self) -> String {
        let Destination { host, port } = &self.destination;
        if *port == self.default_port() { host.to_string() } else { self.destination.to_string() }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", if self.tls { "https" } else { "http" }, self.authority())
    }
}
