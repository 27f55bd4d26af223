//! A connection to one server.

use std::{
    collections::BTreeMap, fmt, net::SocketAddr, os::unix::net::UnixStream, sync::Arc, time::Duration,
};

use provost_core::{ErrorCode, Problem};
use provost_http::unless;
use reqwest::{
    Url,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use rmcp::{
    RoleClient,
    model::{CallToolRequestParams, ProtocolVersion},
    service::{ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle},
    transport::{
        StreamableHttpClientTransport, Transport, async_rw::AsyncRwTransport,
        common::client_side_sse::ExponentialBackoff,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde_json::Value;
use tokio::time::timeout;

use crate::{
    Called, Tool,
    client::Client,
    outcome::{describe_transport, one_line},
    tool,
    worker::Worker,
};

/// How often a broken stream is asked for again, and the first pause before that, which doubles.
const RESUME_TRIES: usize = 3;
const RESUME_PAUSE: Duration = Duration::from_millis(250);
const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// How long a server has to take its leave.
const CLOSE_TIME: Duration = Duration::from_secs(1);

/// Blocking: do not use it inside an async runtime. It never reconnects, so after a call that ends `NotSent` or
/// `Unknown` a new one may be needed, whose tools may differ.
pub struct Server {
    service: RunningService<RoleClient, Client>,
    worker: Worker,
    patience: Duration,
}

impl Server {
    /// `stream` is the server's standard input and output. `timeout` bounds the handshake, and each listing.
    pub fn over_stream(stream: UnixStream, timeout: Duration) -> Result<Self, Problem> {
        Self::connect(timeout, "check its command and what it printed", || {
            stream.set_nonblocking(true)?;
            // These halves leave the socket open when they are dropped, for a second handshake.
            let (reader, writer) = tokio::io::split(tokio::net::UnixStream::from_std(stream.try_clone()?)?);
            Ok(AsyncRwTransport::new_client(reader, writer).with_max_line_length(MAX_MESSAGE_BYTES))
        })
    }

    /// Connects only to `addresses`, which the caller has checked. It follows no redirect and sends nothing twice.
    pub fn over_http(
        url: &str,
        headers: &BTreeMap<String, String>,
        addresses: Vec<SocketAddr>,
        timeout: Duration,
    ) -> Result<Self, Problem> {
        let bad =
            |what: String| Problem::new(ErrorCode::McpConfig, what, "correct it in the server's settings");
        let parsed = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = parsed.ok_or_else(|| bad("the MCP server's `url` is not an http or https URL".into()))?;
        let mut map = HeaderMap::new();
        for (name, value) in headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, mut value) =
                header.ok_or_else(|| bad(format!("the header `{name}` is not valid in HTTP")))?;
            value.set_sensitive(true);
            map.insert(name, value);
        }
        let client = provost_http::pinned_client(&url, map, &addresses)?;
        let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
        // A server may close a call's stream, and give the rest to a client that asks for it. No call is sent again.
        let mut resuming = ExponentialBackoff::default();
        (resuming.max_times, resuming.base_duration) = (Some(RESUME_TRIES), RESUME_PAUSE);
        config.retry_config = Arc::new(resuming);
        config.reinit_on_expired_session = false;
        (config.max_sse_event_size, config.max_json_response_size) = (MAX_MESSAGE_BYTES, MAX_MESSAGE_BYTES);
        let hint =
            "check its `headers`, and that `url` is its final address for streamable HTTP, usually at /mcp";
        Self::connect(timeout, hint, || {
            Ok(StreamableHttpClientTransport::with_client(client.clone(), config.clone()))
        })
    }

    fn connect<T: Transport<RoleClient> + 'static>(
        patience: Duration,
        hint: &str,
        transport: impl Fn() -> std::io::Result<T>,
    ) -> Result<Self, Problem> {
        let failed = |why: String| {
            Problem::new(ErrorCode::McpUnavailable, format!("cannot connect to the MCP server: {why}"), hint)
        };
        let worker = Worker::start().map_err(|error| failed(error.to_string()))?;
        let shake_hands = async |lifecycle| {
            let transport = transport().map_err(|error| error.to_string())?;
            timeout(patience, serve_client_with_lifecycle(Client, transport, lifecycle))
                .await
                .map_err(|_| silence(patience))
        };
        // `initialize` goes first, because a server that has dropped it only refuses, whereas one on the Python SDK up to
        // 1.9.2 dies of `server/discover`, and so for its other clients too.
        let service = worker.block_on(async {
            let refusal = match shake_hands(ClientLifecycleMode::Initialize).await? {
                Ok(service) => return Ok(service),
                Err(refusal) => refusal,
            };
            let preferred_versions = vec![ProtocolVersion::LATEST];
            let discovered = shake_hands(ClientLifecycleMode::Discover { preferred_versions }).await;
            discovered.ok().and_then(Result::ok).ok_or_else(|| describe_handshake(&refusal))
        });
        Ok(Self { service: service.map_err(failed)?, worker, patience })
    }

    /// The version of the protocol that was agreed, such as `2025-11-25`.
    pub fn protocol(&self) -> String {
        self.service.peer_info().map(|info| info.protocol_version.to_string()).unwrap_or_default()
    }

    /// What the server offers now, by name.
    pub fn tools(&self) -> Result<Vec<Tool>, Problem> {
        if self.service.peer_info().is_some_and(|info| info.capabilities.tools.is_none()) {
            return Ok(Vec::new());
        }
        let listed =
            self.worker.block_on(async { timeout(self.patience, tool::list(self.service.peer())).await });
        listed.unwrap_or_else(|_| Err(silence(self.patience))).map_err(|why| {
            Problem::new(
                ErrorCode::McpUnavailable,
                format!("cannot list the MCP server's tools: {why}"),
                "check the server's log",
            )
        })
    }

    /// Makes exactly one attempt. `cancelled` is asked before anything is sent and then every 50 ms. When the
    /// call is given up the server is told so, which it may ignore.
    pub fn call(
        &self,
        name: &str,
        arguments: &Value,
        limit: Duration,
        cancelled: &dyn Fn() -> bool,
    ) -> Called {
        let Some(arguments) = arguments.as_object() else {
            return Called::NotSent("the arguments must be a JSON object".into());
        };
        if cancelled() {
            return Called::NotSent("the call was cancelled before it began".into());
        }
        if self.service.is_transport_closed() {
            return Called::NotSent("the server has closed the connection".into());
        }
        let params = CallToolRequestParams::new(name.to_owned()).with_arguments(arguments.clone());
        let answer = self.service.peer().call_tool_once(params);
        match self.worker.block_on(async { unless(cancelled, timeout(limit, answer)).await }) {
            Some(Ok(answer)) => Called::from_answer(answer),
            Some(Err(_)) => Called::Unknown(silence(limit)),
            None => Called::Unknown("the call was cancelled while the server had it".into()),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.worker.block_on(self.service.close_with_timeout(CLOSE_TIME)).ok();
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("protocol", &self.protocol()).finish_non_exhaustive()
    }
}

fn silence(waited: Duration) -> String {
    format!("the server did not answer within {} s", waited.as_secs_f64())
}

fn describe_handshake(error: &ClientInitializeError) -> String {
    match error {
        ClientInitializeError::TransportError { error, .. } => describe_transport(error),
        ClientInitializeError::ConnectionClosed(_) => "the server closed the connection".into(),
        other => one_line(&other.to_string()),
    }
}
