//! The servers that run beside the worker and each check, inside their sandboxes.

use std::{collections::BTreeMap, time::Duration};

use provost_sandbox::{Command, Error, Sandbox};
use serde::{Deserialize, Serialize};

/// How much of a failed service's log is quoted.
const MAX_LOG_BYTES: usize = 2000;
/// How long the script may take beyond the service's own time, to stop the one before it.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SandboxService {
    pub name: String,
    /// A line of bash that stays in the foreground. `$SERVICE_DIR` is an empty folder for its data.
    pub command: String,
    /// A line of bash that succeeds once the service is ready.
    pub ready: String,
    pub timeout_ms: u64,
    /// Variables for the service, the worker and the checks.
    pub env: BTreeMap<String, String>,
    /// A program that is looked for on the user's PATH.
    pub program: Option<String>,
}

impl SandboxService {
    /// The servers that need only their name.
    pub const BUILT_IN: [&str; 2] = ["postgres", "redis"];

    /// The service of [`Self::BUILT_IN`] that is called `name`. `env` goes over its own variables.
    pub fn built_in(
        name: &str,
        port: Option<u16>,
        env: &BTreeMap<String, String>,
        timeout_ms: u64,
    ) -> Option<Self> {
        let given = |variable: &str, usual: &str| env.get(variable).map_or(usual, String::as_str).to_owned();
        let (program, command, ready, variables) = match name {
            "redis" => {
                let port = port.unwrap_or(6379);
                let command = format!("exec redis-server --port {port} --save '' --dir \"$SERVICE_DIR\"");
                (
                    "redis-server",
                    command,
                    Self::port_test(port),
                    vec![("REDIS_URL", format!("redis://127.0.0.1:{port}"))],
                )
            }
            "postgres" => {
                let (port, user) = (port.unwrap_or(5432), given("PGUSER", "postgres"));
                let database = given("PGDATABASE", "postgres");
                let variables = vec![
                    ("DATABASE_URL", format!("postgresql://{user}@127.0.0.1:{port}/{database}")),
                    ("PGHOST", "127.0.0.1".into()),
                    ("PGPORT", port.to_string()),
                    ("PGUSER", user),
                    ("PGDATABASE", database),
                ];
                let ready = "grep -qs ^ready \"$SERVICE_DIR/postmaster.pid\"".into();
                ("initdb", include_str!("postgres.sh").into(), ready, variables)
            }
            _ => return None,
        };
        let env =
            variables.into_iter().map(|(name, value)| (name.into(), value)).chain(env.clone()).collect();
        Some(Self { name: name.into(), command, ready, timeout_ms, env, program: Some(program.into()) })
    }

    /// A line of bash that succeeds once something listens on `port`.
    pub fn port_test(port: u16) -> String {
        format!(": </dev/tcp/127.0.0.1/{port}")
    }
}

pub(super) fn start(services: &[SandboxService], sandbox: &mut Sandbox) -> Result<Result<(), String>, Error> {
    for SandboxService { name, command, ready, timeout_ms, .. } in services {
        let timeout = Duration::from_millis(*timeout_ms);
        let mut script = Command::shell(include_str!("service.sh"), timeout + GRACE, MAX_LOG_BYTES);
        script.argv.extend(
            ["service", name, command, ready, &timeout.as_secs_f64().ceil().to_string()].map(String::from),
        );
        let finished = sandbox.run(script)?;
        if finished.exit != Some(0) {
            let said =
                if finished.exit.is_some() { finished.output.text() } else { "was not ready in time".into() };
            return Ok(Err(format!("the service {name} {}", said.trim())));
        }
    }
    Ok(Ok(()))
}
