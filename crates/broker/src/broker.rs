//! One run's rules, secrets and account of traffic, which all its sandboxes share.

use std::{
    collections::BTreeMap,
    fmt,
    net::SocketAddr,
    sync::{Arc, Mutex, PoisonError},
};

use provost_core::{ErrorCode, Problem};
use provost_http::Env;
use provost_sandbox::Network;
use url::Url;

use crate::{
    Guard, HostRule, InterceptHandler, Traffic,
    certificates::random_hex,
    destination::Origin,
    egress::{Egress, Outside, System},
    gateway::Gateway,
    guard::{STAND_IN_PREFIX, Service},
    intercept::WaitingRoom,
    refusal::Refusal,
    scrub::Scrubber,
    shared::Shared,
};

/// Above the ports that Linux hands out by itself. One that a rule needs is passed over.
const FIRST_OWN_PORT: u16 = 61_917;
/// A sandbox has no capabilities, so it cannot listen on a lower one.
const FIRST_OPEN_PORT: u16 = 1024;

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub allow: Vec<HostRule>,
    pub guards: Vec<Guard>,
    /// Whether a sandbox with an intercept handler gets a model endpoint, for a hosted agent.
    pub serves_model: bool,
}

#[derive(Clone)]
pub struct Broker(Arc<Shared>);

impl Broker {
    /// `env` is the operator's environment, read for its proxies and `SSL_CERT_FILE`.
    pub fn new(rules: Rules, env: Env) -> Result<Self, Problem> {
        Self::reaching(Arc::new(System), rules, env)
    }

    pub(crate) fn reaching(outside: Arc<dyn Outside>, rules: Rules, env: Env) -> Result<Self, Problem> {
        Self::checked(Self::shared(outside, rules, false, env)?)
    }

    /// A broker for package managers. It reaches `registries` as well as this one's hosts, reads every request, and
    /// sends only those that download. Its traffic is in this broker's account.
    pub fn for_downloads(&self, registries: &[HostRule], env: Env) -> Result<Self, Problem> {
        Self::checked(self.downloading(registries, env)?)
    }

    /// As [`Self::for_downloads`], but it reaches any host and remembers which. It is for a sandbox that holds
    /// nothing of a repository, so that only the operator's own settings can choose the hosts.
    pub fn for_learning(&self, registries: &[HostRule], env: Env) -> Result<Self, Problem> {
        let mut shared = self.downloading(registries, env)?;
        shared.egress.learnt = Some(Mutex::default());
        Self::checked(shared)
    }

    /// The hosts beyond its rules that a broker [for learning](Self::for_learning) was asked for.
    pub fn learnt_hosts(&self) -> Vec<HostRule> {
        let learnt = self.0.egress.learnt.iter();
        learnt.flat_map(|learnt| learnt.lock().unwrap_or_else(PoisonError::into_inner).clone()).collect()
    }

    fn downloading(&self, registries: &[HostRule], env: Env) -> Result<Shared, Problem> {
        let Shared { egress, guards, account, .. } = &*self.0;
        let rules = Rules {
            allow: [&egress.allow, registries].concat(),
            guards: guards.clone(),
            serves_model: false,
        };
        Ok(Shared {
            account: Arc::clone(account),
            ..Self::shared(Arc::clone(&egress.outside), rules, true, env)?
        })
    }

    fn checked(shared: Shared) -> Result<Self, Problem> {
        if shared.ends_tls() {
            shared.egress.certificates.check_roots()?;
        }
        Ok(Self(Arc::new(shared)))
    }

    fn shared(
        outside: Arc<dyn Outside>,
        rules: Rules,
        only_downloads: bool,
        env: Env,
    ) -> Result<Shared, Problem> {
        let Rules { allow, guards, serves_model } = rules;
        let services = guards.iter().map(Service::new).collect::<Result<Vec<_>, _>>()?;
        let credentials = || guards.iter().filter_map(|guard| guard.credential.as_ref());
        let variables =
            credentials().map(|credential| credential.env.clone()).filter(|name| !name.is_empty());

        let guarded = services.iter().map(|service| service.origin.destination.clone());
        let named = allow.iter().filter_map(HostRule::loopback).chain(guarded);
        let mirrored: BTreeMap<_, _> = named
            .filter(|named| named.host.is_loopback() && named.port >= FIRST_OPEN_PORT)
            .map(|named| (named.port, named))
            .collect();
        let mut free = (FIRST_OWN_PORT..=u16::MAX).filter(|port| !mirrored.contains_key(port));
        let (proxy_port, model_port) = free.next().zip(free.next()).ok_or_else(|| {
            Problem::new(
                ErrorCode::HostRule,
                "the rules leave the proxy no port",
                "name fewer ports on this machine",
            )
        })?;

        let reaches_any = only_downloads || !(allow.is_empty() && guards.is_empty());
        // With nothing to reach, a proxy variable that cannot be used is no reason to stop a run.
        let env: Env = if reaches_any { env } else { &|_| None };
        Ok(Shared {
            egress: Egress::new(allow, outside, env)?,
            services,
            scrubber: Scrubber::new(credentials().map(|credential| credential.value.trim())),
            guards: guards.clone(),
            account: Arc::default(),
            only_downloads,
            waiting_room: WaitingRoom::default(),
            stand_ins: variables.map(|name| (name, stand_in())).collect(),
            mirrored,
            proxy_port,
            model_port,
            serves_model,
            reaches_any,
            model_key: stand_in(),
        })
    }

    /// The way out for one sandbox, or for several. Without an `interceptor`, writes to guarded services are refused.
    pub fn network(&self, interceptor: Option<InterceptHandler>) -> Arc<dyn Network> {
        Arc::new(Gateway { shared: Arc::clone(&self.0), interceptor })
    }

    /// The model endpoint as a sandbox sees it, without a path.
    pub fn model_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.0.model_port)
    }

    /// A stand-in key for an agent that insists on one. It opens nothing.
    pub fn model_key(&self) -> String {
        self.0.model_key.clone()
    }

    /// The checked addresses of a URL that Provost itself will connect to. An allow rule or a guard must
    /// name its host.
    pub fn resolve(&self, url: &str) -> Result<Vec<SocketAddr>, Problem> {
        Ok(self.0.egress.addresses(&self.admitted(url)?.destination)?)
    }

    /// As [`Self::resolve`], but with no addresses where the operator's proxy will look the name up.
    pub fn resolve_unless_proxied(&self, url: &str) -> Result<Vec<SocketAddr>, Problem> {
        let Origin { tls, destination } = self.admitted(url)?;
        match self.0.egress.proxy_for(if tls { "https" } else { "http" }, &destination) {
            Some(_) => Ok(Vec::new()),
            None => Ok(self.0.egress.addresses(&destination)?),
        }
    }

    /// The origin of `url`, if an allow rule or a guard names its host.
    fn admitted(&self, url: &str) -> Result<Origin, Problem> {
        let origin = Url::parse(url).map_err(|_| "it is malformed").and_then(|url| Origin::of(&url));
        let Origin { tls, destination } = origin.map_err(|why| {
            Problem::new(
                ErrorCode::Url,
                format!("the URL cannot be used: {why}"),
                "write it like `https://tools.example/mcp`",
            )
        })?;
        let is_guarded = self.0.services.iter().any(|service| service.origin.destination == destination);
        if !is_guarded && !self.0.egress.allows(&destination) {
            return Err(Refusal::not_allowed(&destination).into());
        }
        Ok(Origin { tls, destination })
    }

    /// What [`Self::take_traffic`] would give, which stays in the account.
    pub fn traffic(&self) -> Vec<Traffic> {
        self.0.account.entries()
    }

    /// What happened since the last call, in all of this broker's sandboxes.
    pub fn take_traffic(&self) -> Vec<Traffic> {
        self.0.account.take()
    }
}

impl fmt::Debug for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Broker").field("allow", &self.0.egress.allow).finish_non_exhaustive()
    }
}

fn stand_in() -> String {
    format!("{STAND_IN_PREFIX}{}", random_hex())
}
