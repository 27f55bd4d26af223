//! Turns the URL that an operator wrote into the endpoint to post to.

use std::net::IpAddr;

use reqwest::Url;

use crate::{Api, SetupError, provider::Provider};

const PATHS: [(Api, &str); 3] =
    [(Api::Chat, "/chat/completions"), (Api::Messages, "/messages"), (Api::Responses, "/responses")];

/// Endings of the query parameters in which services take credentials.
const SECRET_PARAMETERS: [&str; 6] = ["key", "token", "secret", "password", "sig", "signature"];

/// `source` names the setting. No error repeats the text, which may hold a password.
pub(crate) fn parse(text: &str, source: &str) -> Result<Url, SetupError> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let Some(url) = url else {
        return Err(SetupError::new(
            format!("{source} is not an http or https URL"),
            "write it in full, such as http://127.0.0.1:8080/v1",
        ));
    };
    let secret = |name: &str| SECRET_PARAMETERS.iter().any(|end| name.to_lowercase().ends_with(end));
    let has_user = !url.username().is_empty() || url.password().is_some();
    if has_user || url.query_pairs().any(|(name, _)| secret(&name)) {
        return Err(SetupError::new(
            format!("{source} holds credentials, which would be stored with the run"),
            "put the key in an environment variable and name that in `model.key_env`",
        ));
    }
    Ok(url)
}

/// The API that a full endpoint belongs to.
pub(crate) fn api_of(url: &Url) -> Option<Api> {
    let path = url.path().trim_end_matches('/');
    PATHS.into_iter().find(|(_, end)| path.ends_with(end)).map(|(api, _)| api)
}

/// Adds whatever `url` lacks of the version and the endpoint's path.
pub(crate) fn complete(mut url: Url, api: Api) -> Result<Url, SetupError> {
    let mut path = url.path().trim_end_matches('/').to_owned();
    match api_of(&url) {
        Some(written) if written != api => {
            return Err(SetupError::new(
                format!("the model's URL is a `{written}` endpoint, but its API is `{api}`"),
                format!("set `model.api = \"{written}\"`, or end the URL before the endpoint's path"),
            ));
        }
        Some(_) => {}
        None => {
            let known = Provider::serving(&url).map(Provider::base);
            if let Some(base) = known.filter(|base| base.path().starts_with(&path)) {
                base.path().clone_into(&mut path);
            }
            // Anthropic's SDK adds the version to a base URL, and OpenAI's expects it to be there.
            if path.is_empty() || (api == Api::Messages && !path.split('/').any(is_version)) {
                path.push_str("/v1");
            }
            path.extend(PATHS.into_iter().filter(|(of, _)| *of == api).map(|(_, end)| end));
        }
    }
    url.set_path(&path);
    url.set_fragment(None);
    Ok(url)
}

fn is_version(segment: &str) -> bool {
    matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..])
}

/// Whether the server is on this machine. Servers print `0.0.0.0` as their address, and it leads there too.
pub(crate) fn is_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).trim_end_matches('.');
    match host.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}
