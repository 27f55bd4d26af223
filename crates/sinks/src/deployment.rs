//! A declared tool that deploys the patch: reading back which revision its server runs.

use provost_core::{ErrorCode, Problem};
use reqwest::Method;
use serde_json::Value;

use crate::{
    EffectClient, HttpTool, Sent,
    client::{HttpRequest, READ_TIMEOUT},
    tool::parse_url,
};

const MAX_REVISION_CHARS: usize = 100;

impl HttpTool {
    /// The deployed revision, as the tool's `revision` URL gives it: alone, or as the member of that name.
    pub fn revision(&self, client: &EffectClient<'_>) -> Result<String, Problem> {
        let url = self.revision.as_deref().unwrap_or_default();
        let (status, body) = self.read(client, url, &[])?;
        let member = serde_json::from_str::<Value>(&body)
            .ok()
            .and_then(|json| Some(json["revision"].as_str()?.to_owned()));
        match status {
            200..300 => Ok(format!("{:.MAX_REVISION_CHARS$}", member.as_deref().unwrap_or(&body).trim())),
            _ => Err(Problem::new(
                ErrorCode::ServiceError,
                format!("{url} answered {status}"),
                "check the server, then resume",
            )),
        }
    }

    /// A GET, with the tool's token if it is to the tool's own server.
    pub fn read(
        &self,
        client: &EffectClient<'_>,
        url: &str,
        headers: &[(String, String)],
    ) -> Result<(u16, String), Problem> {
        let (url, own) = (parse_url(url, "a check")?, parse_url(&self.request.url, "a tool")?);
        let token = self
            .token_env
            .as_ref()
            .filter(|_| url.origin() == own.origin())
            .map(|name| client.credential(name))
            .transpose()?;
        let mut headers: Vec<_> =
            headers.iter().map(|(name, value)| (name.as_str(), value.clone())).collect();
        headers.extend(token.iter().map(|token| ("authorization", format!("Bearer {token}"))));
        let answer = client.exchange(HttpRequest {
            method: Method::GET,
            url,
            headers,
            body: None,
            secret: token.as_deref(),
            timeout: READ_TIMEOUT,
        })?;
        Ok((answer.status, answer.body))
    }

    /// Adds to a deployment's account what the server now says that it runs.
    pub(crate) fn read_back(&self, client: &EffectClient<'_>, sent: Sent, input: &Value) -> Sent {
        let (Sent::Confirmed(made, account), Some(_)) = (sent.clone(), &self.revision) else { return sent };
        let news = match self.revision(client) {
            Ok(revision) if input["revision"] == revision.as_str() => {
                format!("Read back: the server runs {revision}, which is this patch.")
            }
            Ok(revision) => format!("Read back: the server runs {revision}, which is not this patch."),
            Err(problem) => format!("Its revision could not be read back: {problem}"),
        };
        Sent::Confirmed(made, format!("{account}\n{news}"))
    }
}
