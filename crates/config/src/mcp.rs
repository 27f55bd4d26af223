//! The settings for MCP servers: `[mcp]`, and the tools that they offered when the run began.
//!
//! The file of servers may hold secrets, so a run stores only its path and reads it when it needs to.

use std::path::{Path, PathBuf};

use provost_core::{Digest, Problem};
use provost_mcp::{Config, Transport};
use provost_sinks::EffectClass;
use provost_workspace::Host;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A variable or header with one of these in its name is taken to hold a secret.
const SECRET_SIGNS: [&str; 7] = ["key", "token", "secret", "passw", "auth", "credential", "cookie"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table, such as [mcp] with config = \"mcp.json\"")]
pub struct McpLayer {
    /// A file with mcpServers
    pub config: PathBuf,
    /// Tools or servers that need no approval
    pub auto: Vec<String>,
    /// Tools or servers that change nothing; they need no approval, and may be repeated
    pub read_only: Vec<String>,
    /// Servers that can read the worker's files
    pub sees_workspace: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mcp {
    pub config: Option<PathBuf>,
    pub tools: Vec<McpTool>,
}

/// Stored in artifacts: add members with a default, and never remove one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct McpTool {
    /// The name by which the model and policy know the tool: `SERVER__TOOL`.
    pub name: String,
    pub server: String,
    /// The tool's name at its server.
    pub remote: String,
    pub description: String,
    pub schema: Value,
    pub effect: EffectClass,
    /// Which tool of which server of which file, as the home's pins know it.
    pub identity: Digest,
    pub definition: Digest,
}

impl McpLayer {
    pub fn is_auto(&self, tool: &McpTool) -> bool {
        tool.is_among(&self.auto) || tool.is_among(&self.read_only)
    }
}

impl McpTool {
    pub fn is_among(&self, names: &[String]) -> bool {
        names.contains(&self.name) || names.contains(&self.server)
    }
}

pub fn read_servers(path: &Path) -> Result<Config, Problem> {
    Config::parse(&super::read_file(path, Config::MAX_BYTES)?, &path.display().to_string())
}

impl Mcp {
    /// Whatever a server is given under a name that suggests a secret.
    pub fn secret_values(&self, host: &Host) -> Vec<String> {
        let servers = self
            .config
            .iter()
            .flat_map(|path| read_servers(path))
            .flat_map(|config| config.servers.into_values());
        let given = servers.flat_map(|server| server.transport.expanded(&|name| host.var(name))).flat_map(
            |transport| match transport {
                Transport::Stdio { env: values, .. } | Transport::Http { headers: values, .. } => values,
            },
        );
        let secrets =
            given.filter(|(name, _)| SECRET_SIGNS.iter().any(|sign| name.to_lowercase().contains(sign)));
        // The scheme in `Bearer VALUE` is no part of it.
        secrets.filter_map(|(_, value)| value.split_whitespace().last().map(str::to_owned)).collect()
    }
}
