//! A small JSON server on loopback, for the stand-in services of evals and drills.

use std::{
    error::Error,
    io,
    net::{SocketAddr, TcpListener},
    sync::Arc,
};

use http_body_util::{BodyExt, Limited};
use hyper::{Response, body::Incoming, header};
use tokio::{runtime, task::spawn_blocking, time::timeout};

use crate::server::READ_TIMEOUT;

const MAX_REQUEST_BYTES: usize = 8 << 20;

pub struct Request {
    pub method: String,
    /// The path, with the query.
    pub path: String,
    /// The id in the `Provost-Operation` header.
    pub operation: String,
    pub body: Vec<u8>,
}

/// A running server. Dropping it waits for the handlers that are under way.
pub struct Loopback {
    address: SocketAddr,
    _runtime: runtime::Runtime,
}

impl Loopback {
    /// Starts the server. `answer` runs on a thread for each request, and gives the reply's JSON, or `None` to hang up
    /// without one.
    pub fn start(answer: impl Fn(&Request) -> Option<String> + Send + Sync + 'static) -> io::Result<Self> {
        let (listener, answer) = (TcpListener::bind("127.0.0.1:0")?, Arc::new(answer));
        let address = listener.local_addr()?;
        let runtime = runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        runtime.spawn(crate::server::serve(listener, Default::default(), move |request| {
            respond(Arc::clone(&answer), request)
        }));
        Ok(Self { address, _runtime: runtime })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

async fn respond(
    answer: Arc<impl Fn(&Request) -> Option<String> + Send + Sync + 'static>,
    request: hyper::Request<Incoming>,
) -> Result<Response<String>, Box<dyn Error + Send + Sync>> {
    let (head, body) = request.into_parts();
    let operation = head.headers.get("provost-operation").and_then(|id| id.to_str().ok());
    let request = Request {
        method: head.method.to_string(),
        path: head.uri.to_string(),
        operation: operation.unwrap_or_default().into(),
        body: timeout(READ_TIMEOUT, Limited::new(body, MAX_REQUEST_BYTES).collect())
            .await??
            .to_bytes()
            .into(),
    };
    let json = spawn_blocking(move || answer(&request)).await?.ok_or("no reply is to be sent")?;
    let response = Response::builder().header(header::CONTENT_TYPE, "application/json");
    Ok(response.header(header::CONNECTION, "close").body(json)?)
}
