//! Tells another service when a run needs a person, in the manner of the Standard Webhooks specification.
//!
//! What is due is worked out from the index each time, so a notice is never queued, lost or sent for a run
//! that has since gone on.

use std::{
    collections::{BTreeSet, HashMap},
    path::PathBuf,
    time::{Duration, Instant},
};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use provost::{
    Harness,
    evidence::instant,
    record::{Digest, ErrorCode, Problem, now_ms},
};
use reqwest::{Client, Response, StatusCode, Url, header::HeaderMap};
use ring::hmac;
use schemars::JsonSchema;
use serde::Serialize;
use tokio::runtime::Runtime;

use crate::{
    access::{load, own_dir, save},
    index::Summary,
    shared::Shared,
};

const MIN_SECRET_BYTES: usize = 24;
const TIMEOUT: Duration = Duration::from_secs(15);
/// The wait after a failure doubles from the one to the other.
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(600);

#[derive(Serialize, JsonSchema)]
pub(crate) struct Notice {
    /// `run.needs_person`
    r#type: &'static str,
    timestamp: String,
    data: About,
}

#[derive(Serialize, JsonSchema)]
struct About {
    #[serde(flatten)]
    run: Summary,
    /// The run's page. It holds no token.
    link: String,
}

pub(crate) struct Webhook {
    url: Url,
    key: hmac::Key,
    client: Client,
    runtime: Runtime,
    /// The notices that were taken, of those that are still true.
    taken: BTreeSet<String>,
    file: PathBuf,
    /// When each that failed is next tried, and how long it has last waited.
    retries: HashMap<String, (Instant, Duration)>,
    /// True once the receiver has answered 410, which asks for no more notices.
    is_gone: bool,
}

impl Webhook {
    pub(crate) fn new(provost: &Harness, url: &str, secret_env: &str) -> Result<Self, Problem> {
        let is_safe =
            |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && provost_http::is_local(url));
        let url = Url::parse(url).ok().filter(is_safe).ok_or_else(|| {
            Problem::new(
                ErrorCode::BadUsage,
                "--webhook is not an https address",
                "plain http is only for this machine",
            )
        })?;
        let env = |name: &str| provost.host().var(name);
        let secret = provost_http::variable(&env, secret_env)
            .and_then(|secret| BASE64.decode(secret.strip_prefix("whsec_").unwrap_or(&secret)).ok())
            .filter(|secret| secret.len() >= MIN_SECRET_BYTES)
            .ok_or_else(|| {
                Problem::new(
                    ErrorCode::BadUsage,
                    format!("{secret_env} must hold the webhook's secret: {MIN_SECRET_BYTES} or more bytes in base64"),
                    format!("make one with `export {secret_env}=whsec_$(head -c 32 /dev/urandom | base64)`"),
                )
            })?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let file = own_dir(provost).join(format!("webhook-{:.16}.json", Digest::of(url.as_str())));
        Ok(Self {
            key: hmac::Key::new(hmac::HMAC_SHA256, &secret),
            client: provost_http::client(&url, HeaderMap::new(), &env)?,
            runtime: runtime.map_err(|error| Problem::new(ErrorCode::HttpSetup, error.to_string(), ""))?,
            taken: load(&file)?,
            retries: HashMap::new(),
            is_gone: false,
            file,
            url,
        })
    }

    /// Sends the oldest notice that is due, if any is.
    pub(crate) fn deliver(&mut self, shared: &Shared) -> Result<(), Problem> {
        let id = |run: &Summary| format!("{}-{}", run.run, run.events);
        let rows = shared.index.rows();
        // A notice that was taken would be forgotten if its run had not been read yet.
        if rows.unread() != Some(0) || self.is_gone {
            return Ok(());
        }
        // A run that is only being held keeps its place, since it may be let go unchanged.
        let open: Vec<&Summary> = rows.roots().filter(|run| run.needs.is_some() || run.active).collect();
        let ids: BTreeSet<String> = open.iter().map(|run| id(run)).collect();
        self.taken.retain(|id| ids.contains(id));
        self.retries.retain(|id, _| ids.contains(id));
        let is_due = |id: &String| {
            !self.taken.contains(id) && self.retries.get(id).is_none_or(|(when, _)| *when <= Instant::now())
        };
        let next = open.into_iter().rev().find(|run| run.needs.is_some() && is_due(&id(run))).cloned();
        drop(rows);
        let Some((id, run)) = next.map(|run| (id(&run), run)) else { return Ok(()) };
        let (why, asked_wait) = match self.send(&id, run, shared) {
            Ok(answer) if answer.status().is_success() => {
                self.taken.insert(id);
                return save(&self.file, &self.taken);
            }
            Ok(answer) => {
                self.is_gone = answer.status() == StatusCode::GONE;
                let seconds =
                    answer.headers().get("retry-after").and_then(|it| it.to_str().ok()?.parse().ok());
                (format!("it answered {}", answer.status()), Duration::from_secs(seconds.unwrap_or(0)))
            }
            Err(why) => (why, Duration::ZERO),
        };
        let wait =
            self.retries.get(&id).map_or(FIRST_WAIT, |(_, wait)| *wait * 2).max(asked_wait).min(LONGEST_WAIT);
        let message = format!("the webhook did not take notice {id}: {why}");
        self.retries.insert(id, (Instant::now() + wait, wait));
        let hint = match self.is_gone {
            true => "no more are sent to it until `provost serve` is started again".into(),
            false => format!("it is sent again in {} s", wait.as_secs()),
        };
        Err(Problem::new(ErrorCode::WebhookFailed, message, hint))
    }

    fn send(&self, id: &str, run: Summary, shared: &Shared) -> Result<Response, String> {
        let (now, link) = (now_ms(), format!("{}runs/{}", shared.url, run.run));
        let notice =
            Notice { r#type: "run.needs_person", timestamp: instant(now), data: About { run, link } };
        let (body, seconds) = (serde_json::json!(notice).to_string(), now / 1000);
        let signature = BASE64.encode(hmac::sign(&self.key, format!("{id}.{seconds}.{body}").as_bytes()));
        let request = (self.client.post(self.url.clone()).timeout(TIMEOUT))
            .header("content-type", "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", seconds)
            .header("webhook-signature", format!("v1,{signature}"))
            .body(body);
        let is_halted = || shared.halt.is_raised();
        match self.runtime.block_on(provost_http::unless(&is_halted, async { request.send().await })) {
            Some(Ok(answer)) => Ok(answer),
            Some(Err(error)) => Err(provost_http::root_cause(&error.without_url())),
            None => Err("the server is stopping".into()),
        }
    }
}
