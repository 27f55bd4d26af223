//! The operator's policy, in force and on trial.

use std::fs;

use provost_testkit::{Lab, ModelServer, Turn, wait_until};
use serde_json::json;

use crate::fixtures::{QUICK, calc, finish, fix, is_running, play, request, unique_sleep};

const RULES: &str = r#"@id("no-rm")
forbid (principal, action == Action::"tool", resource) when { context has command && context.command like "rm *" };
@id("ask-touch")
@ask
permit (principal, action == Action::"tool", resource) when { context has command && context.command like "touch *" };
"#;

fn enact(lab: &Lab, policy: &str) {
    fs::create_dir_all(lab.path("state")).unwrap();
    fs::write(lab.path("state/policy.cedar"), policy).unwrap();
}

#[test]
fn a_rule_denies_or_asks_and_each_decision_is_recorded_with_its_grounds() {
    let lab = calc(&[]);
    enact(&lab, RULES);
    let server = ModelServer::start(vec![
        Turn::bash("rm calc.py"),
        Turn::bash("touch a"),
        Turn::bash("touch a"),
        fix(),
    ]);
    let first =
        lab.provost(&["run", &lab.task(&server, "reruns = 0", QUICK), "--json"]).exits(3).says("touch a");
    let second = lab.provost(&["approve", &request(&first), "--json"]).exits(3);
    assert_eq!(
        lab.provost(&["approve", &request(&second), "--json"]).exits(0).json()["changed"],
        json!(["a", "calc.py"])
    );
    assert!(server.requests()[1].results()[0].contains("rule: no-rm"));

    let log = lab.provost(&["log", "--json"]).stdout;
    let denial: serde_json::Value =
        serde_json::from_str(log.lines().find(|line| line.contains("no-rm")).unwrap()).unwrap();
    let (event, digest) =
        (&denial["params"]["event"], &lab.provost(&["policy", "check", "--json"]).json()["digest"]);
    assert_eq!(
        event["ruling"],
        json!({"decision": "deny", "rule": "no-rm", "resource": "workspace", "policy": digest})
    );
    assert_eq!(
        (&event["action"]["tool"], &denial["actor"]["agent"]),
        (&json!("bash"), &json!("provost/worker"))
    );
}

#[test]
fn a_broken_policy_names_its_line_and_permits_nothing_even_in_a_run_under_way() {
    let (lab, sleep) = (calc(&[]), unique_sleep());
    let calls = vec![
        ("bash", json!({"command": sleep, "timeout_seconds": 3})),
        ("bash", json!({"command": "touch marker"})),
    ];
    let server = ModelServer::start(vec![Turn::calls(calls), fix()]);
    let task = lab.task(&server, "reruns = 0", QUICK);
    let provost = lab.spawn(&["run", &task]);
    wait_until("the command starts", || is_running(&sleep));
    enact(&lab, "\n\nforbid (principal, action, resource) when { context.comand };");
    finish(provost).exits(6).says("broken policy");
    for args in [&["run", &task][..], &["resume"], &["policy", "check"]] {
        lab.provost(args).exits(2).says("policy.cedar:3:");
    }
    enact(&lab, "");
    assert_eq!(lab.provost(&["resume", "--json"]).exits(0).json()["changed"], json!(["calc.py"]));
}

#[test]
fn a_proposed_policy_is_tried_on_examples_and_on_recorded_decisions() {
    let lab = calc(&[]);
    play(&lab, vec![Turn::bash("rm -f nothing"), Turn::bash("true")], "").0.exits(0);
    fs::write(lab.path("new.cedar"), RULES).unwrap();
    let diff = lab.provost(&["policy", "diff", "../new.cedar", "--json"]).exits(0).json();
    assert_eq!((&diff["decisions"], diff["changes"].as_array().unwrap().len()), (&json!(10), 1));
    lab.provost(&["policy", "diff", "../new.cedar"])
        .says("allow -> deny bash {\"command\":\"rm -f nothing\"} (no-rm)");

    let example = |expect| {
        format!(
            "[[example]]\nact = 'tool'\nname = 'bash'\narguments = {{ command = 'rm x' }}\nexpect = '{expect}'\n"
        )
    };
    for (expect, code) in [("deny", 0), ("allow", 1)] {
        fs::write(lab.path("policy-examples.toml"), example(expect)).unwrap();
        lab.provost(&["policy", "check", "../new.cedar"]).exits(code).says("deny by no-rm");
    }
}
