//! The settings under `[receipts]`: where the final head of each run is kept, outside the journal.

use std::path::PathBuf;

use reqwest::Url;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct ReceiptsLayer {
    /// Each head is added to it as one line.
    pub(crate) head_file: Option<PathBuf>,
    /// Each head is posted to it.
    pub(crate) head_url: Option<Address>,
    /// Holds a bearer token for `head_url`.
    pub(crate) token_env: Option<String>,
}

impl ReceiptsLayer {
    /// Those that are relative to the file that gives them.
    pub(super) fn paths(&mut self) -> Vec<&mut PathBuf> {
        self.head_file.iter_mut().collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Address(pub(crate) Url);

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
