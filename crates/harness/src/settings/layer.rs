//! One source of settings, in the shape of the task file, and how two sources combine.

use std::{collections::BTreeMap, path::PathBuf};

use provost_core::{Expect, Money, Problem, Strategy};
use provost_journal::RateLimits;
use provost_models::Api;
use serde::{Deserialize, Serialize};

use super::{
    checks::CheckLayer,
    effects::{PublishLayer, ToolLayer},
    limits::LimitsLayer,
    mcp::McpLayer,
    receipts::ReceiptsLayer,
    scaffolding::ScaffoldingLayer,
    services::ServiceLayer,
    values::{Dollars, Glob, HostName, QueueName, Span},
    worker::WorkerLayer,
};

/// Providers that a model's name can choose by a prefix.
const PROVIDERS: [&str; 6] = ["anthropic", "openai", "gemini", "openrouter", "ollama", "script"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Layer {
    pub(crate) goal: Option<String>,
    pub(crate) repo: Option<PathBuf>,
    pub(crate) base: Option<String>,
    pub(crate) include_uncommitted: Option<bool>,
    pub(crate) constraints: Vec<String>,
    pub(crate) forbid: Vec<String>,
    pub(crate) scope: Option<Vec<Glob>>,
    pub(crate) expect: Option<Expect>,
    pub(crate) reruns: Option<u8>,
    pub(crate) probe: Option<bool>,
    pub(crate) lease: Option<Span>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) queue: Option<QueueName>,
    pub(crate) policy: Option<PathBuf>,
    pub(crate) approval_ttl: Option<Span>,
    pub(crate) token_ttl: Option<Span>,
    pub(crate) remember_for: Option<Span>,
    pub(crate) model: ModelLayer,
    pub(crate) sandbox: SandboxLayer,
    pub(crate) scaffolding: ScaffoldingLayer,
    pub(crate) check: Vec<CheckLayer>,
    pub(crate) limits: LimitsLayer,
    pub(crate) publish: Option<PublishLayer>,
    pub(crate) tool: Vec<ToolLayer>,
    pub(crate) service: Vec<ServiceLayer>,
    pub(crate) mcp: Option<McpLayer>,
    pub(crate) worker: Option<WorkerLayer>,
    pub(crate) receipts: Option<ReceiptsLayer>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, such as [model] with name = \"…\"")]
pub(crate) struct ModelLayer {
    pub(crate) api: Option<Api>,
    pub(crate) name: Option<String>,
    pub(crate) url: Option<String>,
    pub(crate) key_env: Option<String>,
    pub(crate) context_tokens: Option<u64>,
    pub(crate) max_output_tokens: Option<u64>,
    pub(crate) price: Option<PriceLayer>,
    pub(crate) stall: Option<Span>,
    pub(crate) retries: Option<u32>,
    pub(crate) script: Option<PathBuf>,
    pub(crate) compaction: Option<Strategy>,
    pub(crate) rate: Option<RateLimits>,
    pub(crate) headers: Option<BTreeMap<String, String>>,
    pub(crate) body: Option<serde_json::Map<String, serde_json::Value>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, such as { input = 3.0, output = 15.0 }")]
pub(crate) struct PriceLayer {
    pub(crate) input: Dollars,
    pub(crate) output: Dollars,
    pub(crate) cache_read: Option<Dollars>,
    pub(crate) cache_write: Option<Dollars>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct SandboxLayer {
    pub(crate) setup: Option<String>,
    pub(crate) build: Option<String>,
    pub(crate) carry: Vec<Glob>,
    pub(crate) allow_hosts: Vec<HostName>,
    pub(crate) read: Vec<PathBuf>,
    pub(crate) hide: Vec<Glob>,
    pub(crate) env: BTreeMap<String, String>,
}

impl Layer {
    /// This layer with its gaps filled from `lower`. Lists add up, so that no restriction is dropped by
    /// accident, except `scope`, the checks, the tools and the services, which are replaced.
    pub(crate) fn over(mut self, lower: Self) -> Self {
        fill!(self, lower; goal, repo, base, include_uncommitted, scope, expect, reruns, probe, lease, policy, approval_ttl, publish);
        fill!(self, lower; token_ttl, remember_for, mcp, worker, receipts, queue);
        fill!(self.sandbox, lower.sandbox; setup, build);

        add(&mut self.constraints, lower.constraints);
        add(&mut self.forbid, lower.forbid);
        add(&mut self.sandbox.carry, lower.sandbox.carry);
        add(&mut self.sandbox.allow_hosts, lower.sandbox.allow_hosts);
        add(&mut self.sandbox.read, lower.sandbox.read);
        add(&mut self.sandbox.hide, lower.sandbox.hide);
        self.sandbox.env = lower.sandbox.env.into_iter().chain(self.sandbox.env).collect();
        if self.check.is_empty() {
            self.check = lower.check;
        }
        if self.tool.is_empty() {
            self.tool = lower.tool;
        }
        if self.service.is_empty() {
            self.service = lower.service;
        }
        Self {
            model: self.model.over(lower.model),
            limits: self.limits.over(lower.limits),
            scaffolding: self.scaffolding.over(lower.scaffolding),
            ..self
        }
    }

    /// Every variable that a `token_env` names, in any table.
    pub(crate) fn token_variables(&self) -> impl Iterator<Item = String> {
        let (mut tables, mut names) = (vec![serde_json::json!(self)], Vec::new());
        while let Some(value) = tables.pop() {
            names.extend(value["token_env"].as_str().map(str::to_owned));
            tables.extend(
                value
                    .as_object()
                    .into_iter()
                    .flat_map(|table| table.values())
                    .chain(value.as_array().into_iter().flatten())
                    .cloned(),
            );
        }
        names.into_iter()
    }

    /// The keys here that a repository's own file has no business with.
    pub(crate) fn only_for_tasks(&self) -> Vec<String> {
        let keys = [
            ("goal", self.goal.is_some()),
            ("repo", self.repo.is_some()),
            ("base", self.base.is_some()),
            ("include_uncommitted", self.include_uncommitted.is_some()),
            ("lease", self.lease.is_some()),
            ("scaffolding", self.scaffolding != ScaffoldingLayer::default()),
            ("a script as the model", self.model.provider() == Some("script")),
        ];
        keys.into_iter().filter(|(_, is_set)| *is_set).map(|(key, _)| key.into()).collect()
    }

    /// A run's worker has been given its goal, its prompt and its tree, so a resume cannot change them.
    pub(crate) fn keeps_the_start_of(&self, old: &Self) -> Result<(), Problem> {
        let hides_more = self.sandbox.hide.iter().any(|glob| !old.sandbox.hide.contains(glob));
        let keys = [
            ("goal", self.goal != old.goal),
            ("repo", self.repo != old.repo),
            ("base", self.base != old.base),
            ("scaffolding", self.scaffolding != old.scaffolding),
            ("include_uncommitted", self.include_uncommitted != old.include_uncommitted),
            ("hide", hides_more),
            ("config", self.mcp.as_ref().map(|mcp| &mcp.config) != old.mcp.as_ref().map(|mcp| &mcp.config)),
            ("budget", self.limits.budget != old.limits.budget),
            ("queue", self.queue != old.queue),
            ("worker", self.worker.is_some() != old.worker.is_some()),
        ];
        match keys.into_iter().find(|(_, changed)| *changed) {
            Some((key, _)) => Err(Problem::new(
                "bad_settings",
                format!("a resume cannot change `{key}`"),
                "start a new run, or leave that key out",
            )),
            None => Ok(()),
        }
    }

    /// The keys here that reach beyond the repository: a host, a credential, a mount, or the bill.
    pub(crate) fn authority(&self) -> Vec<&'static str> {
        let (model, sandbox) = (&self.model, &self.sandbox);

        let asked = [
            ("model.url", model.url.is_some()),
            ("model.key_env", model.key_env.is_some()),
            ("model.headers", model.headers.is_some()),
            ("model.body", model.body.is_some()),
            ("model.price", model.price.is_some()),
            ("model.name with a provider", model.provider().is_some_and(|provider| provider != "script")),
            ("sandbox.read", !sandbox.read.is_empty()),
            ("sandbox.allow_hosts", !sandbox.allow_hosts.is_empty()),
            ("publish", self.publish.is_some()),
            ("tool", !self.tool.is_empty()),
            ("policy", self.policy.is_some()),
            ("service", !self.service.is_empty()),
            ("mcp", self.mcp.is_some()),
            ("worker", self.worker.is_some()),
            ("queue", self.queue.is_some()),
            ("receipts", self.receipts.is_some()),
            ("limits.budget", self.limits.budget.is_some()),
            ("model.rate", model.rate.is_some()),
            ("token_ttl", self.token_ttl.is_some()),
            ("remember_for", self.remember_for.is_some()),
            ("approval_ttl", self.approval_ttl.is_some()),
        ];
        asked.into_iter().filter(|(_, asked)| *asked).map(|(key, _)| key).collect()
    }
}

impl ModelLayer {
    pub(super) fn provider(&self) -> Option<&str> {
        let prefix = self.name.as_deref().and_then(|name| name.split(':').next());
        let is_script = self.api == Some(Api::Script) || self.script.is_some();
        is_script.then_some("script").or(prefix.filter(|prefix| PROVIDERS.contains(prefix)))
    }

    /// What belongs to one server or model is not passed on to another, least of all its key.
    fn over(mut self, mut lower: Self) -> Self {
        let names_another = self.name.is_some() || self.url.is_some();
        if self.provider().is_some() || (names_another && lower.provider() == Some("script")) {
            lower = Self {
                stall: lower.stall,
                retries: lower.retries,
                compaction: lower.compaction,
                ..Self::default()
            };
        }
        if self.url.is_some() && self.url != lower.url {
            (lower.key_env, lower.headers, lower.rate) = (None, None, None);
            // That one server is free says nothing about another, where it would lift the limit in dollars.
            lower.price.take_if(|price| lower.url.is_some() && price.input.0 + price.output.0 == Money(0));
        }
        if self.name.is_some() && lower.name.is_some() && self.name != lower.name {
            (lower.price, lower.context_tokens) = (None, None);
        }
        fill!(self, lower; api, name, url, key_env, context_tokens, max_output_tokens, price, stall, retries, script, headers, body, compaction, rate);
        self
    }
}

fn add<T: PartialEq>(upper: &mut Vec<T>, mut lower: Vec<T>) {
    lower.retain(|item| !upper.contains(item));
    upper.extend(lower);
}
