//! Starts MCP servers, each in a sandbox or through the egress rules, and learns their tools.

use std::{collections::BTreeMap, path::Path, time::Duration};

use provost_broker::Broker;
use provost_core::{Artifact, Problem, Secrets};
use provost_mcp::{Server, Transport};
use provost_models::MAX_TOOL_NAME_BYTES;
use provost_sandbox::{Command, Error, Halt, Mount, Sandbox};
use provost_sinks::EffectClass;
use provost_workspace::Toolchains;

use crate::{
    agents::locate,
    home::Provost,
    network::refusals,
    settings::{McpLayer, McpTool, Settings, read_servers},
    site::Site,
};

/// For the handshake, which may wait for a package to be installed, and for each listing.
const PATIENCE: Duration = Duration::from_secs(120);
/// The most of a description that a model is given.
const MAX_DESCRIPTION_CHARS: usize = 4_000;

pub(crate) struct Connection {
    pub(crate) server: Server,
    name: String,
    /// Of the server's entry in its file, which may hold secrets.
    entry: provost_core::Digest,
    secrets: Secrets,
    _sandbox: Option<Sandbox>,
}

impl Provost {
    /// Lists the tools of every server. One that has never been seen is pinned as it is now.
    pub(crate) fn discover_tools(
        &self,
        settings: &Settings,
        site: &dyn Fn() -> Result<Site, Error>,
    ) -> Result<Vec<McpTool>, Problem> {
        let Some(said) = &settings.said.mcp else { return Ok(Vec::new()) };
        let (servers, mut tools) = (read_servers(&said.config)?.servers, Vec::<McpTool>::new());
        let site = (!said.sees_workspace.is_empty()).then(site).transpose()?;
        for name in servers.keys() {
            tools.extend(self.connect(name, settings, site.as_ref(), Halt::default())?.tools(said)?);
        }
        let bad = |message: String, hint: &str| Err(Problem::new("bad_settings", message, hint));
        let is_known =
            |name: &&String| servers.contains_key(*name) || tools.iter().any(|tool| tool.name == **name);
        let mut names: Vec<String> = settings.outside_tools();
        if let Some(name) =
            said.auto.iter().chain(&said.read_only).chain(&said.sees_workspace).find(|name| !is_known(name))
        {
            let all: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
            return bad(
                format!("[mcp] names `{name}`, which is no server and no tool"),
                &format!("the tools are {}", all.join(", ")),
            );
        }
        for tool in &tools {
            if names.contains(&tool.name) {
                return bad(format!("two tools are called `{}`", tool.name), "rename a server or a tool");
            } else if self.journal.pinned(tool.identity)?.is_none() {
                self.journal.pin(tool.identity, tool.definition)?;
            }
            names.push(tool.name.clone());
        }
        Ok(tools)
    }

    pub(crate) fn connect(
        &self,
        name: &str,
        settings: &Settings,
        site: Option<&Site>,
        halt: Halt,
    ) -> Result<Connection, Problem> {
        let about = |problem: Problem| Problem {
            message: format!("the MCP server `{name}`: {}", problem.message),
            ..problem
        };
        let gone = || {
            about(Problem::new("mcp_config", "it is no longer in the settings", "put it back, then resume"))
        };
        let said = settings.said.mcp.as_ref().ok_or_else(gone)?;
        let config = read_servers(&said.config)?.servers.remove(name).ok_or_else(gone)?;
        let entry =
            self.journal.fingerprint(&serde_json::to_string(&config).expect("an entry has a JSON form"));
        let (broker, site) = (
            self.broker_giving(settings, &[])?,
            site.filter(|_| said.sees_workspace.iter().any(|server| server == name)),
        );
        let (server, sandbox) = match config.transport.expanded(&|name| self.host.var(name)).map_err(about)? {
            Transport::Http { url, headers } => (
                Server::over_http(&url, &headers, broker.resolve(&url).map_err(about)?, PATIENCE)
                    .map_err(about)?,
                None,
            ),
            Transport::Stdio { command, args, env, cwd } => {
                let program = Program { command, args, env, cwd };
                let (server, sandbox) =
                    self.start_server(program, settings, &broker, site, halt).map_err(about)?;
                (server, Some(sandbox))
            }
        };
        Ok(Connection {
            server,
            name: name.into(),
            entry,
            secrets: self.known_secrets(settings)?,
            _sandbox: sandbox,
        })
    }

    /// Its sandbox has the allowed hosts and can neither read nor write a guarded service.
    fn start_server(
        &self,
        program: Program,
        settings: &Settings,
        broker: &Broker,
        site: Option<&Site>,
        halt: Halt,
    ) -> Result<(Server, Sandbox), Problem> {
        let Program { command, args, env, cwd } = program;
        let missing =
            || Problem::new("mcp_config", format!("`{command}` is not on PATH"), "give its full path");
        let installed = locate(&command, &self.host, Path::new("/provost")).ok_or_else(missing)?;
        let mut spec = match site {
            Some(site) => site.environment.tool_spec(&site.store)?,
            None => Toolchains::detect(&self.host, None).bare_spec(),
        };
        // A file that the operator names as an argument, such as the server's own script, comes along.
        let named = args.iter().map(Path::new).filter(|path| path.is_absolute() && path.is_file());
        let read = settings.sandbox.read.iter().map(std::path::PathBuf::as_path);
        let is_new = |mount: &Mount, spec: &provost_sandbox::Spec| {
            !spec.mounts.iter().any(|known| mount.to().starts_with(known.to()))
        };
        for mount in installed.mounts.into_iter().chain(read.chain(named).map(Mount::same)) {
            if is_new(&mount, &spec) {
                spec.mounts.push(mount);
            }
        }
        spec.caps = settings.sandbox.caps.clone();
        let network = Some(broker.network(None));
        match site {
            Some(site) => site.environment.connect(&mut spec, network),
            None => spec.network = network,
        }
        let mut sandbox = self.launcher(halt).start(&spec)?;
        let command = Command {
            env: env.into_iter().collect(),
            dir: cwd.unwrap_or_default(),
            ..Command::program(
                ["bash", "-c", "exec \"$@\"", "server"]
                    .map(str::to_owned)
                    .into_iter()
                    .chain([installed.program])
                    .chain(args),
            )
        };
        match Server::over_stream(sandbox.attach(command)?, PATIENCE) {
            Ok(server) => Ok((server, sandbox)),
            Err(problem) => {
                let said = format!(
                    "{}\n{}{}",
                    problem.message,
                    sandbox.attached_stderr(),
                    refusals(&broker.take_traffic())
                );
                let hint = "it runs in a sandbox: give files in `args` by their full paths, and name the folders that it needs under `read`, and its hosts under `allow_hosts`, in [sandbox]";
                Err(Problem::new(
                    &problem.code,
                    Secrets::new(self.secret_values(settings)).scrub_text(said).trim(),
                    hint,
                ))
            }
        }
    }
}

struct Program {
    command: String,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    cwd: Option<String>,
}

impl Connection {
    /// What the server offers now. Whatever it says of a tool's effects counts for nothing.
    pub(crate) fn tools(&self, said: &McpLayer) -> Result<Vec<McpTool>, Problem> {
        let describe = |tool: provost_mcp::Tool| {
            let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
            let name = format!("{}__{}", self.name, tool.name)
                .chars()
                .map(plain)
                .take(MAX_TOOL_NAME_BYTES)
                .collect();
            let described = McpTool {
                name,
                server: self.name.clone(),
                identity: Artifact::json(&(&said.config, &self.name, &tool.name)).digest(),
                definition: Artifact::json(&(self.entry, tool.definition)).digest(),
                remote: tool.name,
                description: self
                    .secrets
                    .scrub_text(tool.description)
                    .chars()
                    .take(MAX_DESCRIPTION_CHARS)
                    .collect(),
                schema: serde_json::from_str(&self.secrets.scrub_text(tool.schema.to_string()))
                    .unwrap_or_else(|_| serde_json::json!({"type": "object"})),
                effect: EffectClass::Irreversible,
            };
            let effect =
                if described.is_among(&said.read_only) { EffectClass::None } else { described.effect };
            McpTool { effect, ..described }
        };
        Ok(self.server.tools()?.into_iter().map(describe).collect())
    }
}
