//! Hands a request that needs a ruling to the run, and relays its reply.

use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::{
    Request, Response, StatusCode,
    body::{Body as _, Incoming},
    header::{CONTENT_LENGTH, HOST, UPGRADE},
};
use tokio::task::spawn_blocking;

use crate::{
    Replier,
    intercept::{InterceptHandler, Intercepted, Kind},
    message::Body,
    proxy::Visit,
    refusal::Refusal,
};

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
        let Some(InterceptHandler(receive)) = self.interceptor.clone() else {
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

const MAX_BODY_BYTES: usize = 32 << 20;
