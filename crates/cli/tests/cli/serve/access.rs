//! Who gets in, what they may do, and how much they may send.

use std::io::Read;

use serde_json::json;

use super::{Served, actors, grant, waiting};
use crate::fixtures::calc;

#[test]
fn without_a_token_nothing_about_any_run_is_told_or_done() {
    let (bench, run, request) = waiting();
    let served = Served::start(&bench.lab, &[]);
    let described = served.send("GET /api/openapi.json", &[("authorization", "")], "").is(200);
    let viewer = format!("Bearer {}", grant(&bench.lab, "auditor", "viewer"));
    let mut for_approvers = Vec::new();
    for (path, methods) in described["paths"].as_object().unwrap() {
        let path = path.replace("{run}", &run).replace("{request}", &request).replace(['{', '}'], "");
        for (method, operation) in methods.as_object().unwrap() {
            let line = format!("{} {path}", method.to_uppercase());
            for wrong in ["", "Bearer ", "Bearer wrong", &served.token, &format!("Basic {}", served.token)] {
                assert_eq!(
                    served.send(&line, &[("authorization", wrong)], "").is(401)["error"]["code"],
                    "no_token"
                );
            }
            if operation["description"] == "For approvers." {
                served.send(&line, &[("authorization", &viewer)], "").is(403);
                for_approvers.push(operation["operationId"].as_str().unwrap());
            }
        }
    }
    for_approvers.sort_unstable();
    assert_eq!(
        for_approvers,
        ["answer", "approve", "cancel", "deny", "message", "resolve", "resume", "start", "undo"]
    );
    let seen = served.send(&format!("GET /api/runs/{run}"), &[("authorization", &viewer)], "").is(200);
    assert_eq!((&seen["status"], bench.service.requests().len()), (&json!("waiting_for_approval"), 0));
}

#[test]
fn the_journal_names_who_approved_and_a_revoked_token_ends_at_once() {
    let (bench, run, request) = waiting();
    let (lab, mut served) = (&bench.lab, Served::start(&bench.lab, &[]));
    let replaced = grant(lab, "on-call", "approver");
    served.token = grant(lab, "on-call", "approver");
    served.send("GET /api/session", &[("authorization", &format!("Bearer {replaced}"))], "").is(401);
    served.post(&format!("/requests/{request}/approve"), json!({})).is(202);
    served.once(&run, "completed");
    assert_eq!(actors(lab, &run, "provost.approval.granted"), ["web:on-call"]);
    let checked = served.post(&format!("/runs/{run}/receipt/check"), json!({})).is(200);
    assert_eq!(
        (&checked["outcome"], &checked["effects"][0]["approved_by"]),
        (&json!("valid"), &json!("web:on-call"))
    );
    assert_eq!(
        lab.provost(&["serve", "people", "--json"]).json(),
        json!([{"name": "on-call", "role": "approver"}])
    );
    assert!(!std::fs::read_to_string(lab.path("state/serve/people.json")).unwrap().contains(&served.token));

    let (mut stream, mut said) = (served.open("GET /api/stream", &[], ""), vec![0; "HTTP/1.0 200".len()]);
    stream.read_exact(&mut said).unwrap();
    lab.provost(&["serve", "revoke", "on-call"]).exits(0);
    served.send("GET /api/runs", &[], "").is(401);
    stream.read_to_end(&mut said).unwrap();
    assert!(String::from_utf8(said).unwrap().contains("event: error"));
    lab.provost(&["serve", "revoke", "on-call"]).exits(2).says("has no token");
}

#[test]
fn another_name_or_another_site_is_refused_even_with_the_token() {
    let lab = calc(&[]);
    let served = Served::start(&lab, &[]);
    let own = format!("http://{}", served.address);
    for host in
        ["", "rebound.example", "localhost.example", "192.0.2.1", "other.example@localhost", "localhost/x"]
    {
        for line in ["GET /", "GET /api/runs"] {
            assert_eq!(
                served.send(line, &[("host", host)], "").is(403)["error"]["code"],
                "wrong_host",
                "{host}"
            );
        }
    }
    for origin in ["http://other.example", "null", "http://127.0.0.1:1", &format!("{own}.example")] {
        assert_eq!(
            served.send("POST /api/runs", &[("origin", origin)], "").is(403)["error"]["code"],
            "wrong_origin"
        );
    }
    served.send("GET /api/runs", &[("origin", &own)], "").is(200);
    served.send("GET /api/runs", &[("host", "localhost:9"), ("origin", "http://localhost:9")], "").is(200);
    let page = served.send("GET /runs/any", &[], "");
    assert!(
        page.head.contains("default-src 'none'") && !page.head.contains("access-control"),
        "{}",
        page.head
    );
    served.send("GET /assets/../../Cargo.toml", &[], "").is(404);
}

#[test]
fn behind_a_proxy_the_public_address_is_the_one_that_is_let_in() {
    let lab = calc(&[]);
    let [port] = provost_testkit::free_ports().map(|port| port.to_string());
    let mut process = lab.spawn(&["serve", "--listen", &port, "--url", "https://provost.example", "--json"]);
    let links = serde_json::Deserializer::from_reader(process.stdout.take().unwrap()).into_iter().next();
    let links: serde_json::Value = links.unwrap().unwrap();
    let token =
        links["viewer_link"].as_str().unwrap().strip_prefix("https://provost.example/#token=").unwrap();
    let served = Served { process, address: format!("127.0.0.1:{port}"), token: token.into() };
    for host in ["provost.example", &served.address] {
        let answer =
            served.send("GET /api/session", &[("host", host), ("origin", "https://provost.example")], "");
        assert_eq!(answer.is(200)["role"], "viewer");
    }
    served.send("GET /api/session", &[("host", "other.example")], "").is(403);
    lab.provost(&["serve", "--listen", &port]).exits(2).says("cannot listen");
}

#[test]
fn a_request_that_is_too_large_or_malformed_is_refused_with_the_reason() {
    let lab = calc(&[]);
    let served = Served::start(&lab, &[]);
    served.send("POST /api/runs", &[("content-length", "65537")], "").is(413);
    served.send("GET /api/runs", &[("padding", &"x".repeat(17_000))], "").is(431);
    served.send("POST /api/runs", &[("content-type", "text/plain")], "{}").is(415);
    served.send("DELETE /api/runs", &[], "").is(405);
    for (body, why) in [
        (json!({"goal": "x".repeat(65_000), "url": "http://model.example"}), "this call takes no `url`"),
        (json!({"goal": 7}), "`goal` must be a text"),
        (json!({"goal": "x", "limits": {"tokens": -1}}), "`limits.tokens` must be a whole number"),
        (json!([]), "the body must be a JSON object"),
        (json!({"task": "/etc/passwd"}), "has no task"),
        (json!({"goal": " "}), "needs a goal"),
        (json!({"goal": "x", "limits": {"wall": "soon"}}), "not a length of time"),
    ] {
        let answer = served.post("/runs", body);
        assert!(answer.is(400)["error"]["message"].as_str().unwrap().contains(why), "{}", answer.body);
    }
    let broken = served.send("POST /api/runs", &[], "{\"goal\": ").is(400);
    assert_eq!(broken["error"]["message"], "the body is not JSON; it goes wrong at line 1, column 9");
    assert_eq!(
        served.post("/operations/x/resolve", json!({})).is(400)["error"]["message"],
        "`happened` is missing"
    );
    for query in ["limit=0", "limit=1&limit=2", "only=some", "colour=red", "before=nobody"] {
        served.send(&format!("GET /api/runs?{query}"), &[], "").is(400);
    }
    let streams: Vec<_> = (0..65).map(|_| served.open("GET /api/stream", &[], "")).collect();
    let status = |stream: &std::io::BufReader<std::net::TcpStream>| {
        let mut start = [0; "HTTP/1.0 200".len()];
        stream.get_ref().read_exact(&mut start).unwrap();
        start.ends_with(b"429")
    };
    assert_eq!(streams.iter().filter(|stream| status(stream)).count(), 1);
}

#[test]
fn a_server_that_is_told_something_wrong_does_not_start() {
    let lab = calc(&[]);
    for (args, why) in [
        (&["--url", "https://provost.example/path"][..], "not just a scheme"),
        (&["--task", "absent.toml"], "no such file"),
        (&["--evals", "absent"], "no such folder"),
        (&["--webhook", "http://hooks.example"], "not an https address"),
        (&["--webhook", "http://127.0.0.1:1"], "PROVOST_WEBHOOK_SECRET must hold"),
    ] {
        lab.provost(&[&["serve", "--listen", "0"], args].concat()).exits(2).says(why);
    }
    lab.provost(&["serve", "grant", "web:root"]).exits(2).says("cannot be called");
}
