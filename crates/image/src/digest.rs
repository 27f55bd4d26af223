//! Digests as OCI writes them.

use std::{fmt, str::FromStr};

use provost_core::Digest;
use serde::Deserialize;

use crate::error::quoted;

/// A digest that is written `sha256:HEX`. Being parsed, it is safe in a path or a URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct OciDigest(pub Digest);

impl OciDigest {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self(Digest::of(bytes))
    }
}

impl fmt::Display for OciDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", self.0)
    }
}

impl FromStr for OciDigest {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digest = text.strip_prefix("sha256:").and_then(|hex| hex.parse().ok());
        digest.map(Self).ok_or_else(|| format!("`{}` is not `sha256:` and 64 hex digits", quoted(text)))
    }
}

impl TryFrom<String> for OciDigest {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
