//! What a sandbox is given, and the thread that serves its listeners.

use std::{
    fmt, net,
    sync::Arc,
    thread::{self, JoinHandle},
    time::Duration,
};

use provost_sandbox::Network;
use tokio::{
    net::TcpListener,
    runtime,
    sync::{Semaphore, oneshot},
};

use crate::{
    InterceptHandler,
    destination::Destination,
    proxy::{Entrance, Visit},
    shared::Shared,
};

const BUNDLE_PATH: &str = "/etc/provost-roots.pem";
const BUNDLE_VARIABLES: [&str; 11] = [
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
    "npm_config_cafile",
];
const PROXY_VARIABLES: [&str; 9] = [
    "CARGO_HTTP_PROXY",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "YARN_HTTPS_PROXY",
    "YARN_HTTP_PROXY",
    "http_proxy",
    "https_proxy",
    "npm_config_https_proxy",
    "npm_config_proxy",
];
const EXEMPTION_VARIABLES: [&str; 3] = ["NO_PROXY", "no_proxy", "npm_config_noproxy"];
const OWN_LOOPBACK: &str = "localhost,127.0.0.1,::1,0.0.0.0,sandbox";
/// The most connections for each listener. Further ones wait in its backlog. Each may cost the host two descriptors.
const MAX_CONNECTIONS: usize = 128;
/// The most threads for name look-ups and intercept handlers.
const MAX_BLOCKING_THREADS: usize = 96;
/// After a failed accept, as when descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub(crate) struct Gateway {
    pub shared: Arc<Shared>,
    pub interceptor: Option<InterceptHandler>,
}

#[derive(Clone)]
enum Door {
    Proxy,
    Model,
    /// Stands for the same port of the host.
    Mirror(Destination),
}

impl Gateway {
    fn doors(&self) -> Vec<(u16, Door)> {
        let Shared { proxy_port, model_port, serves_model, mirrored, .. } = &*self.shared;
        let model = (*serves_model && self.interceptor.is_some()).then_some((*model_port, Door::Model));
        let mirrors = mirrored.iter().map(|(port, destination)| (*port, Door::Mirror(destination.clone())));
        [(*proxy_port, Door::Proxy)].into_iter().chain(model).chain(mirrors).collect()
    }

    async fn accept(self, listener: net::TcpListener, door: Door) {
        let listener = listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener));
        let Ok(listener) = listener else { return };
        let seats = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Ok(seat) = Arc::clone(&seats).acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            stream.set_nodelay(true).ok();
            let (visit, stream) =
                (Visit::new(self.shared.clone(), self.interceptor.clone(), seat), Box::new(stream));
            match door.clone() {
                Door::Proxy => tokio::spawn(visit.serve(stream, Entrance::Proxy)),
                Door::Model => tokio::spawn(visit.serve(stream, Entrance::Model)),
                Door::Mirror(destination) => tokio::spawn(visit.mirror(stream, destination)),
            };
        }
    }

    fn run(self, listeners: Vec<net::TcpListener>, stopped: oneshot::Receiver<()>) {
        let mut builder = runtime::Builder::new_current_thread();
        // Without a runtime the listeners close, and the sandbox has no way out.
        let Ok(runtime) = builder.enable_all().max_blocking_threads(MAX_BLOCKING_THREADS).build() else {
            return;
        };
        for (listener, (_, door)) in listeners.into_iter().zip(self.doors()) {
            runtime.spawn(self.clone().accept(listener, door));
        }
        runtime.block_on(stopped).ok();
        // A name look-up cannot be interrupted.
        runtime.shutdown_background();
    }
}

impl Network for Gateway {
    fn ports(&self) -> Vec<u16> {
        self.doors().into_iter().map(|(port, _)| port).collect()
    }

    fn env(&self) -> Vec<(String, String)> {
        let proxy = format!("http://127.0.0.1:{}", self.shared.proxy_port);
        let mut env = vec![("NODE_USE_ENV_PROXY", "1")];
        env.extend(PROXY_VARIABLES.map(|name| (name, proxy.as_str())));
        // A sandbox that only downloads has no servers of its own.
        if !self.shared.only_downloads {
            env.extend(EXEMPTION_VARIABLES.map(|name| (name, OWN_LOOPBACK)));
        }
        if self.shared.ends_tls() {
            env.extend(BUNDLE_VARIABLES.map(|name| (name, BUNDLE_PATH)));
        }
        let env = env.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned()));
        env.chain(self.shared.stand_ins.clone()).collect()
    }

    fn files(&self) -> Vec<(String, String)> {
        let bundle = || (BUNDLE_PATH.to_owned(), self.shared.egress.certificates.bundle().to_owned());
        self.shared.ends_tls().then(bundle).into_iter().collect()
    }

    fn allows_any_host(&self) -> bool {
        self.shared.reaches_any
    }

    fn serve(&self, listeners: Vec<net::TcpListener>) -> Box<dyn Send> {
        let (gateway, (stop, stopped)) = (self.clone(), oneshot::channel());
        let thread = thread::Builder::new().name("broker".into()).spawn(|| gateway.run(listeners, stopped));
        Box::new(Serving(thread.ok().map(|thread| (stop, thread))))
    }
}

impl fmt::Debug for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gateway").field("ports", &self.ports()).finish_non_exhaustive()
    }
}

/// Once this is dropped, every connection is closed and the account of traffic is whole.
struct Serving(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Drop for Serving {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            thread.join().ok();
        }
    }
}
