//! What a run's sandboxes may reach, and which values must be kept from its record and its model.

use provost_broker::{Broker, Credential, Guard, Route, Rules, Traffic};
use provost_core::{Problem, Secrets};

use crate::{home::Provost, settings::Settings};

/// How many refusals are quoted after one command.
const MAX_QUOTED_REFUSALS: usize = 5;

impl Provost {
    pub(crate) fn broker(&self, settings: &Settings) -> Result<Broker, Problem> {
        // A child that was not given a service gets neither its reads nor its credential.
        self.broker_giving(settings, &settings.outside_tools())
    }

    /// Of the services, only those that are `given` can be read.
    pub(crate) fn broker_giving(&self, settings: &Settings, given: &[String]) -> Result<Broker, Problem> {
        let mut guards = Vec::new();
        for brokered in &settings.services {
            let (service, is_given) = (&brokered.service, given.contains(&brokered.service.name));
            let credential = service.token_env.as_ref().filter(|_| is_given).and_then(|env| {
                let (header, prefix) = (service.header.clone(), service.prefix.clone());
                Some(Credential {
                    env: env.clone(),
                    value: self.host.var(env)?.trim().into(),
                    header,
                    prefix,
                })
            });
            let reads = if is_given { brokered.reads()? } else { Vec::new() };
            guards.push(Guard { url: service.url.clone(), reads, credential });
        }
        guards
            .extend(settings.guarded.iter().map(|origin| Guard { url: origin.clone(), ..Guard::default() }));
        let allow =
            settings.said.sandbox.allow_hosts.iter().map(|host| host.0.parse()).collect::<Result<_, _>>()?;
        let rules = Rules { allow, guards, serves_model: settings.hosted().is_some() };
        Broker::new(rules, &|name| self.host.var(name))
    }

    /// The credentials that the settings name, and every text that was redacted. A site knows more.
    pub(crate) fn known_secrets(&self, settings: &Settings) -> Result<Secrets, Problem> {
        let (named, records) = (Secrets::new(self.secret_values(settings)), self.journal.fingerprints()?);
        records.iter().try_fold(named, |known, record| known.with_redacted(record)).ok_or_else(|| {
            Problem::new("state_damaged", "the record of a redaction cannot be read", "upgrade Provost")
        })
    }

    /// The values of the credentials that the settings name.
    pub(crate) fn secret_values(&self, settings: &Settings) -> Vec<String> {
        let model = settings.model.iter().flat_map(|model| &model.key_env);
        let values = settings.token_variables().chain(model).filter_map(|name| self.host.var(name));
        values.map(|value| value.trim().to_owned()).chain(settings.mcp.secret_values(&self.host)).collect()
    }
}

/// A line for each host that was refused. Many programs hide the proxy's own answer.
pub(crate) fn refusals(traffic: &[Traffic]) -> String {
    let refused = traffic.iter().filter(|traffic| traffic.route == Route::Refused);
    refused
        .take(MAX_QUOTED_REFUSALS)
        .map(|traffic| format!("\n[network: {}]", traffic.detail.trim()))
        .collect()
}
