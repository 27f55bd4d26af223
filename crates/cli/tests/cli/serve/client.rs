//! Starts `provost serve` on a free loopback port, and speaks plain HTTP to it, so that any header can be sent.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Stdio},
    time::Duration,
};

use provost_testkit::Lab;
use serde_json::Value;

pub(crate) struct Served {
    pub(crate) process: Child,
    /// `127.0.0.1:PORT`
    pub(crate) address: String,
    pub(crate) token: String,
}

pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) head: String,
    pub(crate) body: String,
}

impl Served {
    pub(crate) fn start(lab: &Lab, args: &[&str]) -> Self {
        let mut command = lab.command(&[&["serve", "--listen", "127.0.0.1:0"], args].concat());
        let (mut process, mut link) = (command.stderr(Stdio::null()).spawn().unwrap(), String::new());
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut link).unwrap();
        let (url, token) = link.trim().split_once("/#token=").expect("the server prints its link");
        let address = url.strip_prefix("http://").filter(|address| address.starts_with("127.0.0.1:"));
        Self { process, address: address.expect("it is on loopback").into(), token: token.into() }
    }

    /// Sends `METHOD PATH`, with `headers` in place of the usual ones of their names. An empty one is left out.
    pub(crate) fn open(&self, request: &str, headers: &[(&str, &str)], body: &str) -> BufReader<TcpStream> {
        let (bearer, length) = (format!("Bearer {}", self.token), body.len().to_string());
        let usual = [
            ("host", self.address.as_str()),
            ("authorization", &bearer),
            ("content-type", "application/json"),
            ("content-length", &length),
        ];
        let usual = usual.iter().filter(|(name, _)| headers.iter().all(|(other, _)| other != name));
        let all = usual.chain(headers).filter(|(_, value)| !value.is_empty());
        let head: String = all.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut socket = TcpStream::connect(&self.address).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        // In HTTP/1.0 an answer comes in no chunks, and ends with its connection.
        socket.write_all(format!("{request} HTTP/1.0\r\n{head}\r\n{body}").as_bytes()).unwrap();
        BufReader::new(socket)
    }

    pub(crate) fn send(&self, request: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        let mut bytes = Vec::new();
        // A server that has not read all of a request resets the connection after its answer.
        let _ = self.open(request, headers, body).read_to_end(&mut bytes);
        let whole = String::from_utf8_lossy(&bytes);
        let (head, body) = whole.split_once("\r\n\r\n").expect("an answer");
        Answer { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        self.send(&format!("GET /api{path}"), &[], "").is(200)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Answer {
    #[track_caller]
    pub(crate) fn is(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}\n\n{}", self.head, self.body);
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}
