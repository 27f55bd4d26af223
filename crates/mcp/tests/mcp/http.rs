//! What only an HTTP server can do wrong.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use provost_mcp::{Called, Server};
use provost_testkit::{Mishap, Relay};

use crate::fixture::{Fixture, PATIENCE, address, call, connect};

#[test]
fn headers_are_sent_and_a_refusal_repeats_no_url() {
    let (_fixture, url) = Fixture::http(&["--token", "dummy-token"]);
    let refused = connect(&format!("{url}?key=hunter2")).unwrap_err();
    assert!(refused.message.ends_with("refused the credentials in `headers`"), "{refused}");
    let headers = BTreeMap::from([("Authorization".into(), "Bearer dummy-token".into())]);
    let server = Server::over_http(&url, &headers, vec![address(&url)], PATIENCE).unwrap();
    assert_eq!(call(&server, "echo", "in"), Called::Done("in".into()));
}

#[test]
fn a_call_is_never_sent_twice() {
    let (fixture, url) = Fixture::http(&[]);
    let relay = Relay::to(&url);
    let server = connect(&relay.url()).unwrap();
    relay.once("POST", "/mcp", Mishap::DropReply);
    assert!(matches!(call(&server, "note", "lost"), Called::Unknown(_)));
    relay.once("POST", "/mcp", Mishap::Status(502));
    assert!(matches!(call(&server, "note", "bad gateway"), Called::Unknown(_)));
    relay.once("POST", "/mcp", Mishap::Status(404));
    assert!(matches!(call(&server, "note", "expired"), Called::NotSent(_)));
    assert_eq!(fixture.notes(), "lost\n");
}

#[test]
fn only_the_checked_address_is_reached_and_no_redirect_is_followed() {
    // Without the checked address, `localhost` would lead to 127.0.0.1, where the test listens too.
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = other.local_addr().unwrap().port();
    let checked = TcpListener::bind(("127.0.0.2", port)).unwrap();
    let addresses = vec![checked.local_addr().unwrap()];
    thread::spawn(move || {
        for mut socket in checked.incoming().flatten() {
            BufReader::new(&socket).lines().map_while(Result::ok).find(String::is_empty);
            write!(
                socket,
                "HTTP/1.1 307 Moved\r\nlocation: http://127.0.0.1:{port}/\r\ncontent-length: 0\r\n\r\n"
            )
            .ok();
            std::io::copy(&mut socket, &mut std::io::sink()).ok();
        }
    });
    let reach = |host| {
        Server::over_http(&format!("http://{host}:{port}/mcp"), &BTreeMap::new(), addresses.clone(), PATIENCE)
            .unwrap_err()
    };
    assert!(reach("localhost").message.contains("307"));
    assert!(reach("127.0.0.1").message.contains("not those of 127.0.0.1"));
    other.set_nonblocking(true).unwrap();
    assert!(other.accept().is_err());
}

#[test]
fn a_stream_that_the_server_closes_before_the_result_is_resumed() {
    let (fixture, url) = Fixture::http(&["--polled"]);
    assert_eq!(call(&connect(&url).unwrap(), "note", "once"), Called::Done("Done.".into()));
    assert_eq!(fixture.notes(), "closed\nonce\n");
}
