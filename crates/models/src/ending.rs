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
    /// The reason why a reply that makes no runnable call is still no request to finish. `tools` gives the names that
    /// the model may have tried to call.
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
        writes_an_element(&words.to_lowercase(), &tool)
            || has(&format!("<{tool}path="))
            || has(&format!("<{tool}command="))
            || (has_member(&["name", "tool", "tool_name", "function"], &format!("\"{tool}\""))
                && has_member(&["arguments", "parameters", "input", "args"], ""))
            || writes_a_function_call(words, &tool)
    };
    let is_only_a_command = ["```bash", "```sh"].iter().any(|fence| words.starts_with(fence))
        && words.ends_with("```")
        && words.matches("```").count() == 2;
    !tools.is_empty() && (is_only_a_command || CALL_MARKUP.into_iter().any(has) || tools.iter().any(calls))
}

/// Whether `words` use `<tool>` as an element with content, and do not just name a type or a tag.
fn writes_an_element(words: &str, tool: &str) -> bool {
    let close = format!("</{tool}>");
    words.match_indices(&format!("<{tool}>")).any(|(at, open)| {
        let (before, after) = (&words[..at], &words[at + open.len()..]);
        let has_content = after.contains(&close) || after.trim_start().starts_with(['<', '{']);
        let stands_apart =
            opens_a_line(before) || (before.ends_with([' ', '.', ':']) && after.ends_with(&close));
        has_content && stands_apart && example_language(before).is_none_or(|it| ["", "xml"].contains(&it))
    })
}

/// Whether `words` have `tool(…)` on lines of its own, other than as an example of code.
fn writes_a_function_call(words: &str, tool: &str) -> bool {
    words.match_indices(&format!("{tool}(")).any(|(at, open)| {
        let (before, arguments) = (&words[..at], words[at + open.len()..].trim_start());
        let after_name = arguments.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
        let is_named = arguments.starts_with('{') || after_name.trim_start().starts_with('=');
        let after = after_arguments(arguments).trim_start_matches([' ', ';', '\r']);
        let is_last = after.trim().trim_matches('`').is_empty();
        let is_meant = match example_language(before) {
            Some(_) => is_named && is_last,
            None => is_named || (is_last && arguments.starts_with('"')),
        };
        is_meant && opens_a_line(before) && (after.is_empty() || after.starts_with('\n'))
    })
}

fn opens_a_line(before: &str) -> bool {
    before.rsplit('\n').next().is_none_or(|start| start.trim().is_empty())
}

/// The language of the block of code in which `before` ends, if words introduce that block.
fn example_language(before: &str) -> Option<&str> {
    let (earlier, block) = before.rsplit_once("```")?;
    let is_example = earlier.matches("```").count() % 2 == 0 && !earlier.is_empty();
    is_example.then(|| block.lines().next().unwrap_or_default().trim())
}

/// What follows the bracket that closes `arguments`. Empty if none does.
fn after_arguments(arguments: &str) -> &str {
    let (mut depth, mut is_quoted, mut chars) = (1, false, arguments.chars());
    while depth > 0 {
        match chars.next() {
            None => break,
            Some('\\') => _ = chars.next(),
            Some('"') => is_quoted = !is_quoted,
            Some('(') if !is_quoted => depth += 1,
            Some(')') if !is_quoted => depth -= 1,
            Some(_) => {}
        }
    }
    chars.as_str()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_call(text: &str) -> bool {
        writes_a_call(text, &["bash", "read", "edit", "search", "task"].map(String::from))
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
            "I will look.\n<search>\n<pattern>foo</pattern>\n</search>\nThen I edit.",
            "Next: <bash>ls</bash>",
            "I will look.\nsearch(\"foo\")",
            "Next:\n```python\nedit(\n  path=\"a.py\",\n  old=\":)\"\n)\n```",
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
            "The queue is now a List<Task>, and `Vec<Edit>` is sorted.",
            "The form is wrapped in <search> and </search> tags.\n<search> is new in HTML.",
            "The page now has:\n```html\n<search>\n<form></form>\n</search>\n```",
            "Fixed.\nsearch(\"foo\") now returns every match (sorted)",
            "Fixed.\nsearch(\"foo\") == [1]",
            "Fixed. Use it like this:\n```python\nsearch(\"foo\")\n```",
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
