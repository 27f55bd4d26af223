//! The little of HTTP/1.1 that the test servers need.

use std::{
    io::{self, BufRead, Read, Write},
    net::{SocketAddr, TcpStream},
    time::Duration,
};

use serde_json::Value;

const MAX_HEADERS: usize = 64;
/// How long another server may stay silent before the exchange fails.
const PATIENCE: Duration = Duration::from_secs(120);
/// Headers that describe one connection, and so are not passed on to the next.
const HOP_HEADERS: [&str; 5] = ["connection", "content-length", "expect", "host", "transfer-encoding"];

#[derive(Clone, Debug)]
pub(crate) struct Head {
    pub method: String,
    /// With the query.
    pub path: String,
    pub headers: Vec<(String, String)>,
}

impl Head {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(given, _)| given.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// The path without the query.
    pub(crate) fn route(&self) -> &str {
        self.path.split_once('?').map_or(&self.path, |(route, _)| route)
    }

    pub(crate) fn wants_close(&self) -> bool {
        self.header("connection").is_some_and(|value| value.eq_ignore_ascii_case("close"))
    }

    pub(crate) fn sends_json(&self) -> bool {
        self.header("content-type").is_some_and(|kind| kind.starts_with("application/json"))
    }
}

/// Reads one request and leaves its body in `body`. `None` once the client has closed the connection.
pub(crate) fn read(reader: &mut impl BufRead, body: &mut Vec<u8>) -> io::Result<Option<Head>> {
    let Some(bytes) = read_head(reader)? else { return Ok(None) };
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(&bytes).map_err(io::Error::other)?;
    let headers = request.headers.iter().map(|h| (h.name.into(), String::from_utf8_lossy(h.value).into()));
    let [method, path] = [request.method, request.path].map(|part| part.unwrap_or_default().to_owned());
    let head = Head { method, path, headers: headers.collect() };
    if head.header("transfer-encoding").is_some() {
        *body = read_chunks(reader)?;
    } else {
        body.resize(head.header("content-length").unwrap_or("0").parse().map_err(io::Error::other)?, 0);
        reader.read_exact(body)?;
    }
    Ok(Some(head))
}

fn read_head(reader: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    while !bytes.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut bytes)? == 0 {
            return Ok(None);
        }
    }
    Ok(Some(bytes))
}

fn read_chunks(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        let mut line = String::new();
        reader.read_line(&mut line)?;
        let size = usize::from_str_radix(line.trim(), 16).map_err(io::Error::other)?;
        let start = body.len();
        body.resize(start + size, 0);
        reader.read_exact(&mut body[start..])?;
        reader.read_exact(&mut [0; 2])?;
        if size == 0 {
            return Ok(body);
        }
    }
}

/// A response as it arrived.
pub(crate) struct Response {
    /// The status line and the headers, with the blank line that ends them.
    pub head: String,
    pub body: Vec<u8>,
}

impl Response {
    pub(crate) fn status(&self) -> u16 {
        self.head.split(' ').nth(1).and_then(|code| code.parse().ok()).expect("a status line")
    }

    /// Null if the body is not JSON.
    pub(crate) fn json(&self) -> Value {
        if self.head.to_ascii_lowercase().contains("\r\ntransfer-encoding: chunked") {
            let body = read_chunks(&mut self.body.as_slice()).expect("whole chunks");
            return serde_json::from_slice(&body).unwrap_or_default();
        }
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// Sends one request on a connection of its own, and reads until the server closes it.
pub(crate) fn exchange(address: SocketAddr, head: &Head, body: &[u8]) -> io::Result<Response> {
    let Head { method, path, headers } = head;
    let mut request = format!("{method} {path} HTTP/1.1\r\nhost: {address}\r\nconnection: close\r\n");
    let kept = headers.iter().filter(|(name, _)| !HOP_HEADERS.contains(&name.to_ascii_lowercase().as_str()));
    request.extend(kept.map(|(name, value)| format!("{name}: {value}\r\n")));
    request += &format!("content-length: {}\r\n\r\n", body.len());

    let mut socket = TcpStream::connect(address)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.write_all(&[request.as_bytes(), body].concat())?;
    let mut reader = io::BufReader::new(socket);
    let head = read_head(&mut reader)?.ok_or(io::ErrorKind::UnexpectedEof)?;
    let mut body = Vec::new();
    reader.read_to_end(&mut body)?;
    Ok(Response { head: String::from_utf8_lossy(&head).into_owned(), body })
}

pub(crate) fn json(status: u16, body: &Value) -> Vec<u8> {
    whole(status, "", &body.to_string())
}

/// A response of known length. Each of `headers` ends with CRLF.
pub(crate) fn whole(status: u16, headers: &str, body: &str) -> Vec<u8> {
    let streamed = body.starts_with("data:") || body.starts_with("event:");
    let (kind, length) = (if streamed { "text/event-stream" } else { "application/json" }, body.len());
    format!("HTTP/1.1 {status} Scripted\r\ncontent-type: {kind}\r\ncontent-length: {length}\r\n{headers}\r\n{body}")
        .into_bytes()
}

/// A stream with a chunk for each event. Unless `ended`, it lacks the chunk that closes the body.
pub(crate) fn chunked(events: &[String], ended: bool) -> Vec<u8> {
    let mut response =
        "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n".to_owned();
    response.extend(events.iter().map(|event| format!("{:x}\r\n{event}\r\n", event.len())));
    response.extend(ended.then_some("0\r\n\r\n"));
    response.into_bytes()
}
