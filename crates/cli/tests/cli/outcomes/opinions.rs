//! A model's opinion and a person's sign-off, neither of which stands for a test.

use provost_testkit::{ModelServer, Request, Turn};
use serde_json::json;

use crate::fixtures::{QUICK, calc, fix, play, request};

const JUDGE: &str = "[[check]]\nkind = 'judge'\nquestion = 'Is it commented?'";

fn is_judge(request: &Request) -> bool {
    request.system().starts_with("You judge")
}

#[test]
fn a_judge_sees_the_patch_and_not_the_conversation_and_its_no_goes_back_to_the_worker() {
    let (lab, server) = (
        calc(&[]),
        ModelServer::answering(|request| match (is_judge(request), request.turns()) {
            (true, _) if request.user_texts()[0].contains("+# Sums") => Turn::say("It has one.\nANSWER: yes"),
            (true, _) => Turn::say("There is no comment.\nANSWER: no"),
            (false, 0) => fix().saying("my private reasoning"),
            (false, 2) => Turn::bash("echo '# Sums' >> calc.py"),
            _ => Turn::finish("my own praise"),
        }),
    );
    let task = lab.task(&server, "reruns = 0", &format!("{QUICK}\n{JUDGE}"));
    // The opinion is a model call like any other, so a limit refuses it.
    lab.provost(&["run", &task, "--model-calls", "5"]).exits(4).says("needs review");
    let report = lab
        .provost(&["resume", "--model-calls", "6", "--json"])
        .exits(0)
        .says("That is an opinion, and no test")
        .json();
    assert_eq!((&report["usage"]["model_calls"], &report["usage"]["repair_rounds"]), (&json!(6), &json!(1)));
    let (judged, worked): (Vec<_>, Vec<_>) = server.requests().into_iter().partition(is_judge);
    assert!(judged.iter().all(|asked| !asked.body.to_string().contains("my ") && asked.tools().is_empty()));
    assert!(worked.last().unwrap().results()[1].contains("in the opinion of the model scripted, no"));
}

#[test]
fn promise_1_a_judge_never_overrules_a_failed_check_and_an_unclear_one_leaves_it_to_a_person() {
    let (lab, server) = (
        calc(&[]),
        ModelServer::answering(
            |request| if is_judge(request) { Turn::say("ANSWER: yes") } else { Turn::finish("") },
        ),
    );
    lab.provost(&["run", &lab.task(&server, "reruns = 0", &format!("{QUICK}\n{JUDGE}"))]).exits(1);
    assert!(!server.requests().iter().any(is_judge));
    let server = ModelServer::answering(|request| {
        if is_judge(request) || request.turns() > 0 { Turn::say("Perhaps.") } else { fix() }
    });
    lab.provost(&["run", &lab.task(&server, "reruns = 0", &format!("{QUICK}\n{JUDGE}"))])
        .exits(3)
        .says("gave no clear answer");
}

#[test]
fn a_sign_off_is_asked_for_only_once_the_tests_pass() {
    let lab = calc(&[]);
    let waiting =
        play(&lab, Vec::new(), "[[check]]\nkind = 'person'\nquestion = 'Is the wording right?'").0.exits(3);
    assert_eq!(waiting.reasons(), ["sign_off"]);
    lab.provost(&["approve", &request(&waiting)])
        .exits(0)
        .says("a person approved this: a person must sign this off: Is the wording right?");
}

#[test]
fn agreement_is_measured_against_a_labelled_file_under_the_usual_limits() {
    let (lab, server) = (
        calc(&[]),
        ModelServer::answering(|request| {
            Turn::say(&format!("ANSWER: {}", request.user_texts()[0].lines().nth(1).unwrap()))
        }),
    );
    // 20 and 15 agree, 5 are wrongly passed and 10 wrongly failed: the worked example in which kappa is 0.4.
    let kinds = [("yes", true, 20), ("no", false, 15), ("yes", false, 5), ("no", true, 10)];
    let lines = kinds.map(|(answer, label, count)| {
        format!("{}\r\n", json!({"question": "?", "material": answer, "label": label})).repeat(count)
    });
    let (file, task) = (lab.path("labels.jsonl"), lab.task(&server, "", ""));
    std::fs::write(&file, format!("\u{feff}{}", lines.concat())).unwrap();
    let ask = || lab.provost(&["agreement", file.to_str().unwrap(), "--task", &task, "--model-calls", "30"]);
    ask().exits(4);
    let found =
        lab.provost(&["resume", "--model-calls", "50", "--json"]).exits(0).json()["agreement"].clone();
    let near = |value: &serde_json::Value, expected: f64| (value.as_f64().unwrap() - expected).abs() < 5e-4;
    assert!(
        near(&found["agreement"], 0.7)
            && near(&found["kappa"], 0.4)
            && near(&found["interval"][0], 0.5625)
            && near(&found["interval"][1], 0.809),
        "{found}"
    );
    assert_eq!((&found["false_yes"], server.requests().len()), (&json!([36, 37, 38, 39, 40]), 50));
    std::fs::write(&file, "\n").unwrap();
    ask().exits(2).says("must have from 1");
}
