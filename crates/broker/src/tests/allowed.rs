//! Traffic to hosts that are merely allowed, or not.

use super::*;

#[test]
fn a_refusal_names_the_line_that_would_allow_it_and_asks_no_resolver() {
    let rig = Rig::new(Rules::default());
    let line = r#"`allow_hosts = ["files.test"]` under [sandbox]"#;
    has(&rig.curl(&["http://files.test/a"]), line);
    has(&rig.python("get('https://files.test/')"), line);
    has(&rig.curl(&["https://files.test:8443/"]), "403 Provost: files.test:8443 is not an allowed host");
    let rules: Vec<_> = rig.broker.take_traffic().into_iter().map(|entry| entry.rule.unwrap()).collect();
    assert_eq!(rules, ["files.test", "files.test", "files.test:8443"]);
    assert!(rig.outside.names.lock().unwrap().is_empty() && rig.connections().is_empty());
    assert!(rig.network.files().is_empty() && rig.variable("SSL_CERT_FILE").is_none());
}

#[test]
fn an_allowed_host_is_reached_by_tunnel_and_by_plain_http() {
    let rig = Rig::new(allowing(&["*.test"]));
    has(&rig.curl(&["https://API.test/one"]), "GET /one");
    has(&rig.python("print(get('https://api.test/two').read())"), "GET /two");
    has(&rig.curl(&["-d", "a=1", "-U", "me:word", "http://api.test/three?x=1"]), "POST /three?x=1 HTTP/1.1");
    has(&rig.curl(&["--proxytunnel", "http://api.test/four"]), "GET /four");
    assert!(!rig.plain.heads().concat().contains("proxy-"));
    let tunnelled = |host: &str| (host.to_owned(), Route::Tunnelled, 2);
    assert_eq!(rig.traffic(), [tunnelled("api.test:443"), tunnelled("api.test:80")]);
    has(&rig.curl(&["http://unknown.test/"]), "502 Provost: cannot reach unknown.test:80: no such name");
}

#[test]
fn a_name_is_resolved_once_and_that_address_is_the_one_connected_to() {
    let rig = Rig::new(allowing(&["rebinding.test"]));
    has(&rig.curl(&["http://rebinding.test/"]), "GET / ");
    has(&rig.curl(&["http://rebinding.test/"]), "leads to 10.0.0.7");
    assert_eq!(rig.connections(), [format!("{PUBLIC}:80")]);
}

#[test]
fn a_private_destination_must_be_named_as_such() {
    let rig = Rig::new(allowing(&["*.test", "private:inner.corp.test", "private:linked.test", "10.0.0.8"]));
    has(&rig.curl(&["https://inner.test/"]), r#"["private:inner.test"]"#);
    has(&rig.curl(&["http://mixed.test/"]), "(loopback)");
    has(&rig.curl(&["http://linked.test/"]), "no rule lets a name lead there");
    has(&rig.curl(&["http://10.0.0.7/"]), r#"["10.0.0.7"]"#);
    has(
        &read_head(&mut rig.send(rig.proxy_port(), "CONNECT 0xa.8:443 HTTP/1.1\r\n\r\n")).unwrap(),
        "four decimal",
    );
    assert!(rig.connections().is_empty());
    has(&rig.curl(&["http://inner.corp.test/"]), "GET / ");
    has(&rig.curl(&["http://10.0.0.8/"]), "GET / ");
    assert_eq!(rig.connections(), ["10.0.0.7:80", "10.0.0.8:80"]);
}

#[test]
fn an_allowed_host_is_no_way_to_its_neighbours() {
    let rig = Rig::new(allowing(&["front.test", "front.test:8443"]));
    for port in [443, 8443] {
        has(
            &rig.curl(&["--connect-to", &format!("::front.test:{port}"), "https://api.test/"]),
            "access denied",
        );
        has(&rig.broker.take_traffic()[0].detail, "asked TLS for another host, api.test");
    }
    rig.curl(&["--proxytunnel", "http://front.test:443/"]);
    has(&rig.broker.take_traffic()[0].detail, "did not open with TLS");
    has(&rig.curl(&["-H", "Host: api.test", "http://front.test/"]), "403 Provost");
    has(&rig.curl(&["--proxytunnel", "-H", "Host: api.test", "http://front.test/"]), "403 Provost");
    assert!(rig.plain.heads().is_empty() && rig.secure.heads().is_empty());
}

#[test]
fn a_named_loopback_port_is_mirrored_over_the_real_network() {
    let echo = Echo::start(None);
    let broker = Broker::new(allowing(&[&echo.address.to_string()]), &|_| None).unwrap();
    let network = broker.network(None);
    assert_eq!(network.ports()[1..], [echo.address.port()]);
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let mirror = listeners[1].local_addr().unwrap();
    let _serving = network.serve(listeners.into());
    let mut socket = TcpStream::connect(mirror).unwrap();
    socket.write_all(b"ANY /thing at all\r\n\r\n").unwrap();
    has(&rest(socket), "HTTP/1.1 200");
    assert_eq!(echo.heads(), ["ANY /thing at all\r\n\r\n"]);
}

#[test]
fn the_proxy_gives_up_its_port_to_a_rule() {
    let usual = Rig::new(Rules::default()).proxy_port();
    let rig = Rig::new(allowing(&[&format!("localhost:{usual}"), "localhost:80"]));
    assert_eq!(rig.network.ports(), [usual + 1, usual]);
    assert_eq!(rig.variable("https_proxy"), Some(format!("http://127.0.0.1:{}", usual + 1)));
}

#[test]
fn the_operators_proxy_is_used_except_where_it_is_exempt() {
    let proxy = "http://me:word@proxy.test:3128";
    let variables = [("HTTP_PROXY", proxy), ("https_proxy", proxy), ("NO_PROXY", "direct.test")];
    let rig = Rig::with(allowing(&["*.test", "git.test:22"]), false, &variables);
    has(&rig.curl(&["http://api.test/a"]), "200");
    has(&read_head(&mut rig.send(rig.proxy_port(), "CONNECT git.test:22 HTTP/1.1\r\n\r\n")).unwrap(), "200");
    has(&rig.curl(&["http://direct.test/b"]), "GET /b");
    has(&rig.curl(&["http://other.example/"]), "not an allowed host");
    let heads = rig.plain.heads();
    has(&heads[0], "GET http://api.test/a HTTP/1.1");
    has(&heads[1], "CONNECT git.test:22 HTTP/1.1");
    has(&heads[1], "proxy-authorization: Basic bWU6d29yZA==");
    assert_eq!(rig.connections(), ["10.0.0.7:3128", "10.0.0.7:3128", &format!("{PUBLIC}:80")]);
}

#[test]
fn provosts_own_connections_obey_the_same_rules() {
    let rig =
        Rig::new(Rules { guards: vec![guard("http://localhost:9000/mcp", &[])], ..allowing(&["*.test"]) });
    assert_eq!(
        rig.broker.resolve("https://api.test/mcp"),
        Ok(vec![format!("{PUBLIC}:443").parse().unwrap()])
    );
    assert_eq!(rig.broker.resolve("http://localhost:9000/mcp").unwrap().len(), 2);
    has(&rig.broker.resolve("https://inner.test/").unwrap_err().hint, "private:inner.test");
    has(&rig.broker.resolve("http://127.0.0.1:9001/").unwrap_err().hint, r#"["127.0.0.1:9001"]"#);
}

#[test]
fn tunnels_close_with_their_sandbox() {
    let mut rig = Rig::new(allowing(&["git.test:22"]));
    let mut tunnel = rig.send(rig.proxy_port(), "CONNECT git.test:22 HTTP/1.1\r\n\r\n");
    has(&read_head(&mut tunnel).unwrap(), "200");
    rig.serving = None;
    assert_eq!(rest(tunnel), "");
}
