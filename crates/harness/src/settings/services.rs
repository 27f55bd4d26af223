//! The settings for services that commands may use through the proxy: `[[service]]`.

use provost_broker::ReadRule;
use provost_core::Problem;
use provost_sinks::Service;
use serde::{Deserialize, Serialize};

use super::effects::{Approval, check_name};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table under [[service]]")]
pub(crate) struct ServiceLayer {
    name: String,
    url: String,
    token_env: Option<String>,
    header: Option<String>,
    prefix: Option<String>,
    #[serde(default)]
    read: Vec<String>,
    #[serde(default)]
    write: Vec<String>,
    #[serde(default)]
    approval: Approval,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Brokered {
    pub(crate) service: Service,
    reads: Vec<String>,
    pub(crate) auto: bool,
}

impl Brokered {
    /// For the worker.
    pub(crate) fn describe(&self) -> String {
        let (service, routes) = (&self.service, [&self.reads[..], &self.service.writes].concat().join(", "));
        format!(
            "- The service `{}` at {} takes these, and its credential is added for you: {routes}",
            service.name, service.url
        )
    }

    pub(crate) fn reads(&self) -> Result<Vec<ReadRule>, Problem> {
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
