//! What a check of kind `http` or `browser` does, as the operator writes it.
//!
//! These shapes are stored. Add members with a default, and never rename or remove one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scenario {
    pub place: Place,
    /// Without a final `/`.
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
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table under [[check.request]]")]
pub struct Exchange {
    pub name: String,
    pub method: Option<String>,
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub json: Option<Value>,
    pub form: Option<BTreeMap<String, String>>,
    /// By default, any success.
    pub status: Option<u16>,
    pub contains: Vec<String>,
    pub lacks: Vec<String>,
    /// JSON that the reply must match. An object may have more members; a list must have these items and no more.
    pub reply: Option<Value>,
    /// Names for parts of the reply, by JSON pointer. Later requests use them as `{name}`.
    pub save: BTreeMap<String, String>,
}

/// One page in a new browser profile, and what is done there. It counts as one test.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table under [[check.visit]]")]
pub struct Visit {
    pub name: String,
    pub path: String,
    /// Of the screen, in CSS pixels. The page must fit it without scrolling sideways.
    pub width: Option<u32>,
    /// Every element is reached with Tab and worked with keys, and must show that it has the focus.
    pub keyboard: bool,
    pub steps: Vec<Gesture>,
}

/// Each target is a label, a control's own text, or a CSS selector.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Gesture {
    /// The target, and what to type into it.
    Fill(String, String),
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
