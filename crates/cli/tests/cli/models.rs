//! Model calls through the binary: retries, keys and limits.

use provost_testkit::{Fault, Hosted, Lab, ModelServer, Ran, Turn};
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

#[test]
fn a_refused_signature_is_left_out_once_and_stays_out_after_a_resume() {
    let (lab, signed) = (calc(&[]), ModelServer::start(vec![Turn::bash("echo looking")]));
    let task = |server| lab.task(server, "reruns = 0", &format!("api = 'messages'\n{QUICK}"));
    lab.provost(&["run", &task(&signed), "--model-calls", "1"]).exits(4);
    let refusal =
        r#"{"error": {"message": "messages.1.content.0: Invalid `signature` in `thinking` block"}}"#;
    let server = ModelServer::answering(|request| match request.turns() {
        _ if request.body.to_string().contains("seal-") => {
            Turn::say("").after(Fault::Status(400, refusal.into()))
        }
        1 => fix(),
        _ => Turn::finish("Done."),
    });
    lab.provost(&["resume", "--task", &task(&server), "--model-calls", "3"]).exits(4);
    let report = lab.provost(&["resume", "--model-calls", "9", "--json"]).exits(0).json();
    assert_eq!((&report["usage"]["retries"], server.requests().len()), (&json!(1), 3));
    lab.provost(&["replay"]).exits(0).says("agrees");
}

#[test]
fn wall_cuts_off_a_call_that_is_running() {
    let (lab, server) = (calc(&[]), ModelServer::start(vec![fix().after(Fault::Stall)]));
    let task = lab.task(&server, "reruns = 0", &format!("stall = '1h'\n{QUICK}"));
    let report = lab.provost(&["run", &task, "--wall", "6s", "--json"]).exits(4).json();
    assert_eq!((&report["code"], server.requests().len()), (&json!("limit_wall"), 1), "{report}");
}

#[test]
fn an_overload_before_any_output_costs_nothing_and_wall_ends_a_wait() {
    let overloaded = Fault::Status(200, "data: {\"error\": {\"message\": \"Overloaded\"}}\n\n".into());
    let (lab, server) =
        (calc(&[]), ModelServer::start(vec![fix().after(overloaded).after(Fault::RetryAfter(590))]));
    let task = lab.task(&server, "reruns = 0", &format!("price = {{ input = 5, output = 25 }}\n{QUICK}"));
    let report = lab.provost(&["run", &task, "--wall", "6s", "--json"]).exits(4).json();
    assert_eq!((&report["code"], &report["usage"]["usd"]), (&json!("limit_wall"), &json!(0.0)), "{report}");
}

#[test]
fn a_live_doctor_makes_a_round_trip_with_a_tool_and_reads_the_forge() {
    let hosted = Hosted::on_mock("github", calc(&[]));
    let lab = &hosted.lab;
    let server = ModelServer::answering(|request| match request.results().last() {
        None => Turn::bash("cat token").usage(2000, 100),
        Some(token) => Turn::say(token).usage(2000, 100),
    });
    let settings = format!("price = {{ input = 5, output = 25 }}\n{}", hosted.publish_table());
    let doctor = |server| lab.provost(&["doctor", "--live", "--task", &lab.task(server, "", &settings)]);
    doctor(&server)
        .exits(0)
        .says("called a tool and read its result; it cost $0.0")
        .says("0 open pull requests");
    assert!(server.requests()[0].tools().contains(&"finish".into()) && server.violations().is_empty());
    assert_eq!(server.requests()[1].output_cap(), Some(2048));

    let talker = ModelServer::start(vec![Turn::say("I would run `cat token`.")]);
    doctor(&talker).exits(1).says("did not call the tool");
    let refusal = Fault::Status(400, r#"{"error": {"message": "Unknown member: extra"}}"#.into());
    let strict = ModelServer::start(vec![Turn::bash("cat token"), Turn::say("").after(refusal)]);
    doctor(&strict).exits(1).says("the second request failed").says("Unknown member: extra");
}
