//! The notice that a run needs a person, checked by the Standard Webhooks project's own library.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
};

use provost_testkit::wait_until;
use serde_json::{Map, Value, json};

use super::{Served, id, node, waiting};

const SECRET: &str = "whsec_YSBkdW1teSBzZWNyZXQgZm9yIHRlc3RzIG9ubHk=";

/// Answers the next request with `status`, and returns its headers and body.
fn receive(listener: &TcpListener, status: u16) -> (Value, String) {
    let mut socket = None;
    wait_until("a notice", || {
        socket = listener.accept().ok();
        socket.is_some()
    });
    let mut reader = BufReader::new(socket.unwrap().0);
    let lines = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let headers: Map<_, _> = lines
        .filter_map(|line| line.split_once(": ").map(|(name, value)| (name.into(), value.into())))
        .collect();
    let mut body = vec![0; headers["content-length"].as_str().unwrap().parse().unwrap()];
    reader.read_exact(&mut body).unwrap();
    write!(reader.get_mut(), "HTTP/1.1 {status} \r\ncontent-length: 0\r\nconnection: close\r\n\r\n").unwrap();
    (headers.into(), String::from_utf8(body).unwrap())
}

#[test]
fn a_run_from_the_command_line_is_announced_until_that_is_taken_and_then_never_again() {
    let (mut bench, run, request) = waiting();
    bench.lab.set("PROVOST_WEBHOOK_SECRET", SECRET);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let (lab, url) = (&bench.lab, format!("http://{}/hook", listener.local_addr().unwrap()));
    let served = Served::start(lab, &["--webhook", &url]);
    let ((refused, _), (headers, body)) = (receive(&listener, 503), receive(&listener, 204));
    assert_eq!(refused["webhook-id"], headers["webhook-id"]);

    let verify = |body: &str| node(lab, "notice.cjs", &[SECRET, &headers.to_string(), body]);
    let data = verify(&body).exits(0).json()["data"].clone();
    let link = format!("http://{}/runs/{run}", served.address);
    assert_eq!(
        [&data["run"], &data["needs"], &data["request"], &data["link"]],
        [&run, "approval", &request, &link]
    );
    verify(&body.replace("approval", "Approval")).exits(1).says("No matching signature");

    wait_until("that is on disk", || {
        lab.path("state/serve")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .any(|file| file.path().extension().is_some())
    });
    drop(served);
    let _again = Served::start(lab, &["--webhook", &url]);
    let second = id(&bench.run().exits(3));
    assert_eq!(
        serde_json::from_str::<Value>(&receive(&listener, 200).1).unwrap()["data"]["run"],
        json!(second)
    );
}

#[test]
fn a_receiver_that_is_gone_is_sent_nothing_more() {
    let (mut bench, ..) = waiting();
    bench.lab.set("PROVOST_WEBHOOK_SECRET", SECRET);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let served =
        Served::start(&bench.lab, &["--webhook", &format!("http://{}/hook", listener.local_addr().unwrap())]);
    receive(&listener, 410);
    let second = id(&bench.run().exits(3));
    wait_until("the server has seen the second run", || {
        served.get("/runs?only=inbox").to_string().contains(&second)
    });
    drop(served);
    assert!(listener.accept().is_err());
}
