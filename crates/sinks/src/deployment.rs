//! A declared tool that deploys the patch: reading back which revision its server runs.

use provost_core::Problem;
use reqwest::Method;
use serde_json::Value;

use crate::{
    Courier, HttpTool, Sent,
    courier::{READ_TIMEOUT, Request},
    tool::parse_url,
};

const MAX_REVISION_CHARS: usize = 100;

impl HttpTool {
    /// As its `revision` URL gives it: alone, or as the member of that name.
    pub fn revision(&self, courier: &Courier<'_>) -> Result<String, Problem> {
        let url = self.revision.as_deref().unwrap_or_default();
        let (status, body) = self.read(courier, url, &[])?;
        let member = serde_json::from_str::<Value>(&body)
            .ok()
            .and_then(|json| Some(json["revision"].as_str()?.to_owned()));
        match status {
            200..300 => Ok(format!("{:.MAX_REVISION_CHARS$}", member.as_deref().unwrap_or(&body).trim())),
            _ => Err(Problem::new(
                "service_error",
                format!("{url} answered {status}"),
                "check the server, then resume",
            )),
        }
    }

    /// A GET, with the tool's token if it is to the tool's own server.
    pub fn read(
        &self,
        courier: &Courier<'_>,
        url: &str,
        headers: &[(String, String)],
    ) -> Result<(u16, String), Problem> {
        let (url, own) = (parse_url(url, "a check")?, parse_url(&self.request.url, "a tool")?);
        let token = self
            .token_env
            .as_ref()
            .filter(|_| url.origin() == own.origin())
            .map(|name| courier.credential(name))
            .transpose()?;
        let mut headers: Vec<_> =
            headers.iter().map(|(name, value)| (name.as_str(), value.clone())).collect();
        headers.extend(token.iter().map(|token| ("authorization", format!("Bearer {token}"))));
        let answer = courier.exchange(Request {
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
    pub(crate) fn read_back(&self, courier: &Courier<'_>, sent: Sent, input: &Value) -> Sent {
        let (Sent::Confirmed(made, account), Some(_)) = (sent.clone(), &self.revision) else { return sent };
        let news = match self.revision(courier) {
            Ok(revision) if input["revision"] == revision.as_str() => {
                format!("Read back: the server runs {revision}, which is this patch.")
            }
            Ok(revision) => format!("Read back: the server runs {revision}, which is not this patch."),
            Err(problem) => format!("Its revision could not be read back: {problem}"),
        };
        Sent::Confirmed(made, format!("{account}\n{news}"))
    }
}
