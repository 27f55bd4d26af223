//! What policy is asked about an action.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    /// Provost's own baseline, snapshot, verification, survey, rebase or look-up.
    Check,
    Model,
    /// A tool in the sandbox.
    Tool,
    /// A push, a pull request or a declared tool.
    Effect,
    Undo,
    /// Accepting a patch whose verdict is `needs_review`.
    Review,
    /// Letting later runs be told a note that a worker proposed. Only an operator's rule allows it.
    Promote,
}

impl Act {
    /// The action's name in a rule.
    pub fn name(self) -> &'static str {
        match self {
            Self::Check => "check",
            Self::Model => "model",
            Self::Tool => "tool",
            Self::Effect => "effect",
            Self::Undo => "undo",
            Self::Review => "review",
            Self::Promote => "promote",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub act: Act,
    /// The tool, effect, model or check. For an undo, the name of what is undone.
    pub name: String,
    /// `workspace`, a URL, or a project such as `gitea:owner/name`.
    pub resource: String,
    /// `none`, `reversible`, `compensable` or `irreversible`.
    pub class: String,
    /// The task says `approval = "auto"`, or a person typed `provost undo`.
    pub auto: bool,
    pub changes_ci: bool,
    /// An object, or null.
    pub arguments: Value,
    pub agent: String,
    pub user: String,
    /// The checkout's absolute path, against which a tool's `path` is resolved.
    pub repo: String,
}
