//! Calls MCP servers' tools, and looks at their definitions just before.

use std::{collections::HashMap, time::Duration};

use provost_config::McpTool;
use provost_core::{Digest, Problem, RunState};
use provost_mcp::Called;
use provost_sandbox::Error;
use provost_sinks::Sent;
use serde_json::Value;

use crate::{
    active_run::ActiveRun,
    mcp::{Connection, connect},
};

const CALL_TIMEOUT: Duration = Duration::from_secs(300);

/// The MCP servers that the run has connected to, by name.
#[derive(Default)]
pub(super) struct McpHandler {
    servers: HashMap<String, Connection>,
}

impl McpHandler {
    /// The tool's definition as its server gives it now. The worker's next call of it is planned under that.
    pub(super) fn mcp_definition(
        &mut self,
        active: &mut ActiveRun<'_>,
        tool: &McpTool,
        state: &RunState,
    ) -> Result<Option<Digest>, Error> {
        let Some(said) = active.settings.requested.mcp.clone() else { return Ok(None) };
        // A server that has died since it was last used is started again.
        let listed = match self.servers.get(&tool.server).and_then(|connection| connection.tools(&said).ok())
        {
            Some(listed) => listed,
            None => {
                self.servers.remove(&tool.server);
                active.workspace(state)?;
                let connection = connect(
                    active.home,
                    &tool.server,
                    &active.settings,
                    active.workspace.as_ref(),
                    active.session.halt.clone(),
                )?;
                self.servers.entry(tool.server.clone()).or_insert(connection).tools(&said)?
            }
        };
        let now = listed.into_iter().find(|listed| listed.name == tool.name);
        let known = &mut active.settings.mcp.tools;
        known.retain(|known| known.name != tool.name);
        known.extend(now.clone());
        Ok(now.map(|now| now.definition))
    }

    /// A changed definition gets this far only by a person's approval, which pins it.
    pub(super) fn call_mcp(
        &mut self,
        active: &mut ActiveRun<'_>,
        tool: &McpTool,
        input: &Value,
    ) -> Result<Sent, Problem> {
        let journal = &active.home.journal;
        if journal.home().pinned(tool.identity)? != Some(tool.definition) {
            journal.home().pin(tool.identity, tool.definition)?;
        }
        let Some(connection) = self.servers.get(&tool.server) else {
            return Ok(Sent::not_sent("the server is not running."));
        };
        let cut = |text| active.as_result(text);
        Ok(
            match connection
                .server
                .call(&tool.remote, input, CALL_TIMEOUT, &|| active.session.halt.is_raised())
            {
                Called::Done(text) => Sent::Confirmed(Vec::new(), cut(text)),
                Called::Failed(text) => Sent::Failed(cut(text)),
                Called::NotSent(why) => Sent::not_sent(why),
                Called::Unknown(why) => Sent::Unknown(format!("The reply was lost: {why}")),
            },
        )
    }
}

pub(super) fn mcp_tool(active: &ActiveRun<'_>, name: &str) -> Option<McpTool> {
    active.settings.mcp.tools.iter().find(|tool| tool.name == name).cloned()
}
