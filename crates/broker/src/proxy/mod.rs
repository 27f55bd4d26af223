//! Serves one connection from a sandbox, and decides which way each of its requests goes.

mod hand_over;
mod inspect;
mod tunnel;
use std::{convert::Infallible, pin::Pin, sync::Arc};

use hyper::{Method, Request, Response, StatusCode, body::Incoming, header::HOST, server::conn::http1};
use hyper_util::rt::TokioIo;
use tokio::sync::OwnedSemaphorePermit;

use crate::{
    InterceptHandler, Kind, Route,
    destination::{Destination, HTTPS_PORT, Origin},
    egress::Stream,
    message::{Body, remove_hop_by_hop, target},
    refusal::Refusal,
    shared::Shared,
};

/// The size of a connection's buffer, which is also the most that a request's head may take.
const MAX_BUFFER_BYTES: usize = 128 * 1024;
/// What the account names when a request's own host cannot be read.
const NO_HOST: &str = "malformed host";

#[derive(Clone)]
pub(crate) struct Visit {
    pub shared: Arc<Shared>,
    pub interceptor: Option<InterceptHandler>,
    /// Held for as long as the connection or its tunnel lasts.
    _seat: Arc<OwnedSemaphorePermit>,
}

/// What a connection's requests are addressed to.
#[derive(Clone)]
pub(crate) enum Entrance {
    Proxy,
    Model,
    Origin(Origin),
}

impl Visit {
    pub(crate) fn new(
        shared: Arc<Shared>,
        interceptor: Option<InterceptHandler>,
        seat: OwnedSemaphorePermit,
    ) -> Self {
        Self { shared, interceptor, _seat: Arc::new(seat) }
    }

    /// Boxed, since a request may open a tunnel in which requests are served again.
    pub(crate) fn serve(
        self,
        stream: Stream,
        entrance: Entrance,
    ) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        let service = hyper::service::service_fn(move |request| {
            let (visit, entrance) = (self.clone(), entrance.clone());
            async move {
                let answer = visit.answer(entrance, request).await;
                Ok::<_, Infallible>(answer.unwrap_or_else(|refusal| refusal.response()))
            }
        });
        let mut builder = http1::Builder::new();
        let connection =
            builder.max_buf_size(MAX_BUFFER_BYTES).serve_connection(TokioIo::new(stream), service);
        Box::pin(async move { drop(connection.with_upgrades().await) })
    }

    async fn answer(
        &self,
        entrance: Entrance,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Refusal> {
        let origin = match entrance {
            Entrance::Model => return self.hand_over(Kind::Model, target(&request), request, || ()).await,
            Entrance::Proxy => {
                addressee(&request).inspect_err(|why| self.shared.note_refusal(&NO_HOST, why))?
            }
            Entrance::Origin(ref origin) => origin.clone(),
        };
        let answer = match (request.method() == Method::CONNECT, entrance) {
            (true, Entrance::Proxy) => self.tunnel(origin.destination.clone(), request).await,
            (true, _) => Err(Refusal::forbidden("a tunnel cannot hold another")),
            (false, _) => self.pass(&origin, request).await,
        };
        answer.inspect_err(|refusal| self.shared.note_refusal(&origin.destination, refusal))
    }

    async fn pass(&self, origin: &Origin, mut request: Request<Incoming>) -> Result<Response<Body>, Refusal> {
        let destination = &origin.destination;
        let guarded = self.shared.guarded(destination);
        if guarded.is_none() && !self.shared.egress.allows(destination) {
            return Err(Refusal::not_allowed(destination));
        }
        check_host(origin, &request)?;
        if let Some(guarded) = guarded {
            return self.inspect(&guarded, request).await;
        }
        if self.shared.only_downloads {
            return self.download(origin, request).await;
        }
        remove_hop_by_hop(request.headers_mut());
        let reached = || self.shared.note(destination, Route::Tunnelled, "");
        let mut response = self.shared.egress.send(origin, &target(&request), request, reached).await?;
        remove_hop_by_hop(response.headers_mut());
        Ok(response)
    }
}

/// Whom a request to the proxy is for.
fn addressee(request: &Request<Incoming>) -> Result<Origin, Refusal> {
    let uri = request.uri();
    let authority = uri.authority().map(|authority| authority.as_str()).ok_or_else(|| {
        Refusal::new(StatusCode::BAD_REQUEST, "this port is a proxy, and takes CONNECT or a whole URL")
    })?;
    let authority = authority.rsplit('@').next().unwrap_or_default();
    let origin = match uri.scheme_str() {
        Some(scheme) => Origin::parse(scheme, authority),
        None => {
            Destination::parse(authority, HTTPS_PORT).map(|destination| Origin { tls: true, destination })
        }
    };
    origin.map_err(|why| Refusal::forbidden(format!("`{authority}` cannot be reached: {why}")))
}

/// Hosts share addresses, so the name in a request must be the one that was ruled on.
fn check_host(origin: &Origin, request: &Request<Incoming>) -> Result<(), Refusal> {
    let headers = request.headers().get_all(HOST).iter().map(|value| value.to_str().unwrap_or_default());
    let in_target = request.uri().authority().and_then(|authority| authority.as_str().rsplit('@').next());
    let destination = &origin.destination;
    let fits =
        |named: &str| Destination::parse(named, destination.port).is_ok_and(|to| to.is_same_as(destination));
    match headers.chain(in_target).find(|named| !fits(named)) {
        Some(named) => {
            Err(Refusal::forbidden(format!("a request for `{named}` cannot be sent to {destination}")))
        }
        None => Ok(()),
    }
}
