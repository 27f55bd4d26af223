//! A client and a conversation that are connected to a scripted server.

use provost_models::{
    Api, CallError, Choice, Client, Completion, Conversation, Model, Reply, ToolSpec, resolve,
};
use provost_testkit::{Fault, ModelServer, Turn};
use serde_json::{Value, json};

pub(crate) const APIS: [Api; 3] = [Api::Chat, Api::Messages, Api::Responses];
pub(crate) const KEY: &str = "dummy-0123456789";

pub(crate) struct Session {
    pub server: ModelServer,
    pub model: Model,
    pub client: Client,
    pub conversation: Conversation,
    /// The text that has been streamed.
    pub shown: String,
}

impl Session {
    pub(crate) fn new(api: Api, turns: Vec<Turn>) -> Self {
        Self::with(ModelServer::start(turns), Choice { api: Some(api), ..Choice::default() })
    }

    /// The first request is answered with exactly this body.
    pub(crate) fn answered(api: Api, body: &str) -> Self {
        Self::new(api, vec![Turn::say("").after(Fault::Status(200, body.to_owned()))])
    }

    pub(crate) fn with(server: ModelServer, choice: Choice) -> Self {
        let env = |name: &str| (name == "TEST_KEY").then(|| KEY.to_owned());
        let choice = Choice { url: Some(server.url()), key_env: Some("TEST_KEY".into()), ..choice };
        let model = resolve(choice, &env).unwrap();
        let schema = json!({"$schema": "draft", "type": "object"});
        let tools = [ToolSpec { name: "bash".into(), description: "Runs a command".into(), schema }];
        let mut conversation = Conversation::new(&model, "Be careful.", &tools);
        conversation.push_user("Fix it.");
        Self { client: Client::new(&model, &env).unwrap(), server, model, conversation, shown: String::new() }
    }

    pub(crate) fn call(&mut self) -> Result<Completion, CallError> {
        self.client.call(&self.conversation, &mut |text| self.shown.push_str(text), &|| false)
    }

    /// Gets a reply and pushes it as a resume would, from its stored form.
    pub(crate) fn step(&mut self) -> Reply {
        let reply = self.call().unwrap().reply;
        let stored: Reply = serde_json::from_slice(&serde_json::to_vec(&reply).unwrap()).unwrap();
        assert_eq!(stored, reply);
        self.conversation.push_reply(&stored);
        reply
    }

    /// The body of the next request, whatever the server makes of it.
    pub(crate) fn sent(&mut self) -> Value {
        self.call().ok();
        self.server.requests().pop().unwrap().body
    }
}

pub(crate) fn sse(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect()
}

/// A chat stream of these deltas.
pub(crate) fn chat(deltas: impl IntoIterator<Item = Value>, finish_reason: &str) -> String {
    let chunks = deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    sse(chunks.chain([json!({"choices": [{"delta": {}, "finish_reason": finish_reason}]})]))
        + "data: [DONE]\n\n"
}

/// Each call as `name arguments`.
pub(crate) fn calls(reply: &Reply) -> Vec<String> {
    reply.calls().iter().map(|call| format!("{} {}", call.name, call.arguments)).collect()
}
