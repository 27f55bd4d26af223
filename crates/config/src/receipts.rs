//! The settings under `[receipts]`: where the final head of each run is kept, outside the journal.

use std::path::PathBuf;

use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct ReceiptsLayer {
    /// A file to which each head is added as a line
    pub head_file: Option<PathBuf>,
    /// An address to which each head is posted
    pub head_url: Option<Address>,
    /// The variable that holds the token
    pub token_env: Option<String>,
}

impl ReceiptsLayer {
    /// The paths that are relative to the file that gives them.
    pub(super) fn paths(&mut self) -> Vec<&mut PathBuf> {
        self.head_file.iter_mut().collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Address(pub Url);

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match Url::parse(&text).ok().filter(|url| ["http", "https"].contains(&url.scheme())) {
            None => Err("`head_url` must be an http or https address"),
            Some(url) if provost_http::holds_credentials(&url) => {
                Err("`head_url` holds a credential, which would be stored with the run; use `token_env`")
            }
            Some(url) => Ok(Self(url)),
        }
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.0.into()
    }
}
