//! The shapes of artifacts that the engine writes and the views read. Add members with a default, and never rename or
//! remove one.

use provost_config::{McpTool, ToolDeclaration};
use provost_core::GitId;
use provost_sinks::{HttpTool, PullRequest, Service, Write};
use provost_workspace::Change;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An effect's `arguments`. Stored as an artifact: add members with a default, and never remove one.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EffectRequest {
    Publication(Box<Publication>),
    Call { tool: Box<HttpTool>, input: Value },
    Write { service: Box<Service>, write: Write },
    Mcp { tool: Box<McpTool>, input: Value },
    Own { tool: Box<ToolDeclaration>, input: Value },
}

impl EffectRequest {
    /// The effect's destination, as a policy and a person know it.
    pub fn destination(&self) -> String {
        match self {
            Self::Publication(publication) => publication.pull.forge.name(),
            Self::Call { tool, .. } => tool.request.url.clone(),
            Self::Write { write, .. } => write.url.clone(),
            Self::Mcp { tool, .. } => format!("mcp:{}", tool.server),
            Self::Own { .. } => "program".into(),
        }
    }

    pub fn branch(&self) -> Option<&str> {
        if let Self::Publication(publication) = self { Some(&publication.pull.branch) } else { None }
    }

    /// What a person who approves it should read.
    pub fn describe(&self) -> String {
        match self {
            Self::Publication(publication) => {
                let pull = &publication.pull;
                format!(
                    "push {} to {}, and open a pull request into {}: {}",
                    pull.branch,
                    self.destination(),
                    pull.base,
                    pull.title
                )
            }
            Self::Call { tool, input } => format!("{} {} {input}", tool.request.method, tool.request.url),
            Self::Write { write, .. } => {
                let headers: String =
                    write.headers.iter().map(|(name, value)| format!("\n{name}: {value}")).collect();
                format!("{} {} {}{headers}", write.method, write.url, write.body.text())
            }
            Self::Own { tool, input } => format!("{} {input}", tool.name),
            Self::Mcp { tool, input } => {
                format!(
                    "{} {input}\nThe MCP server `{}` says of it: {}",
                    tool.name, tool.server, tool.description
                )
            }
        }
    }
}

/// A push and its pull request, which one approval covers.
#[derive(Debug, Serialize, Deserialize)]
pub struct Publication {
    pub pull: PullRequest,
    pub remote: String,
    pub address: String,
    /// Where the branch must be before the push. Absent if it must not exist.
    pub expected: Option<GitId>,
    pub changes_ci: bool,
    /// The commit's tree, so that a reader of the record can hold it against the verdict's.
    #[serde(default)]
    pub tree: Option<GitId>,
}

/// Stored as an artifact: add members with a default, and never remove one.
#[derive(Debug, Serialize, Deserialize)]
pub struct RelayedReply {
    pub text: String,
    /// Each tool's name and arguments. The agent runs them itself.
    pub calls: Vec<(String, String)>,
}

/// What a candidate's `changes` artifact holds.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Changes {
    pub files: Vec<Change>,
    /// What the worker made or changed that is ignored, carried, generated or a repository of its own.
    pub left_out: Vec<String>,
    /// The patch holds a known secret, which its artifact lacks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub holds_secret: bool,
    /// The patch points to LFS content, which its artifact lacks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_lfs_objects: bool,
}
