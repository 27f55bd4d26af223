//! Only a real end is a finish: a reply that merely stops never gets half-done work verified or published.

use provost_testkit::{ForgeMock, Lab, ModelServer, Ran, Turn};
use serde_json::{Value, json};

use crate::fixtures::{QUICK, calc, fix};

const APIS: [&str; 3] = ["chat", "messages", "responses"];
const XML_CALL: &str = "Now the notes.\n<tool_call>\n<function=write>\n<parameter=path>NOTES</parameter>\n\
    </function>\n</tool_call>";

/// The first half of the work is `fix`, after which the tests would already pass.
fn second_half() -> Turn {
    Turn::call("write", json!({"path": "NOTES", "content": "The sum is mended.\n"}))
}

fn run(lab: &Lab, server: &ModelServer, api: &str, rest: &str) -> Ran {
    lab.provost(&[
        "run",
        &lab.task(server, "reruns = 0", &format!("api = '{api}'\n{QUICK}\n{rest}")),
        "--json",
    ])
}

#[track_caller]
fn assert_blocked_unverified(ran: Ran, code: &str) {
    let report = ran.exits(6).json();
    assert_eq!((&report["status"], &report["code"]), (&json!("blocked"), &json!(code)));
    assert_eq!((&report["verdict"], &report["operations"]), (&Value::Null, &json!([])));
}

#[test]
fn field_report_36_a_reply_that_is_no_finish_is_answered_and_the_work_goes_on() {
    let lab = calc(&[]);
    for api in APIS {
        let server = ModelServer::start(vec![fix(), Turn::say(""), Turn::say(XML_CALL), second_half()]);
        assert_eq!(
            run(&lab, &server, api, "").exits(0).json()["changed"],
            json!(["NOTES", "calc.py"]),
            "{api}"
        );
        let told = server.requests().pop().unwrap().user_texts().concat();
        assert!(
            told.contains("Your reply was empty") && told.contains("it arrived as text"),
            "{api}: {told}"
        );
        assert_eq!(server.violations(), [""; 0]);
    }
}

#[test]
fn field_report_36_a_model_that_never_recovers_blocks_the_run_and_nothing_is_published() {
    let mut lab = calc(&[]);
    let bare = lab.path("project.git");
    lab.repo.git(&["clone", "-q", "--bare", ".", bare.to_str().unwrap()]);
    lab.repo.git(&["remote", "add", "origin", bare.to_str().unwrap()]);
    let forge = ForgeMock::github(&bare);
    lab.set("GITHUB_TOKEN", ForgeMock::TOKEN);
    let publish = format!(
        "[publish]\nforge = 'github'\nurl = '{}'\nproject = '{}'\napproval = 'auto'",
        forge.url(),
        ForgeMock::PROJECT
    );
    for (reply, code) in [("", "empty_reply"), (XML_CALL, "unparsed_call")] {
        let server = ModelServer::start([vec![fix()], vec![Turn::say(reply); 5]].concat());
        assert_blocked_unverified(run(&lab, &server, "chat", &publish), code);
        assert_eq!(server.requests().len(), 5);
        assert_eq!(lab.repo.git(&["ls-remote", "--heads", "origin"]).lines().count(), 1);
        assert_eq!(forge.pulls().len(), 0);
        if reply == XML_CALL {
            // A resume allows further nudges, and a real finish is then published.
            lab.provost(&["resume"]).exits(0);
            assert_eq!(forge.pulls().len(), 1);
        }
    }
}

#[test]
#[ignore = "in the slow suite"]
fn a_refusal_or_a_filter_blocks_at_once_and_none_of_its_calls_is_run() {
    let lab = calc(&[]);
    for (api, reason) in
        [("chat", "content_filter"), ("messages", "refusal"), ("responses", "content_filter")]
    {
        let calls =
            Turn::calls(vec![("finish", json!({"summary": "Done."})), ("bash", json!({"command": "true"}))]);
        for stopped in [Turn::say("I cannot go on."), calls] {
            let server = ModelServer::start(vec![fix(), stopped.stopping_for(reason), second_half()]);
            assert_blocked_unverified(run(&lab, &server, api, ""), "model_refused");
            assert_eq!(server.requests().len(), 2);
            assert_eq!(
                lab.provost(&["resume", "--json"]).exits(0).json()["changed"],
                json!(["NOTES", "calc.py"])
            );
            assert_eq!(server.violations(), [""; 0], "{api}");
        }
    }
}

#[test]
fn an_unknown_stop_reason_or_a_lost_call_is_no_finish_but_plain_words_are() {
    let lab = calc(&[]);
    for (api, for_a_call) in APIS.into_iter().zip(["tool_calls", "tool_use", "max_tool_calls"]) {
        let server = ModelServer::start(vec![
            fix(),
            Turn::say("Next I").stopping_for("something_new"),
            Turn::say("Now the notes.").stopping_for(for_a_call),
            second_half(),
            Turn::say("Both are done."),
        ]);
        assert_eq!(
            run(&lab, &server, api, "").exits(0).json()["changed"],
            json!(["NOTES", "calc.py"]),
            "{api}"
        );
        assert_eq!(server.requests().len(), 5);
    }
}

#[test]
fn a_hosted_agent_that_exits_on_a_reply_that_is_no_finish_blocks_the_run() {
    const AGENT: &str = r#"import json, os, pathlib, urllib.request
calc = pathlib.Path("calc.py")
calc.write_text(calc.read_text().replace("a - b", "a + b"))
body = json.dumps({"model": "any", "messages": [{"role": "user", "content": "What next?"}]}).encode()
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"}
urllib.request.urlopen(urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)).read()
"#;
    let (lab, worker) = (calc(&[("agent.py", AGENT)]), "[worker]\ncommand = ['python3', 'agent.py']");
    let cases = [
        (Turn::say(""), "empty_reply"),
        (Turn::say("No.").stopping_for("content_filter"), "model_refused"),
        (Turn::say("Next I").cut_off(), "reply_cut_off"),
    ];
    for (reply, code) in cases {
        let server = ModelServer::start(vec![reply]);
        assert_blocked_unverified(run(&lab, &server, "chat", worker), code);
    }
    let server = ModelServer::start(vec![Turn::say("Nothing more.")]);
    lab.provost(&["resume", "--url", &server.url(), "--key-env", "TEST_KEY"]).exits(0);
}
