//! Where a request waits that the broker will not send by itself.

use std::{fmt, sync::Arc};

use http_body_util::BodyExt;
use hyper::{
    Request, Response, StatusCode,
    body::{Body as _, Incoming},
    header::{CONTENT_LENGTH, HOST, UPGRADE},
};
use tokio::{sync::Semaphore, task::spawn_blocking};

use crate::{Replier, message::Body, proxy::Visit, refusal::Refusal};

const MAX_BODY_BYTES: usize = 32 << 20;
const MAX_WAITING_BYTES: usize = 128 << 20;
pub(crate) const MAX_WAITING_REQUESTS: usize = 64;

/// Takes the requests that need a ruling. Each is given to the callback on a thread that may block.
#[derive(Clone)]
pub struct Desk(pub Arc<dyn Fn(Intercepted) + Send + Sync>);

impl Desk {
    pub fn new(receive: impl Fn(Intercepted) + Send + Sync + 'static) -> Self {
        Self(Arc::new(receive))
    }
}

impl fmt::Debug for Desk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Desk")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// To a guarded service.
    Write,
    Model,
}

/// A request of which nothing has been sent.
#[derive(Debug)]
pub struct Intercepted {
    pub kind: Kind,
    pub method: String,
    /// Absolute, with its path normalised. For the model, only the path and query.
    pub url: String,
    /// Named in lower case. Without `Host`, the length, hop-by-hop headers, credentials and stand-ins.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub reply: Replier,
}

/// Bounds what a run's sandboxes can make the host hold. A request keeps its share until it is answered.
pub(crate) struct WaitingRoom {
    requests: Arc<Semaphore>,
    bytes: Arc<Semaphore>,
}

impl Default for WaitingRoom {
    fn default() -> Self {
        let [requests, bytes] =
            [MAX_WAITING_REQUESTS, MAX_WAITING_BYTES].map(|bound| Arc::new(Semaphore::new(bound)));
        Self { requests, bytes }
    }
}

impl Visit {
    pub(crate) async fn hand_over(
        &self,
        kind: Kind,
        url: String,
        request: Request<Incoming>,
        handed: impl FnOnce(),
    ) -> Result<Response<Body>, Refusal> {
        let (mut head, mut incoming) = request.into_parts();
        let method = head.method.to_string();
        let Some(Desk(receive)) = self.desk.clone() else {
            let place = url.split('?').next().unwrap_or_default();
            let why = format!(
                "`{method} {place}` is a write to a guarded service, which this sandbox may not make"
            );
            return Err(Refusal::forbidden(why));
        };
        if head.headers.get_all(UPGRADE).iter().any(|protocol| protocol != "h2c") {
            return Err(Refusal::new(
                StatusCode::UPGRADE_REQUIRED,
                "only plain HTTP requests are served here",
            ));
        }
        let room = &self.shared.waiting_room;
        let full = |_| {
            Refusal::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "too many requests are waiting; this one was not sent",
            )
        };
        let place = Arc::clone(&room.requests).try_acquire_owned().map_err(full)?;
        let mut space = Arc::clone(&room.bytes).try_acquire_many_owned(0).map_err(full)?;
        let mut body = Vec::new();
        loop {
            if (body.len() as u64).saturating_add(incoming.size_hint().lower()) > MAX_BODY_BYTES as u64 {
                let why = format!("a request's body may have at most {} MiB", MAX_BODY_BYTES >> 20);
                return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, why));
            }
            let Some(frame) = incoming.frame().await else { break };
            let frame =
                frame.map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "a request's body broke off"))?;
            let data = frame.into_data().unwrap_or_default();
            space.merge(Arc::clone(&room.bytes).try_acquire_many_owned(data.len() as u32).map_err(full)?);
            body.extend_from_slice(&data);
        }

        self.remove_credentials(&mut head.headers);
        let kept = head.headers.iter().filter(|(name, _)| ![HOST, CONTENT_LENGTH].contains(name));
        let headers =
            kept.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
        let (reply, response) = Replier::new([place, space]);
        let intercepted = Intercepted { kind, method, url, headers: headers.collect(), body, reply };
        handed();
        spawn_blocking(move || receive(intercepted));
        let unanswered =
            || Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the run did not answer this request");
        Ok(response.await.unwrap_or_else(|_| unanswered().response()))
    }
}
