//! Asks a model, or a script in its place, for the next reply.

use std::fmt;

use provost_core::Tokens;

use crate::{
    Api, CallError, Conversation, Model, Reply, SetupError, Stop, error::Failure, http::Http, script::Script,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Completion {
    pub reply: Reply,
    /// `None` if the provider gave no usage.
    pub tokens: Option<Tokens>,
}

/// A blocking client, which keeps its connection between calls. Do not use it inside an async runtime.
pub struct Client {
    model: Model,
    source: Source,
}

enum Source {
    Http(Box<Http>),
    Script(Script),
}

impl Client {
    /// Reads the key, or loads and checks the script. Nothing is sent.
    pub fn new(model: &Model, env: &dyn Fn(&str) -> Option<String>) -> Result<Self, SetupError> {
        let source = match model.api {
            Api::Script => Source::Script(Script::load(&model.script.clone().unwrap_or_default())?),
            Api::Chat | Api::Messages | Api::Responses => Source::Http(Box::new(Http::new(model, env)?)),
        };
        Ok(Self { model: model.clone(), source })
    }

    /// Makes exactly one attempt. `on_text` gets the reply's text as it arrives, and `cancelled` is asked
    /// before anything is sent and then every 50 ms.
    pub fn call(
        &mut self,
        conversation: &Conversation,
        on_text: &mut dyn FnMut(&str),
        cancelled: &dyn Fn() -> bool,
    ) -> Result<Completion, CallError> {
        if cancelled() {
            return Err(Failure::Cancelled.error("the model call was cancelled before it began").unbilled());
        }
        let mut completion = match &self.source {
            Source::Http(http) => http.call(&self.model, conversation, on_text, cancelled)?,
            Source::Script(script) => {
                let reply = Reply::new(&self.model, script.turn(conversation.replies()), Stop::Done);
                let text = reply.text();
                if !text.is_empty() {
                    on_text(&text);
                }
                Completion { reply, tokens: Some(Tokens::default()) }
            }
        };
        conversation.name_calls(&mut completion.reply);
        Ok(completion)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("model", &self.model).finish_non_exhaustive()
    }
}
