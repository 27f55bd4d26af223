//! A request that the server received, read in the same terms whichever API it used.

use serde_json::Value;

use super::{Api, rules::from_model};
use crate::http::Head;

const BYTES_PER_TOKEN: u64 = 4;

#[derive(Clone, Debug)]
pub struct Request {
    pub body: Value,
    /// Of the body, in bytes.
    pub size: usize,
    pub(super) api: Api,
    pub(super) head: Head,
}

impl Request {
    /// The text of every tool result, in order.
    pub fn results(&self) -> Vec<String> {
        let items = self.history().iter();
        match self.api {
            Api::Chat => {
                items.filter(|m| m["role"] == "tool").map(|m| texts(&m["content"]).concat()).collect()
            }
            Api::Messages => (items.flat_map(|message| list(&message["content"])))
                .filter(|block| block["type"] == "tool_result")
                .map(|block| texts(&block["content"]).concat())
                .collect(),
            Api::Responses => (items.filter(|item| item["type"] == "function_call_output"))
                .map(|item| texts(&item["output"]).concat())
                .collect(),
        }
    }

    /// Every text from the user, in order.
    pub fn user_texts(&self) -> Vec<String> {
        self.said_by("user").map(str::to_owned).collect()
    }

    pub fn system(&self) -> String {
        match self.api {
            Api::Chat => self.said_by("system").collect(),
            Api::Messages => texts(&self.body["system"]).concat(),
            Api::Responses => texts(&self.body["instructions"]).concat(),
        }
    }

    /// The names of the tools that are offered, in the request or in its input.
    pub fn tools(&self) -> Vec<String> {
        let lists = self.history().iter().chain([&self.body]).flat_map(|holder| list(&holder["tools"]));
        let tools = lists.flat_map(|tool| [tool].into_iter().chain(list(&tool["tools"])));
        let name = |tool: &Value| {
            [&tool["function"]["name"], &tool["name"], &tool["type"]]
                .iter()
                .find_map(|name| name.as_str())
                .map(Into::into)
        };
        tools.filter_map(name).collect()
    }

    /// How many turns the model has had in this history.
    pub fn turns(&self) -> usize {
        // Responses spreads one turn over several items.
        let turns =
            self.history().chunk_by(|a, b| self.api == Api::Responses && from_model(a) && from_model(b));
        turns.filter(|items| from_model(&items[0])).count()
    }

    /// What the server makes of its size: one for every four bytes.
    pub fn tokens(&self) -> u64 {
        (self.size as u64).div_ceil(BYTES_PER_TOKEN)
    }

    pub fn output_cap(&self) -> Option<u64> {
        ["max_tokens", "max_completion_tokens", "max_output_tokens"]
            .iter()
            .find_map(|name| self.body[name].as_u64())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.header(name)
    }

    pub(super) fn model(&self) -> &str {
        self.body["model"].as_str().unwrap_or_default()
    }

    pub(super) fn history(&self) -> &[Value] {
        list(&self.body[if self.api == Api::Responses { "input" } else { "messages" }])
    }

    fn said_by(&self, role: &str) -> impl Iterator<Item = &str> {
        self.history()
            .iter()
            .filter(move |item| item["role"] == role)
            .flat_map(|item| texts(&item["content"]))
    }
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The texts of content that is either a string or a list of blocks.
pub(super) fn texts(content: &Value) -> Vec<&str> {
    content.as_str().into_iter().chain(list(content).iter().filter_map(|b| b["text"].as_str())).collect()
}
