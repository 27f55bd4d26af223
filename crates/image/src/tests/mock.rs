//! A server on loopback that stands in for a registry, a token service or a file store.

use std::{
    convert::Infallible,
    future,
    net::{SocketAddr, TcpListener},
    sync::{Arc, Mutex},
};

use http_body_util::Full;
use hyper::{
    Response,
    body::{Bytes, Incoming},
};
use tokio::runtime::{Builder, Runtime};

#[derive(Clone, Debug)]
pub(super) struct Request {
    pub method: String,
    /// With the query.
    pub path: String,
    pub authorization: Option<String>,
}

pub(super) type Reply = Response<Full<Bytes>>;

pub(super) fn reply(status: u16, header: Option<(&str, &str)>, body: impl Into<Bytes>) -> Reply {
    let builder =
        header.into_iter().fold(Response::builder(), |builder, (name, value)| builder.header(name, value));
    builder.status(status).body(Full::new(body.into())).unwrap()
}

pub(super) struct Mock {
    pub address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
    _runtime: Runtime,
}

impl Mock {
    pub(super) fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, requests) = (listener.local_addr().unwrap(), Arc::<Mutex<Vec<_>>>::default());
        let (answer, log) = (Arc::new(answer), Arc::clone(&requests));
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let respond = move |request: hyper::Request<Incoming>| {
            let authorization =
                request.headers().get("authorization").map(|value| value.to_str().unwrap().into());
            let request = Request {
                method: request.method().to_string(),
                path: request.uri().to_string(),
                authorization,
            };
            log.lock().unwrap().push(request.clone());
            future::ready(Ok::<_, Infallible>(answer(&request)))
        };
        runtime.spawn(provost_http::server::serve(listener, Default::default(), respond));
        Self { address, requests, _runtime: runtime }
    }

    pub(super) fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}
