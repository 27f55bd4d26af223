//! Starts MCP servers, each in a sandbox or through the egress rules, and learns their tools.

use std::{collections::BTreeMap, path::Path, time::Duration};

use provost_broker::{Broker, refusals};
use provost_config::{McpLayer, McpTool, Settings, broker_giving, read_servers, secret_values};
use provost_core::{Artifact, ErrorCode, Problem, Secrets};
use provost_ecosystems::find_toolchains;
use provost_home::{home::Home, secrets::known_secrets, workspace::RunWorkspace};
use provost_mcp::{Server, Transport};
use provost_models::MAX_TOOL_NAME_BYTES;
use provost_sandbox::{Command, Error, Halt, Mount, Sandbox};
use provost_sinks::EffectClass;

use crate::agents::locate;

/// For the handshake, which may wait for a package to be installed, and for each listing.
const PATIENCE: Duration = Duration::from_secs(120);
/// The most of a description that a model is given.
const MAX_DESCRIPTION_CHARS: usize = 4_000;

pub(crate) struct Connection {
    pub(crate) server: Server,
    name: String,
    /// The digest of the server's entry in its file, since the entry itself may hold secrets.
    entry: provost_core::Digest,
    secrets: Secrets,
    _sandbox: Option<Sandbox>,
}

/// Lists the tools of every server. One that has never been seen is pinned as it is now.
pub(crate) fn discover_tools(
    home: &Home,
    settings: &Settings,
    workspace: &dyn Fn() -> Result<RunWorkspace, Error>,
) -> Result<Vec<McpTool>, Problem> {
    let Some(requested) = &settings.requested.mcp else { return Ok(Vec::new()) };
    let (servers, mut tools) = (read_servers(&requested.config)?.servers, Vec::<McpTool>::new());
    let workspace = (!requested.sees_workspace.is_empty()).then(workspace).transpose()?;
    for name in servers.keys() {
        tools.extend(connect(home, name, settings, workspace.as_ref(), Halt::default())?.tools(requested)?);
    }
    let bad = |message: String, hint: &str| Err(Problem::new(ErrorCode::BadSettings, message, hint));
    let is_known =
        |name: &&String| servers.contains_key(*name) || tools.iter().any(|tool| tool.name == **name);
    let mut names: Vec<String> = settings.outside_tools();
    if let Some(name) = requested
        .auto
        .iter()
        .chain(&requested.read_only)
        .chain(&requested.sees_workspace)
        .find(|name| !is_known(name))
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
        } else if home.journal.home().pinned(tool.identity)?.is_none() {
            home.journal.home().pin(tool.identity, tool.definition)?;
        }
        names.push(tool.name.clone());
    }
    Ok(tools)
}

pub(crate) fn connect(
    home: &Home,
    name: &str,
    settings: &Settings,
    workspace: Option<&RunWorkspace>,
    halt: Halt,
) -> Result<Connection, Problem> {
    let about = |problem: Problem| Problem {
        message: format!("the MCP server `{name}`: {}", problem.message),
        ..problem
    };
    let gone = || {
        about(Problem::new(
            ErrorCode::McpConfig,
            "it is no longer in the settings",
            "put it back, then resume",
        ))
    };
    let requested = settings.requested.mcp.as_ref().ok_or_else(gone)?;
    let config = read_servers(&requested.config)?.servers.remove(name).ok_or_else(gone)?;
    let entry =
        home.journal.keys().fingerprint(&serde_json::to_string(&config).expect("an entry has a JSON form"));
    let (broker, workspace) = (
        broker_giving(&home.host, settings, &[])?,
        workspace.filter(|_| requested.sees_workspace.iter().any(|server| server == name)),
    );
    let (server, sandbox) = match config.transport.expanded(&|name| home.host.var(name)).map_err(about)? {
        Transport::Http { url, headers } => (
            Server::over_http(&url, &headers, broker.resolve(&url).map_err(about)?, PATIENCE)
                .map_err(about)?,
            None,
        ),
        Transport::Stdio { command, args, env, cwd } => {
            let program = Program { command, args, env, cwd };
            let (server, sandbox) =
                start_server(home, program, settings, &broker, workspace, halt).map_err(about)?;
            (server, Some(sandbox))
        }
    };
    Ok(Connection {
        server,
        name: name.into(),
        entry,
        secrets: known_secrets(home, settings)?,
        _sandbox: sandbox,
    })
}

/// Starts an MCP server in a sandbox that has the allowed hosts, and can neither read nor write a guarded service.
fn start_server(
    home: &Home,
    program: Program,
    settings: &Settings,
    broker: &Broker,
    workspace: Option<&RunWorkspace>,
    halt: Halt,
) -> Result<(Server, Sandbox), Problem> {
    let Program { command, args, env, cwd } = program;
    let missing =
        || Problem::new(ErrorCode::McpConfig, format!("`{command}` is not on PATH"), "give its full path");
    let installed = locate(&command, &home.host, Path::new("/provost")).ok_or_else(missing)?;
    let mut spec = match workspace {
        Some(workspace) => workspace.environment.sandboxes().tool_spec(&workspace.store)?,
        None => find_toolchains(&home.host, None, &[]).bare_spec(),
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
    match workspace {
        Some(workspace) => workspace.environment.sandboxes().connect(&mut spec, network),
        None => spec.network = network,
    }
    let mut sandbox = home.launcher(halt).start(&spec)?;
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
            let requested = format!(
                "{}\n{}{}",
                problem.message,
                sandbox.attached_stderr(),
                refusals(&broker.take_traffic())
            );
            let hint = "it runs in a sandbox: give files in `args` by their full paths, and name the folders that it needs under `read`, and its hosts under `allow_hosts`, in [sandbox]";
            Err(Problem::new(
                problem.code,
                Secrets::new(secret_values(&home.host, settings)).scrub_text(requested).trim(),
                hint,
            ))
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
    pub(crate) fn tools(&self, requested: &McpLayer) -> Result<Vec<McpTool>, Problem> {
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
                identity: Artifact::json(&(&requested.config, &self.name, &tool.name)).digest(),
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
                if described.is_among(&requested.read_only) { EffectClass::None } else { described.effect };
            McpTool { effect, ..described }
        };
        Ok(self.server.tools()?.into_iter().map(describe).collect())
    }
}
