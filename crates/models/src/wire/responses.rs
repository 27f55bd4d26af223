//! OpenAI's Responses API, used without storage on the server.

use provost_core::{Digest, Tokens};
use serde_json::{Map, Value, json, value::RawValue};

use super::{
    Decoded, Decoder, Items, Message, Wire, append, inclusive_tokens, into_list, into_members, raw, take,
    take_text, text_of, tool_list,
};
use crate::{CallError, Model, Stop, ToolCall, ToolSpec, provider::Provider, rejection, reply::Part};

pub(super) struct Responses;

impl Wire for Responses {
    fn open(&self, model: &Model, system: Option<&str>, tools: &[ToolSpec]) -> Items {
        // Models from before reasoning refuse to be asked for it.
        let reasons = !["gpt-3", "gpt-4"].iter().any(|family| model.name.starts_with(family));
        // Caching is automatic. The key steers requests with one prefix to the machine that holds it.
        let cache_key = system.filter(|_| model.provider == Some(Provider::OpenAi)).map(Digest::of);
        let members = json!({
            "model": model.name,
            "max_output_tokens": model.max_output_tokens,
            "stream": true,
            "store": false,
            "include": reasons.then_some(["reasoning.encrypted_content"]),
            "prompt_cache_key": cache_key.map(|digest| format!("{digest:.32}")),
            "instructions": system,
            // Strict mode would make every optional argument a required one.
            "tools": tool_list(tools, |tool| json!({
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.schema,
                "strict": false,
            })),
        });
        Items::open(model, members, "input")
    }

    fn result(&self, id: &str, text: &str, _is_error: bool) -> Box<RawValue> {
        raw(&json!({"type": "function_call_output", "call_id": id, "output": text}))
    }

    fn image(&self, caption: &str, media_type: &str, base64: &str) -> [Value; 2] {
        let url = format!("data:{media_type};base64,{base64}");
        [
            json!({"type": "input_text", "text": caption}),
            json!({"type": "input_image", "image_url": url, "detail": "auto"}),
        ]
    }

    fn user_turn(&self, results: &[&RawValue], texts: &[&RawValue], images: &[&RawValue], out: &mut Items) {
        results.iter().for_each(|result| out.push(result));
        texts.iter().for_each(|content| out.push(&Message { role: "user", content }));
        if !images.is_empty() {
            out.push(&Message { role: "user", content: images });
        }
    }

    fn assistant_turn(&self, _: &Model, parts: Vec<Part>, out: &mut Items) {
        for part in parts {
            match part {
                Part::Opaque(item) => out.push(&item),
                Part::Text { text, mut extra } => {
                    // Blocks of output belong to a message with an id. Any other has its text as a string.
                    let rebuilt = match extra.contains_key("id") {
                        true => json!([{"type": "output_text", "annotations": []}]),
                        false => json!(text),
                    };
                    let content = extra.entry("content").or_insert(rebuilt);
                    if let Some(block) = sole_text_block(content) {
                        block.insert("text".into(), text.into());
                    }
                    extra.extend([("type".into(), "message".into()), ("role".into(), "assistant".into())]);
                    out.push(&extra);
                }
                Part::Call { call, mut extra } => {
                    extra.extend([
                        ("type".into(), "function_call".into()),
                        ("call_id".into(), call.id.into()),
                        ("name".into(), call.name.into()),
                        ("arguments".into(), call.arguments.into()),
                    ]);
                    out.push(&extra);
                }
            }
        }
    }

    fn decoder(&self, _: &Model) -> Box<dyn Decoder> {
        Box::<ResponseBody>::default()
    }
}

/// The usual content of a message. Its text is stored once, and put back when the message is sent.
fn sole_text_block(content: &mut Value) -> Option<&mut Map<String, Value>> {
    match content.as_array_mut()?.as_mut_slice() {
        [Value::Object(block)] if text_of(block, "type") == "output_text" => Some(block),
        _ => None,
    }
}

fn tokens(usage: &Value) -> Option<Tokens> {
    inclusive_tokens(usage, "input_tokens", "input_tokens_details", "output_tokens")
}

#[derive(Default)]
struct ResponseBody {
    items: Vec<Item>,
    streamed_text: bool,
    stop: Option<Stop>,
    tokens: Option<Tokens>,
}

struct Item {
    index: Option<u64>,
    members: Map<String, Value>,
    /// The streamed pieces of a message, in case it is never sent whole.
    text: String,
    done: bool,
}

impl Decoder for ResponseBody {
    fn feed(&mut self, event: Value, on_text: &mut dyn FnMut(&str)) -> Result<bool, CallError> {
        if event["type"] == "error" || !event["error"].is_null() {
            return Err(self.failed(&event, &event["usage"]));
        }
        let mut event = into_members(event);
        let index = take(&mut event, "output_index").as_u64();
        match take_text(&mut event, "type").as_str() {
            "response.output_item.added" => {
                self.items.push(Item::new(index, take(&mut event, "item"), false))
            }
            "response.output_item.done" => {
                let item = Item::new(index, take(&mut event, "item"), true);
                match self.open_item(text_of(&item.members, "type"), item.id(), index) {
                    Some(open) => *open = item,
                    None => self.items.push(item),
                }
            }
            "response.output_text.delta" | "response.refusal.delta" => {
                let piece = text_of(&event, "delta");
                on_text(piece);
                self.streamed_text = true;
                if let Some(item) = self.open_item("message", text_of(&event, "item_id"), index) {
                    item.text.push_str(piece);
                }
            }
            "response.function_call_arguments.delta" => {
                if let Some(item) = self.open_item("function_call", text_of(&event, "item_id"), index) {
                    append(&mut item.members, "arguments", text_of(&event, "delta"));
                }
            }
            kind @ ("response.completed" | "response.incomplete" | "response.failed") => {
                self.end(&kind["response.".len()..], take(&mut event, "response"), on_text)?;
            }
            "" if event.contains_key("output") => self.end("completed", event.into(), on_text)?,
            _ => {}
        }
        Ok(self.stop.is_some())
    }

    fn finish(mut self: Box<Self>) -> Option<Decoded> {
        let refused = self.items.iter().flat_map(Item::blocks).any(|block| block["type"] == "refusal");
        let stop = self.stop.map(|stop| if refused { Stop::Refusal } else { stop })?;
        self.items.retain(|item| match text_of(&item.members, "type") {
            "" => false,
            "message" => !item.said().trim().is_empty(),
            _ => true,
        });
        // The API refuses reasoning that is sent back without the item that it led to.
        while self.items.pop_if(|item| text_of(&item.members, "type") == "reasoning").is_some() {}
        let parts = self.items.into_iter().map(Item::into_part).collect();
        Some(Decoded { parts, stop, tokens: self.tokens })
    }
}

impl ResponseBody {
    fn failed(&self, error: &Value, usage: &Value) -> CallError {
        let has_begun = self.streamed_text || !self.items.is_empty();
        rejection::from_event(error).using(tokens(usage).or((!has_begun).then(Tokens::default)))
    }

    /// The unfinished item that an event is about. Not every server sends ids, or indexes.
    fn open_item(&mut self, kind: &str, id: &str, index: Option<u64>) -> Option<&mut Item> {
        let open = self.items.iter_mut().filter(|item| !item.done && text_of(&item.members, "type") == kind);
        open.max_by_key(|item| (!id.is_empty() && item.id() == id, item.index == index))
    }

    fn end(&mut self, status: &str, response: Value, on_text: &mut dyn FnMut(&str)) -> Result<(), CallError> {
        let statuses = [status, response["status"].as_str().unwrap_or(status)];
        if statuses.iter().any(|status| !matches!(*status, "completed" | "incomplete")) {
            let unexplained = json!(format!("the response ended as {}", statuses[1]));
            let error = Some(&response["error"]).filter(|error| !error.is_null());
            return Err(self.failed(error.unwrap_or(&unexplained), &response["usage"]));
        }
        self.stop = Some(match response["incomplete_details"]["reason"].as_str() {
            _ if !statuses.contains(&"incomplete") => Stop::Done,
            Some("content_filter") => Stop::Refusal,
            _ => Stop::OutputCap,
        });
        self.tokens = tokens(&response["usage"]);

        // Some servers list the items only here, and some only as they go.
        let output = into_list(take(&mut into_members(response), "output"));
        if output.len() >= self.items.len() && output.len() > self.items.iter().filter(|i| i.done).count() {
            self.items = output.into_iter().map(|item| Item::new(None, item, true)).collect();
        }
        if !self.streamed_text {
            self.items.iter().for_each(|item| on_text(&item.said()));
        }
        Ok(())
    }
}

impl Item {
    fn new(index: Option<u64>, item: Value, done: bool) -> Self {
        Self { index, members: into_members(item), text: String::new(), done }
    }

    fn id(&self) -> &str {
        let id = text_of(&self.members, "id");
        if id.is_empty() { text_of(&self.members, "call_id") } else { id }
    }

    /// The content of a message. Reasoning has content too, which is not for the user.
    fn blocks(&self) -> &[Value] {
        match self.members.get("content") {
            Some(Value::Array(blocks)) if text_of(&self.members, "type") == "message" => blocks,
            _ => &[],
        }
    }

    fn said(&self) -> String {
        let texts = self.blocks().iter().filter_map(|b| b["text"].as_str().or(b["refusal"].as_str()));
        texts.chain([self.text.as_str()]).collect()
    }

    fn into_part(self) -> Part {
        let text = self.said();
        let Self { mut members, done, .. } = self;
        match text_of(&members, "type") {
            "message" => {
                members.retain(|name, _| name != "type" && name != "role" && (done || name != "content"));
                if let Some(block) = members.get_mut("content").and_then(sole_text_block) {
                    block.remove("text");
                }
                Part::Text { text, extra: members }
            }
            "function_call" => {
                members.remove("type");
                let complete = text_of(&members, "status") != "incomplete";
                let [id, name, arguments] =
                    ["call_id", "name", "arguments"].map(|name| take_text(&mut members, name));
                Part::Call { call: ToolCall { id, name, arguments, complete }, extra: members }
            }
            _ => Part::Opaque(members),
        }
    }
}
