//! The settings for servers that run inside the sandbox: `[[sandbox.service]]`.

use std::collections::BTreeMap;

use provost_core::Problem;
use provost_workspace::SandboxService;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::{Span, bad};

const DEFAULT_READY_MS: u64 = 20_000;
const MAX_SERVICES: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table under [[sandbox.service]]")]
pub struct SandboxServiceLayer {
    /// "postgres" and "redis" need nothing more
    name: String,
    /// Runs the server in the foreground
    command: Option<String>,
    /// A command that succeeds once it is ready
    ready: Option<String>,
    /// The port that it listens on once it is ready
    port: Option<u16>,
    /// How long it may take to get ready
    timeout: Option<Span>,
    /// Variables for it, the worker and the checks
    #[serde(default)]
    env: BTreeMap<String, String>,
}

pub(crate) fn resolve_services(requested: &[SandboxServiceLayer]) -> Result<Vec<SandboxService>, Problem> {
    if requested.len() > MAX_SERVICES {
        return Err(bad(format!("a sandbox can have at most {MAX_SERVICES} services"), "name fewer"));
    }
    let resolve = |(at, service): (usize, &SandboxServiceLayer)| {
        if requested[..at].iter().any(|earlier| earlier.name == service.name) {
            return Err(bad(
                format!("two services of the sandbox are called `{}`", service.name),
                "rename one",
            ));
        }
        service.resolve()
    };
    requested.iter().enumerate().map(resolve).collect()
}

impl SandboxServiceLayer {
    fn resolve(&self) -> Result<SandboxService, Problem> {
        let Self { name, command, ready, port, timeout, env } = self.clone();
        let refuse =
            |fault: &str, hint: &str| Err(bad(format!("the sandbox's service `{name:.64}` {fault}"), hint));
        if !(1..=64).contains(&name.len())
            || !name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
        {
            return refuse("has a name that cannot be used", "use up to 64 letters, digits, `-` and `_`");
        } else if port.is_some_and(|port| port < 1024) {
            return refuse("has a port that only root could listen on", "use one from 1024 up");
        }
        let timeout_ms = timeout.map_or(DEFAULT_READY_MS, Span::millis);
        let Some(command) = command else {
            let hint = format!("give it one, or call it {}", SandboxService::BUILT_IN.join(" or "));
            return match SandboxService::built_in(&name, port, &env, timeout_ms) {
                Some(service) => Ok(SandboxService { ready: ready.unwrap_or(service.ready), ..service }),
                None => refuse("has no `command`", &hint),
            };
        };
        let Some(ready) = ready.or(port.map(SandboxService::port_test)) else {
            return refuse("does not say when it is ready", "give it a `port`, or a `ready` command");
        };
        let program = command.split_whitespace().find(|word| *word != "exec" && !word.contains('='));
        let program = program.filter(|word| !word.contains('/')).map(str::to_owned);
        Ok(SandboxService { name, command, ready, timeout_ms, env, program })
    }
}
