//! Turns the URL that an operator wrote into the endpoint to post to.

use reqwest::Url;

use crate::{Api, SetupError, provider::Provider};

const PATHS: [(Api, &str); 3] =
    [(Api::Chat, "/chat/completions"), (Api::Messages, "/messages"), (Api::Responses, "/responses")];

/// `source` names the setting. No error repeats the text, which may hold a password.
pub(crate) fn parse(text: &str, source: &str) -> Result<Url, SetupError> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let Some(url) = url else {
        return Err(SetupError::new(
            format!("{source} is not an http or https URL"),
            "write it in full, such as http://127.0.0.1:8080/v1",
        ));
    };
    if provost_http::holds_credentials(&url) {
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

pub(crate) fn path_of(api: Api) -> Option<&'static str> {
    PATHS.into_iter().find(|(of, _)| *of == api).map(|(_, path)| path)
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
            path.extend(path_of(api));
        }
    }
    url.set_path(&path);
    url.set_fragment(None);
    Ok(url)
}

fn is_version(segment: &str) -> bool {
    matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..])
}
