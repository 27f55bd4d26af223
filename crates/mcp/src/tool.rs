//! A server's tools, each with a digest by which a change is noticed.

use std::collections::HashSet;

use provost_core::Digest;
use rmcp::{
    Peer, RoleClient,
    model::{self, ListToolsRequest, PaginatedRequestParams, ProtocolVersion, ServerResult},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::outcome::describe;

const MAX_PAGES: usize = 100;
const MAX_TOOLS: usize = 1000;
/// The most that all of a server's definitions may take together.
const MAX_DEFINITION_BYTES: usize = 4 << 20;
const MAX_NAME_BYTES: usize = 128;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    /// Printable ASCII, which a model's API may still refuse: the protocol allows `.` in it.
    pub name: String,
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: Value,
    /// The digest of the RFC 8785 form of the tool's name, title, description, schemas, hints, icons and `_meta`.
    pub definition: Digest,
}

/// Asks the server itself each time: the library's own listing may come from a cache, and hide a change.
pub(crate) async fn list(peer: &Peer<RoleClient>) -> Result<Vec<Tool>, String> {
    let (mut tools, mut names, mut bytes, mut cursor) = (Vec::new(), HashSet::new(), 0, None);
    // Since the version of 2026-07-28 an empty cursor is one like any other. Older servers send it for the end.
    let follows_empty =
        peer.peer_info().is_some_and(|info| info.protocol_version > ProtocolVersion::LATEST_WITH_INITIALIZE);
    for _ in 0..MAX_PAGES {
        let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
        let answer = peer.send_request(request.into()).await.map_err(|error| describe(&error))?;
        let ServerResult::ListToolsResult(page) = answer else { return Err("the list is malformed".into()) };
        for tool in page.tools {
            let canonical = serde_json_canonicalizer::to_vec(&tool).map_err(|error| error.to_string())?;
            bytes += canonical.len();
            if tools.len() == MAX_TOOLS || bytes > MAX_DEFINITION_BYTES {
                return Err(format!(
                    "it has more than {MAX_TOOLS} tools, or {} MiB of them",
                    MAX_DEFINITION_BYTES >> 20
                ));
            }
            let tool = Tool::new(tool, Digest::of(canonical))?;
            if !names.insert(tool.name.clone()) {
                return Err(format!("it lists `{}` twice", tool.name));
            }
            tools.push(tool);
        }
        cursor = page.next_cursor.filter(|cursor| follows_empty || !cursor.is_empty());
        if cursor.is_none() {
            // A stable order keeps a provider's cache of the prompt valid.
            tools.sort_by(|a, b| a.name.cmp(&b.name));
            return Ok(tools);
        }
    }
    Err(format!("the list has more than {MAX_PAGES} pages"))
}

impl Tool {
    fn new(tool: model::Tool, definition: Digest) -> Result<Self, String> {
        let name = tool.name.into_owned();
        if !(1..=MAX_NAME_BYTES).contains(&name.len())
            || !name.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        {
            return Err(format!("a tool's name is not 1 to {MAX_NAME_BYTES} printable ASCII characters"));
        }
        let description = tool.description.map(Into::into).or(tool.title).unwrap_or_default();
        Ok(Self { name, description, schema: Value::Object((*tool.input_schema).clone()), definition })
    }
}
