//! Sends one request, to where the caller allows, and reads its reply without an asynchronous caller.

use std::{
    io::{self, Cursor, Read},
    net::SocketAddr,
    time::Duration,
};

use hyper_util::client::proxy::matcher::Matcher;
use provost_core::{ErrorCode, Problem};
use provost_http::{is_local, root_cause, unless};
use reqwest::{Method, Response, Url, header::HeaderMap};
use tokio::runtime::{self, Runtime};

use crate::{
    error::{self, quoted},
    network::Network,
};

/// How long a server may send nothing.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Client<'a> {
    network: Network<'a>,
    /// Whether the registry is on this machine. Only such a registry may lead to plain HTTP.
    is_local: bool,
    runtime: Runtime,
}

impl<'a> Client<'a> {
    pub(crate) fn new(registry: &Url, network: Network<'a>) -> Result<Self, Problem> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| {
            Problem::new(ErrorCode::HttpSetup, format!("cannot set up HTTP: {error}"), "")
        })?;
        Ok(Self { network, is_local: is_local(registry), runtime })
    }

    pub(crate) fn send(&self, method: Method, url: &Url, headers: HeaderMap) -> Result<Response, Problem> {
        let client = self.client_for(url, headers)?;
        self.wait(url, async { client.request(method, url.clone()).send().await })
    }

    pub(crate) fn body(&self, response: Response) -> impl Read {
        Body { client: self, response, chunk: Cursor::default() }
    }

    fn client_for(&self, url: &Url, headers: HeaderMap) -> Result<reqwest::Client, Problem> {
        let is_secure = url.scheme() == "https";
        let insecure = || {
            let message = format!("{} would be reached without HTTPS", host(url));
            Problem::new(ErrorCode::Url, message, "only a registry on this machine may use plain HTTP")
        };
        if !(is_secure || (url.scheme() == "http" && self.is_local && is_local(url))) {
            return Err(insecure());
        }
        let addresses = (self.network.resolve)(url.as_str())?;
        let is_here =
            |address: &SocketAddr| address.ip().to_canonical().is_loopback() || address.ip().is_unspecified();
        if !is_secure && !addresses.iter().all(is_here) {
            return Err(insecure());
        }
        if self.uses_proxy(url)? {
            provost_http::client(url, headers, self.network.env)
        } else {
            provost_http::pinned_client(url, headers, &addresses)
        }
    }

    /// A host that `NO_PROXY` lists is reached directly, and so must be pinned like any other.
    fn uses_proxy(&self, url: &Url) -> Result<bool, Problem> {
        if is_local(url) {
            return Ok(false);
        }
        let Some(proxy) = provost_http::proxy(url.scheme(), self.network.env)? else { return Ok(false) };
        let exempt = provost_http::proxy_exemptions(self.network.env).unwrap_or_default();
        let matcher = Matcher::builder().all(String::from(proxy)).no(exempt).build();
        Ok(url.as_str().parse().is_ok_and(|uri| matcher.intercept(&uri).is_some()))
    }

    fn wait<T>(&self, url: &Url, work: impl Future<Output = reqwest::Result<T>>) -> Result<T, Problem> {
        let work = unless(self.network.halted, async { tokio::time::timeout(STALL_TIMEOUT, work).await });
        match self.runtime.block_on(work).ok_or_else(error::halted)? {
            Ok(Ok(outcome)) => Ok(outcome),
            Ok(Err(error)) => Err(unreachable(url, &root_cause(&error.without_url()))),
            Err(_) => Err(unreachable(url, &format!("it sent nothing for {} s", STALL_TIMEOUT.as_secs()))),
        }
    }
}

struct Body<'a> {
    client: &'a Client<'a>,
    response: Response,
    chunk: Cursor<Vec<u8>>,
}

impl Read for Body<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.position() == self.chunk.get_ref().len() as u64 {
            let url = self.response.url().clone();
            match self.client.wait(&url, self.response.chunk()).map_err(io::Error::other)? {
                Some(chunk) => self.chunk = Cursor::new(chunk.into()),
                None => break,
            }
        }
        self.chunk.read(buffer)
    }
}

/// What a message may say of a URL. The query of a redirect often holds a signature.
pub(crate) fn host(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}{port}", url.host_str().unwrap_or(url.scheme()))
}

pub(crate) fn unreachable(url: &Url, why: &str) -> Problem {
    let message = format!("cannot reach {}: {}", host(url), quoted(why));
    Problem::new(ErrorCode::HostUnreachable, message, "check the address and the network, and try again")
}
