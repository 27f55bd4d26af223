//! Several workers on one goal, of which the best is chosen by each other's tests.

use std::io::{BufRead, BufReader};

use provost_testkit::{ModelServer, Turn};
use serde_json::{Value, json};

use super::{SHAPE_TESTS, SHAPES, new_test, shapes};
use crate::{
    fixtures::{QUICK, kill, lab},
    publishing::Mocked,
};

/// Each model is named for what it makes of "clamp keeps a value that equals its bound".
fn rivals() -> ModelServer {
    ModelServer::answering(|request| {
        let was_cut_off =
            request.turns() == 1 && request.results().iter().any(|it| it.starts_with("Outcome unknown"));
        let offer = |kind| ("finish", json!({"summary": "See shapes.py:3.", "kind": kind}));
        let (new, test) = match request.body["model"].as_str().unwrap() {
            _ if request.turns() > 0 && !was_cut_off => return Turn::finish("Done."),
            "right" => ("min(value, most)", "self.assertEqual(shapes.clamp(5, 5), 5)"),
            // No literal gives this one away, so only another attempt's test can.
            "special" => (
                "value if value == len(__name__) else min(value, most - 1)",
                "self.assertEqual(shapes.clamp(6, 6), 6)",
            ),
            "breaks" => ("most", "self.assertEqual(shapes.clamp(7, 7), 7)"),
            "tidies" => {
                return Turn::calls(vec![
                    ("edit", json!({"path": "shapes.py", "old": "min(", "new": "+min("})),
                    offer("no-regression"),
                ]);
            }
            "idles" => return Turn::calls(vec![offer("answer")]),
            _ => return Turn::call("give_up", json!({"reason": "It is too hard."})),
        };
        let content = SHAPES.replace("min(value, most - 1)", new);
        Turn::calls(vec![
            ("write", json!({"path": "shapes.py", "content": content})),
            new_test("bound", test),
        ])
    })
}

fn with_models<'a>(task: &'a str, models: &[&'a str]) -> Vec<&'a str> {
    let models = models.iter().flat_map(|model| ["--model", model]);
    ["run", task, "--json", "--repair-rounds", "0"].into_iter().chain(models).collect()
}

fn chosen_model(report: &Value) -> &Value {
    let mut attempts = report["comparison"]["attempts"].as_array().unwrap().iter();
    &attempts.find(|attempt| attempt["run"] == report["comparison"]["chosen"]).unwrap()["model"]
}

fn the_right_one_is_chosen(models: [&str; 3]) {
    let (lab, server) = (shapes(&[]), rivals());
    let ran = lab.provost(&with_models(&lab.task(&server, "reruns = 0", QUICK), &models)).exits(0);
    let (report, number) = (ran.json(), |name| 1 + models.iter().position(|model| *model == name).unwrap());
    assert_eq!(chosen_model(&report), "right", "{ran}");
    let (right, special) = (number("right"), number("special"));
    ran.says(&format!("attempt {right} passes more of the other attempts' tests than attempt {special}"))
        .says(&format!("attempt {special} fails 1 test of attempt {right}: test_bound.New.test_bound"));
    assert_eq!((&report["usage"]["model_calls"], server.requests().len()), (&json!(6), 6));
    assert!(lab.provost(&["diff"]).stdout.contains("+    return min(value, most)"));

    let (run, bundle) = (report["run"].as_str().unwrap(), lab.path("bundle"));
    lab.provost(&["receipt", "export", run, "--out", bundle.to_str().unwrap()]).exits(0);
    lab.provost(&["export", run, "--format", "mermaid"]).exits(0);
}

#[test]
#[ignore = "in the slow suite"]
fn of_three_attempts_the_right_one_is_chosen_by_the_others_tests() {
    the_right_one_is_chosen(["special", "breaks", "right"]);
}

#[test]
#[ignore = "in the slow suite"]
fn of_three_attempts_the_right_one_is_chosen_in_any_order() {
    let names = ["right", "special", "breaks"];
    for (first, step) in (0..3).flat_map(|first| [(first, 1), (first, 2)]) {
        the_right_one_is_chosen([0, 1, 2].map(|place| names[(first + place * step) % 3]));
    }
}

#[test]
fn attempts_that_all_fail_end_the_run_and_a_count_that_makes_no_sense_is_refused() {
    let (lab, server) = (shapes(&[]), rivals());
    let task = lab.task(&server, "reruns = 0", QUICK);
    let ran = lab.provost(&with_models(&task, &["breaks", "quits"])).exits(1).says("It is too hard.");
    assert_eq!((&ran.json()["code"], &ran.json()["changed"]), (&json!("no_attempt_passed"), &json!([])));
    lab.provost(&["run", &task, "--attempts", "0"]).exits(2).says("from 1 to 16");
    lab.provost(&["run", &task, "--attempts", "1", "--model", "a", "--model", "b"]).exits(2).says("2 models");
    lab.provost(&["run", &task, "--model-calls", "0"]).exits(4);
    lab.provost(&["resume", "--model", "a", "--model", "b"]).exits(2).says("other_models");
}

#[test]
fn an_attempt_that_does_the_job_beats_one_that_only_answers() {
    let (lab, server) = (shapes(&[]), rivals());
    let ran =
        lab.provost(&with_models(&lab.task(&server, "reruns = 0", QUICK), &["idles", "tidies"])).exits(3);
    assert_eq!(chosen_model(&ran.says("different kinds: no-regression, answer").json()), "tidies");
}

#[test]
#[ignore = "in the slow suite"]
fn attempts_that_bring_the_first_tests_are_compared_by_them() {
    let (lab, server) = (lab(&[("shapes.py", SHAPES)]), rivals());
    let report = lab
        .provost(&with_models(&lab.task(&server, "reruns = 0", ""), &["special", "right"]))
        .exits(0)
        .json();
    assert_eq!(
        (chosen_model(&report), report["comparison"]["disagreements"].as_array().unwrap().len()),
        (&json!("right"), 1)
    );
}

#[test]
fn promise_5_attempts_draw_on_one_budget() {
    let (lab, server) = (shapes(&[]), rivals());
    let task = lab.task(&server, "reruns = 0", QUICK);
    lab.provost(&["run", &task, "--model", "right", "--attempts", "3", "--model-calls", "4"]).exits(4);
    assert!(server.requests().len() <= 4);
    let report = lab.provost(&["resume", "--model-calls", "7", "--json"]).exits(0).json();
    assert_eq!((&report["usage"]["model_calls"], server.requests().len()), (&json!(6), 6));
}

/// Kills a publishing run once its progress has had `lines` lines, and resumes it. False if it had fewer.
fn survives_a_kill_after(lines: usize) -> bool {
    let (mocked, server) = (Mocked::new("github"), rivals());
    mocked.lab.repo.commit(&[("shapes.py", SHAPES), ("test_shapes.py", SHAPE_TESTS)]);
    mocked.lab.repo.git(&["push", "-q", "origin", "main"]);
    let task = mocked.task(&server, "approval = 'auto'\nsettle = '1s'\n[limits]\nmodel_calls = 13");
    let mut provost =
        mocked.lab.command(&with_models(&task, &["special", "right", "breaks"])).spawn().unwrap();
    let mut progress = BufReader::new(provost.stderr.take().unwrap()).lines();
    let was_running = progress.nth(lines - 1).is_some();
    kill(provost);
    let report = mocked.lab.provost(&["resume", "--json"]).exits(0).json();
    assert_eq!(
        (chosen_model(&report), mocked.branches().len(), mocked.forge.pulls().len()),
        (&json!("right"), 1, 1)
    );
    assert!(server.requests().len() as u64 <= report["usage"]["model_calls"].as_u64().unwrap().min(13));
    was_running
}

#[test]
#[ignore = "in the slow suite"]
fn a_kill_at_any_point_of_three_attempts_still_gives_one_pull_request_within_the_budget() {
    let kills = (1..).take_while(|lines| survives_a_kill_after(*lines)).count();
    assert!(kills > 20, "{kills}");
}
