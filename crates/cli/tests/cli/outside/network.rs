//! Egress, the credential broker, and writes from the shell.

use provost_testkit::{Lab, Mishap, ModelServer, Ran, Relay, Service, Turn, wait_until};
use serde_json::json;

use super::FETCH;
use crate::fixtures::{QUICK, calc, fix, holders_of, kill, operation, operations, play, request};

fn fetch(arguments: &str) -> Turn {
    Turn::bash(&format!("python3 fetch.py {arguments}"))
}

fn post(url: &str, more: &str) -> Turn {
    fetch(&format!(r#"POST {url} '{{"name": "a"}}' {more}"#))
}

fn rig() -> (Lab, Service) {
    let mut lab = calc(&[("fetch.py", FETCH)]);
    lab.set("SERVICE_TOKEN", Service::TOKEN);
    (lab, Service::start())
}

fn service_table(url: &str, approval: &str) -> String {
    format!(
        "[[service]]\nname = 'store'\nurl = '{url}'\ntoken_env = 'SERVICE_TOKEN'\nread = ['GET /records/*']\n\
         write = ['POST /unkeyed']\napproval = '{approval}'"
    )
}

fn tool_table(url: &str, more: &str) -> String {
    format!("[[tool]]\nname = 'submit'\nrequest = {{ url = '{url}', token_env = 'SERVICE_TOKEN' }}\n{more}")
}

#[test]
fn a_host_is_refused_with_the_line_that_would_allow_it_and_a_tunnel_is_reported_as_unseen() {
    let ((lab, allowed), other) = (rig(), Service::start());
    let (host, refused) = (allowed.url().replace("http://", ""), other.url().replace("http://", ""));
    // The proxy is asked by hand, since the sandbox's own loopback goes round it.
    let turns = vec![
        fetch(&format!("GET {}/records", allowed.url())),
        Turn::bash(&format!("no_proxy= NO_PROXY= python3 fetch.py GET {}/records", other.url())),
    ];
    let (ran, results) = play(&lab, turns, &format!("[sandbox]\nallow_hosts = ['{host}']"));
    assert!(results[0].starts_with("401") && results[1].starts_with("403"), "{results:?}");
    assert!(results[1].contains(&format!(r#"allow_hosts = ["{refused}"]"#)), "{results:?}");
    assert_eq!((allowed.requests().len(), other.requests().len()), (1, 0));
    let report = ran.exits(0).says("its effects are not journalled").json();
    let routes = json!([{"host": host, "route": "tunnelled", "allowed_by": null}, {"host": refused, "route": "refused", "allowed_by": refused}]);
    assert_eq!(report["routes"], routes);
}

#[test]
fn the_worker_holds_a_stand_in_and_the_real_value_goes_only_where_it_is_permitted() {
    let (lab, service) = rig();
    let (url, id) = (service.url(), service.insert("earlier", json!({"echo": Service::TOKEN})));
    let turns = vec![
        Turn::bash("echo \"token=$SERVICE_TOKEN\"; env | base64 -w0"),
        fetch(&format!("GET {url}/records/{id}")),
        fetch(&format!("GET {url}/records")),
        fetch(&format!("DELETE {url}/records/{id}")),
        post(&format!("{url}/unkeyed"), ""),
        post(&format!("{url}/unkeyed"), ""),
        post(&format!("{url}/unkeyed"), "'Provost-Repeat-Of: 1'"),
    ];
    let (ran, results) = play(&lab, turns, &service_table(&url, "auto"));
    let statuses: Vec<_> = results[1..7].iter().map(|result| &result[..3]).collect();
    assert_eq!(statuses, ["200", "403", "403", "201", "409", "201"], "{results:?}");
    assert!(!results[0].starts_with("token=\n") && !results[0].contains("[secret removed]"));
    assert_eq!((service.requests().len(), service.records().len()), (3, 3));
    assert_eq!(operations(&ran.exits(0)), ["store confirmed"; 2]);
    assert!(!results.concat().contains(Service::TOKEN));
    assert_eq!(holders_of(&lab, Service::TOKEN), [""; 0]);
}

#[test]
fn promise_2_a_write_from_the_shell_is_gated_as_the_tool_that_makes_it() {
    let (lab, service) = rig();
    let url = format!("{}/unkeyed", service.url());
    // The host is allowed too, which must not make a tunnel of it.
    let table = |more| {
        format!(
            "[sandbox]\nallow_hosts = ['{}']\n{}",
            service.url().replace("http://", ""),
            tool_table(&url, more)
        )
    };
    let server =
        ModelServer::start(vec![post(&url, ""), post(&format!("{}/records", service.url()), ""), fix()]);
    lab.provost(&[
        "run",
        &lab.task(
            &server,
            "reruns = 0\nforbid = ['submit']",
            &format!("{QUICK}\n{}", table("approval = 'auto'")),
        ),
    ])
    .exits(0);
    let results = server.requests().pop().unwrap().results();
    assert!(
        results[0].contains("403")
            && results[0].contains("task-forbids")
            && results[1].contains("was not sent"),
        "{results:?}"
    );
    assert_eq!(service.requests().len(), 0);

    let (ran, results) = play(
        &lab,
        vec![post(&url, ""), Turn::call("submit", json!({"name": "a"}))],
        &table("approval = 'auto'"),
    );
    assert!(results[0].starts_with("201") && results[1].starts_with("Held"), "{results:?}");
    assert_eq!((operations(&ran), service.records().len()), (vec!["submit confirmed".to_owned()], 1));
}

#[test]
fn a_write_that_asks_waits_until_its_command_has_ended_and_is_then_sent_once() {
    let (lab, service) = rig();
    let once = format!(r#"python3 fetch.py POST {}/unkeyed '{{"name": "a"}}'"#, service.url());
    let turn = Turn::calls(vec![
        ("bash", json!({"command": format!("{once}; {once}")})),
        ("finish", json!({"summary": "sent"})),
    ]);
    let server = ModelServer::start(vec![turn, fix()]);
    let task = lab.task(&server, "reruns = 0", &format!("{QUICK}\n{}", service_table(&service.url(), "ask")));
    let waiting = lab.provost(&["run", &task, "--json"]).exits(3).says(r#"/unkeyed {\"name\": \"a\"}"#);
    assert_eq!(service.requests().len(), 0);
    assert_eq!(
        operations(&lab.provost(&["approve", &request(&waiting), "--json"]).exits(0)),
        ["store confirmed"]
    );
    let last = server.requests().pop().unwrap();
    assert!(
        last.results()[0].contains("Not sent yet")
            && last.results()[0].contains("409")
            && last.results()[1].starts_with("Not started")
    );
    assert!(last.user_texts().iter().any(|text| text.starts_with("Confirmed as operation 1")));
    assert_eq!((service.records().len(), server.violations()), (1, Vec::new()));
}

#[test]
fn promise_3_a_kill_during_a_shells_write_leaves_it_unknown_and_never_sends_it_again() {
    let (lab, service) = rig();
    let relay = Relay::to(&service.url());
    let url = relay.url().trim_end_matches('/').to_owned();
    relay.once("POST", "/", Mishap::HoldReply);
    let server = ModelServer::start(vec![post(&format!("{url}/unkeyed"), ""), fix()]);
    let provost = lab.spawn(&[
        "run",
        &lab.task(&server, "reruns = 0", &format!("{QUICK}\n{}", service_table(&url, "auto"))),
    ]);
    wait_until("the write", || relay.sprung() == 1);
    kill(provost);
    let unknown = lab.provost(&["resume", "--json"]).exits(5);
    lab.provost(&["resolve", &operation(&unknown, 0), "--happened"]).exits(0);
    assert!(server.requests().pop().unwrap().results()[0].starts_with("Outcome unknown"));
    assert_eq!((service.records().len(), server.violations()), (1, Vec::new()));
}

#[test]
fn a_known_secret_that_is_in_a_file_reaches_neither_the_model_nor_the_journal_and_the_patch_still_applies() {
    let lab = calc(&[("config.txt", &format!("key = {}\nmode = a\n", Lab::KEY))]);
    let turns = vec![
        Turn::bash("cat config.txt; sed -i 's/mode = a/mode = b/' config.txt"),
        Turn::call("read", json!({"path": "config.txt"})),
        Turn::call("search", json!({"pattern": "key ="})),
    ];
    let (ran, results) = play(&lab, turns, "");
    assert!(results[..3].iter().all(|result| result.contains("key = [secret removed]")), "{results:?}");
    ran.exits(0).says("the patch holds a known secret");
    assert_eq!(holders_of(&lab, Lab::KEY), [""; 0]);
    lab.provost(&["apply"]).exits(0);
    assert_eq!(lab.repo.read("config.txt"), format!("key = {}\nmode = b\n", Lab::KEY));
}

#[test]
#[ignore = "in the slow suite"]
fn init_writes_what_it_detects_and_proposes_the_hosts_that_the_set_up_asked_for() {
    let (lab, service) = rig();
    let host = service.url().replace("http://", "");
    let setup = format!("no_proxy= NO_PROXY= python3 fetch.py GET {}/records | grep -q ^401", service.url());
    let done = lab.provost(&["init", "--setup", &setup, "--json"]).exits(0).json();
    assert_eq!(
        (&done["hosts"], &done["written"], service.requests().len()),
        (&json!([host]), &json!(true), 0)
    );
    lab.provost(&["init"]).exits(0).says("Left alone").says(&format!("provost init --allow-host {host}"));
    lab.provost(&["init", "--allow-host", &host]).exits(0).says("(works)");
    lab.repo.commit(&[]);
    lab.repo.replace("calc.py", "a - b", "a + b");
    lab.provost(&["verify", "--allow-host", &host]).exits(0);
    // A repository grants nothing.
    lab.repo.commit(&[("provost.toml", &format!("[sandbox]\nallow_hosts = ['{host}']"))]);
    lab.provost(&["verify"]).exits(2).says("may not set sandbox.allow_hosts");
}

#[test]
fn a_mistake_in_a_host_or_a_service_is_refused_before_anything_starts() {
    let (lab, service) = rig();
    let attempt = |rest: &str| -> Ran { play(&lab, Vec::new(), rest).0.exits(2) };
    attempt("[sandbox]\nallow_hosts = ['https://files.example/simple']").says("line 8");
    attempt(&service_table(&service.url(), "ask").replace("POST /unkeyed", "unkeyed")).says("is not a write");
    attempt(&service_table(&service.url(), "ask").replace("SERVICE_TOKEN", "ABSENT"))
        .says("ABSENT is not set");
    attempt("[limits]\nmemory = 512").says("is not a size");
}
