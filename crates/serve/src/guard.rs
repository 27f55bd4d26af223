//! Refuses requests that another site's page has caused a browser to send.

use std::net::{IpAddr, SocketAddr};

use hyper::{HeaderMap, header};
use provost::record::{ErrorCode, Problem};
use reqwest::Url;

pub(crate) struct Guard {
    address: SocketAddr,
    public: Option<Url>,
}

impl Guard {
    pub(crate) fn new(address: SocketAddr, public: Option<Url>) -> Self {
        Self { address, public }
    }

    pub(crate) fn public_url(text: &str) -> Result<Url, Problem> {
        let is_bare = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.as_str() == url.origin().ascii_serialization() + "/"
        };
        Url::parse(text).ok().filter(is_bare).ok_or_else(|| {
            let message = format!("--url `{text}` is not just a scheme, a host and a port");
            Problem::new(ErrorCode::BadUsage, message, "write it as https://provost.example")
        })
    }

    /// Where people reach the server.
    pub(crate) fn url(&self) -> Url {
        let port = self.address.port();
        let own = match self.address.ip() {
            ip if ip.is_unspecified() => format!("http://localhost:{port}"),
            ip => format!("http://{}", SocketAddr::new(ip, port)),
        };
        self.public.clone().unwrap_or_else(|| own.parse().expect("an address makes a URL"))
    }

    /// A name that its owner has pointed at this machine shows in `Host`, and any other site in `Origin`.
    /// The port is not compared, so that a forwarded one works.
    pub(crate) fn check(&self, headers: &HeaderMap) -> Result<(), Problem> {
        let hosts: Vec<_> = headers.get_all(header::HOST).iter().collect();
        let host = if let [only] = hosts[..] { only.to_str().unwrap_or_default() } else { "" };
        let named =
            Url::parse(&format!("http://{host}")).ok().filter(|_| !host.contains(['@', '/', '\\', '?', '#']));
        let Some(named) = named.filter(|named| self.is_own(named.host_str().unwrap_or_default())) else {
            let message = format!("this server does not go by the name `{host}`");
            return Err(Problem::new(
                ErrorCode::WrongHost,
                message,
                "give `provost serve` that name with --url",
            ));
        };
        let own: Vec<_> =
            [&named].into_iter().chain(&self.public).map(|url| url.origin().ascii_serialization()).collect();
        if headers.get_all(header::ORIGIN).iter().all(|origin| own.iter().any(|own| origin == own)) {
            return Ok(());
        }
        let hint = "behind a proxy, give `provost serve` its public address with --url";
        Err(Problem::new(ErrorCode::WrongOrigin, "the request comes from another site's page", hint))
    }

    fn is_own(&self, name: &str) -> bool {
        let listening = self.address.ip();
        let is_own_address = |ip: IpAddr| ip.is_loopback() || ip == listening || listening.is_unspecified();
        name == "localhost"
            || name.trim_matches(['[', ']']).parse().is_ok_and(is_own_address)
            || self.public.as_ref().is_some_and(|url| url.host_str() == Some(name))
    }
}
