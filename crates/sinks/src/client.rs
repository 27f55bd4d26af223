//! One HTTP exchange with an outside service, and what its end says about the effect.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use provost_core::{Action, ErrorCode, Permit, Problem};
use provost_http::Env;
use reqwest::{
    Method, Url,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The time allowed for a read that a report or an evaluation makes.
pub(crate) const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// For a request to a forge, or a write to a service.
pub(crate) const SEND_TIMEOUT: Duration = Duration::from_secs(120);
/// The wait after a rate limit that names none, as GitHub asks.
const USUAL_LIMIT_WAIT: Duration = Duration::from_secs(60);
const HALT_POLL: Duration = Duration::from_millis(50);
/// The most of an answer that is read.
const MAX_BODY_BYTES: usize = 32 << 20;
/// The most of an answer that is quoted.
pub(crate) const MAX_QUOTED_CHARS: usize = 4000;

/// What a command gets of the headers of an answer. Cookies and the like stay outside.
const PASSED_HEADERS: [&str; 5] = ["content-type", "etag", "link", "location", "retry-after"];

/// Something that an effect made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resource {
    /// Empty if it is not known.
    pub id: String,
    pub url: Option<String>,
}

/// How one attempt ended, with an account for a person or a model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sent {
    /// Nothing was sent, or the service turned it away without acting.
    Rejected(String),
    Failed(String),
    Confirmed(Vec<Resource>, String),
    Unknown(String),
}

impl Sent {
    pub fn not_sent(why: impl std::fmt::Display) -> Self {
        Self::Rejected(format!("Nothing was sent: {why}"))
    }
}

/// Carries requests out under a permit.
pub struct EffectClient<'a> {
    permit: Option<&'a Permit>,
    env: Env<'a>,
    halted: &'a dyn Fn() -> bool,
    reply: Cell<Option<Reply>>,
    /// How long the latest answer about a rate limit asked for.
    asked_wait: Cell<Option<Duration>>,
}

/// A service's answer to a write, for a command that waits for it.
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

pub(crate) struct HttpRequest<'a> {
    pub(crate) method: Method,
    pub(crate) url: Url,
    pub(crate) headers: Vec<(&'a str, String)>,
    /// JSON, unless `headers` give another type.
    pub(crate) body: Option<Vec<u8>>,
    /// Kept out of all that is reported.
    pub(crate) secret: Option<&'a str>,
    pub(crate) timeout: Duration,
}

pub(crate) struct HttpResponse {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

/// An exchange that brought no answer. The two kinds never share a meaning.
pub(crate) enum NoResponse {
    NotSent(String),
    Lost(String),
}

impl From<NoResponse> for Sent {
    fn from(failure: NoResponse) -> Self {
        match failure {
            NoResponse::NotSent(why) => Self::not_sent(why),
            NoResponse::Lost(why) => Self::Unknown(format!("The reply was lost: {why}")),
        }
    }
}

impl From<NoResponse> for Problem {
    fn from(failure: NoResponse) -> Self {
        let (NoResponse::NotSent(why) | NoResponse::Lost(why)) = failure;
        Self::new(ErrorCode::ServiceUnreachable, why, "check the service, then resume")
    }
}

impl HttpResponse {
    pub(crate) fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub(crate) fn account(&self) -> String {
        format!("The service answered {}. {:.MAX_QUOTED_CHARS$}", self.status, self.body.trim())
    }

    /// What an answer to a write means, if it is no success.
    pub(crate) fn not_confirmed(&self) -> Sent {
        match self.status {
            301 | 307 | 308 | 401 | 403 | 404 | 405 | 407 | 425 | 429 => Sent::Rejected(self.account()),
            400..500 if self.status != 408 => Sent::Failed(self.account()),
            // A server or a proxy can fail, or send us elsewhere, after the work is done.
            _ => Sent::Unknown(self.account()),
        }
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// How long to wait, if this answer is about a rate limit. GitHub gives 403 for those, and 200 under GraphQL.
    pub(crate) fn limit_wait(&self) -> Option<Duration> {
        let number = |name| self.header(name)?.parse::<u64>().ok();
        let is_spent = number("x-ratelimit-remaining").or(number("ratelimit-remaining")) == Some(0);
        let is_limited = match self.status {
            429 => true,
            403 => is_spent || self.header("retry-after").is_some() || self.body.contains("rate limit"),
            200 => self.has_graphql_limit(),
            _ => false,
        };
        let reset = number("x-ratelimit-reset").or(number("ratelimit-reset")).filter(|_| is_spent);
        let until_reset = reset.map(|at| at.saturating_sub(jiff::Timestamp::now().as_second() as u64) + 1);
        is_limited
            .then(|| number("retry-after").or(until_reset).map_or(USUAL_LIMIT_WAIT, Duration::from_secs))
    }

    /// Only the answer's own errors count, since a comment in its data may hold the same words.
    fn has_graphql_limit(&self) -> bool {
        let is_limit = |error: &Value| {
            error["type"].as_str().is_some_and(|kind| kind.starts_with("RATE_LIMIT"))
                || error["message"].as_str().is_some_and(|message| message.contains("rate limit"))
        };
        self.body.contains("\"errors\"")
            && serde_json::from_str::<Value>(&self.body)
                .is_ok_and(|body| body["errors"].as_array().is_some_and(|errors| errors.iter().any(is_limit)))
    }

    /// The body of an answer to a read.
    pub(crate) fn json(&self, url: &Url) -> Result<Value, Problem> {
        let problem = |code, what: String, hint| Problem::new(code, format!("{url}: {what}"), hint);
        match self.status {
            _ if self.limit_wait().is_some() => Err(problem(
                ErrorCode::ServiceBusy,
                self.account(),
                "wait for its rate limit to pass, then resume",
            )),
            // So a forge answers for a project that was renamed or transferred.
            301 | 302 | 307 | 308 => Err(problem(
                ErrorCode::ServiceMoved,
                self.account(),
                "no redirect is followed; give the present address in the settings or the git remote",
            )),
            401 | 403 => Err(problem(
                ErrorCode::CredentialRefused,
                self.account(),
                "check the token and its rights, then resume",
            )),
            _ if !self.is_success() => Err(problem(
                ErrorCode::ServiceError,
                self.account(),
                "check the address and the service, then resume",
            )),
            _ => serde_json::from_str(&self.body).map_err(|error| {
                problem(
                    ErrorCode::ServiceError,
                    format!("the answer is not JSON: {error}"),
                    "check the address",
                )
            }),
        }
    }

    /// The next page, as the `Link` header names it.
    pub(crate) fn next_page(&self) -> Option<&str> {
        let mut links = self
            .headers
            .get_all("link")
            .iter()
            .filter_map(|value| value.to_str().ok())
            .flat_map(|value| value.split('<'));
        links.find_map(|link| {
            link.split_once('>').filter(|(_, facts)| facts.contains("next")).map(|(url, _)| url)
        })
    }
}

impl<'a> EffectClient<'a> {
    pub fn new(permit: &'a Permit, env: Env<'a>, halted: &'a dyn Fn() -> bool) -> Self {
        Self { permit: Some(permit), halted, ..Self::for_reading(env) }
    }

    /// For a report, which changes nothing and so needs no permit.
    pub fn for_reading(env: Env<'a>) -> Self {
        Self { permit: None, env, halted: &|| false, reply: Cell::new(None), asked_wait: Cell::new(None) }
    }

    /// This client, which gives up as soon as `halted` says so.
    #[must_use]
    pub fn until(self, halted: &'a dyn Fn() -> bool) -> Self {
        Self { halted, ..self }
    }

    /// How long a service has asked this client to wait, if it has met a rate limit.
    pub fn asked_wait(&self) -> Option<Duration> {
        self.asked_wait.get()
    }

    /// Waits for a short rate limit to pass, and says whether it did. Only a run's action waits: a poll has its own pauses.
    pub(crate) fn waits_out(&self, answer: &HttpResponse) -> bool {
        let is_stated =
            self.permit.is_some() && answer.status != 200 && answer.header("retry-after").is_some();
        let Some(wait) = answer.limit_wait().filter(|wait| is_stated && *wait <= USUAL_LIMIT_WAIT) else {
            return false;
        };
        let since = Instant::now();
        while since.elapsed() < wait && !(self.halted)() {
            std::thread::sleep(HALT_POLL);
        }
        !(self.halted)()
    }

    pub fn get_json(&self, url: &str) -> Result<Value, Problem> {
        let (url, headers) = (crate::tool::parse_url(url, "a ledger")?, Vec::new());
        self.exchange(HttpRequest {
            method: Method::GET,
            url: url.clone(),
            headers,
            body: None,
            secret: None,
            timeout: READ_TIMEOUT,
        })?
        .json(&url)
    }

    pub fn take_reply(&self) -> Option<Reply> {
        self.reply.take()
    }

    pub fn credential(&self, variable: &str) -> Result<String, Problem> {
        let missing = || {
            Problem::new(
                ErrorCode::NoCredential,
                format!("{variable} is not set"),
                "put the token there, then resume",
            )
        };
        provost_http::variable(self.env, variable).ok_or_else(missing)
    }

    /// # Panics
    /// If the request would write and the permit is not for sending.
    pub(crate) fn exchange(&self, request: HttpRequest<'_>) -> Result<HttpResponse, NoResponse> {
        let may_write = matches!(self.permit.map(Permit::action), Some(Action::Send { .. }));
        assert!(may_write || request.method == Method::GET, "only a permit to send allows a write");
        self.transfer(request)
    }

    /// Posts a GraphQL query, which changes nothing and so needs no permit.
    ///
    /// # Panics
    /// If the request holds anything but a query.
    pub(crate) fn query(&self, request: HttpRequest<'_>) -> Result<HttpResponse, NoResponse> {
        let body: Value =
            serde_json::from_slice(request.body.as_deref().unwrap_or_default()).unwrap_or_default();
        assert!(body["query"].as_str().is_some_and(|text| text.starts_with("query ")), "it only reads");
        self.transfer(request)
    }

    fn transfer(&self, request: HttpRequest<'_>) -> Result<HttpResponse, NoResponse> {
        let _span =
            tracing::debug_span!("http", method = %request.method, host = request.url.host_str()).entered();

        let scrub = |text: String| {
            request
                .secret
                .filter(|secret| secret.len() > 3)
                .map_or(text.clone(), |secret| text.replace(secret, "[token]"))
        };
        let not_sent = |why: String| NoResponse::NotSent(scrub(why));
        let header = |(name, value): &(&str, String)| {
            Some((HeaderName::try_from(*name).ok()?, HeaderValue::try_from(value).ok()?))
        };
        let usual = [
            ("user-agent", format!("provost/{}", env!("CARGO_PKG_VERSION"))),
            ("content-type", "application/json".into()),
        ];
        let is_unsaid = |(name, _): &&(&str, String)| request.headers.iter().all(|(given, _)| given != name);
        let headers: Option<HeaderMap> = usual[..1 + usize::from(request.body.is_some())]
            .iter()
            .filter(is_unsaid)
            .chain(&request.headers)
            .map(header)
            .collect();
        let headers = headers.ok_or_else(|| {
            not_sent("a header or the token holds characters that HTTP does not allow".into())
        })?;
        // A connection of its own, so that a failure to connect means that nothing was sent.
        let client = provost_http::client(&request.url, headers, self.env)
            .map_err(|problem| not_sent(problem.message))?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| not_sent(error.to_string()))?;
        if (self.halted)() {
            return Err(not_sent("the run was stopped".into()));
        }
        let exchange = async {
            let call = client.request(request.method.clone(), request.url.clone()).timeout(request.timeout);
            let mut response =
                request.body.iter().fold(call, |call, body| call.body(body.clone())).send().await?;
            let mut body = Vec::new();
            while let Some(chunk) = response.chunk().await?.filter(|_| body.len() < MAX_BODY_BYTES) {
                body.extend_from_slice(&chunk);
            }
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Ok::<_, reqwest::Error>(HttpResponse {
                status,
                headers,
                body: scrub(String::from_utf8_lossy(&body).into_owned()),
            })
        };
        let outcome = runtime.block_on(provost_http::unless(self.halted, exchange));
        runtime.shutdown_background();
        let why = |error: &reqwest::Error| format!("{}: {}", request.url, provost_http::root_cause(error));
        match outcome {
            Some(Ok(answer)) => {
                let header = |name: &&str| {
                    Some(((*name).into(), scrub(answer.headers.get(*name)?.to_str().ok()?.into())))
                };
                let (status, headers) = (answer.status, PASSED_HEADERS.iter().filter_map(header).collect());
                self.asked_wait.set(answer.limit_wait().or(self.asked_wait.get()));
                if request.method != Method::GET {
                    self.reply.set(Some(Reply { status, headers, body: answer.body.clone() }));
                }
                Ok(answer)
            }
            Some(Err(error)) if error.is_connect() => Err(not_sent(why(&error))),
            Some(Err(error)) => Err(NoResponse::Lost(scrub(why(&error)))),
            None => Err(NoResponse::Lost("the run was stopped".into())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_limit_or_a_move_is_not_taken_for_a_bad_token() {
        for (status, left, body, code) in [
            (403, "0", "", "service_busy"),
            (403, "12", "You have exceeded a secondary rate limit", "service_busy"),
            (429, "12", "", "service_busy"),
            (
                200,
                "12",
                r#"{"errors": [{"message": "You have exceeded a secondary rate limit"}]}"#,
                "service_busy",
            ),
            (301, "12", "Moved Permanently", "service_moved"),
            (403, "12", "Resource not accessible", "credential_refused"),
        ] {
            let header = (HeaderName::from_static("x-ratelimit-remaining"), HeaderValue::from_static(left));
            let answer = HttpResponse { status, headers: HeaderMap::from_iter([header]), body: body.into() };
            assert_eq!(
                answer.json(&"https://forge.invalid".parse().unwrap()).unwrap_err().code(),
                code,
                "{body}"
            );
        }
    }
}
