//! Model calls through the binary: retries, keys and limits.

use provost_testkit::{Fault, Lab, ModelServer, Ran, Turn};
use serde_json::json;

use crate::fixtures::{QUICK, calc, fix, play};

#[test]
fn field_report_26_a_broken_stream_is_a_named_error_with_a_journalled_retry() {
    for api in ["chat", "messages", "responses"] {
        let lab = calc(&[]);
        let turns = [Fault::EndEarly, Fault::ErrorChunk, Fault::Stall]
            .map(|fault| Turn::bash("echo x >> count").after(fault));
        let (ran, _) = play(&lab, turns.into(), &format!("api = '{api}'\nstall = '2s'"));
        let usage = &ran.exits(0).json()["usage"];
        assert_eq!((&usage["retries"], &usage["tool_calls"]), (&json!(3), &json!(4)), "{api}");
        lab.provost(&["log"])
            .says("failed: stream_ended_early")
            .says("failed: stalled")
            .says("model call after 500 ms");
    }
}

#[test]
fn retries_are_bounded_and_a_resume_tries_afresh() {
    let lab = calc(&[]);
    let server = ModelServer::start(vec![
        fix().after(Fault::EndEarly).after(Fault::RetryAfter(1)).after(Fault::EndEarly),
    ]);
    let report = lab
        .provost(&["run", &lab.task(&server, "reruns = 0", &format!("retries = 2\n{QUICK}")), "--json"])
        .exits(6)
        .json();
    assert_eq!((&report["code"], server.requests().len()), (&json!("stream_ended_early"), 3));
    lab.provost(&["log"]).says("model call after 1000 ms");
    lab.provost(&["resume"]).exits(0);
}

#[test]
fn a_wrong_key_blocks_the_run_with_a_hint_and_is_not_retried() {
    let lab = calc(&[]);
    let server = ModelServer::start(vec![fix()]);
    server.require_key(Lab::KEY);
    let task = lab.task(&server, "reruns = 0", QUICK);
    let report =
        Ran::of(lab.command(&["run", &task, "--json"]).env("TEST_KEY", "a-wrong-dummy-key")).exits(6).json();
    assert_eq!(
        (&report["code"], &report["usage"]["model_calls"], &report["usage"]["tokens"]),
        (&json!("unauthorized"), &json!(1), &json!(0))
    );
    assert!(report["hint"].as_str().unwrap().contains("TEST_KEY"), "{report}");
    lab.provost(&["resume"]).exits(0);
}

#[test]
fn promise_5_a_money_limit_refuses_the_call_that_could_pass_it_and_a_resume_buys_nothing() {
    // Each call costs $4, in output alone.
    let lab = calc(&[]);
    let turns = [fix(), Turn::bash("true"), Turn::finish("Done.")].map(|turn| turn.usage(10, 4000));
    let server = ModelServer::start(turns.into());
    let model = format!("max_output_tokens = 4000\nprice = {{ input = 0, output = 1000 }}\n{QUICK}");
    for args in [
        &["run", &lab.task(&server, "reruns = 0", &model), "--usd", "10", "--json"][..],
        &["resume", "--json"],
    ] {
        let report = lab.provost(args).exits(4).json();
        assert_eq!(
            (&report["usage"]["usd"], &report["verdict"], server.requests().len()),
            (&json!(8.0), &json!(null), 2)
        );
        assert!(report["next"][0].as_str().unwrap().ends_with("--usd 24"), "{report}");
    }
    lab.provost(&["diff"]).says("+    return a + b");
    assert_eq!(lab.provost(&["resume", "--usd", "12", "--json"]).exits(0).json()["usage"]["usd"], 12.0);
}

#[test]
fn a_limit_on_tool_calls_holds_the_rest_of_a_turn_for_the_resume() {
    let lab = calc(&[]);
    let calls = ["echo 1 >> count", "echo 2 >> count"].map(|command| ("bash", json!({"command": command})));
    let (ran, _) = play(&lab, vec![Turn::calls(calls.into())], "[limits]\ntool_calls = 1");
    assert_eq!(ran.exits(4).json()["code"], "limit_tool_calls");
    lab.provost(&["cancel"]).exits(0);
    lab.provost(&["diff"]).says("@@ -0,0 +1 @@\n+1\n");

    let calls = ["echo 1 >> count", "echo 2 >> count"]
        .map(|command| json!({"tool": "bash", "arguments": {"command": command}}));
    let fix = json!({"tool": "bash", "arguments": {"command": "sed -i 's/a - b/a + b/' calc.py"}});
    std::fs::write(lab.path("script.json"), json!([{"calls": calls}, fix]).to_string()).unwrap();
    lab.provost(&["run", "goal", "--model", "script:../script.json", "--tool-calls", "1", "--reruns", "0"])
        .exits(4)
        .says("a scripted model");
    lab.provost(&["resume", "--tool-calls", "9"]).exits(0);
    lab.provost(&["diff"]).says("+1\n+2\n");
}
