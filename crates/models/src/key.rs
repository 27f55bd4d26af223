//! Holds the provider's key, and removes it from whatever a server sends back.

use serde_json::{Map, Value};

use crate::{Env, SetupError, variable};

const MASK: &str = "[key]";
/// Shorter keys are placeholders such as `x`. Masking one would garble the message.
const MIN_BYTES_IN_ERRORS: usize = 4;
/// Shorter keys are words such as `ollama`. Masking one would corrupt the code that the model writes.
const MIN_BYTES_IN_REPLIES: usize = 8;
/// The longest word that a variable's name is expected to have.
const MAX_WORD_BYTES: usize = 20;

/// Printable ASCII. It has neither `Debug` nor `Serialize`, so it cannot be written out by accident.
pub(crate) struct Key(String);

impl Key {
    pub(crate) fn read(name: &str, env: Env) -> Result<Self, SetupError> {
        // What is not a variable's name is most likely the key itself, so it is not repeated.
        let is_name =
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let is_random = name.split('_').any(|word| word.len() > MAX_WORD_BYTES);
        if !is_name || (is_random && env(name).is_none()) {
            return Err(SetupError::new(
                "`model.key_env` is not the name of an environment variable",
                "put the key in a variable such as MODEL_API_KEY, and give that name",
            ));
        }
        match variable(env, name) {
            Some(key) if key.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Self(key)),
            Some(_) => Err(SetupError::new(
                format!("{name} holds a space or another character that no key has"),
                "copy the key again, with nothing around it",
            )),
            None => Err(SetupError::new(
                format!("{name} is empty or not set"),
                format!("export {name} with the provider's key, or choose another model with `--model`"),
            )),
        }
    }

    pub(crate) fn expose(&self) -> &str {
        &self.0
    }

    pub(crate) fn mask_error(&self, message: &mut String) {
        self.mask(message, MIN_BYTES_IN_ERRORS);
    }

    pub(crate) fn mask_text(&self, text: &mut String) {
        self.mask(text, MIN_BYTES_IN_REPLIES);
    }

    pub(crate) fn mask_members(&self, members: &mut Map<String, Value>) {
        members.retain(|name, _| self.0.len() < MIN_BYTES_IN_REPLIES || !name.contains(&self.0));
        members.values_mut().for_each(|value| self.mask_value(value));
    }

    fn mask_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.mask_text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_value(item)),
            Value::Object(members) => self.mask_members(members),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn mask(&self, text: &mut String, min_bytes: usize) {
        if self.0.len() >= min_bytes && text.contains(&self.0) {
            *text = text.replace(&self.0, MASK);
        }
    }
}

/// Passes streamed text on, holding back any end of it that may turn out to be the start of the key.
pub(crate) struct MaskedText<'a> {
    key: Option<&'a Key>,
    held: String,
    sink: &'a mut dyn FnMut(&str),
}

impl<'a> MaskedText<'a> {
    pub(crate) fn new(key: Option<&'a Key>, sink: &'a mut dyn FnMut(&str)) -> Self {
        Self { key, held: String::new(), sink }
    }

    pub(crate) fn push(&mut self, text: &str) {
        self.held.push_str(text);
        let doubtful = self.key.and_then(|key| {
            key.mask_text(&mut self.held);
            (1..key.0.len()).rev().find(|&length| self.held.ends_with(&key.0[..length]))
        });
        self.release(self.held.len() - doubtful.unwrap_or(0));
    }

    pub(crate) fn finish(mut self) {
        self.release(self.held.len());
    }

    fn release(&mut self, bytes: usize) {
        if bytes > 0 {
            (self.sink)(self.held.drain(..bytes).as_str());
        }
    }
}

/// Passes a streamed body on. A key spans no lines, so only the end of an unfinished line is held back.
pub(crate) struct MaskedBytes<'a> {
    key: Option<&'a Key>,
    held: Vec<u8>,
    sink: &'a mut dyn FnMut(&[u8]),
}

impl<'a> MaskedBytes<'a> {
    pub(crate) fn new(key: Option<&'a Key>, sink: &'a mut dyn FnMut(&[u8])) -> Self {
        Self { key: key.filter(|key| key.0.len() >= MIN_BYTES_IN_REPLIES), held: Vec::new(), sink }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        let Some(Key(key)) = self.key else { return (self.sink)(bytes) };
        self.held.extend_from_slice(bytes);
        let mut from = 0;
        while let Some(at) = memchr::memmem::find(&self.held[from..], key.as_bytes()).map(|at| from + at) {
            self.held.splice(at..at + key.len(), MASK.bytes());
            from = at + MASK.len();
        }
        let doubtful = self.held.iter().rev().take(key.len() - 1).take_while(|byte| **byte != b'\n').count();
        self.release(self.held.len() - doubtful);
    }

    pub(crate) fn finish(mut self) {
        self.release(self.held.len());
    }

    fn release(&mut self, bytes: usize) {
        if bytes > 0 {
            (self.sink)(self.held.drain(..bytes).as_slice());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_masked_wherever_the_stream_is_cut() {
        let (key, body) = (Key("dummy-0123456789".into()), b"a dummy-0123456789dummy-0123456789\ndummy-0");
        for size in 1..body.len() {
            let mut passed = Vec::new();
            let mut sink = |bytes: &[u8]| passed.extend_from_slice(bytes);
            let mut masked = MaskedBytes::new(Some(&key), &mut sink);
            body.chunks(size).for_each(|chunk| masked.push(chunk));
            masked.finish();
            assert_eq!(passed, b"a [key][key]\ndummy-0");
        }
    }
}
