//! The model endpoint, and the ways in which the intercept handler answers.

use super::*;
use crate::{Kind, intercept::MAX_WAITING_REQUESTS};

fn rig() -> Rig {
    Rig::new(Rules { serves_model: true, ..Rules::default() })
}

fn ask(rig: &Rig, length: usize) -> BufReader<TcpStream> {
    let port = rig.broker.model_url().rsplit(':').next().unwrap().parse().unwrap();
    let headers =
        format!("x-api-key: {}\r\nconnection: close\r\ncontent-length: {length}", rig.broker.model_key());
    rig.send(port, &format!("POST /v1/messages?beta=true HTTP/1.1\r\nhost: h\r\n{headers}\r\n\r\n{{}}"))
}

#[test]
fn a_reply_streams_as_it_is_given() {
    let rig = rig();
    let mut client = ask(&rig, 2);
    let Intercepted { kind, url, headers, mut reply, .. } = rig.next();
    assert_eq!((kind, url.as_str(), headers), (Kind::Model, "/v1/messages?beta=true", vec![]));
    reply.begin(200, vec![("content-length".into(), "1".into())]);
    read_head(&mut client).unwrap();
    reply.chunk(b"first");
    let mut first = [0; 10];
    client.read_exact(&mut first).unwrap();
    assert_eq!(&first, b"5\r\nfirst\r\n");
    let reader = thread::spawn(|| rest(client));
    // A model's client passes its chunks on from inside a runtime.
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(async { reply.chunk(&vec![b'x'; 16 << 20]) });
    reply.end();
    let received = reader.join().unwrap();
    assert!(received.matches('x').count() == 16 << 20 && received.ends_with("\r\n0\r\n\r\n"));
    assert_eq!(rig.broker.network(None).ports().len(), 1);
}

#[test]
fn a_dropped_reply_never_looks_whole() {
    let rig = rig();
    let client = ask(&rig, 2);
    drop(rig.next());
    has(&rest(client), "503 Provost: the run did not answer");

    let client = ask(&rig, 2);
    let mut reply = rig.next().reply;
    reply.begin(200, vec![]);
    reply.chunk(b"part");
    drop(reply);
    assert!(rest(client).ends_with("part\r\n"));
}

#[test]
fn a_client_that_hangs_up_is_noticed_and_holds_nobody_up() {
    let rig = rig();
    let client = ask(&rig, 2);
    let mut reply = rig.next().reply;
    assert!(!reply.is_abandoned());
    drop(client);
    provost_testkit::wait_until("the broker to notice", || reply.is_abandoned());
    reply.begin(200, vec![]);
    reply.chunk(&vec![0; 16 << 20]);
    assert!(reply.is_abandoned());
}

#[test]
fn what_waits_at_the_desk_is_bounded() {
    let rig = rig();
    has(&read_head(&mut ask(&rig, 1 << 30)).unwrap(), "413 Provost");
    let mut waiting: Vec<_> = (0..MAX_WAITING_REQUESTS).map(|_| (ask(&rig, 2), rig.next())).collect();
    has(&read_head(&mut ask(&rig, 2)).unwrap(), "503 Provost: too many requests are waiting");
    waiting.pop();
    let _client = ask(&rig, 2);
    assert_eq!(rig.next().body, b"{}");
}
