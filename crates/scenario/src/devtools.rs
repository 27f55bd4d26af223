//! Chromium's DevTools protocol over its pipe: JSON messages, each ended by a NUL.

use std::{
    io::{BufRead, BufReader, Read, Write},
    os::unix::net::UnixStream,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

/// A screenshot is the largest.
const MAX_MESSAGE_BYTES: u64 = 64 << 20;
const MAX_CALL_TIME: Duration = Duration::from_secs(60);

pub(crate) struct Devtools {
    pipe: BufReader<UnixStream>,
    calls: u64,
    deadline: Instant,
}

impl Devtools {
    pub(crate) fn new(pipe: UnixStream, deadline: Instant) -> Self {
        Self { pipe: BufReader::new(pipe), calls: 0, deadline }
    }

    /// `session` is a page's, or absent for the browser itself.
    pub(crate) fn call(
        &mut self,
        session: Option<&str>,
        method: &str,
        params: Value,
    ) -> Result<Value, String> {
        let (id, deadline) =
            (self.send(session, method, params)?, self.deadline.min(Instant::now() + MAX_CALL_TIME));
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let mut bytes = Vec::new();
            let read = self
                .pipe
                .get_ref()
                .set_read_timeout(Some(left))
                .and_then(|()| (&mut self.pipe).take(MAX_MESSAGE_BYTES).read_until(0, &mut bytes));
            read.map_err(|_| "the browser did not answer in time")?;
            let mut message: Value = bytes
                .strip_suffix(&[0])
                .and_then(|json| serde_json::from_slice(json).ok())
                .ok_or("the browser has ended")?;
            if message["method"] == "Page.javascriptDialogOpening" {
                // Nothing else is answered while one is open.
                self.send(
                    message["sessionId"].as_str(),
                    "Page.handleJavaScriptDialog",
                    json!({"accept": true}),
                )?;
            } else if message["id"] == id {
                return match message["error"]["message"].as_str() {
                    Some(why) => Err(why.into()),
                    None => Ok(message["result"].take()),
                };
            }
        }
    }

    fn send(&mut self, session: Option<&str>, method: &str, params: Value) -> Result<u64, String> {
        self.calls += 1;
        let mut message = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = session {
            message["sessionId"] = session.into();
        }
        let written = self.pipe.get_mut().write_all(format!("{message}\0").as_bytes());
        written.map(|()| self.calls).map_err(|_| "the browser has ended".into())
    }
}
