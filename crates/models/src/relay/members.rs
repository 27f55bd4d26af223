//! Rules on the top-level members of a hosted agent's request.

use serde_json::{Map, Value, json};

use crate::{Api, Model, wire};

/// Providers add members all the time, and any may cost more or reach outside. So only known ones pass.
const COMMON: &[&str] = &["model", "stream", "temperature", "tool_choice", "tools", "top_p"];
const CHAT: &[&str] = &[
    "cache_control",
    "chat_template_kwargs",
    "frequency_penalty",
    "function_call",
    "functions",
    "logit_bias",
    "logprobs",
    "max_completion_tokens",
    "max_tokens",
    "min_p",
    "parallel_tool_calls",
    "presence_penalty",
    "prompt_cache_key",
    "reasoning",
    "reasoning_effort",
    "response_format",
    "seed",
    "stop",
    "stream_options",
    "thinking",
    "top_k",
    "top_logprobs",
    "verbosity",
];
const MESSAGES: &[&str] = &[
    "cache_control",
    "max_tokens",
    "output_config",
    "output_format",
    "stop_sequences",
    "system",
    "thinking",
    "top_k",
];
const RESPONSES: &[&str] = &[
    "include",
    "instructions",
    "max_output_tokens",
    "max_tool_calls",
    "parallel_tool_calls",
    "prompt_cache_key",
    "reasoning",
    "store",
    "stream_options",
    "text",
    "top_logprobs",
    "truncation",
];
/// Members of a request that bring in input which the provider holds.
const REFERENCES: [&str; 4] = ["cached_content", "conversation", "previous_response_id", "prompt"];
const CAPS: [&str; 3] = ["max_completion_tokens", "max_output_tokens", "max_tokens"];
const MIN_THINKING_TOKENS: u64 = 1024;

/// Removing one of these would change what the agent is answered.
pub(super) fn refuse_unbounded(request: &Map<String, Value>) -> Result<(), String> {
    if let Some(name) = REFERENCES.iter().find(|name| request.contains_key(**name)) {
        return Err(format!("`{name}` names input whose size cannot be known; send the whole history"));
    }
    if request.get("n").is_some_and(|n| n != 1) {
        return Err("`n` must be 1".into());
    }
    if request.get("background").is_some_and(|background| background != false) {
        return Err("a reply in the background cannot be metered".into());
    }
    if request.get("stream").is_some_and(|stream| !stream.is_boolean()) {
        return Err("`stream` must be true or false".into());
    }
    Ok(())
}

pub(super) fn keep_known(api: Api, request: &mut Map<String, Value>) {
    let own = match api {
        Api::Chat | Api::Script => CHAT,
        Api::Messages => MESSAGES,
        Api::Responses => RESPONSES,
    };
    request.retain(|name, _| COMMON.contains(&name.as_str()) || own.contains(&name.as_str()));
}

/// Sets what the operator and the meter need, and gives the output cap.
pub(super) fn impose(model: &Model, request: &mut Map<String, Value>) -> u64 {
    // Some servers read 0 or -1 as no limit.
    let asked = CAPS.iter().filter_map(|name| request.remove(*name)?.as_u64()).filter(|cap| *cap > 0);
    let cap = asked.fold(model.max_output_tokens, u64::min);
    request
        .extend([("model".into(), model.name.clone().into()), (wire::cap_member(model).into(), cap.into())]);
    match model.api {
        Api::Chat => drop(request.insert("stream_options".into(), json!({"include_usage": true}))),
        Api::Responses => drop(request.insert("store".into(), false.into())),
        Api::Messages | Api::Script => {}
    }
    for (name, value) in &model.body {
        if value.is_null() || value == "" {
            request.remove(name);
        } else {
            request.insert(name.clone(), value.clone());
        }
    }
    if request.get("stream") != Some(&Value::Bool(true)) {
        request.remove("stream_options");
    }
    // The second is OpenRouter's.
    for (name, member) in [("thinking", "budget_tokens"), ("reasoning", "max_tokens")] {
        let budget = request.get_mut(name).and_then(|setting| setting.get_mut(member));
        match budget.filter(|budget| budget.as_u64().is_none_or(|tokens| tokens >= cap)) {
            // A quarter is left for the answer.
            Some(budget) if cap > MIN_THINKING_TOKENS => {
                *budget = (cap - cap / 4).max(MIN_THINKING_TOKENS).into()
            }
            Some(_) => drop(request.remove(name)),
            None => {}
        }
    }
    cap
}
