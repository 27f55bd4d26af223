//! The parts of a report about what bounded the run: its limits, its sandbox and its routes out.

use provost_broker::{Route, Traffic};
use provost_config::Settings;
use provost_core::{JobKind, Limits, Problem, RunState};
use provost_home::home::Home;
use provost_sandbox::{Enforced, Strength};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Clone, Debug, Serialize)]
pub struct Limit {
    /// The limit's key under `[limits]`.
    pub name: &'static str,
    /// Times are in seconds.
    pub limit: Value,
    /// The named budget that sets it, unless it is the run's own.
    pub budget: Option<String>,
    pub strength: Strength,
    pub why: &'static str,
}

pub(super) fn limits_of(home: &Home, state: &RunState, settings: &Settings) -> Result<Vec<Limit>, Problem> {
    let mut sources = vec![(None, state.terms.limits.clone())];
    if let Some(id @ provost_core::PoolId::Named(name)) = state.terms.pools.first() {
        sources.extend(home.journal.pools().get(id, None)?.map(|pool| (Some(name.clone()), pool.limits)));
    }
    let has_provider_tools = settings.hosted().is_some_and(|worker| !worker.provider_tools.is_empty());
    let describe = |budget: &Option<String>, (name, limit)| {
        let (strength, why) = match name {
            "usd" | "tokens" if has_provider_tools => (
                Strength::BestEffort,
                "the provider's own tools add input and fees that no reservation bounds",
            ),
            "usd" => (
                Strength::Hard,
                "the most that each call could cost, at the stated price, is reserved before it is sent",
            ),
            "tokens" => (
                Strength::Hard,
                "a bound on each call's input, and its output cap, are reserved before it is sent",
            ),
            "wall" | "compute" if budget.is_some() => {
                (Strength::BestEffort, "it is charged when an action ends")
            }
            "wall" => (
                Strength::BestEffort,
                "calls and commands are cut off at it, but checks and recovery run to their end",
            ),
            "compute" => {
                (Strength::BestEffort, "it is measured while a command runs, and checks are not counted")
            }
            _ => (Strength::Hard, "each is counted before it starts"),
        };
        Limit { name, limit, budget: budget.clone(), strength, why }
    };
    let each = sources
        .iter()
        .flat_map(|(budget, limits)| stated(limits).into_iter().map(|limit| describe(budget, limit)));
    Ok(each.filter(|_| state.kind() != JobKind::Judge).collect())
}

pub(super) fn sandbox_of(home: &Home, state: &RunState) -> Result<Vec<Enforced>, Problem> {
    Ok(state.sandbox.map(|digest| home.journal.json(digest)).transpose()?.unwrap_or_default())
}

/// One entry for each host and route, over all of `tasks`. Counts are in the events.
pub(super) fn routes_of<'a>(
    home: &Home,
    tasks: impl Iterator<Item = &'a RunState>,
) -> Result<Vec<HostRoute>, Problem> {
    let mut routes: Vec<HostRoute> = Vec::new();
    for digest in tasks.flat_map(|state| &state.traffic) {
        for Traffic { host, route, rule, .. } in home.journal.json::<Vec<Traffic>>(*digest)? {
            if !routes.iter().any(|known| known.host == host && known.route == route) {
                routes.push(HostRoute { host, route, allowed_by: rule });
            }
        }
    }
    Ok(routes)
}

#[derive(Clone, Debug, Serialize)]
pub struct HostRoute {
    pub host: String,
    pub route: Route,
    /// The entry of `allow_hosts` that would admit what was refused.
    pub allowed_by: Option<String>,
}

/// What lies outside the journal, or outside a limit's reach.
pub(super) fn gaps(settings: &Settings, limits: &[Limit], sandbox: &[Enforced]) -> Vec<String> {
    let mut gaps = Vec::new();
    let hosts: Vec<&str> =
        settings.requested.sandbox.allow_hosts.iter().map(|host| host.0.as_str()).collect();
    if !hosts.is_empty() {
        gaps.push(format!(
            "what went through the tunnels to {} was not seen, and its effects are not journalled",
            hosts.join(", ")
        ));
    }
    if let Some(worker) = settings.hosted() {
        gaps.push("the agent ran its own tools inside the sandbox, and policy did not rule on each".into());
        if limits.iter().any(|limit| limit.name == "usd" && limit.strength != Strength::Hard) {
            gaps.push(format!(
                "the provider's own tools ({}) act, and may bill, unseen",
                worker.provider_tools.join(", ")
            ));
        }
    }
    // A cap that the operator set, and that nothing enforced.
    let caps = &settings.sandbox.caps;
    let asked = [
        ("memory", caps.memory_bytes.is_some()),
        ("processes", caps.processes.is_some()),
        ("cpu", caps.cpus.is_some()),
        ("disk", caps.disk_bytes.is_some()),
    ];
    let lacking = sandbox
        .iter()
        .filter(|cap| cap.strength == Strength::Absent && asked.contains(&(cap.name.as_str(), true)));
    gaps.extend(lacking.map(|cap| format!("the limit on {} was not in force: {}", cap.name, cap.by)));
    gaps
}

/// The limits that are set, by their keys. Times are in seconds.
pub(crate) fn stated(limits: &Limits) -> Vec<(&'static str, Value)> {
    let finite = |count: u64| Some(count).filter(|count| *count < Limits::ENDLESS);
    let seconds = |ms: u64| ms as f64 / 1000.0;
    let all = [
        ("usd", json!(limits.money.map(|money| money.dollars()))),
        ("tokens", json!(limits.tokens)),
        ("model_calls", json!(finite(limits.model_calls))),
        ("tool_calls", json!(finite(limits.tool_calls))),
        ("retries", json!(finite(limits.retries))),
        ("workers", json!(finite(limits.workers))),
        ("wall", json!(finite(limits.wall_ms).map(seconds))),
        ("compute", json!(limits.compute_ms.map(seconds))),
    ];
    all.into_iter().filter(|(_, limit)| !limit.is_null()).collect()
}
