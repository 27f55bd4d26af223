//! Takes out the tools that the provider would run, since no sandbox holds those.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::Api;

/// Tools that the agent runs by itself. Any other, known or not, counts as the provider's.
const CLIENT_TOOLS: [&str; 10] = [
    "apply_patch",
    "bash",
    "computer",
    "computer_use",
    "custom",
    "function",
    "local_shell",
    "memory",
    "namespace",
    "text_editor",
];
/// Members that turn on a provider's tool, with its name.
const SWITCHES: [(&str, &str); 4] = [
    ("container", "code_execution"),
    ("mcp_servers", "mcp"),
    ("search_parameters", "web_search"),
    ("web_search_options", "web_search"),
];

pub(super) struct Sieve<'a> {
    api: Api,
    allowed: &'a [String],
    pub removed: BTreeSet<String>,
    pub kept: BTreeSet<String>,
}

impl<'a> Sieve<'a> {
    pub(super) fn new(api: Api, allowed: &'a [String]) -> Self {
        Self { api, allowed, removed: BTreeSet::new(), kept: BTreeSet::new() }
    }

    /// The switches are all taken out of `request`, and the allowed ones are returned.
    pub(super) fn sift(
        &mut self,
        request: &mut Map<String, Value>,
        items: &mut Vec<Value>,
    ) -> Result<Map<String, Value>, String> {
        let mut switches = Map::new();
        for (member, name) in SWITCHES {
            switches.extend(
                request.remove(member).filter(|_| self.admits(name)).map(|value| (member.into(), value)),
            );
        }
        if let Some(tools) = request.get_mut("tools") {
            self.list(tools)?;
        }
        // Codex declares tools in the input. A remote server's listing only records what it offered.
        let declaring = items.iter_mut().filter(|item| item["type"] != "mcp_list_tools");
        for tools in declaring.filter_map(|item| item.get_mut("tools")) {
            self.list(tools)?;
        }
        let is_empty = |tools: &Value| tools.as_array().is_some_and(Vec::is_empty);
        items.retain(|item| item["type"] != "additional_tools" || !is_empty(&item["tools"]));

        // Servers refuse an empty list, and a choice of a tool that is not there.
        if !self.removed.is_empty() {
            request.retain(|name, value| name != "tools" || !is_empty(value));
            let has_none = !request.contains_key("tools") && items.iter().all(|item| item["tools"].is_null());
            request.retain(|name, value| match name.as_str() {
                "tool_choice" => {
                    !has_none && !self.removed.iter().any(|tool| value.to_string().contains(tool))
                }
                "parallel_tool_calls" => !has_none,
                _ => true,
            });
        }
        Ok(switches)
    }

    fn list(&mut self, tools: &mut Value) -> Result<(), String> {
        let tools = match tools {
            Value::Array(tools) => tools,
            Value::Null => return Ok(()),
            _ => return Err("`tools` must be a list".into()),
        };
        for mut tool in std::mem::take(tools) {
            if self.provider_tool(&tool).is_some_and(|name| !self.admits(&name)) {
                continue;
            }
            if let Some(inner) = tool.get_mut("tools") {
                self.list(inner)?;
            }
            if tool["type"] != "namespace" || tool["tools"][0].is_object() {
                tools.push(tool);
            }
        }
        Ok(())
    }

    /// The name of `tool`, if the provider would run it.
    fn provider_tool(&self, tool: &Value) -> Option<String> {
        let Some(kind) = tool["type"].as_str() else {
            // Gemini names a tool of its own by a member.
            let member =
                tool.as_object().and_then(|tool| tool.keys().min()).map_or("unknown", String::as_str);
            return (self.api != Api::Messages || tool["input_schema"].is_null()).then(|| family(member));
        };
        let name = family(kind);
        let is_clients = match name.as_str() {
            "shell" => tool["environment"].is_null() || tool["environment"]["type"] == "local",
            "tool_search" => tool["execution"] == "client",
            name => CLIENT_TOOLS.contains(&name),
        };
        (!is_clients).then_some(name)
    }

    fn admits(&mut self, name: &str) -> bool {
        let is_allowed = self.allowed.iter().any(|allowed| family(allowed) == name);
        if is_allowed { &mut self.kept } else { &mut self.removed }.insert(name.into());
        is_allowed
    }
}

/// A tool's type without its version, so that one name serves for every API.
fn family(kind: &str) -> String {
    let undated = kind.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '_');
    format!("{:.64}", undated.trim_end_matches("_preview").trim_end_matches("_toolset"))
}
