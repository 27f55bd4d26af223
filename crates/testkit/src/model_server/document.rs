//! Writes a turn as the one document with which each API answers a request that is not streamed.

use serde_json::{Value, json};

use super::{
    Api, Turn,
    stream::{self, reasoning, signature, stop_reason},
};

pub(super) fn document(api: Api, turn: &Turn, number: usize, seal: Option<&str>) -> Value {
    match api {
        Api::Chat => chat(turn, number, seal),
        Api::Messages => messages(turn, number, seal),
        Api::Responses => stream::responses(turn, number, seal).1[0]["response"].take(),
    }
}

fn chat(turn: &Turn, number: usize, seal: Option<&str>) -> Value {
    let mut message =
        json!({"role": "assistant", "content": Some(&turn.text).filter(|text| !text.is_empty())});
    if !turn.calls.is_empty() {
        let calls = turn.calls.iter().enumerate().map(|(index, (name, arguments))| {
            let function = json!({"name": name, "arguments": arguments});
            json!({"id": format!("call_{number}_{index}"), "type": "function", "function": function})
        });
        message["tool_calls"] = calls.collect();
    }
    if let Some(seal) = seal {
        message["reasoning_content"] = reasoning(Api::Chat, seal);
        if let Some(calls) = message.get_mut("tool_calls") {
            calls[0]["extra_content"] = signature(seal);
        }
    }
    let reason = stop_reason(turn, ["length", "stop", "tool_calls"]);
    json!({
        "id": format!("chatcmpl-{number}"), "object": "chat.completion", "created": 0, "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": stream::chat_usage(turn),
    })
}

fn messages(turn: &Turn, number: usize, seal: Option<&str>) -> Value {
    let thinking = seal.map(|seal| reasoning(Api::Messages, seal));
    let text = (!turn.text.is_empty()).then(|| json!({"type": "text", "text": turn.text}));
    let calls = turn.calls.iter().enumerate().map(|(index, (name, arguments))| {
        let input = serde_json::from_str(arguments).unwrap_or_else(|_| json!({}));
        json!({"type": "tool_use", "id": format!("toolu_{number}_{index}"), "name": name, "input": input})
    });
    json!({
        "id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": "scripted",
        "content": thinking.into_iter().chain(text).chain(calls).collect::<Value>(),
        "stop_reason": stop_reason(turn, ["max_tokens", "end_turn", "tool_use"]),
        "usage": {"input_tokens": turn.input_tokens, "output_tokens": turn.output_tokens},
    })
}
