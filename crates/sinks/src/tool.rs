//! An HTTP request that the operator offers to the model. The model supplies its body and nothing else.

use provost_core::{ErrorCode, Lookup, Problem, Recovery};
use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Schema;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EffectClass {
    None,
    Reversible,
    Compensable,
    #[default]
    Irreversible,
}

impl EffectClass {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Reversible => "reversible",
            Self::Compensable => "compensable",
            Self::Irreversible => "irreversible",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    pub method: String,
    pub url: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key {
    pub header: String,
    pub lifetime_ms: u64,
    pub quoted: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LookupEndpoint {
    pub url: String,
    pub terms: Lookup,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HttpTool {
    pub name: String,
    pub description: String,
    pub schema: Value,
    pub request: Endpoint,
    pub token_env: Option<String>,
    pub timeout_ms: u64,
    pub effect: EffectClass,
    pub key: Option<Key>,
    pub lookup: Option<LookupEndpoint>,
    /// Asks by the call's own members whether what it would make is there already.
    pub precheck: Option<String>,
    pub compensate: Option<Endpoint>,
    /// Present if it deploys the patch: where its server says which revision it runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
}

/// No error repeats the text, which may hold a password.
pub(crate) fn parse_url(text: &str, place: &str) -> Result<Url, Problem> {
    let bad =
        |what: &str, hint| Problem::new(ErrorCode::BadSettings, format!("a URL in {place} {what}"), hint);
    match Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https")) {
        Some(url) if provost_http::holds_credentials(&url) => {
            Err(bad("holds credentials, which would be stored with the run", "use `token_env`"))
        }
        Some(url) => Ok(url),
        None => Err(bad("is not an http or https URL", "write it in full")),
    }
}

/// `None` unless it is an http or https URL.
pub fn origin_of(url: &str) -> Option<String> {
    Url::parse(url)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .map(|url| url.origin().ascii_serialization())
}

impl HttpTool {
    /// Refuses a declaration that could not keep its promises.
    pub fn check(&self) -> Result<(), Problem> {
        let place = format!("the tool `{}`", self.name);
        let bad = |what: &str| Err(Problem::new(ErrorCode::BadSettings, format!("{place}: {what}"), ""));
        let urls = [
            (self.revision.as_ref(), "{operation}", false),
            (Some(&self.request.url), "{operation}", false),
            (self.lookup.as_ref().map(|lookup| &lookup.url), "{operation}", true),
            (self.precheck.as_ref(), "{input.", true),
            (self.compensate.as_ref().map(|endpoint| &endpoint.url), "{resource}", false),
        ];
        let origin = parse_url(&self.request.url, &place)?.origin();
        for (text, placeholder, is_required) in
            urls.into_iter().filter_map(|(text, placeholder, required)| Some((text?, placeholder, required)))
        {
            let url = parse_url(text, &place)?;
            let before_query = text.split('?').next().unwrap_or(text);
            if is_required && !text.contains(placeholder) {
                return bad(&format!("{text} must hold `{placeholder}`"));
            } else if text.replace(placeholder, "").replace("{operation}", "").contains('{')
                || before_query.contains("{input.")
            {
                return bad(&format!(
                    "{text} has a placeholder that is not allowed there; the model's arguments may appear only in a pre-check's query"
                ));
            } else if url.host_str().is_some_and(|host| host.contains('{'))
                || (self.token_env.is_some() && url.origin() != origin)
            {
                return bad(&format!(
                    "{text} must be on the request's own server, which alone gets the token"
                ));
            }
        }
        if self
            .compensate
            .iter()
            .chain([&self.request])
            .any(|endpoint| !["GET", "POST", "PUT", "PATCH", "DELETE"].contains(&endpoint.method.as_str()))
        {
            return bad("a method must be GET, POST, PUT, PATCH or DELETE");
        } else if self.compensate.is_some()
            != matches!(self.effect, EffectClass::Compensable | EffectClass::Reversible)
        {
            return bad(
                "`compensate` goes with effect = \"compensable\" or \"reversible\", and each needs the other",
            );
        } else if self.schema["type"] != "object" || self.schema.pointer("/properties/repeat_of").is_some() {
            return bad("its input schema must have \"type\": \"object\", and no member called `repeat_of`");
        }
        let required = |name: &str| {
            self.schema["required"].as_array().is_some_and(|names| names.iter().any(|known| known == name))
        };
        let mut asked = self
            .precheck
            .iter()
            .flat_map(|url| url.split("{input.").skip(1))
            .filter_map(|rest| rest.split('}').next());
        if let Some(name) = asked.find(|name| !required(name)) {
            return bad(&format!(
                "the pre-check asks by `{name}`, which the input schema does not list as required"
            ));
        } else if self.compensate.as_ref().is_some_and(|endpoint| !endpoint.url.contains('{')) {
            return bad("the URL of `compensate` must hold `{resource}` or `{operation}`");
        } else if self.request.method == "GET" && self.revision.is_some() {
            return bad("a GET has no body, so it cannot deploy");
        } else if self.request.method == "GET" && self.schema.get("properties").is_some() {
            return bad("a GET has no body, so it can take no input");
        }
        Schema::new(&self.schema).map(drop).or_else(|why| bad(&format!("its input is no JSON Schema: {why}")))
    }

    /// The error is for the model.
    pub fn validate(&self, input: &Value) -> Result<(), String> {
        if self.request.method == "GET" && input.as_object().is_none_or(|members| !members.is_empty()) {
            return Err("it takes no arguments".into());
        }
        Schema::new(&self.schema)?.validate(input)
    }

    /// Whether a command that sends this is asking for the very request that the tool makes.
    pub fn is_at(&self, method: &str, url: &str) -> bool {
        self.request.method == method
            && Url::parse(url).is_ok_and(|url| Url::parse(&self.request.url) == Ok(url))
    }

    /// The servers that it writes to.
    pub fn origins(&self) -> Vec<String> {
        self.compensate
            .iter()
            .chain([&self.request])
            .filter_map(|endpoint| origin_of(&endpoint.url))
            .collect()
    }

    pub fn recovery(&self) -> Recovery {
        if self.effect == EffectClass::None {
            return Recovery::IDEMPOTENT;
        }
        let lookup = self
            .lookup
            .as_ref()
            .map(|lookup| lookup.terms)
            .or(self.precheck.as_ref().map(|_| Lookup::default()));
        Recovery { key_lifetime_ms: self.key.as_ref().map(|key| key.lifetime_ms), lookup }
    }

    /// How the tool's compensation recovers from a lost reply, if it has one.
    pub fn compensation(&self) -> Option<Recovery> {
        let is_safe_to_repeat = matches!(self.compensate.as_ref()?.method.as_str(), "DELETE" | "PUT");
        Some(if is_safe_to_repeat { Recovery::IDEMPOTENT } else { Recovery::default() })
    }
}
