//! A request that the server received, read in the same terms whichever API it used.

use serde_json::Value;

use super::Api;
use crate::http::Head;

#[derive(Clone, Debug)]
pub struct Request {
    pub body: Value,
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
