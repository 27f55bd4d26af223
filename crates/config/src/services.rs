//! The settings for services that commands may use through the proxy: `[[service]]`.

use provost_broker::ReadRule;
use provost_core::Problem;
use provost_sinks::Service;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::{Approval, check_name};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table under [[service]]")]
pub struct ServiceLayer {
    /// The name by which policy knows the service
    name: String,
    /// The service's address
    url: String,
    /// The variable that holds the token
    token_env: Option<String>,
    /// The header that carries the token
    header: Option<String>,
    /// What goes before the token
    prefix: Option<String>,
    /// Requests that pass
    #[serde(default)]
    read: Vec<String>,
    /// Requests that are gated as effects
    #[serde(default)]
    write: Vec<String>,
    /// Whether a person is asked first
    #[serde(default)]
    approval: Approval,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Brokered {
    pub service: Service,
    reads: Vec<String>,
    pub auto: bool,
}

impl Brokered {
    /// Describes the service to the worker.
    pub fn describe(&self) -> String {
        let (service, routes) = (&self.service, [&self.reads[..], &self.service.writes].concat().join(", "));
        format!(
            "- The service `{}` at {} takes these, and its credential is added for you: {routes}",
            service.name, service.url
        )
    }

    pub fn reads(&self) -> Result<Vec<ReadRule>, Problem> {
        self.reads.iter().map(|rule| rule.parse()).collect()
    }
}

impl ServiceLayer {
    pub(super) fn resolve(self) -> Result<Brokered, Problem> {
        check_name("service", &self.name)?;
        let usual_prefix = if self.header.is_none() { "Bearer " } else { "" };
        let service = Service {
            name: self.name,
            url: self.url.trim().into(),
            token_env: self.token_env,
            header: self.header.unwrap_or("Authorization".into()),
            prefix: self.prefix.unwrap_or(usual_prefix.into()),
            writes: self.write,
        };
        service.check()?;
        let brokered = Brokered { service, reads: self.read, auto: self.approval == Approval::Auto };
        brokered.reads().map(|_| brokered)
    }
}
