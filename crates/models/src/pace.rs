//! What a provider's headers say about how fast it may be asked.

use std::time::{Duration, SystemTime};

use jiff::{SignedDuration, Timestamp};
use reqwest::header::HeaderMap;

/// The longest wait that a server can ask for.
pub(crate) const MAX_WAIT: Duration = Duration::from_secs(60 * 60);

/// Times count from the arrival of the reply's headers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pace {
    pub retry_after: Option<Duration>,
    pub requests_left: Option<u64>,
    pub tokens_left: Option<u64>,
    /// The time until the allowance of requests is whole again.
    pub requests_reset: Option<Duration>,
    pub tokens_reset: Option<Duration>,
}

impl Pace {
    pub(crate) fn read(headers: &HeaderMap) -> Self {
        let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
        let allowance = |unit: &str| {
            let read = |what: &str| {
                let openai = header(&format!("x-ratelimit-{what}-{unit}"));
                openai.or_else(|| header(&format!("anthropic-ratelimit-{unit}-{what}")))
            };
            (read("remaining").and_then(|left| left.parse().ok()), read("reset").and_then(wait))
        };
        let (requests_left, requests_reset) = allowance("requests");
        // Anthropic's `tokens` is the tightest of its allowances, but is not always sent.
        let (tokens_left, tokens_reset) = match allowance("tokens") {
            (None, None) => allowance("input-tokens"),
            found => found,
        };
        let retry_after = header("retry-after-ms")
            .and_then(|milliseconds| Some((seconds(milliseconds)? / 1000).min(MAX_WAIT)))
            .or_else(|| header("retry-after").and_then(wait));
        Self { retry_after, requests_left, tokens_left, requests_reset, tokens_reset }
    }
}

/// Seconds, a span such as `6m0s`, an HTTP date or an RFC 3339 time.
pub(crate) fn wait(text: &str) -> Option<Duration> {
    let span = || text.parse::<SignedDuration>().ok()?.try_into().ok();
    let time =
        || httpdate::parse_http_date(text).ok().or_else(|| Some(text.parse::<Timestamp>().ok()?.into()));
    let until = || Some(time()?.duration_since(SystemTime::now()).unwrap_or_default());
    seconds(text).or_else(span).or_else(until).map(|wait| wait.min(MAX_WAIT))
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pace(headers: &[(&str, &str)]) -> Pace {
        Pace::read(
            &headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect(),
        )
    }

    #[test]
    fn both_providers_allowances_are_read() {
        let openai = pace(&[
            ("x-ratelimit-remaining-requests", "59"),
            ("x-ratelimit-reset-requests", "20ms"),
            ("x-ratelimit-remaining-tokens", "-1"),
            ("x-ratelimit-reset-tokens", "6m0.5s"),
        ]);
        assert_eq!(
            (openai.requests_left, openai.requests_reset),
            (Some(59), Some(Duration::from_millis(20)))
        );
        assert_eq!((openai.tokens_left, openai.tokens_reset), (None, Some(Duration::from_millis(360_500))));
        let anthropic = pace(&[
            ("anthropic-ratelimit-requests-remaining", "0"),
            ("anthropic-ratelimit-requests-reset", "2999-01-01T00:00:00Z"),
            ("anthropic-ratelimit-input-tokens-remaining", "8000"),
            ("anthropic-ratelimit-input-tokens-reset", "2001-01-01T00:00:00Z"),
        ]);
        assert_eq!((anthropic.requests_left, anthropic.requests_reset), (Some(0), Some(MAX_WAIT)));
        assert_eq!((anthropic.tokens_left, anthropic.tokens_reset), (Some(8000), Some(Duration::ZERO)));
    }
}
