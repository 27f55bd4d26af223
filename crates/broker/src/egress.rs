//! Reaches a destination: resolves its name once, checks every address, and connects to those addresses.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
    pin::Pin,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use http_body_util::{BodyExt, Empty};
use hyper::{
    Request, Response, StatusCode,
    body::{Bytes, Incoming},
    client::conn::http1,
    header::{HOST, PROXY_AUTHORIZATION},
};
use hyper_util::{
    client::proxy::matcher::{Intercept, Matcher},
    rt::TokioIo,
};
use provost_core::Problem;
use provost_http::Env;
use rustls::pki_types::ServerName;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    task::{JoinSet, spawn_blocking},
    time::timeout,
};
use tokio_rustls::TlsConnector;

use crate::{
    HostRule,
    address::{Reach, reach},
    certificates::Certificates,
    destination::{Destination, Host, Origin},
    message::{self, Body},
    pool::Pool,
    refusal::Refusal,
};

/// For resolving, connecting and any handshake, together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long an address has to itself before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
const MAX_ADDRESSES: usize = 16;
const MAX_LEARNT_HOSTS: usize = 32;

pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}
pub(crate) type Stream = Box<dyn Duplex>;
pub(crate) type Connecting = Pin<Box<dyn Future<Output = io::Result<TcpStream>> + Send>>;

/// All that the broker asks of the network.
pub(crate) trait Outside: Send + Sync {
    fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>>;
    fn connect(&self, address: SocketAddr) -> Connecting;
}

pub(crate) struct System;

impl Outside for System {
    fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        Ok((name, 0).to_socket_addrs()?.map(|address| address.ip()).collect())
    }

    fn connect(&self, address: SocketAddr) -> Connecting {
        Box::pin(TcpStream::connect(address))
    }
}

pub(crate) struct Egress {
    pub allow: Vec<HostRule>,
    pub certificates: Certificates,
    pub outside: Arc<dyn Outside>,
    /// Present if any host may be reached, and then holds those that were asked for.
    pub learnt: Option<Mutex<Vec<HostRule>>>,
    /// The operator's own proxies.
    proxies: Matcher,
    downloads: Pool,
}

impl Egress {
    pub(crate) fn new(allow: Vec<HostRule>, outside: Arc<dyn Outside>, env: Env) -> Result<Self, Problem> {
        let proxy =
            |scheme| provost_http::proxy(scheme, env).map(|url| url.map(String::from).unwrap_or_default());
        let exempt = provost_http::proxy_exemptions(env).unwrap_or_default();
        let proxies = Matcher::builder().http(proxy("http")?).https(proxy("https")?).no(exempt).build();
        Ok(Self {
            allow,
            certificates: Certificates::new(env),
            outside,
            learnt: None,
            proxies,
            downloads: Pool::default(),
        })
    }

    pub(crate) fn allows(&self, destination: &Destination) -> bool {
        self.allow.iter().any(|rule| rule.covers(destination)) || self.learn(destination)
    }

    fn learn(&self, destination: &Destination) -> bool {
        let is_special =
            matches!(destination.host, Host::Address(it) if matches!(reach(it), Reach::Literal(_)));
        let Some(learnt) = self.learnt.as_ref().filter(|_| !is_special) else { return false };
        let mut learnt = learnt.lock().unwrap_or_else(PoisonError::into_inner);
        if learnt.len() < MAX_LEARNT_HOSTS && !learnt.iter().any(|rule| rule.covers(destination)) {
            learnt.push(HostRule::of_registry(destination));
        }
        learnt.iter().any(|rule| rule.covers(destination))
    }

    /// Blocks. The caller has found that the operator named `destination`.
    pub(crate) fn addresses(&self, destination: &Destination) -> Result<Vec<SocketAddr>, Refusal> {
        let found = look_up(&*self.outside, destination);
        self.checked(destination, found.map_err(|error| Refusal::unreachable(destination, &error))?)
    }

    fn checked(&self, destination: &Destination, found: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, Refusal> {
        let Destination { host, port } = destination;
        if matches!(host, Host::Address(_)) || host.is_loopback() {
            return Ok(found);
        }
        let may_be_private = self.learnt.is_some()
            || self.allow.iter().any(|rule| rule.is_private() && rule.covers(destination));
        for address in found.iter().map(SocketAddr::ip) {
            let (range, rule) = match reach(address) {
                Reach::Public => continue,
                Reach::Private(_) if may_be_private => continue,
                Reach::Private(range) => (range, Some(HostRule::admitting(destination, true))),
                Reach::Literal(range) => (range, None),
            };
            let why = format!("{host}:{port} leads to {address}, which is not a public address ({range})");
            return Err(match rule {
                Some(rule) => Refusal::unless_allowed(why, rule),
                None => Refusal::forbidden(format!("{why}; no rule lets a name lead there")),
            });
        }
        Ok(found)
    }

    /// A stream of bytes to `destination`, which the operator named.
    pub(crate) async fn open(&self, destination: &Destination) -> Result<Stream, Refusal> {
        within_time(destination, async {
            let Some(proxy) = self.proxy_for("https", destination) else {
                let found = self.checked(destination, self.resolve(destination).await?)?;
                return self.connect(destination, found).await;
            };
            let stream = self.open_proxy(&proxy).await?;
            let mut request = Request::connect(destination.to_string()).header(HOST, destination.to_string());
            if let Some(password) = proxy.basic_auth() {
                request = request.header(PROXY_AUTHORIZATION, password);
            }
            let request = request.body(Empty::<Bytes>::new()).expect("a destination is a valid target");
            let failed = |error: hyper::Error| Refusal::unreachable(destination, &error);
            let response = exchange(stream, request).await.map_err(failed)?;
            if !response.status().is_success() {
                let why = format!("the operator's proxy answered {} for {destination}", response.status());
                return Err(Refusal::new(StatusCode::BAD_GATEWAY, why));
            }
            Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await.map_err(failed)?)) as Stream)
        })
        .await
    }

    /// Sends `request`, which has no hop-by-hop headers, once and on a connection of its own. `reached` is
    /// called before its first byte leaves.
    pub(crate) async fn send(
        &self,
        origin: &Origin,
        target: &str,
        mut request: Request<Incoming>,
        reached: impl FnOnce(),
    ) -> Result<Response<Body>, Refusal> {
        self.address(origin, target, &mut request)?;
        let stream = self.open_origin(origin).await?;
        reached();
        boxed(origin, exchange(stream, request).await)
    }

    /// As [`Self::send`], for a request that has no body and changes nothing. It goes on an idle connection if there is
    /// one, and is sent again on a new one if the server has closed that meanwhile.
    pub(crate) async fn download(
        &self,
        origin: &Origin,
        target: &str,
        request: Request<Incoming>,
        reached: impl FnOnce(),
    ) -> Result<Response<Body>, Refusal> {
        let mut request = request.map(drop);
        self.address(origin, target, &mut request)?;
        let request = request.map(|()| Empty::<Bytes>::new());
        let mut reached = Some(reached);
        let mut note = || reached.take().map(|reached| reached());
        if let Some(mut idle) = self.downloads.take(origin) {
            note();
            if let Ok(response) = idle.send_request(request.clone()).await {
                self.downloads.keep(origin, idle);
                return boxed(origin, Ok(response));
            }
        }
        let opened = handshake(self.open_origin(origin).await?).await;
        let mut connection = opened.map_err(|error| Refusal::unreachable(&origin.destination, &error))?;
        note();
        let response = connection.send_request(request).await;
        self.downloads.keep(origin, connection);
        boxed(origin, response)
    }

    /// The operator's proxy, if requests for `origin` are handed to it whole and not tunnelled.
    fn forwarding_proxy(&self, origin: &Origin) -> Option<Intercept> {
        self.proxy_for("http", &origin.destination).filter(|_| !origin.tls)
    }

    /// Words `request` for the connection that [`Self::open_origin`] makes.
    fn address<B>(&self, origin: &Origin, target: &str, request: &mut Request<B>) -> Result<(), Refusal> {
        let proxy = self.forwarding_proxy(origin);
        let uri = if proxy.is_some() { format!("{origin}{target}") } else { target.into() };
        *request.uri_mut() =
            uri.parse().map_err(|_| Refusal::forbidden("the request's target is malformed"))?;
        *request.version_mut() = hyper::Version::HTTP_11;
        let password = proxy.as_ref().and_then(Intercept::basic_auth);
        request.headers_mut().extend(password.map(|value| (PROXY_AUTHORIZATION, value.clone())));
        request.headers_mut().insert(HOST, origin.authority().parse().expect("a host is written in ASCII"));
        Ok(())
    }

    async fn open_origin(&self, origin: &Origin) -> Result<Stream, Refusal> {
        let Origin { tls, destination } = origin;
        match self.forwarding_proxy(origin) {
            Some(proxy) => within_time(destination, self.open_proxy(&proxy)).await,
            None if *tls => {
                let stream = self.open(destination).await?;
                within_time(destination, self.secure(destination, stream)).await
            }
            None => {
                let found =
                    self.checked(destination, within_time(destination, self.resolve(destination)).await?)?;
                within_time(destination, self.connect(destination, found)).await
            }
        }
    }

    pub(crate) fn proxy_for(&self, scheme: &str, destination: &Destination) -> Option<Intercept> {
        let uri = format!("{scheme}://{destination}").parse().ok()?;
        self.proxies.intercept(&uri).filter(|_| !destination.host.is_loopback())
    }

    /// The operator chose the proxy, so its address is not checked.
    async fn open_proxy(&self, proxy: &Intercept) -> Result<Stream, Refusal> {
        let uri = proxy.uri();
        let origin =
            Origin::parse(uri.scheme_str().unwrap_or_default(), uri.authority().map_or("", |a| a.as_str()));
        let Origin { tls, destination } = origin.map_err(|why| {
            Refusal::new(StatusCode::BAD_GATEWAY, format!("the operator's proxy cannot be used: {why}"))
        })?;
        let stream = self.connect(&destination, self.resolve(&destination).await?).await?;
        if tls { self.secure(&destination, stream).await } else { Ok(stream) }
    }

    async fn resolve(&self, destination: &Destination) -> Result<Vec<SocketAddr>, Refusal> {
        let (outside, asked) = (Arc::clone(&self.outside), destination.clone());
        let found = spawn_blocking(move || look_up(&*outside, &asked)).await;
        found
            .unwrap_or_else(|error| Err(error.into()))
            .map_err(|error| Refusal::unreachable(destination, &error))
    }

    async fn connect(
        &self,
        destination: &Destination,
        addresses: Vec<SocketAddr>,
    ) -> Result<Stream, Refusal> {
        let (mut untried, mut attempts) = (addresses.into_iter(), JoinSet::new());
        let mut failure = io::Error::other("its name has no address");
        loop {
            if let Some(address) = untried.next() {
                attempts.spawn(self.outside.connect(address));
            }
            match timeout(HEAD_START, attempts.join_next()).await {
                Ok(Some(Ok(Ok(stream)))) => {
                    stream.set_nodelay(true).ok();
                    return Ok(Box::new(stream));
                }
                Ok(Some(Ok(Err(error)))) => failure = error,
                Ok(None) => return Err(Refusal::unreachable(destination, &failure)),
                Ok(Some(Err(_))) | Err(_) => {}
            }
        }
    }

    async fn secure(&self, destination: &Destination, stream: Stream) -> Result<Stream, Refusal> {
        let name = ServerName::try_from(destination.host.bare());
        let name = name.map_err(|error| Refusal::unreachable(destination, &error))?;
        match TlsConnector::from(self.certificates.client()).connect(name, stream).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(error) => Err(Refusal::unreachable(destination, &error)),
        }
    }
}

fn look_up(outside: &dyn Outside, destination: &Destination) -> io::Result<Vec<SocketAddr>> {
    let found = match &destination.host {
        Host::Address(address) => vec![*address],
        host if host.is_loopback() => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
        Host::Name(name) => outside.resolve(name)?,
    };
    Ok(found.into_iter().take(MAX_ADDRESSES).map(|address| (address, destination.port).into()).collect())
}

async fn within_time<T>(
    destination: &Destination,
    work: impl Future<Output = Result<T, Refusal>>,
) -> Result<T, Refusal> {
    let late = |_| Err(Refusal::unreachable(destination, &io::Error::from(io::ErrorKind::TimedOut)));
    timeout(CONNECT_TIMEOUT, work).await.unwrap_or_else(late)
}

async fn exchange<B>(stream: Stream, request: Request<B>) -> hyper::Result<Response<Incoming>>
where
    B: hyper::body::Body<Data = Bytes, Error: Into<message::BodyError>> + Send + 'static,
{
    handshake(stream).await?.send_request(request).await
}

async fn handshake<B>(stream: Stream) -> hyper::Result<http1::SendRequest<B>>
where
    B: hyper::body::Body<Data = Bytes, Error: Into<message::BodyError>> + Send + 'static,
{
    let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}

fn boxed(origin: &Origin, response: hyper::Result<Response<Incoming>>) -> Result<Response<Body>, Refusal> {
    let response = response.map_err(|error| Refusal::unreachable(&origin.destination, &error))?;
    Ok(response.map(|body| body.map_err(message::BodyError::from).boxed_unsync()))
}
