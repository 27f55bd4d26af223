//! Why a request goes no further, in words for the program that sent it.

use hyper::{
    Response, StatusCode,
    ext::ReasonPhrase,
    header::{CONTENT_TYPE, HeaderValue},
};
use provost_core::{ErrorCode, Problem};

use crate::{
    HostRule,
    destination::Destination,
    message::{Body, whole},
};

#[derive(Debug)]
pub(crate) struct Refusal {
    pub status: StatusCode,
    pub why: String,
    /// What would admit the request.
    pub rule: Option<HostRule>,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, why: impl Into<String>) -> Self {
        Self { status, why: why.into(), rule: None }
    }

    pub(crate) fn forbidden(why: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, why)
    }

    pub(crate) fn unless_allowed(why: String, rule: HostRule) -> Self {
        Self { rule: Some(rule), ..Self::forbidden(why) }
    }

    pub(crate) fn not_allowed(destination: &Destination) -> Self {
        let why = format!("{destination} is not an allowed host");
        Self::unless_allowed(why, HostRule::admitting(destination, false))
    }

    pub(crate) fn unreachable(destination: &Destination, error: &dyn std::error::Error) -> Self {
        let why = format!("cannot reach {destination}: {}", provost_http::root_cause(error));
        Self::new(StatusCode::BAD_GATEWAY, why)
    }

    /// Whether the broker said no, as opposed to the other side failing.
    pub(crate) fn is_ruling(&self) -> bool {
        self.status != StatusCode::BAD_GATEWAY
    }

    fn remedy(&self) -> Option<String> {
        self.rule
            .as_ref()
            .map(|rule| format!("to allow it, add `allow_hosts = [\"{rule}\"]` under [sandbox]"))
    }

    pub(crate) fn message(&self) -> String {
        self.remedy().map_or_else(|| self.why.clone(), |remedy| format!("{}; {remedy}", self.why))
    }

    pub(crate) fn response(&self) -> Response<Body> {
        let message = format!("Provost: {}", self.message());
        let mut response = Response::new(whole(format!("{message}\n")));
        *response.status_mut() = self.status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
        // Clients drop the body of a refused CONNECT, but many show its status line.
        if let Ok(phrase) = ReasonPhrase::try_from(message) {
            response.extensions_mut().insert(phrase);
        }
        response
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        match refusal.remedy() {
            Some(remedy) => Self::new(ErrorCode::HostNotAllowed, refusal.why, remedy),
            None => Self::new(ErrorCode::HostUnreachable, refusal.why, "check the address and the network"),
        }
    }
}
