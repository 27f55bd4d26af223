//! The HTTP tools that an operator declares, and recovery by each class of sink.

use provost_testkit::{Lab, Mishap, ModelServer, Ran, Relay, Service, Turn, wait_until};
use serde_json::{Value, json};

use crate::fixtures::{QUICK, calc, fix, holders_of, kill, operation, operations, request};

const KEYED: &str = "key = { header = 'Idempotency-Key', lifetime = '24h' }";
const FINAL: &str = "lookup = { url = 'URL/records?operation={operation}', absence_is_final = true }";
const UNDO: &str = "compensate = { method = 'DELETE', url = 'URL/records/{resource}' }";

pub(crate) struct Bench {
    pub(crate) lab: Lab,
    pub(crate) service: Service,
    pub(crate) server: ModelServer,
    relay: Relay,
    task: String,
}

pub(crate) fn submit(input: Value) -> Turn {
    Turn::call("submit", input)
}

impl Bench {
    /// A task with the tool `submit`, which posts to `path` and is further declared by `lines`.
    pub(crate) fn new(path: &str, lines: &[&str], turns: Vec<Turn>) -> Self {
        let (mut lab, service, server) =
            (calc(&[]), Service::start(), ModelServer::start([turns, vec![fix()]].concat()));
        let relay = Relay::to(&service.url());
        lab.set("SERVICE_TOKEN", Service::TOKEN);
        std::fs::write(
            lab.path("input.json"),
            r#"{"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}}"#,
        )
        .unwrap();
        let request = format!("request = {{ url = 'URL{path}', token_env = 'SERVICE_TOKEN' }}");
        let tool =
            format!("[[tool]]\nname = 'submit'\ninput = 'input.json'\n{request}\n{}", lines.join("\n"));
        let task = lab.task(
            &server,
            "reruns = 0",
            &format!("{QUICK}\n{}", tool.replace("URL", relay.url().trim_end_matches('/'))),
        );
        Self { lab, service, server, relay, task }
    }

    fn auto(path: &str, lines: &[&str]) -> Self {
        Self::new(path, &[lines, &["approval = 'auto'"]].concat(), vec![submit(json!({"name": "a"}))])
    }

    pub(crate) fn run(&self) -> Ran {
        self.lab.provost(&["run", &self.task, "--json"])
    }

    fn killed_at(&self, mishap: Mishap) -> Ran {
        self.relay.once("POST", "/", mishap);
        let provost = self.lab.spawn(&["run", &self.task]);
        wait_until("the mishap", || self.relay.sprung() == 1);
        kill(provost);
        self.lab.provost(&["resume", "--json"])
    }

    fn results(&self) -> Vec<String> {
        assert_eq!(self.server.violations(), [""; 0]);
        self.server.requests().pop().unwrap().results()
    }
}

#[test]
fn a_key_or_a_final_look_up_settles_a_kill_before_or_after_the_request() {
    for (path, declared) in [("/records", KEYED), ("/unkeyed", FINAL)] {
        for mishap in [Mishap::HoldRequest, Mishap::HoldReply] {
            let bench = Bench::auto(path, &[declared]);
            assert_eq!(operations(&bench.killed_at(mishap).exits(0)), ["submit confirmed"]);
            assert_eq!(bench.service.records().len(), 1, "{declared}");
            assert!(bench.results()[0].starts_with("Confirmed as operation 1."), "{:?}", bench.results());
        }
    }
}

#[test]
fn a_tool_that_declares_nothing_is_opaque_and_irreversible() {
    let bench = Bench::auto("/unkeyed", &[]);
    let id = operation(&bench.killed_at(Mishap::HoldReply).exits(5), 0);
    bench.lab.provost(&["resume"]).exits(5).says(&format!("provost resolve {id} --happened"));
    bench.lab.provost(&["undo", &id]).exits(2).says("may or may not have happened");
    bench.lab.provost(&["resolve", &id, "--happened"]).exits(0);
    bench.lab.provost(&["resolve", &id, "--did-not-happen"]).exits(2).says("it is confirmed");
    bench.lab.provost(&["undo", &id]).exits(2).says("is irreversible");
    assert_eq!(bench.service.requests().len(), 1);
}

#[test]
fn a_pre_check_finds_what_a_lost_request_made_and_keeps_it_from_being_made_again() {
    let bench = Bench::auto("/unkeyed", &["precheck = { url = 'URL/records?name={input.name}' }"]);
    bench.killed_at(Mishap::HoldReply).exits(0);
    assert_eq!(operations(&bench.run().exits(0)), ["submit rejected"]);
    assert_eq!(bench.service.records().len(), 1);
}

#[test]
fn a_refusal_a_failure_and_a_lost_reply_each_keep_their_own_meaning() {
    for (mishap, state, code) in [
        (Mishap::Status(429), "rejected", 0),
        (Mishap::Status(422), "failed", 0),
        (Mishap::Status(502), "unresolved", 5),
    ] {
        let bench = Bench::auto("/unkeyed", &[]);
        bench.relay.once("POST", "/", mishap);
        assert_eq!(operations(&bench.run().exits(code)), [format!("submit {state}")]);
    }
    let redirected = Bench::auto("/moved", &[]);
    assert_eq!(
        (operations(&redirected.run()), redirected.service.records().len()),
        (vec!["submit rejected".to_owned()], 0)
    );
}

#[test]
fn field_report_4_a_repeat_of_a_confirmed_send_is_held_unless_it_is_deliberate() {
    let turns = [
        json!({"name": "a", "x": 1}),
        json!({"x": 1, "name": "a"}),
        json!({"name": 7}),
        json!({"name": "a", "x": 1, "repeat_of": 1}),
    ];
    let bench = Bench::new("/records", &[KEYED, UNDO, "approval = 'auto'"], turns.map(submit).into());
    let done = bench.run().exits(0);
    let results = bench.results();
    assert!(
        results[1].starts_with("Held")
            && results[2].contains("want string")
            && results[3].starts_with("Confirmed as operation 2"),
        "{results:?}"
    );
    assert_eq!(bench.service.records().len(), 2);

    bench.relay.once("DELETE", "/", Mishap::DropReply);
    bench.lab.provost(&["undo", &operation(&done, 0), &operation(&done, 1)]).exits(0);
    let deleted: Vec<_> = bench
        .service
        .requests()
        .into_iter()
        .filter(|(method, _)| method == "DELETE")
        .map(|(_, path)| path)
        .collect();
    assert_eq!(
        (deleted, bench.service.records().len()),
        (["/records/2", "/records/2", "/records/1"].map(String::from).into(), 0)
    );
}

#[test]
fn promise_2_an_effect_asks_first_and_its_token_stays_out_of_the_sandbox_and_the_journal() {
    let bench = Bench::new(
        "/records",
        &[KEYED],
        vec![Turn::bash("env"), submit(json!({"name": "a", "url": "http://elsewhere.invalid"}))],
    );
    let waiting = bench.run().exits(3).says("elsewhere.invalid");
    assert_eq!(
        (bench.service.requests().len(), operations(&waiting)),
        (0, vec!["submit planned".to_owned()])
    );
    bench.lab.provost(&["approve", &request(&waiting)]).exits(0);
    assert_eq!(bench.service.requests(), [("POST".to_owned(), "/records".to_owned())]);
    assert_eq!(holders_of(&bench.lab, Service::TOKEN), [""; 0]);
}

#[test]
fn a_declaration_that_lets_the_model_steer_or_leaks_the_token_is_refused() {
    for (path, line, says) in [
        ("/{input.name}", "", "placeholder that is not allowed"),
        ("/records", "lookup = { url = 'http://elsewhere.invalid/{operation}' }", "alone gets the token"),
        ("/records", "lookup = { url = 'URL/records' }", "must hold `{operation}`"),
        ("/records", "effect = 'compensable'", "each needs the other"),
    ] {
        Bench::new(path, &[line], vec![]).run().exits(2).says(says);
    }
}

#[test]
fn a_look_up_that_ignores_the_question_confirms_nothing() {
    let bench = Bench::auto(
        "/unkeyed",
        &["lookup = { url = 'URL/records?name=theirs#{operation}', absence_is_final = true }"],
    );
    bench.service.insert("another", json!({"name": "theirs"}));
    bench.relay.once("POST", "/", Mishap::Status(502));
    assert_eq!(
        operations(&bench.run().exits(6).says("do not belong to the operation")),
        ["submit unresolved"]
    );
}

#[test]
fn a_look_up_without_its_token_blames_the_token_and_not_the_service() {
    let mut bench = Bench::auto("/unkeyed", &[FINAL]);
    bench.relay.once("POST", "/", Mishap::HoldReply);
    let provost = bench.lab.spawn(&["run", &bench.task]);
    wait_until("the mishap", || bench.relay.sprung() == 1);
    kill(provost);
    bench.lab.set("SERVICE_TOKEN", "");
    let stuck = bench.lab.provost(&["resume", "--json"]).says("SERVICE_TOKEN");
    assert!(!stuck.stdout.contains("service_unreachable") && !stuck.stdout.contains("check the service"));
    bench.lab.set("SERVICE_TOKEN", Service::TOKEN);
    assert_eq!(operations(&bench.lab.provost(&["resume", "--json"]).exits(0)), ["submit confirmed"]);
}
