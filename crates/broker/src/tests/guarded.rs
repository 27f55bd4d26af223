//! Requests to a guarded origin.

use super::*;

fn guarding(allow: &[&str]) -> Rules {
    Rules {
        guards: vec![guard("https://api.test/v1", &["GET /issues/*", "POST /search"])],
        ..allowing(allow)
    }
}

#[test]
fn a_read_gets_the_credential_and_the_sandbox_never_sees_it() {
    let rig = Rig::new(guarding(&[]));
    let stand_in = rig.variable("API_TOKEN").unwrap();
    let [bearer, other] = ["Authorization: Bearer", "X-Other:"].map(|start| format!("{start} {stand_in}"));
    let reply = rig.curl(&[
        "-H",
        &bearer,
        "-H",
        &other,
        "--compressed",
        "-r0-9",
        "https://api.test/v1/%69ssues/7?a=%2F",
    ]);
    let head = rig.secure.heads().remove(0);
    has(&head, "GET /v1/issues/7?a=%2F HTTP/1.1");
    has(&head, &format!("authorization: Bearer {SECRET}\r\n"));
    has(&head, "accept-encoding: identity");
    assert!(!head.contains(&stand_in) && !head.contains("range"), "{head}");
    assert_eq!(reply.matches(&format!("Bearer {}", "*".repeat(SECRET.len()))).count(), 2, "{reply}");
    let given = format!("{reply}{:?}{:?}{:?}", rig.network.env(), rig.network.files(), rig.network);
    assert!(!given.contains(SECRET) && !given.contains("PRIVATE KEY") && !given.contains("session=1"));
    assert_eq!(rig.broker.take_traffic()[0].detail, "GET /v1/issues/7");
    has(&rig.python("print(get('https://api.test/v1/search', b'q').read())"), "POST /v1/search");
}

#[test]
fn the_credential_goes_to_no_other_path_scheme_or_service() {
    let rig = Rig::new(guarding(&["api.test"]));
    let own = "Authorization: Bearer found-in-a-file";
    for url in
        ["https://api.test/v1/issues/7/x", "https://api.test/v1x/issues/7", "http://api.test/v1/issues/7"]
    {
        has(&rig.curl(&["-H", own, url]), "GET /v1");
    }
    let kind = "Content-Type: application/x-git-upload-pack-request";
    has(&rig.curl(&["-H", kind, "-d0000", "https://api.test/r.git/git-upload-pack"]), "POST /r.git");
    assert!(![rig.plain.heads(), rig.secure.heads()].concat().concat().contains("authorization"));
    assert!(rig.traffic().iter().all(|(_, route, _)| *route == Route::Brokered));
}

#[test]
fn guards_share_an_origin_and_the_closest_base_path_wins() {
    let mut inner = guard("https://api.test/projects/a%2Fb", &["GET /**"]);
    let [env, value, header, prefix] = ["B", "dummy-second", "Private-Token", ""].map(String::from);
    inner.credential = Some(Credential { env, value, header, prefix });
    let rig =
        Rig::new(Rules { guards: vec![guard("https://api.test", &["GET /**"]), inner], ..Rules::default() });
    rig.curl(&["https://api.test/projects/a%2fb/issues"]);
    rig.curl(&["--head", "https://api.test/user"]);
    let heads = rig.secure.heads();
    assert!(heads[0].contains("private-token: dummy-second") && !heads[0].contains(SECRET), "{heads:?}");
    assert!(heads[1].contains(SECRET) && !heads[1].contains("dummy-second"), "{heads:?}");
}

#[test]
fn whatever_a_server_might_read_differently_is_refused() {
    let rig = Rig::new(guarding(&["api.test"]));
    for path in [
        "issues/../admin",
        "issues/%2e%2e",
        "issues/a%2Fb",
        "/issues/7",
        "issues/7;x",
        "search?_method=DELETE",
    ] {
        has(&rig.curl(&[&format!("https://api.test/v1/{path}")]), "403 Provost");
    }
    for header in
        ["X-HTTP-Method-Override: DELETE", "X_Method_Override: PUT", "Upgrade: websocket", "Host: other.test"]
    {
        has(&rig.curl(&["-H", header, "https://api.test/v1/issues/7"]), "403 Provost");
    }
    assert!(rig.connections().is_empty());
}

#[test]
fn a_redirect_is_not_followed_and_a_compressed_reply_is_withheld() {
    let rig = Rig::new(guarding(&["*.test"]));
    has(&rig.curl(&["https://api.test/v1/issues/moved"]), "location: https://elsewhere.test/");
    has(
        &rig.curl(&["https://api.test/v1/issues/zipped"]),
        "502 Provost: https://api.test compressed its reply",
    );
    assert_eq!(rig.connections().len(), 2);
}

#[test]
fn a_server_with_the_wrong_certificate_gets_nothing() {
    let rig = Rig::new(Rules { guards: vec![guard("https://other.test", &["GET /**"])], ..Rules::default() });
    has(&rig.curl(&["https://other.test/"]), "invalid peer certificate");
    assert!(rig.secure.heads().is_empty());
}

#[test]
fn without_a_desk_or_a_rule_only_reads_pass() {
    let rig = Rig::with(guarding(&[]), false, &[]);
    has(&rig.curl(&["https://api.test/v1/admin"]), "`GET /v1/admin` is not among its reads");
    has(&rig.curl(&["-XDELETE", "https://api.test/v1/issues/7"]), "is a write to a guarded service");
    assert!(rig.connections().is_empty());
}

#[test]
fn a_write_is_handed_to_the_desk_and_never_sent_even_to_an_allowed_host() {
    let rig = Rig::new(guarding(&["api.test"]));
    let token = format!("X-Token: {}", rig.variable("API_TOKEN").unwrap());
    for url in
        ["https://api.test/v1/issues?x=1", "http://api.test/elsewhere", "https://api.test/git-upload-pack"]
    {
        let args =
            ["-H", &token, "-ume:word", "-HUser-Agent:", "-HTransfer-Encoding: chunked", "--json", "{}", url];
        let client = rig.curl_command(&args).spawn().unwrap();
        let write = rig.next();
        assert_eq!(
            (write.kind, &*write.method, &*write.url, &*write.body),
            (crate::Kind::Write, "POST", url, &b"{}"[..])
        );
        let mut names: Vec<_> = write.headers.iter().map(|(name, _)| name).collect();
        names.sort();
        assert_eq!(names, ["accept", "content-type"]);
        write.reply.whole(201, vec![("x-id".into(), "7".into())], format!("made {SECRET}"));
        let reply = text(client.wait_with_output().unwrap());
        ["201 Created", "x-id: 7", "made ***"].into_iter().for_each(|part| has(&reply, part));
    }
    assert!(rig.connections().is_empty());
}

#[test]
fn a_guard_on_loopback_is_read_by_every_name_and_never_mirrored_raw() {
    let guards = vec![guard("http://127.0.0.1:9000", &["GET /a"])];
    let rig = Rig::with(Rules { guards, ..allowing(&["localhost:9000"]) }, false, &[]);
    let ask = |line| {
        rest(rig.send(9000, &format!("{line} HTTP/1.1\r\nhost: localhost:9000\r\nconnection: close\r\n\r\n")))
    };
    has(&ask("GET /a"), "x-seen: Bearer ***");
    has(&ask("POST /a"), "403 Provost");
    has(&rig.curl(&["--proxytunnel", "-d1", "http://localhost:9000/a"]), "403 Provost");
    assert_eq!(rig.connections(), ["127.0.0.1:9000"]);
    assert!(rig.network.files().is_empty());
}
