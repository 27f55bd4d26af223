//! Makes a hosted agent's request safe to pay for: the operator's model, a bounded input and output, and no
//! reach outside.

mod content;
mod local;
mod members;
mod send;
mod tools;

pub use local::Refused;
pub use send::RelayOutcome;
use serde_json::{Map, Value};

use crate::{Api, Model};

/// What a provider adds to a request, such as its instructions on using tools.
const PREAMBLE_TOKENS: u64 = 1024;
/// An agent's request is written for the version and features that it names.
const FORWARDED_HEADERS: [&str; 3] = ["anthropic-beta", "anthropic-version", "openai-beta"];

/// A request that may be sent.
#[derive(Clone, Debug)]
pub struct Relayed {
    /// A token for each byte, since none is shorter, and a fixed amount for each image. It does not cover
    /// what `provider_tools` fetch.
    pub input_bound: u64,
    pub output_cap: u64,
    /// The tools that the provider would have run, which were taken out.
    pub removed_tools: Vec<String>,
    /// The provider's own tools that were left in the request.
    pub provider_tools: Vec<String>,
    list: &'static str,
    envelope: Vec<u8>,
    items: Vec<Vec<u8>>,
    headers: Vec<(String, String)>,
}

impl Relayed {
    /// `path` may have a query, which is dropped.
    pub fn prepare(
        model: &Model,
        method: &str,
        path: &str,
        headers: &[(String, String)],
        body: &[u8],
        allowed_provider_tools: &[String],
    ) -> Result<Self, Refused> {
        local::route(model, method, path, body)?;
        let headers = headers.iter().map(|(name, value)| (name.to_ascii_lowercase(), value.clone()));
        let mut headers: Vec<_> = headers.collect();
        if headers.iter().any(|(name, value)| name == "content-encoding" && value != "identity") {
            return Err(Refused::error(model.api, 415, "a compressed request cannot be read; send it plain"));
        }
        headers.retain(|(name, _)| {
            FORWARDED_HEADERS.contains(&name.as_str())
                && !model.headers.keys().any(|own| own.eq_ignore_ascii_case(name))
        });
        Self::rewrite(model, headers, body, allowed_provider_tools)
            .map_err(|why| Refused::error(model.api, 400, &why))
    }

    fn rewrite(
        model: &Model,
        headers: Vec<(String, String)>,
        body: &[u8],
        allowed: &[String],
    ) -> Result<Self, String> {
        let mut request: Map<String, Value> = serde_json::from_slice(body)
            .map_err(|error| format!("the request is not a JSON object: {error}"))?;
        request.retain(|_, value| !value.is_null());
        members::refuse_unbounded(&request)?;
        let list = if model.api == Api::Responses { "input" } else { "messages" };
        let mut items = match request.remove(list) {
            Some(Value::Array(items)) => items,
            Some(Value::String(text)) if model.api == Api::Responses => {
                vec![serde_json::json!({"role": "user", "content": text})]
            }
            _ => return Err(format!("`{list}` must be a list")),
        };

        let mut sieve = tools::Sieve::new(model.api, allowed);
        let admitted = sieve.sift(&mut request, &mut items)?;
        members::keep_known(model.api, &mut request);
        request.extend(admitted);
        let images = content::check(model, &mut request, &mut items)?;
        let output_cap = members::impose(model, &mut request);

        let envelope = Value::from(request).to_string().into_bytes();
        let items: Vec<_> = items.iter().map(|item| item.to_string().into_bytes()).collect();
        let bytes = items.iter().map(Vec::len).sum::<usize>() + envelope.len();
        Ok(Self {
            input_bound: PREAMBLE_TOKENS + (bytes - images.bytes) as u64 + images.tokens,
            output_cap,
            removed_tools: sieve.removed.into_iter().collect(),
            provider_tools: sieve.kept.into_iter().collect(),
            list,
            envelope,
            items,
            headers,
        })
    }

    /// The request without its history, then each item of that, all as JSON. An item that the agent sends again
    /// has the same bytes.
    pub fn parts(&self) -> Vec<Vec<u8>> {
        std::iter::once(&self.envelope).chain(&self.items).cloned().collect()
    }

    /// The names of the tools that the request offers.
    fn tool_names(&self) -> Vec<String> {
        let envelope: Value = serde_json::from_slice(&self.envelope).unwrap_or_default();
        let name =
            |tool: &Value| Some(tool["name"].as_str().or(tool["function"]["name"].as_str())?.to_owned());
        envelope["tools"].as_array().into_iter().flatten().filter_map(name).collect()
    }

    fn body(&self) -> Vec<u8> {
        let open = &self.envelope[..self.envelope.len() - 1];
        [open, format!(",\"{}\":[", self.list).as_bytes(), &self.items.join(&b','), b"]}"].concat()
    }
}
