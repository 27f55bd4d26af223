//! Fills in the variables that a server's settings name.

use provost_core::{ErrorCode, Problem};
use provost_http::Env;

/// Replaces `${NAME}`, `${env:NAME}` and `${NAME:-DEFAULT}`. What a variable holds is not expanded again.
pub fn expand(text: &str, env: Env) -> Result<String, Problem> {
    let problem = |message: String, hint: &str| Problem::new(ErrorCode::McpConfig, message, hint);
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        let unclosed = || problem("an MCP server's settings have a `${` with no `}`".into(), "close it");
        let (reference, after) = after.split_once('}').ok_or_else(unclosed)?;
        let (name, default) =
            reference.split_once(":-").map_or((reference, None), |(name, text)| (name, Some(text)));
        let name = name.strip_prefix("env:").unwrap_or(name);
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            let message = format!("`${{{name}}}` in an MCP server's settings is not an environment variable");
            return Err(problem(message, "put the value in a variable, and write `${NAME}`"));
        }
        // CI systems pass a missing secret as an empty variable.
        let value =
            env(name).filter(|value| !value.is_empty()).or(default.map(Into::into)).ok_or_else(|| {
                let hint = format!("export it, or give a default: `${{{name}:-DEFAULT}}`");
                problem(format!("{name}, which an MCP server's settings name, is empty or not set"), &hint)
            })?;
        expanded.extend([before, &value]);
        rest = after;
    }
    Ok(expanded + rest)
}
