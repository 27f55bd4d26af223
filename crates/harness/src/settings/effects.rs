//! The settings for what may leave the sandbox: `[publish]` and `[[tool]]`.

use std::path::Path;

use provost_core::{Lookup, Place, Problem, decode_text, syntax_hint};
use provost_mcp::Transport;
use provost_models::MAX_TOOL_NAME_BYTES;
use provost_sinks::{EffectClass, Endpoint, Forge, ForgeKind, HttpTool, Key, LookupEndpoint, origin_of};
use provost_workspace::{Checkout, Host};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Settings, Span,
    files::{MAX_SETTINGS_BYTES, read_file},
    read_servers,
    services::ServiceLayer,
};

const DEFAULT_TOOL_TIMEOUT_MS: u64 = 60_000;
/// Names that policy and the model already know as something else.
pub(super) const RESERVED: [&str; 3] = ["push", "pull_request", "publish"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Approval {
    #[default]
    Ask,
    Auto,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, such as [publish]")]
pub(crate) struct PublishLayer {
    forge: Option<ForgeKind>,
    url: Option<String>,
    project: Option<String>,
    remote: Option<String>,
    branch: Option<String>,
    token_env: Option<String>,
    approval: Approval,
    pub(super) approval_ttl: Option<Span>,
    settle: Option<Span>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table under [[tool]]")]
pub(crate) struct ToolLayer {
    name: String,
    #[serde(default)]
    description: String,
    /// A schema, or until the file is anchored the path of one.
    input: Option<Value>,
    request: RequestLayer,
    effect: Option<EffectClass>,
    key: Option<KeyLayer>,
    lookup: Option<LookupLayer>,
    precheck: Option<EndpointLayer>,
    compensate: Option<EndpointLayer>,
    revision: Option<EndpointLayer>,
    #[serde(default)]
    approval: Approval,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RequestLayer {
    method: Option<String>,
    url: String,
    token_env: Option<String>,
    timeout: Option<Span>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct KeyLayer {
    header: String,
    lifetime: Span,
    #[serde(default)]
    quoted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LookupLayer {
    url: String,
    #[serde(default)]
    absence_is_final: bool,
    settle: Option<Span>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct EndpointLayer {
    method: Option<String>,
    url: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Publish {
    pub(crate) target: Target,
    pub(crate) auto: bool,
    pub(crate) settle_ms: Option<u64>,
}

/// Where a patch is published.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Target {
    pub(crate) forge: Forge,
    pub(crate) remote: String,
    pub(crate) address: String,
    /// The branch that the pull request is for.
    pub(crate) branch: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Declared {
    pub(crate) tool: HttpTool,
    pub(crate) auto: bool,
}

fn bad(message: String, hint: &str) -> Problem {
    Problem::new("bad_settings", message, hint)
}

pub(crate) fn check_name(kind: &str, name: &str) -> Result<(), Problem> {
    let is_plain = (1..=MAX_TOOL_NAME_BYTES).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if is_plain
        && !RESERVED.contains(&name)
        && provost_tools::contracts().iter().all(|contract| contract.name != name)
    {
        return Ok(());
    }
    Err(bad(
        format!("a {kind} cannot be called `{name}`"),
        &format!("use up to {MAX_TOOL_NAME_BYTES} letters, digits, `_` and `-`, and no built-in tool's name"),
    ))
}

impl PublishLayer {
    /// With the remote's name and address.
    pub(crate) fn forge(&self, checkout: &Checkout) -> Result<(Forge, String, String), Problem> {
        let remote = self.remote.clone().unwrap_or("origin".into());
        let address = checkout.remote_address(&remote)?;
        let forge = Forge::resolve(
            &address,
            self.forge,
            self.url.as_deref(),
            self.project.as_deref(),
            self.token_env.as_deref(),
        )?;
        Ok((forge, remote, address))
    }
}

impl ToolLayer {
    /// Reads its schema, if that is a path, from `dir`.
    pub(super) fn load_schema(&mut self, dir: &Path) -> Result<(), Problem> {
        let Some(Value::String(path)) = &self.input else { return Ok(()) };
        let path = dir.join(path);
        let (name, hint) =
            (path.display().to_string(), "`input` names a JSON Schema, relative to the task file");
        let bytes = read_file(&path, MAX_SETTINGS_BYTES).map_err(|problem| bad(problem.message, hint))?;
        let text = decode_text(&name, &bytes)?;
        self.input = Some(
            serde_json::from_str(&text)
                .map_err(|error| bad(format!("{name}: {error}"), &syntax_hint(&text, error.line(), hint)))?,
        );
        Ok(())
    }

    fn resolve(self) -> Result<Declared, Problem> {
        let (name, request) = (self.name, self.request);
        check_name("tool", &name)?;
        let endpoint = |method: Option<String>, usual: &str, url| Endpoint {
            method: method.as_deref().unwrap_or(usual).to_uppercase(),
            url,
        };
        let usual_effect =
            if self.compensate.is_some() { EffectClass::Compensable } else { EffectClass::Irreversible };
        let tool = HttpTool {
            name,
            description: self.description,
            schema: self.input.unwrap_or_else(|| json!({"type": "object"})),
            request: endpoint(request.method, "POST", request.url),
            token_env: request.token_env,
            timeout_ms: request.timeout.map_or(DEFAULT_TOOL_TIMEOUT_MS, Span::millis),
            effect: self.effect.unwrap_or(usual_effect),
            key: self.key.map(|key| Key {
                header: key.header,
                lifetime_ms: key.lifetime.millis(),
                quoted: key.quoted,
            }),
            lookup: self.lookup.map(|lookup| LookupEndpoint {
                url: lookup.url,
                terms: Lookup {
                    absence_is_final: lookup.absence_is_final,
                    settle_ms: lookup.settle.map(Span::millis),
                },
            }),
            revision: self.revision.map(|revision| revision.url),
            precheck: self.precheck.map(|precheck| precheck.url),
            compensate: self
                .compensate
                .map(|compensate| endpoint(compensate.method, "DELETE", compensate.url)),
        };
        tool.check().map(|()| Declared { tool, auto: self.approval == Approval::Auto })
    }
}

impl Settings {
    /// Resolves what a run with a worker may send. `earlier` is how it was before a resume.
    pub(crate) fn resolve_effects(
        &mut self,
        checkout: impl FnOnce() -> Result<Checkout, Problem>,
        earlier: Option<&Self>,
        host: &Host,
    ) -> Result<(), Problem> {
        self.tools = self.said.tool.iter().cloned().map(ToolLayer::resolve).collect::<Result<_, _>>()?;
        self.services =
            self.said.service.iter().cloned().map(ServiceLayer::resolve).collect::<Result<_, _>>()?;
        self.mcp.config = self.said.mcp.as_ref().map(|mcp| mcp.config.clone());
        self.mcp.tools = earlier.map(|earlier| earlier.mcp.tools.clone()).unwrap_or_default();
        self.own_tools = earlier.map(|earlier| earlier.own_tools.clone()).unwrap_or_default();
        let names = self.outside_tools();
        if let Some((_, name)) = names.iter().enumerate().find(|(place, name)| names[..*place].contains(name))
        {
            return Err(bad(format!("two tools are called `{name}`"), "rename one"));
        }
        for scenario in self.criteria.checks.iter().flat_map(|check| &check.scenario) {
            if let Place::DeployedBy(name) = &scenario.place {
                self.deployer(name)?;
            }
        }
        self.resolve_publishing(checkout, earlier.and_then(|earlier| earlier.publish.as_ref()))?;
        self.resolve_guards(host)
    }

    /// The declared tool `name`, which must be one that deploys.
    pub(crate) fn deployer(&self, name: &str) -> Result<&HttpTool, Problem> {
        let found = self
            .tools
            .iter()
            .map(|declared| &declared.tool)
            .find(|tool| tool.name == name && tool.revision.is_some());
        found.ok_or_else(|| {
            bad(
                format!("a check is `deployed_by` `{name}`, and no tool of that name deploys"),
                "declare a [[tool]] with a `revision`, and use `provost run`",
            )
        })
    }

    fn resolve_guards(&mut self, host: &Host) -> Result<(), Problem> {
        let mut guarded: Vec<String> =
            self.tools.iter().flat_map(|declared| declared.tool.origins()).collect();
        // With no host allowed, the forge is out of reach as it is.
        if let Some(publish) = self.publish.as_ref().filter(|_| !self.said.sandbox.allow_hosts.is_empty()) {
            guarded.extend(
                [publish.target.forge.url(), &publish.target.address].into_iter().filter_map(origin_of),
            );
        }
        if let Some(config) = &self.mcp.config {
            if self.hosted().is_some() {
                return Err(bad(
                    "a hosted agent has its own tools, so [mcp] would not reach it".into(),
                    "drop one of the two",
                ));
            }
            for server in read_servers(config)?.servers.into_values() {
                if let Transport::Http { url, .. } = server.transport {
                    guarded.extend(origin_of(&provost_mcp::expand(&url, &|name| host.var(name))?));
                }
            }
        }
        guarded.sort();
        guarded.dedup();
        self.guarded = guarded;
        Ok(())
    }

    fn resolve_publishing(
        &mut self,
        checkout: impl FnOnce() -> Result<Checkout, Problem>,
        earlier: Option<&Publish>,
    ) -> Result<(), Problem> {
        let Some(said) = &self.said.publish else { return Ok(()) };
        if let Some(name) = self.said.forbid.iter().find(|name| RESERVED.contains(&name.as_str())) {
            return Err(bad(
                format!("the task is to be published, and forbids `{name}`"),
                "drop one of the two",
            ));
        } else if self.uncommitted.included {
            return Err(bad(
                "a run that includes uncommitted changes cannot be published".into(),
                "commit and push them first",
            ));
        }
        let checkout = checkout()?;
        let (forge, remote, address) = said.forge(&checkout)?;
        let of_base = || checkout.branch_of(self.said.base.as_deref().unwrap_or("HEAD"), &remote);
        let branch =
            said.branch.clone().or(earlier.map(|publish| publish.target.branch.clone())).or_else(of_base);
        let branch = branch.ok_or_else(|| {
            bad(
                "the base is not a branch, so the pull request has none to be for".into(),
                "set `branch` under [publish]",
            )
        })?;
        let target = Target { forge, remote, address, branch };
        self.publish = Some(Publish {
            target,
            auto: said.approval == Approval::Auto,
            settle_ms: said.settle.map(Span::millis),
        });
        Ok(())
    }
}
