//! The little of HTTP/1.1 that the model server needs.

use std::io::{self, BufRead};

const MAX_HEADERS: usize = 64;

#[derive(Clone, Debug)]
pub(super) struct Head {
    pub path: String,
    headers: Vec<(String, String)>,
}

impl Head {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(given, _)| given.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }
}

/// Reads one request and leaves its body in `body`. `None` once the client has closed the connection.
pub(super) fn read(reader: &mut impl BufRead, body: &mut Vec<u8>) -> io::Result<Option<Head>> {
    let mut bytes = Vec::new();
    while !bytes.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut bytes)? == 0 {
            return Ok(None);
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(&bytes).map_err(io::Error::other)?;
    let headers = request.headers.iter().map(|h| (h.name.into(), String::from_utf8_lossy(h.value).into()));
    let head = Head { path: request.path.unwrap_or_default().to_owned(), headers: headers.collect() };
    body.resize(head.header("content-length").unwrap_or("0").parse().map_err(io::Error::other)?, 0);
    reader.read_exact(body)?;
    Ok(Some(head))
}

/// A response of known length. Each of `headers` ends with CRLF.
pub(super) fn whole(status: u16, headers: &str, body: &str) -> Vec<u8> {
    let streamed = body.starts_with("data:") || body.starts_with("event:");
    let (kind, length) = (if streamed { "text/event-stream" } else { "application/json" }, body.len());
    format!("HTTP/1.1 {status} Scripted\r\ncontent-type: {kind}\r\ncontent-length: {length}\r\n{headers}\r\n{body}")
        .into_bytes()
}

/// A stream with a chunk for each event. Unless `ended`, it lacks the chunk that closes the body.
pub(super) fn chunked(events: &[String], ended: bool) -> Vec<u8> {
    let mut response =
        "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n".to_owned();
    response.extend(events.iter().map(|event| format!("{:x}\r\n{event}\r\n", event.len())));
    response.extend(ended.then_some("0\r\n\r\n"));
    response.into_bytes()
}
