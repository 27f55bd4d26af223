//! Turns the merged layers into the settings that a run stores and works under.

use std::path::{Path, PathBuf};

use provost_core::{Artifact, Criteria, Limits, ModelTerms, PoolId, Price, Problem, Strategy, Terms};
use provost_models::{Api, Choice, Model, SetupError};
use provost_tools::Brief;
use provost_workspace::{Host, SandboxSettings, Shipment};
use serde::{Deserialize, Serialize};

use super::{
    Component, Layer, Span, WorkerLayer,
    checks::criteria,
    effects::{Declared, Publish},
    layer::ModelLayer,
    mcp::{Mcp, McpLayer},
    services::Brokered,
    values::Glob,
};

const DEFAULT_APPROVAL_TTL_MS: u64 = 24 * 3600 * 1000;

const DEFAULT_LEASE_MS: u64 = 30 * 1000;
const DEFAULT_MODEL_RETRIES: u32 = 5;
const DEFAULT_TOKEN_TTL_MS: u64 = 15 * 60 * 1000;

/// The checkout's uncommitted changes when the run began.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Uncommitted {
    pub paths: Vec<String>,
    pub included: bool,
}

/// Stored as an artifact: add members with a default, and never rename or remove one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub(crate) repo: PathBuf,
    /// What was said, so that a resume can lay more over it.
    pub(crate) said: Layer,
    /// Absent in a run that only judges.
    pub(crate) model: Option<Model>,
    pub(crate) sandbox: SandboxSettings,
    pub(crate) criteria: Criteria,
    pub(crate) limits: Limits,
    pub(crate) publish: Option<Publish>,
    pub(crate) tools: Vec<Declared>,
    pub(crate) uncommitted: Uncommitted,
    /// How a run that only judges was asked for, so that its report can say how to ask again.
    pub(crate) command_line: String,
    #[serde(default)]
    pub(crate) services: Vec<Brokered>,
    #[serde(default)]
    pub(crate) mcp: Mcp,
    /// Those of the program that embeds Provost.
    #[serde(default)]
    pub(crate) own_tools: Vec<crate::api::Declaration>,
    /// The origins that Provost itself writes to, which the shell must not get round.
    #[serde(default)]
    pub(crate) guarded: Vec<String>,
    /// The named budget first, if there is one.
    #[serde(default)]
    pub(crate) pools: Vec<PoolId>,
    /// Present in a child.
    #[serde(default)]
    pub(crate) brief: Option<Brief>,
    /// Present if the repository was sent to a fleet's workers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shipment: Option<Shipment>,
    /// The account that queued it, on whose behalf a worker acts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) submitter: Option<String>,
}

impl Settings {
    pub(crate) fn resolve(
        said: Layer,
        repo: &Path,
        model: Option<Model>,
        uncommitted: Uncommitted,
        host: &Host,
    ) -> Result<Self, Problem> {
        let mcp = said.mcp.map(|mcp| McpLayer { config: expand(&mcp.config, host), ..mcp });
        let said = Layer { policy: said.policy.as_deref().map(|path| expand(path, host)), mcp, ..said };
        let (sandbox, criteria) = (sandbox(&said, repo, host)?, criteria(&said, model.is_some())?);
        let limits = said.limits.resolve(model.as_ref())?;
        if let Some((worker, model)) = said.worker.as_ref().zip(model.as_ref()) {
            worker.check(model, &said.forbid)?;
        }
        let pools =
            said.limits.budget.iter().filter(|_| model.is_some()).cloned().map(PoolId::Named).collect();
        Ok(Self {
            repo: repo.into(),
            said,
            model,
            sandbox,
            criteria,
            limits,
            uncommitted,
            publish: None,
            tools: Vec::new(),
            command_line: String::new(),
            services: Vec::new(),
            mcp: Mcp::default(),
            own_tools: Vec::new(),
            guarded: Vec::new(),
            pools,
            brief: None,
            shipment: None,
            submitter: None,
        })
    }

    pub(crate) fn goal(&self) -> &str {
        self.said.goal.as_deref().unwrap_or_default().trim()
    }

    /// A child goes wherever its parent is, and a run that only judges or asks stays where it was started.
    pub(crate) fn queue(&self) -> Option<&str> {
        let is_queued = self.shipment.is_some() && self.model.is_some() && self.brief.is_none();
        self.said.queue.as_ref().filter(|_| is_queued).map(|queue| queue.0.as_str())
    }

    /// Present if the worker is another agent's program.
    pub(crate) fn hosted(&self) -> Option<&WorkerLayer> {
        self.said.worker.as_ref().filter(|_| self.model.is_some())
    }

    /// Whether a command can make a request that needs a ruling.
    pub(crate) fn intercepts(&self) -> bool {
        self.hosted().is_some() || !self.guarded.is_empty() || !self.services.is_empty()
    }

    pub(crate) fn agent(&self) -> &'static str {
        provost_core::agent_name(self.brief.as_ref().map(|brief| brief.review), self.hosted().is_some())
    }

    pub(crate) fn token_ttl_ms(&self) -> u64 {
        self.said.token_ttl.map_or(DEFAULT_TOKEN_TTL_MS, Span::millis)
    }

    /// The variables that hold the credentials of the forge, the tools and the services.
    pub(crate) fn token_variables(&self) -> impl Iterator<Item = &String> {
        let publishing = self.publish.iter().map(|publish| &publish.target.forge.token_env);
        let tools = self.tools.iter().flat_map(|declared| &declared.tool.token_env);
        publishing.chain(tools).chain(self.services.iter().flat_map(|brokered| &brokered.service.token_env))
    }

    pub(crate) fn has(&self, component: Component) -> bool {
        self.said.scaffolding.has(component)
    }

    pub(crate) fn lease_period(&self) -> std::time::Duration {
        std::time::Duration::from_millis(self.said.lease.map_or(DEFAULT_LEASE_MS, Span::millis))
    }

    /// The part that the state machine needs, and the artifact that holds the whole.
    pub(crate) fn terms(&self) -> (Box<Terms>, Artifact) {
        let stored = Artifact::json(self);
        let model = self.model.as_ref().map(|model| ModelTerms {
            api: model.api.to_string(),
            name: model.name.clone(),
            price: model.price,
            max_output_tokens: model.max_output_tokens,
            retries: self.said.model.retries.unwrap_or(DEFAULT_MODEL_RETRIES),
            context_tokens: model.context_tokens,
            // A script would play its next turn as the summary.
            compaction: match self.said.model.compaction.unwrap_or(Strategy::Summarise) {
                Strategy::Summarise if model.api == Api::Script || !self.has(Component::Summary) => {
                    Strategy::Trim
                }
                strategy => strategy,
            },
        });
        let ttl =
            self.said.publish.as_ref().and_then(|publish| publish.approval_ttl).or(self.said.approval_ttl);
        let terms = Terms {
            provost: env!("CARGO_PKG_VERSION").into(),
            settings: Some(stored.digest()),
            model,
            limits: self.limits.clone(),
            criteria: Some(Artifact::json(&self.criteria).digest()),
            publishes: self.publish.is_some(),
            hosts_agent: self.hosted().is_some(),
            pools: self.pools.clone(),
            queue: self.queue().map(str::to_owned),
            approval_ttl_ms: ttl.map_or(DEFAULT_APPROVAL_TTL_MS, Span::millis),
        };
        (Box::new(terms), stored)
    }
}

pub(crate) fn resolve_model(said: &Layer, host: &Host) -> Result<Model, Problem> {
    let ModelLayer {
        api,
        name,
        url,
        key_env,
        context_tokens,
        max_output_tokens,
        price,
        stall,
        script,
        headers,
        body,
        ..
    } = said.model.clone();
    let price = price.map(|price| Price {
        input: price.input.0,
        output: price.output.0,
        cache_read: price.cache_read.unwrap_or(price.input).0,
        cache_write: price.cache_write.unwrap_or(price.input).0,
    });
    let (stall, headers, body) =
        (stall.map(|stall| stall.0), headers.unwrap_or_default(), body.unwrap_or_default());
    let script = script.map(|script| expand(&script, host));
    let api = api.or(said.worker.as_ref().and_then(WorkerLayer::usual_api).filter(|_| url.is_some()));
    let choice = Choice {
        api,
        name,
        url,
        key_env,
        context_tokens,
        max_output_tokens,
        price,
        stall,
        script,
        headers,
        body,
    };
    provost_models::resolve(choice, &|name| host.var(name)).map_err(no_model)
}

pub(crate) fn no_model(error: SetupError) -> Problem {
    Problem::new("no_model", error.message, error.hint)
}

fn bad(message: impl Into<String>, hint: &str) -> Problem {
    Problem::new("bad_settings", message, hint)
}

pub(crate) fn expand(path: &Path, host: &Host) -> PathBuf {
    path.strip_prefix("~").ok().zip(host.home()).map_or(path.into(), |(rest, home)| home.join(rest))
}

fn sandbox(said: &Layer, repo: &Path, host: &Host) -> Result<SandboxSettings, Problem> {
    let (caps, said) = (said.limits.caps(), &said.sandbox);
    if let Some((name, _)) = said
        .env
        .iter()
        .find(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0'))
    {
        return Err(bad(format!("`{name}` under [sandbox] env is not a variable that can be set"), ""));
    }
    let mountable = |path: &PathBuf| {
        let path = expand(path, host);
        let real = path
            .canonicalize()
            .map_err(|error| bad(format!("cannot mount {}: {error}", path.display()), "check `read`"))?;
        if real.parent().is_none()
            || ["/proc", "/dev", "/sys", "/run", "/provost"].iter().any(|dir| real.starts_with(dir))
        {
            return Err(bad(
                format!("mounting {} would undo the sandbox", path.display()),
                "name the toolchain's own folder",
            ));
        } else if real.starts_with(repo) {
            return Err(bad(
                format!("{} is in the repository", path.display()),
                "name ignored files with `carry`",
            ));
        }
        Ok(if path.components().any(|part| part == std::path::Component::ParentDir) {
            real
        } else {
            path.components().collect()
        })
    };
    let texts = |globs: &[Glob]| globs.iter().map(|glob| glob.0.clone()).collect();
    let command = |command: &Option<String>| command.clone().filter(|command| !command.trim().is_empty());
    Ok(SandboxSettings {
        setup: command(&said.setup),
        build: command(&said.build),
        carry: texts(&said.carry),
        read: said.read.iter().map(mountable).collect::<Result<_, _>>()?,
        hide: texts(&said.hide),
        env: said.env.clone(),
        caps,
    })
}
