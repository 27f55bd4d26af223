//! Tells a reply that really ends the model's work from one that only stops.

use provost_core::FalseEnd;

use crate::{Reply, Stop};

/// What chat templates put around a call, in lower case and without spaces. A server that does not parse
/// its model's template passes these on as text.
const CALL_MARKUP: [&str; 17] = [
    "<tool_call",
    "</tool_call>",
    ":tool_call>",
    "<tool_use",
    "<tool_code",
    "<function_call",
    "<function=",
    "<functionname=",
    "<invokename=",
    "<parametername=",
    "<|tool_call",
    "<|python_tag|>",
    "<｜tool▁call",
    "[tool_calls]",
    "[tool_request]",
    "```tool_c",
    "to=functions.",
];

impl Reply {
    /// Why this reply is no request to finish, if it is not one and makes no call that can be run. `tools` gives
    /// the names that the model may have tried to call.
    pub fn false_end(&self, tools: impl FnOnce() -> Vec<String>) -> Option<FalseEnd> {
        let text = self.text();
        let words = after_reasoning(&text);
        match self.stop() {
            Stop::Refusal => Some(FalseEnd::Refusal),
            _ if !self.calls().is_empty() => None,
            Stop::OutputCap | Stop::Paused => Some(FalseEnd::CutOff),
            Stop::Unknown => Some(FalseEnd::UnknownStop),
            Stop::ToolUse => Some(FalseEnd::UnparsedCall),
            Stop::Done if words.is_empty() => Some(FalseEnd::Empty),
            Stop::Done => writes_a_call(words, &tools()).then_some(FalseEnd::UnparsedCall),
        }
    }
}

/// Some servers leave a model's reasoning at the start of its text.
fn after_reasoning(text: &str) -> &str {
    match text.trim().strip_prefix("<think>") {
        Some(rest) => rest.split_once("</think>").map_or("", |(_, words)| words.trim()),
        None => text.trim(),
    }
}

/// A wrong yes costs one nudge and a wrong no ends the work early, so this leans towards yes.
fn writes_a_call(words: &str, tools: &[String]) -> bool {
    let text = words.to_lowercase().split_whitespace().collect::<String>().replace('\'', "\"");
    // Markup that directly follows a single backtick is being talked about.
    let has = |markup: &str| {
        text.match_indices(markup).any(|(at, _)| !text[..at].ends_with('`') || text[..at].ends_with("```"))
    };
    let has_member =
        |names: &[&str], value: &str| names.iter().any(|name| has(&format!("\"{name}\":{value}")));
    let calls = |tool: &String| {
        let tool = tool.to_lowercase();
        let opens_a_line = |line: &str| {
            let arguments = line.trim().strip_prefix(&tool).and_then(|rest| rest.strip_prefix('('));
            arguments.is_some_and(|rest| rest.starts_with(['{', '"']) || rest.contains('='))
        };
        has(&format!("<{tool}>"))
            || has(&format!("<{tool}path="))
            || has(&format!("<{tool}command="))
            || (has_member(&["name", "tool", "tool_name", "function"], &format!("\"{tool}\""))
                && has_member(&["arguments", "parameters", "input", "args"], ""))
            || words.lines().any(opens_a_line)
    };
    let is_only_a_command = ["```bash", "```sh"].iter().any(|fence| words.starts_with(fence))
        && words.ends_with("```")
        && words.matches("```").count() == 2;
    !tools.is_empty() && (is_only_a_command || CALL_MARKUP.into_iter().any(has) || tools.iter().any(calls))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_call(text: &str) -> bool {
        writes_a_call(text, &["bash".into(), "read".into()])
    }

    #[test]
    fn a_call_is_recognised_in_each_template_that_servers_pass_on() {
        for text in [
            "Next I test.\n<tool_call>\n{\"name\": \"x\"}\n</tool_call>",
            "<function=bash>\n<parameter=command>ls</parameter>\n</function>",
            "<invoke name=\"bash\">",
            "```xml\n<bash><command>ls</command></bash>\n```",
            "<read path='a.py'/>",
            "[TOOL_CALLS]bash[ARGS]{}",
            "<|channel|>commentary to=functions.bash",
            "```json\n{\n  \"name\": \"bash\",\n  \"arguments\": {\"command\": \"ls\"}\n}\n```",
            "Running it:\nbash(command=\"ls\")",
            "```bash\npytest\n```",
        ] {
            assert!(is_call(text), "{text}");
        }
    }

    #[test]
    fn a_summary_that_mentions_tools_or_markup_is_no_call() {
        for text in [
            "I used bash to read the file, and read() no longer blocks.",
            "The parser now skips `<tool_call>` tags.",
            "Fixed. To check it:\n```bash\npytest\n```",
            "{\"name\": \"read\", \"fine\": true}",
        ] {
            assert!(!is_call(text), "{text}");
        }
    }

    #[test]
    fn reasoning_alone_is_no_words() {
        let texts = ["<think>Hm.</think>\n", "<think>Hm", "<think>Hm.</think> Done."];
        assert_eq!(texts.map(after_reasoning), ["", "", "Done."]);
    }
}
