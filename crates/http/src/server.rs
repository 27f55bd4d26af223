//! The accept loop of Provost's HTTP servers, with its bounds on clients. The broker, being a proxy, has its own.

use std::{convert::Infallible, error::Error, io, net, sync::Arc, time::Duration};

use hyper::{
    Request, Response,
    body::{Body, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{net::TcpListener, sync::Semaphore};

const MAX_HEAD_BYTES: usize = 16 * 1024;
/// The most connections of a server that has no reason to take fewer.
const MAX_CONNECTIONS: usize = 256;
/// How long a client may take to send a request's head. A handler that reads the body should allow the same again.
pub const READ_TIMEOUT: Duration = Duration::from_secs(30);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// How much of a server its clients may hold.
pub struct Bounds {
    /// Further connections wait to be accepted.
    pub connections: usize,
    /// A connection is closed once it has lasted this long.
    pub lifetime: Duration,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { connections: MAX_CONNECTIONS, lifetime: Duration::MAX }
    }
}

/// Answers requests until the future is dropped. An error from `respond` closes the connection without a reply.
pub async fn serve<F, B, E>(
    listener: net::TcpListener,
    bounds: Bounds,
    respond: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
) -> io::Result<Infallible>
where
    F: Future<Output = Result<Response<B>, E>> + Send + 'static,
    B: Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
    E: Into<Box<dyn Error + Send + Sync>>,
{
    listener.set_nonblocking(true)?;
    let (listener, room) = (TcpListener::from_std(listener)?, Arc::new(Semaphore::new(bounds.connections)));
    loop {
        let place = Arc::clone(&room).acquire_owned().await;
        let Ok((socket, _)) = listener.accept().await else {
            // The process is out of descriptors, or the client has gone. Both pass.
            tokio::time::sleep(ACCEPT_RETRY).await;
            continue;
        };
        let _ = socket.set_nodelay(true);
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(READ_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
        let connection = http.serve_connection(TokioIo::new(socket), service_fn(respond.clone()));
        // A client that goes away is nobody's error.
        tokio::spawn(async move { drop((tokio::time::timeout(bounds.lifetime, connection).await, place)) });
    }
}
