//! Rules on a request that the broker reads: one to a guarded origin, or one from a package manager.

use hyper::{
    HeaderMap, Method, Request, Response, StatusCode,
    body::{Body as _, Incoming},
    header::{
        ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, HeaderValue, RANGE, TRANSFER_ENCODING, UPGRADE,
    },
};
use memchr::memmem;

use crate::{
    HostRule, Kind, Route,
    destination::Origin,
    guard::{STAND_IN_PREFIX, Service},
    message::{Body, remove_hop_by_hop, target},
    path,
    proxy::Visit,
    refusal::Refusal,
};

/// Headers with which a server may carry out another request than the one that was ruled on.
const OVERRIDES: [&str; 9] = [
    "x-forwarded-host",
    "x-forwarded-method",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-method",
    "x-original-uri",
    "x-original-url",
    "x-rewrite-url",
];
const CREDENTIAL_HEADERS: [&str; 6] =
    ["api-key", "authorization", "cookie", "private-token", "x-api-key", "x-goog-api-key"];

impl Visit {
    pub(crate) async fn inspect(
        &self,
        origin: &Origin,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Refusal> {
        let destination = &origin.destination;
        let refuse =
            |flaw| Refusal::forbidden(format!("{destination} is guarded, and takes no request with {flaw}"));
        let mut services: Vec<_> = self.shared.services.iter().collect();
        services.retain(|service| {
            service.origin.tls == origin.tls && service.origin.destination.is_same_as(destination)
        });
        let path = plain_path(&services, &request).map_err(refuse)?;
        let method = request.method().clone();
        let target = request.uri().query().map_or_else(|| path.clone(), |query| format!("{path}?{query}"));
        let brokered = || self.shared.note(destination, Route::Brokered, &format!("{method} {path}"));

        let readers = services.iter().filter(|service| service.is_read(&method, &path));
        if let Some(service) = readers.min_by_key(|service| service.below(&path).map(str::len)) {
            return self.send_read(&service.origin, Some(service), &target, request, brokered).await;
        }
        if !matches!(method, Method::GET | Method::HEAD) && !is_git_fetch(&request) {
            let response =
                self.hand_over(Kind::Write, format!("{origin}{target}"), request, brokered).await?;
            return Ok(self.shared.scrubber.response(response));
        }
        if !self.shared.egress.allows(destination) {
            let why = format!("{destination} is guarded, and `{method} {path}` is not among its reads");
            return Err(Refusal::unless_allowed(why, HostRule::admitting(destination, false)));
        }
        self.send_read(origin, None, &target, request, brokered).await
    }

    pub(crate) async fn download(
        &self,
        origin: &Origin,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Refusal> {
        let (destination, method) = (&origin.destination, request.method());
        if !(is_plain_read(&request) || is_git_fetch(&request)) || overrides(request.headers()) {
            let why =
                format!("an installer may only download, so its `{method}` to {destination} was not sent");
            return Err(Refusal::forbidden(why));
        }
        let reached = || self.shared.note(destination, Route::Brokered, "package downloads");
        self.send_read(origin, None, &target(&request), request, reached).await
    }

    async fn send_read(
        &self,
        origin: &Origin,
        service: Option<&Service>,
        target: &str,
        mut request: Request<Incoming>,
        reached: impl FnOnce(),
    ) -> Result<Response<Body>, Refusal> {
        let headers = request.headers_mut();
        self.remove_credentials(headers);
        let credential = service.and_then(|service| service.credential.as_ref());
        if let Some((name, value)) = credential {
            headers.insert(name, value.clone());
            // A reply that is compressed, or fetched in pieces, would carry an echo past the scrubber.
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            headers.remove(RANGE);
            headers.remove("request-range");
        }
        let egress = &self.shared.egress;
        let mut response = if self.shared.only_downloads && credential.is_none() && is_plain_read(&request) {
            egress.download(origin, target, request, reached).await?
        } else {
            egress.send(origin, target, request, reached).await?
        };
        if credential.is_some() && is_encoded(response.headers()) {
            let why = format!("{origin} compressed its reply, so it cannot be searched for the credential");
            return Err(Refusal::new(StatusCode::BAD_GATEWAY, why));
        }
        remove_hop_by_hop(response.headers_mut());
        if credential.is_some() {
            // A session that the credential opened is worth as much as the credential.
            response.headers_mut().remove("set-cookie");
        }
        Ok(self.shared.scrubber.response(response))
    }

    /// Removes the hop-by-hop headers too.
    pub(crate) fn remove_credentials(&self, headers: &mut HeaderMap) {
        remove_hop_by_hop(headers);
        let holds_stand_in =
            |value: &HeaderValue| memmem::find(value.as_bytes(), STAND_IN_PREFIX.as_bytes()).is_some();
        let tainted: Vec<_> =
            headers.iter().filter(|(_, value)| holds_stand_in(value)).map(|(name, _)| name.clone()).collect();
        let own = self.shared.services.iter().filter_map(|service| Some(&service.credential.as_ref()?.0));
        for name in tainted.iter().chain(own).map(|name| name.as_str()).chain(CREDENTIAL_HEADERS) {
            headers.remove(name);
        }
    }
}

/// The path of a request that every server would read as we do.
fn plain_path(services: &[&Service], request: &Request<Incoming>) -> Result<String, &'static str> {
    let headers = request.headers();
    if overrides(headers) {
        return Err("a header that overrides its method, host or path");
    }
    let mut parameters = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    if parameters.any(|(name, _)| name.eq_ignore_ascii_case("_method")) {
        return Err("a `_method` parameter");
    }
    // An offer of HTTP/2 is simply not taken up.
    if headers.get_all(UPGRADE).iter().any(|protocol| protocol != "h2c") {
        return Err("an upgrade");
    }
    let path = path::normalise(request.uri().path())?;
    let has_none = |part: &str| !part.contains(path::ENCODED_SLASH);
    // One in a base path is the operator's own.
    let is_plain =
        has_none(&path) || services.iter().any(|service| service.below(&path).is_some_and(has_none));
    if is_plain { Ok(path) } else { Err("an encoded slash") }
}

/// Some servers read `_` in a header's name as `-`.
fn overrides(headers: &HeaderMap) -> bool {
    headers.keys().any(|name| OVERRIDES.contains(&name.as_str().replace('_', "-").as_str()))
}

fn is_plain_read(request: &Request<Incoming>) -> bool {
    matches!(*request.method(), Method::GET | Method::HEAD) && request.body().is_end_stream()
}

fn is_git_fetch(request: &Request<Incoming>) -> bool {
    let kinds: Vec<_> = request.headers().get_all(CONTENT_TYPE).iter().collect();
    request.method() == Method::POST
        && request.uri().path().ends_with("/git-upload-pack")
        && request.uri().query().is_none()
        && kinds == ["application/x-git-upload-pack-request"]
}

fn is_encoded(headers: &HeaderMap) -> bool {
    let mut encodings = headers.get_all(CONTENT_ENCODING).iter().chain(headers.get_all(TRANSFER_ENCODING));
    encodings.any(|encoding| !matches!(&*encoding.as_bytes().to_ascii_lowercase(), b"identity" | b"chunked"))
}
