//! Splits a response body into JSON events, whether it is a stream of server-sent events or one document.

use serde_json::{Value, json};

use crate::{CallError, error::Failure};

/// The largest event, in bytes. The last event of Responses repeats the whole reply.
const MAX_EVENT_BYTES: usize = 16 << 20;
/// The largest body, in bytes. A chat stream spends about 300 on each token.
const MAX_REPLY_BYTES: usize = 128 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Debug, PartialEq)]
pub(crate) enum Event {
    Json(Value),
    /// The `[DONE]` that closes a chat stream.
    Done,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Stream,
    Document,
}

/// Tells the form from the first byte, since servers that ignore `stream` also mislabel what they send.
#[derive(Default)]
pub(crate) struct Events {
    form: Option<Form>,
    /// The unfinished line, or the document so far.
    pending: Vec<u8>,
    after_carriage_return: bool,
    data: Vec<u8>,
    is_error: bool,
    received: usize,
}

impl Events {
    /// Appends the events that `bytes` completes.
    pub(crate) fn push(&mut self, mut bytes: &[u8], out: &mut Vec<Event>) -> Result<(), CallError> {
        self.received += bytes.len();
        if self.received > MAX_REPLY_BYTES {
            return Err(too_large("the reply", MAX_REPLY_BYTES));
        }
        if self.form.is_none() {
            let blank = |byte: &u8| byte.is_ascii_whitespace() || BYTE_ORDER_MARK.contains(byte);
            let Some(start) = bytes.iter().position(|byte| !blank(byte)) else { return Ok(()) };
            bytes = &bytes[start..];
            self.form = Some(if b"{[<".contains(&bytes[0]) { Form::Document } else { Form::Stream });
        }
        while self.form == Some(Form::Stream)
            && let Some(end) = bytes.iter().position(|byte| matches!(byte, b'\r' | b'\n'))
        {
            self.hold(&bytes[..end])?;
            if !(self.after_carriage_return && bytes[end] == b'\n' && self.pending.is_empty()) {
                self.end_line(out)?;
            }
            self.after_carriage_return = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
        }
        self.hold(bytes)
    }

    /// The document, or a last event that lacks its blank line. One that was cut short is dropped.
    pub(crate) fn finish(mut self, out: &mut Vec<Event>) -> Result<(), CallError> {
        if self.form == Some(Form::Document) {
            match serde_json::from_slice(&self.pending) {
                Ok(document) => out.push(Event::Json(document)),
                Err(error) if error.is_eof() => {}
                Err(_) => return Err(malformed(&self.pending)),
            }
        } else {
            self.end_line(out).and_then(|()| self.end_event(out)).ok();
        }
        Ok(())
    }

    fn hold(&mut self, bytes: &[u8]) -> Result<(), CallError> {
        if self.data.len() + self.pending.len() + bytes.len() > MAX_EVENT_BYTES {
            return Err(too_large("one event of the reply", MAX_EVENT_BYTES));
        }
        self.pending.extend_from_slice(bytes);
        Ok(())
    }

    fn end_line(&mut self, out: &mut Vec<Event>) -> Result<(), CallError> {
        if self.pending.is_empty() {
            return self.end_event(out);
        }
        let field = |name: &str| self.pending.strip_prefix(name.as_bytes()).map(<[u8]>::trim_ascii);
        // Older versions of llama.cpp report an error in a field of that name.
        self.is_error |= field("error:").is_some() || field("event:") == Some(b"error");
        if let Some(data) = field("data:").or(field("error:")) {
            self.data.extend_from_slice(data);
            self.data.push(b'\n');
        }
        self.pending.clear();
        Ok(())
    }

    fn end_event(&mut self, out: &mut Vec<Event>) -> Result<(), CallError> {
        let text = String::from_utf8_lossy(self.data.trim_ascii());
        if std::mem::take(&mut self.is_error) {
            let error = serde_json::from_str(&text).unwrap_or_else(|_| Value::from(text.as_ref()));
            let wrapped = !error["error"].is_null();
            out.push(Event::Json(if wrapped { error } else { json!({"error": error}) }));
        } else if text == "[DONE]" {
            out.push(Event::Done);
        } else if !text.is_empty() {
            out.push(Event::Json(serde_json::from_str(&text).map_err(|_| malformed(&self.data))?));
        }
        self.data.clear();
        Ok(())
    }
}

fn too_large(what: &str, limit: usize) -> CallError {
    Failure::ReplyTooLarge.error(format!("{what} is larger than {} MiB", limit >> 20))
}

fn malformed(bytes: &[u8]) -> CallError {
    Failure::MalformedReply.error(format!("the reply is not JSON: {}", String::from_utf8_lossy(bytes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(body: &[u8], chunk_bytes: usize) -> Result<Vec<Event>, CallError> {
        let (mut events, mut out) = (Events::default(), Vec::new());
        body.chunks(chunk_bytes).try_for_each(|chunk| events.push(chunk, &mut out))?;
        events.finish(&mut out).map(|()| out)
    }

    #[test]
    fn events_are_the_same_wherever_chunks_and_lines_end() {
        let body =
            "\u{feff}: ping\n\nevent: a\ndata: {\"a\":\ndata:\"é\"}\n\nid: 1\ndata:[2]\n\ndata: [DONE]";
        for ending in ["\n", "\r\n", "\r"] {
            for chunk_bytes in 1..body.len() {
                let events = split(body.replace('\n', ending).as_bytes(), chunk_bytes).unwrap();
                assert_eq!(events, [Event::Json(json!({"a": "é"})), Event::Json(json!([2])), Event::Done]);
            }
        }
    }

    #[test]
    fn a_document_is_one_event_whatever_lines_it_has() {
        let events = split(b"\n\n {\n\n\"data:\": 1\n}\n", 3).unwrap();
        assert_eq!(events, [Event::Json(json!({"data:": 1}))]);
    }

    #[test]
    fn what_was_cut_short_is_no_event() {
        assert_eq!(split(b"data: 1\n\ndata: {\"a\"", 4).unwrap(), [Event::Json(json!(1))]);
        assert_eq!(split(b"{\"a\"", 4).unwrap(), []);
    }

    #[test]
    fn an_endless_event_is_refused() {
        for start in ["data: ", "{"] {
            let body = start.to_owned() + &"x".repeat(MAX_EVENT_BYTES);
            assert_eq!(split(body.as_bytes(), 1 << 16).unwrap_err().code.as_str(), "reply_too_large");
        }
    }

    #[test]
    fn an_endless_stream_of_small_events_is_refused() {
        let mut events = Events { received: MAX_REPLY_BYTES - 10, ..Events::default() };
        assert_eq!(events.push(b"data: 1\n\n", &mut Vec::new()), Ok(()));
        assert_eq!(
            events.push(b"data: 2\n\n", &mut Vec::new()).unwrap_err().code.as_str(),
            "reply_too_large"
        );
    }
}
