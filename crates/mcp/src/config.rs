//! Reads the JSON file in which other agents and editors list their MCP servers.

use std::collections::BTreeMap;

use provost_core::{ErrorCode, Problem, decode_text, read_within, syntax_hint};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ServerConfig;

const LISTS: [&str; 2] = ["mcpServers", "servers"];
const SHAPE: &str = r#"write it like {"mcpServers": {"NAME": {"command": "PROGRAM", "args": []}}}"#;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Config {
    pub servers: BTreeMap<String, ServerConfig>,
}

impl Config {
    pub const MAX_BYTES: usize = 4 << 20;

    /// `source` names the file in errors. A disabled server is left out, whatever else it says.
    pub fn parse(bytes: &[u8], source: &str) -> Result<Self, Problem> {
        let problem = |what: String| Problem::new(ErrorCode::McpConfig, format!("{source}: {what}"), SHAPE);
        let text = read_within(source, Ok(bytes), Self::MAX_BYTES)
            .and_then(|bytes| decode_text(source, &bytes))
            .map_err(|problem| Problem { code: ErrorCode::McpConfig, ..problem })?;
        let file: Value =
            jsonc_parser::parse_to_serde_value(&text, &Default::default()).map_err(|error| {
                let hint = syntax_hint(&text, error.line_display(), SHAPE);
                Problem {
                    hint,
                    ..problem(format!(
                        "line {}, column {}: {}",
                        error.line_display(),
                        error.column_display(),
                        error.kind()
                    ))
                }
            })?;
        let lists: Vec<_> = LISTS.into_iter().filter_map(|list| Some((list, file.get(list)?))).collect();
        if lists.is_empty() {
            return Err(problem("it has no `mcpServers`".into()));
        }
        let mut servers = BTreeMap::new();
        for (list, entries) in lists {
            let entries =
                entries.as_object().ok_or_else(|| problem(format!("`{list}` must be an object")))?;
            for (name, entry) in entries.iter().filter(|(_, entry)| entry["disabled"] != true) {
                let server = serde_path_to_error::deserialize(entry).map_err(|error| {
                    let member = error.path().iter().next().map(|_| format!(".{}", error.path()));
                    problem(format!(
                        "`{list}.{name}{}`: {}",
                        member.unwrap_or_default(),
                        unquoted(error.inner())
                    ))
                })?;
                if name.trim().is_empty() || servers.insert(name.clone(), server).is_some() {
                    return Err(problem(format!("`{list}.{name}`: each server needs a name of its own")));
                }
            }
        }
        Ok(Self { servers })
    }
}

/// Serde repeats a string that it did not expect, which here may be a credential.
fn unquoted(error: &serde_json::Error) -> String {
    let message = error.to_string();
    match message.split_once(" \"").zip(message.rsplit_once('"')) {
        Some(((before, _), (_, after))) => format!("{before}{after}"),
        None => message,
    }
}
