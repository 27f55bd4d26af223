//! Writes a turn as the events that each API streams.

use serde_json::{Value, json};

use super::{Api, Turn};

pub(super) const PHASE: &str = "commentary";
const THOUGHT: &str = "Let me think.";

/// The reasoning of a turn, in the form in which it must come back.
pub(super) fn reasoning(api: Api, seal: &str) -> Value {
    match api {
        Api::Chat => json!(format!("{THOUGHT} {seal}")),
        Api::Messages => json!({"type": "thinking", "thinking": THOUGHT, "signature": seal}),
        Api::Responses => {
            json!({"type": "reasoning", "id": format!("rs_{seal}"), "summary": [], "encrypted_content": seal})
        }
    }
}

/// What Gemini attaches to the first call of a turn.
pub(super) fn signature(seal: &str) -> Value {
    json!({"google": {"thought_signature": seal}})
}

pub(super) struct Stream {
    api: Api,
    pub content: Vec<String>,
    /// The events that say how the turn ended.
    ending: Vec<String>,
}

impl Stream {
    /// Without a `seal`, the turn has no opaque data.
    pub(super) fn new(api: Api, turn: &Turn, number: usize, seal: Option<&str>) -> Self {
        let (content, ending) = match api {
            Api::Chat => chat(turn, number, seal),
            Api::Messages => messages(turn, number, seal),
            Api::Responses => responses(turn, number, seal),
        };
        let mut events = content.iter().chain(&ending).enumerate().map(|(at, event)| frame(api, at, event));
        Self { api, content: events.by_ref().take(content.len()).collect(), ending: events.collect() }
    }

    /// Ends the turn with an error instead.
    pub(super) fn fail(&mut self) {
        let event = match self.api {
            Api::Chat => json!({"error": {"type": "server_error", "message": "Overloaded"}}),
            Api::Messages => {
                json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})
            }
            Api::Responses => json!({"type": "error", "code": "server_error", "message": "Overloaded"}),
        };
        self.ending = vec![frame(self.api, self.content.len(), &event)];
    }

    pub(super) fn whole(self) -> Vec<String> {
        let done = (self.api == Api::Chat).then(|| "data: [DONE]\n\n".to_owned());
        self.content.into_iter().chain(self.ending).chain(done).collect()
    }
}

fn frame(api: Api, position: usize, event: &Value) -> String {
    let mut event = event.clone();
    if api == Api::Responses {
        event["sequence_number"] = position.into();
    }
    match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    }
}

/// Everything is streamed in two pieces, so that a client must join them.
fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

fn chat(turn: &Turn, number: usize, seal: Option<&str>) -> (Vec<Value>, Vec<Value>) {
    let chunk = |choices: Value| {
        let id = format!("chatcmpl-{number}");
        json!({"id": id, "object": "chat.completion.chunk", "created": 0, "model": "scripted", "choices": choices})
    };
    let mut deltas = vec![json!({"role": "assistant", "content": null})];
    if let Some(Value::String(thought)) = seal.map(|seal| reasoning(Api::Chat, seal)) {
        deltas.extend(halves(&thought).map(|piece| json!({"reasoning_content": piece})));
    }
    if !turn.text.is_empty() {
        deltas.extend(halves(&turn.text).map(|piece| json!({"content": piece})));
    }
    for (index, (name, arguments)) in turn.calls.iter().enumerate() {
        let (id, function) = (format!("call_{number}_{index}"), json!({"name": name, "arguments": ""}));
        let mut call = json!({"index": index, "id": id, "type": "function", "function": function});
        if let (0, Some(seal)) = (index, seal) {
            call["extra_content"] = signature(seal);
        }
        let pieces = halves(arguments).map(|piece| json!({"index": index, "function": {"arguments": piece}}));
        deltas.extend([call].into_iter().chain(pieces).map(|call| json!({"tool_calls": [call]})));
    }
    let reason = stop_reason(turn, ["length", "stop", "tool_calls"]);
    let mut usage = chunk(json!([]));
    usage["usage"] = chat_usage(turn);
    let content =
        deltas.iter().map(|delta| chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}])));
    (content.collect(), vec![chunk(json!([{"index": 0, "delta": {}, "finish_reason": reason}])), usage])
}

pub(super) fn chat_usage(turn: &Turn) -> Value {
    json!({
        "prompt_tokens": turn.input_tokens,
        "completion_tokens": turn.output_tokens,
        "total_tokens": turn.input_tokens.saturating_add(turn.output_tokens),
    })
}

pub(super) fn stop_reason<'a>(turn: &Turn, [cut_off, done, tool_use]: [&'a str; 3]) -> &'a str {
    turn.stop_reason.unwrap_or(match (turn.cut_off, turn.calls.is_empty()) {
        (true, _) => cut_off,
        (false, true) => done,
        (false, false) => tool_use,
    })
}

fn messages(turn: &Turn, number: usize, seal: Option<&str>) -> (Vec<Value>, Vec<Value>) {
    let mut blocks = Vec::new();
    if let Some(seal) = seal {
        let deltas = [
            json!({"type": "thinking_delta", "thinking": THOUGHT}),
            json!({"type": "signature_delta", "signature": seal}),
        ];
        blocks.push((json!({"type": "thinking", "thinking": "", "signature": ""}), deltas));
    }
    if !turn.text.is_empty() {
        let deltas = halves(&turn.text).map(|piece| json!({"type": "text_delta", "text": piece}));
        blocks.push((json!({"type": "text", "text": ""}), deltas));
    }
    for (index, (name, arguments)) in turn.calls.iter().enumerate() {
        let deltas =
            halves(arguments).map(|piece| json!({"type": "input_json_delta", "partial_json": piece}));
        let id = format!("toolu_{number}_{index}");
        blocks.push((json!({"type": "tool_use", "id": id, "name": name, "input": {}}), deltas));
    }
    let message = json!({
        "id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": "scripted",
        "content": [], "stop_reason": null, "usage": {"input_tokens": turn.input_tokens, "output_tokens": 1},
    });
    let mut content = vec![json!({"type": "message_start", "message": message}), json!({"type": "ping"})];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        content.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        content.extend(
            deltas.map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
        );
        content.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = json!({"stop_reason": stop_reason(turn, ["max_tokens", "end_turn", "tool_use"])});
    let end =
        json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": turn.output_tokens}});
    (content, vec![end, json!({"type": "message_stop"})])
}

pub(super) fn responses(turn: &Turn, number: usize, seal: Option<&str>) -> (Vec<Value>, Vec<Value>) {
    // Each item when finished, the members that it begins with instead, and the events in between.
    let mut items: Vec<(Value, Value, Vec<Value>)> = Vec::new();
    if let Some(seal) = seal {
        items.push((reasoning(Api::Responses, seal), json!({"encrypted_content": "partial"}), Vec::new()));
    }
    if !turn.text.is_empty() {
        let part = |text: &str| json!({"type": "output_text", "text": text, "annotations": []});
        let item = json!({
            "type": "message", "id": format!("msg_{number}"), "role": "assistant", "status": "completed",
            "phase": PHASE, "content": [part(&turn.text)],
        });
        let mut events = vec![json!({"type": "response.content_part.added", "part": part("")})];
        events.extend(
            halves(&turn.text).map(|piece| json!({"type": "response.output_text.delta", "delta": piece})),
        );
        events.push(json!({"type": "response.output_text.done", "text": turn.text}));
        events.push(json!({"type": "response.content_part.done", "part": part(&turn.text)}));
        events.iter_mut().for_each(|event| event["content_index"] = 0.into());
        items.push((item, json!({"status": "in_progress", "content": []}), events));
    }
    for (index, (name, arguments)) in turn.calls.iter().enumerate() {
        let status = if turn.cut_off && index + 1 == turn.calls.len() { "incomplete" } else { "completed" };
        let item = json!({
            "type": "function_call", "id": format!("fc_{number}_{index}"), "status": status,
            "call_id": format!("call_{number}_{index}"), "name": name, "arguments": arguments,
        });
        let delta = |piece| json!({"type": "response.function_call_arguments.delta", "delta": piece});
        let mut events = halves(arguments).map(delta).to_vec();
        events.push(json!({"type": "response.function_call_arguments.done", "arguments": arguments}));
        items.push((item, json!({"status": "in_progress", "arguments": ""}), events));
    }

    let mut response = json!({
        "id": format!("resp_{number}"), "object": "response", "created_at": 0, "model": "scripted",
        "status": "in_progress", "error": null, "output": [],
    });
    let mut content = vec![json!({"type": "response.created", "response": response})];
    response["output"] = items.iter().map(|(item, ..)| item.clone()).collect();
    for (index, (item, at_first, events)) in items.into_iter().enumerate() {
        let added = overlaid(item.clone(), at_first);
        content.push(json!({"type": "response.output_item.added", "output_index": index, "item": added}));
        let place = json!({"item_id": item["id"], "output_index": index});
        content.extend(events.into_iter().map(|event| overlaid(event, place.clone())));
        content.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
    }
    let reason = turn.stop_reason.or(turn.cut_off.then_some("max_output_tokens"));
    let status = if reason.is_some() { "incomplete" } else { "completed" };
    let outcome = json!({
        "status": status,
        "incomplete_details": reason.map(|reason| json!({"reason": reason})),
        "usage": {
            "input_tokens": turn.input_tokens,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": turn.output_tokens,
            "total_tokens": turn.input_tokens.saturating_add(turn.output_tokens),
        },
    });
    (content, vec![json!({"type": format!("response.{status}"), "response": overlaid(response, outcome)})])
}

fn overlaid(mut object: Value, members: Value) -> Value {
    if let (Value::Object(object), Value::Object(members)) = (&mut object, members) {
        object.extend(members);
    }
    object
}
