//! Asks a model, or a script in its place, for the next reply.

use std::fmt;

use provost_core::Tokens;

use crate::{
    Api, CallError, Conversation, Model, Pace, RelayOutcome, Relayed, Reply, SetupError, Stop,
    error::Failure,
    http::{Completion, Http},
    script::Script,
};

/// A blocking client, which keeps its connection between calls. Do not use it inside an async runtime.
pub struct Client {
    model: Model,
    source: Source,
    turn: Option<usize>,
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
        Ok(Self { model: model.clone(), source, turn: None })
    }

    /// Says how many replies the run has had, which a compacted conversation no longer shows. A script goes on
    /// from there.
    pub fn set_turn(&mut self, replies: usize) {
        self.turn = Some(replies);
    }

    /// Makes exactly one attempt. `on_text` gets the reply's text as it arrives, and `cancelled` is asked
    /// before anything is sent and then every 50 ms.
    pub fn call(
        &mut self,
        conversation: &Conversation,
        on_text: &mut dyn FnMut(&str),
        cancelled: &dyn Fn() -> bool,
    ) -> Result<Completion, CallError> {
        proceed(cancelled)?;
        let mut completion = match &self.source {
            Source::Http(http) => http.call(&self.model, conversation, on_text, cancelled)?,
            Source::Script(script) => {
                let parts = script.turn(self.turn.unwrap_or(conversation.replies()));
                let reply = Reply::new(&self.model, parts, Stop::Done);
                self.turn = self.turn.map(|turn| turn + 1);
                let text = reply.text();
                if !text.is_empty() {
                    on_text(&text);
                }
                Completion { reply, tokens: Some(Tokens::default()), pace: Pace::default(), truncated: None }
            }
        };
        conversation.name_calls(&mut completion.reply);
        Ok(completion)
    }

    /// Makes exactly one attempt at a hosted agent's request. The provider's answer goes to `on_head` and
    /// `on_chunk` as it arrives, an error too, and is read to its end whatever they do with it. If `on_head` was
    /// not called, no answer came. Both run inside this client's runtime, so they must not start another.
    pub fn relay(
        &mut self,
        relayed: &Relayed,
        on_head: &mut dyn FnMut(u16, Vec<(String, String)>),
        on_chunk: &mut dyn FnMut(&[u8]),
        cancelled: &dyn Fn() -> bool,
    ) -> Result<RelayOutcome, CallError> {
        proceed(cancelled)?;
        match &self.source {
            Source::Http(http) => http.relay(&self.model, relayed, on_head, on_chunk, cancelled),
            Source::Script(_) => {
                Err(Failure::BadRequest.error("a script cannot answer a hosted agent").unbilled())
            }
        }
    }
}

fn proceed(cancelled: &dyn Fn() -> bool) -> Result<(), CallError> {
    if cancelled() {
        return Err(Failure::Cancelled.error("the model call was cancelled before it began").unbilled());
    }
    Ok(())
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("model", &self.model).finish_non_exhaustive()
    }
}
