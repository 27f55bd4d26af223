//! A fleet's stores when the way to them breaks, or is wrong.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    thread,
};

use provost::fleet::Fleet;
use provost_journal::{Error, Message, Scope, Stores, Turn};
use provost_testkit::{
    fleet::{Cable, Snag, Temporal},
    wait_until,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

use crate::rig::{LONG, POSTGRES, Run, SEAWEED, Store, large, share_tokens, terms};

#[test]
fn promise_3_a_commit_whose_reply_is_lost_is_looked_up_and_happens_once_or_never() {
    let (store, cable) = (Store::fleet(), Cable::to(POSTGRES.port));
    let journal = store.join("one", &store.settings(cable.port(), SEAWEED.port));
    let mut run = Run::start(&journal, LONG);
    for (number, snag) in (1..).zip([Snag::Delivered, Snag::Lost, Snag::Delayed]) {
        cable.snag("COMMIT", snag);
        match run.step(&journal, None) {
            Ok(()) => assert_eq!(snag, Snag::Delivered),
            Err(error) => {
                assert!(snag != Snag::Delivered && matches!(error, Error::RolledBack(_)), "{error}")
            }
        }
        if snag == Snag::Delayed {
            cable.deliver_late();
        }
        assert!(!cable.is_armed() && journal.load(&run.id).unwrap() == run.state, "{snag:?}");

        // What needs no new decision is repeated by the journal itself.
        cable.snag("COMMIT", snag);
        journal.inbox().post(&run.id, &Message::Cancel).unwrap();
        if snag == Snag::Delayed {
            cable.deliver_late();
        }
        assert_eq!(journal.inbox().waiting(&run.id).unwrap().len(), number, "{snag:?}");
    }
    run.step(&journal, None).unwrap();
}

#[test]
fn a_step_waits_for_the_object_store_and_names_nothing_that_is_not_there() {
    let (store, cable) = (Store::fleet(), Cable::to(SEAWEED.port));
    let (journal, reader) =
        (store.join("one", &store.settings(POSTGRES.port, cable.port())), store.home("reader"));
    let (mut run, watcher) = (Run::start(&journal, LONG), journal.reopen().unwrap());
    let (id, before) = (run.id.clone(), run.state.seq);
    cable.cut();
    let stepper = thread::spawn(move || run.step_with(&journal, None, vec![large(1)], &[]));
    wait_until("the outage is seen", || watcher.stores().unwrap().outage().is_some());
    assert_eq!(reader.end_of(&id).unwrap().0, before);
    cable.mend();
    stepper.join().unwrap().unwrap();
    assert_eq!(
        (reader.artifact(large(1).digest()).unwrap().len(), watcher.stores().unwrap().outage()),
        (1 << 20, None)
    );
}

#[test]
fn a_run_that_waits_for_the_object_store_holds_no_budget() {
    let (store, cable) = (Store::fleet(), Cable::to(SEAWEED.port));
    let (journal, other) =
        (store.join("one", &store.settings(POSTGRES.port, cable.port())), store.home("other"));
    share_tokens(&journal, 1 << 40);
    let [mut run, mut rival] =
        [&journal, &other].map(|journal| Run::under(terms(Some("shared")), journal, LONG, "goal"));
    let watcher = journal.reopen().unwrap();
    cable.cut();
    let stepper = thread::spawn(move || [(); 2].map(|()| run.step_with(&journal, None, vec![large(1)], &[])));
    wait_until("the outage is seen", || watcher.stores().unwrap().outage().is_some());
    rival.step(&other, None).unwrap();
    cable.mend();
    assert!(matches!(stepper.join().unwrap(), [Err(Error::RolledBack(_)), Ok(())]));
    assert_eq!(other.artifact(large(1).digest()).unwrap().len(), 1 << 20);
}

#[test]
fn a_lease_is_renewed_while_more_runs_wait_on_a_budget_than_there_are_connections() {
    let store = Store::fleet();
    let (journal, other) = (
        store.join("one", &(store.settings(POSTGRES.port, SEAWEED.port) + "connections = 3")),
        store.home("other"),
    );
    share_tokens(&journal, 1 << 40);
    let runs = [(); 4].map(|()| Run::under(terms(Some("shared")), &journal, LONG, "goal"));
    let (lease, journals) = (runs[0].lease.clone(), [(); 4].map(|()| journal.reopen().unwrap()));
    let holder = Turn::begin(&other, &runs[0].id, &runs[0].state.terms.pools).unwrap();
    let waiting: Vec<_> = runs
        .into_iter()
        .zip(journals)
        .map(|(mut run, journal)| thread::spawn(move || run.step(&journal, None)))
        .collect();
    let blocked = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()";
    wait_until("the runs wait", || POSTGRES.sql(store.database.as_ref().unwrap(), blocked).trim() == "2");
    journal.leases().renew(&lease).unwrap();
    assert!(waiting.iter().all(|thread| !thread.is_finished()));
    drop(holder);
    waiting.into_iter().for_each(|thread| thread.join().unwrap().unwrap());
}

#[test]
fn a_database_that_stays_away_is_given_up_on_and_used_again_when_it_is_back() {
    let (store, cable) = (Store::fleet(), Cable::to(POSTGRES.port));
    let journal = store.join("one", &(store.settings(cable.port(), SEAWEED.port) + "patience = '300ms'"));
    let mut run = Run::start(&journal, LONG);
    cable.cut();
    assert!(matches!(
        journal.leases().renew(&run.lease),
        Err(Error::Unreachable { service: "the database", .. })
    ));
    assert!(matches!(run.step(&journal, None), Err(Error::Unreachable { .. })));
    cable.mend();
    run.step(&journal, None).unwrap();
}

#[test]
fn a_process_that_freezes_within_a_transaction_loses_its_locks_and_commits_nothing() {
    let store = Store::fleet();
    let (journal, frozen) = (store.home("one"), store.home("frozen").stores().unwrap().session());
    frozen.begin(Scope::Shared).unwrap();
    frozen.lock("home").unwrap();
    frozen.query("INSERT INTO bars VALUES ('')", Vec::new()).unwrap();
    let run = Run::start(&journal, LONG);
    assert!(
        matches!(frozen.commit(), Err(Error::RolledBack(_))) && !journal.tokens().is_barred(&run.id).unwrap()
    );
}

#[test]
fn tls_is_used_when_asked_for_and_only_with_a_server_that_the_authority_vouches_for() {
    let store = Store::fleet();
    let name = store.database.as_ref().unwrap();
    let secure = store.settings(POSTGRES.port, SEAWEED.tls_port).replace("http://", "https://");
    let secure = secure.replacen(&format!("{name}'"), &format!("{name}?sslmode=verify-full'"), 1);
    let under = |files: &[std::path::PathBuf]| {
        fs::write(
            store.path("ca.pem"),
            files.iter().flat_map(|file| fs::read(file).unwrap()).collect::<Vec<_>>(),
        )
        .unwrap();
        store.connect(&format!("{secure}ca_file = 'ca.pem'"), &[])
    };
    let services = under(&[POSTGRES.ca_file(), SEAWEED.ca_file()]).unwrap();
    assert!(services.check().iter().all(|(_, reached)| reached.is_ok()));
    let sql = "SELECT 1 FROM pg_stat_ssl WHERE pid = pg_backend_pid() AND ssl";
    assert_eq!(services.session().query(sql, Vec::new()).unwrap().len(), 1);

    let stranger = under(&[POSTGRES.ca_file()]).unwrap().objects().put("name", b"content").unwrap_err();
    assert!(matches!(&stranger, Error::Refused { why, .. } if why.contains("certificate")), "{stranger}");
    let stranger = under(&[SEAWEED.ca_file()]).err().unwrap();
    assert!(stranger.code() == "fleet_refused" && stranger.message.contains("certificate"), "{stranger}");
}

/// Temporal's development server has no TLS of its own. This stands before it, with PostgreSQL's certificate.
async fn with_tls(listener: tokio::net::TcpListener, port: u16) {
    let file = |name| POSTGRES.ca_file().with_file_name(name);
    let chain = vec![CertificateDer::from_pem_file(file("server.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(file("server.key")).unwrap();
    #[expect(deprecated, reason = "it is the provider that Provost uses")]
    let provider = rustls::crypto::ring::default_provider();
    let config =
        rustls::ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
    let mut config = config.unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap();
    config.alpn_protocols = vec![b"h2".into()];
    let acceptor = tokio_rustls::TlsAcceptor::from(std::sync::Arc::new(config));
    while let Ok((client, _)) = listener.accept().await {
        let accepted = acceptor.accept(client);
        tokio::spawn(async move {
            let mut server = tokio::net::TcpStream::connect(("127.0.0.1", port)).await?;
            tokio::io::copy_bidirectional(&mut accepted.await?, &mut server).await
        });
    }
}

#[test]
fn temporal_is_reached_over_tls_and_refuses_a_namespace_that_it_lacks() {
    let (store, temporal, runtime) =
        (Store::fleet(), Temporal::start(), tokio::runtime::Runtime::new().unwrap());
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    runtime.spawn(with_tls(listener, temporal.port));
    let reach = |namespace: &str, ca_file: std::path::PathBuf| {
        let more = format!("temporal = 'https://{address}/{namespace}'\nca_file = {ca_file:?}");
        store
            .connect(&(store.settings(POSTGRES.port, SEAWEED.port) + &more), &[])
            .unwrap()
            .check()
            .remove(2)
            .1
    };
    assert_eq!(reach("default", POSTGRES.ca_file()), Ok(()));
    for (refused, words) in [
        (reach("default", SEAWEED.ca_file()), "certificate"),
        (reach("absent", POSTGRES.ca_file()), "absent"),
    ] {
        assert!(
            refused.as_ref().is_err_and(|it| it.code() == "fleet_refused" && it.message.contains(words)),
            "{refused:?}"
        );
    }
}

#[test]
fn wrong_settings_and_credentials_are_refused_and_not_waited_on() {
    let store = Store::fleet();
    let good = store.settings(POSTGRES.port, SEAWEED.port);
    for (settings, changed, code, words) in [
        (good.clone(), ("PGPASSWORD", "wrong"), "fleet_refused", "password"),
        (good.clone(), ("AWS_SECRET_ACCESS_KEY", ""), "no_credential", "AWS_SECRET_ACCESS_KEY"),
        (good.replacen("/fleet_", "/absent_", 1), ("", ""), "fleet_refused", "does not exist"),
        (good.replace("s3://", "gs://"), ("", ""), "bad_settings", "`objects`"),
        (good.replace("http://", "http://me:secret@"), ("", ""), "bad_settings", "holds a login"),
        (good.clone() + "temporl = 'x'", ("", ""), "bad_settings", "temporl"),
        (good.clone() + "ca_file = 'absent.pem'", ("", ""), "bad_settings", "absent.pem"),
    ] {
        let problem = store.connect(&settings, &[changed]).err().unwrap();
        assert!(problem.code() == code && problem.message.contains(words), "{problem:?}");
    }
    let objects = store.connect(&good, &[("AWS_SECRET_ACCESS_KEY", "wrong")]).unwrap().objects();
    assert!(matches!(objects.put("name", b"content"), Err(Error::Refused { .. })));
    assert!(matches!(objects.list("folder"), Err(Error::Refused { .. })));
    store.tamper("UPDATE provost_format SET version = 99");
    assert_eq!(store.connect(&good, &[]).err().unwrap().code(), "newer_format");
}

#[test]
fn s3s_passing_errors_are_outages_whatever_their_status_and_a_missing_right_to_list_shows_at_once() {
    let store = Store::fleet();
    let check = |answers: &[(&str, u16, &dyn ToString)]| {
        let s3 = provost_testkit::Canned::start(answers);
        let port = s3.url().rsplit(':').next().unwrap().parse().unwrap();
        store
            .connect(&store.settings(POSTGRES.port, port), &[])
            .unwrap()
            .check()
            .remove(1)
            .1
            .map_err(|it| it.code().to_owned())
    };
    assert_eq!(check(&[("PUT", 200, &"")]), Ok(()));
    assert_eq!(check(&[("PUT", 200, &""), ("HEAD", 403, &"")]), Err("fleet_refused".into()));
    assert_eq!(
        check(&[("PUT", 400, &"<Error><Code>InvalidRequest</Code></Error>")]),
        Err("fleet_refused".into())
    );
    assert_eq!(
        check(&[("PUT", 400, &"<Error><Code>RequestTimeout</Code></Error>")]),
        check(&[("PUT", 503, &"")])
    );
}

#[test]
fn a_key_that_temporal_refuses_is_not_waited_on() {
    let (store, runtime) = (Store::fleet(), tokio::runtime::Runtime::new().unwrap());
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let more = format!("temporal = 'http://{}/default'", listener.local_addr().unwrap());
    // So the server's interceptor answers every method, when it cannot make sense of a token.
    runtime.spawn(async move {
        let mut connection = h2::server::handshake(listener.accept().await.unwrap().0).await.unwrap();
        while let Some(Ok((_, mut reply))) = connection.accept().await {
            let head = hyper::Response::builder().header("content-type", "application/grpc");
            let head = head.header("grpc-status", "7").header("grpc-message", "Request unauthorized.");
            reply.send_response(head.body(()).unwrap(), true).unwrap();
        }
    });
    let fleet = store.connect(&(store.settings(POSTGRES.port, SEAWEED.port) + &more), &[]).unwrap();
    assert_eq!(fleet.check().remove(2).1.unwrap_err().code(), "fleet_refused");
}

#[test]
fn a_file_too_large_for_one_request_goes_in_parts_and_comes_back() {
    let store = Store::fleet();
    let (journal, content) = (store.home("one"), (0..=250).collect::<Vec<u8>>().repeat(50_000));
    let (stores, sent, got) = (journal.stores().unwrap(), store.path("sent"), store.path("got"));
    fs::write(&sent, &content).unwrap();
    stores.upload("repos/large.pack", &sent).unwrap();
    assert!(stores.download("repos/large.pack", &got).unwrap() && fs::read(&got).unwrap() == content);
    assert!(!stores.download("repos/absent.pack", &got).unwrap());
    assert!(matches!(stores.upload("repos/other.pack", &store.path("absent")), Err(Error::File { .. })));
}

/// Stands in for a container's agent and a machine's metadata service, which answer in the same form, and for STS.
fn role_service() -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let [(_, key), (_, secret)] = provost_testkit::fleet::Seaweed::CREDENTIALS;
    let role = format!(
        r#"{{"AccessKeyId": "{key}", "SecretAccessKey": "{secret}", "Token": "", "Expiration": "2999-01-01T00:00:00Z"}}"#
    );
    let assumed = format!(
        "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>\
         <AccessKeyId>{key}</AccessKeyId><SecretAccessKey>{secret}</SecretAccessKey><SessionToken></SessionToken>\
         <Expiration>2999-01-01T00:00:00Z</Expiration>\
         </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"
    );
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let body = match &head[0] {
                line if line.contains("WebIdentityToken=dummy") => &assumed,
                line if line.contains("/worker ") => &role,
                _ => "worker",
            };
            write!(
                stream,
                "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            )
            .unwrap();
        }
    });
    url
}

#[test]
fn a_role_serves_in_place_of_static_keys() {
    let (store, service) = (Store::fleet(), role_service());
    let (token, agent) = (store.path("token"), format!("{service}/worker"));
    std::fs::write(&token, "dummy").unwrap();
    let connect = |variables: &[(&str, &str)]| {
        let no_keys = [("AWS_ACCESS_KEY_ID", ""), ("AWS_SECRET_ACCESS_KEY", "")];
        store.connect(&store.settings(POSTGRES.port, SEAWEED.port), &[&no_keys, variables].concat())
    };
    let machine = ("AWS_EC2_METADATA_SERVICE_ENDPOINT", service.as_str());
    let container = [
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent.as_str()),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", token.to_str().unwrap()),
    ];
    let web_identity = [
        ("AWS_WEB_IDENTITY_TOKEN_FILE", token.to_str().unwrap()),
        ("AWS_ROLE_ARN", "arn:aws:iam::000000000000:role/worker"),
        ("AWS_ENDPOINT_URL_STS", service.as_str()),
    ];
    for source in [&[machine][..], &container, &web_identity] {
        let objects = connect(source).unwrap().objects();
        objects.put("name", b"content").unwrap();
        assert_eq!(objects.get("name").unwrap().unwrap(), b"content");
    }
    for (lacking, words) in [
        (&[machine, ("AWS_EC2_METADATA_DISABLED", "true")][..], "AWS_ACCESS_KEY_ID is not set"),
        (&[], "AWS_ACCESS_KEY_ID is not set"),
        (&container[..1], "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE is not set"),
    ] {
        assert_eq!(connect(lacking).err().unwrap().message, words);
    }
}
