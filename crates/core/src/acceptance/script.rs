//! What a check of kind `http` or `browser` does, as the operator writes it.
//!
//! These shapes are stored. Add members with a default, and never rename or remove one.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scenario {
    pub place: Place,
    /// The application's address, without a final `/`.
    pub url: String,
    pub requests: Vec<Exchange>,
    pub visits: Vec<Visit>,
}

/// Where the application runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// In the verifier's sandbox, started by the check's command. It is ready once this path answers.
    Sandbox { ready: String },
    /// Wherever this declared tool deploys to.
    DeployedBy(String),
}

impl Default for Place {
    fn default() -> Self {
        Self::Sandbox { ready: "/".into() }
    }
}

/// One request, and what its reply must be. It counts as one test.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table under [[check.request]]")]
pub struct Exchange {
    /// The test's id
    pub name: String,
    /// The HTTP method
    pub method: Option<String>,
    /// Starts with /
    pub path: String,
    /// The headers to send
    pub headers: BTreeMap<String, String>,
    /// A body
    pub json: Option<Value>,
    /// A body
    pub form: Option<BTreeMap<String, String>>,
    /// The default is any success
    #[schemars(range(min = 100, max = 599))]
    pub status: Option<u16>,
    /// Text that the reply must have
    pub contains: Vec<String>,
    /// Text that it must not have
    pub lacks: Vec<String>,
    /// JSON that it must match
    pub reply: Option<Value>,
    /// Names for parts of the reply, by JSON pointer
    pub save: BTreeMap<String, String>,
}

/// One page in a new browser profile, and what is done there. It counts as one test.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table under [[check.visit]]")]
pub struct Visit {
    /// The test's id
    pub name: String,
    /// Starts with /
    pub path: String,
    /// The screen's width
    #[schemars(range(min = 200, max = 4000))]
    pub width: Option<u32>,
    /// Use keys alone
    pub keyboard: bool,
    /// What the visitor does; each step has one key
    pub steps: Vec<Gesture>,
}

/// Each target is a label, a control's own text, or a CSS selector.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Gesture {
    /// The target, and what to type into it.
    #[schemars(with = "[String; 2]")]
    Fill(String, String),
    /// The target to click.
    Click(String),
    /// Text that must come to be visible.
    See(String),
    /// Text that must not be visible.
    Miss(String),
    /// A control that the browser must hold to be invalid.
    Invalid(String),
}

impl Exchange {
    pub fn method(&self) -> String {
        let usual = if self.json.is_some() || self.form.is_some() { "POST" } else { "GET" };
        self.method.as_deref().unwrap_or(usual).to_uppercase()
    }
}
