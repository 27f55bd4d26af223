//! The exports, as other projects' own readers see them.

use provost_testkit::{Lab, Turn};
use serde_json::{Value, json};

use super::{Bundle, delegated, each, hosted, key, published, python, run_of, text};
use crate::fixtures::{calc, play};

const VALIDATE: &str = "tests/cli/evidence/validate.py";

#[track_caller]
pub(super) fn loaded(lab: &Lab, run: &str, format: &str) -> Value {
    let file = lab.path("export.json");
    lab.provost(&["export", run, "--format", format, "--out", file.to_str().unwrap()]).exits(0);
    python(lab, VALIDATE, &[format, file.to_str().unwrap()]).exits(0).json()
}

#[test]
#[ignore = "in the slow suite"]
fn the_verdict_is_an_in_toto_test_result_that_securesystemslib_verifies() {
    let (mocked, run) = published();
    let lab = &mocked.lab;
    let verify = |run: &str, key: &str| {
        python(
            lab,
            VALIDATE,
            &["dsse", Bundle::of(lab, run).dir.join("verdict.dsse.json").to_str().unwrap(), key],
        )
    };
    let statement = verify(&run, &key(lab)).exits(0).json();
    let tests = json!(["test_calc.CalcTest.test_add", "test_calc.CalcTest.test_double"]);
    assert_eq!(
        (text(&statement["predicate"]["result"]), &statement["predicate"]["passedTests"]),
        ("PASSED", &tests)
    );
    assert_eq!(
        statement["subject"][0]["digest"]["gitTree"],
        lab.provost(&["status", "--json"]).json()["verdict"]["tree"]
    );
    verify(&run, &key(&calc(&[]))).exits(1).says("VerificationError");

    lab.repo.replace("calc.py", "a * 2", "a * 3");
    let rejected = run_of(&lab.provost(&["verify", "--test", "python3 -m unittest", "--json"]).exits(1));
    let predicate = verify(&rejected, &key(lab)).exits(0).json()["predicate"].take();
    assert_eq!((text(&predicate["result"]), &predicate["failedTests"]), ("FAILED", &tests));
    Bundle::of(lab, &rejected).check(&[]).exits(0).says("NOT accepted: rejected");
    assert_eq!(
        each(&loaded(lab, &rejected, "otlp"), "name"),
        ["snapshot", "verify", "invoke_workflow verify"]
    );
    lab.provost(&["export", "--format", "atif"]).exits(2).says("only judged");
}

#[test]
fn the_graph_the_trajectory_and_the_trace_load_in_prov_harbor_and_opentelemetry() {
    let lab = calc(&[]);
    let odd =
        Turn::calls(vec![("bash", json!({"command": "echo '\"<b>é\\'; false"})), ("nonsense", json!({}))]);
    let (parent, child) = delegated(&lab, vec![odd, Turn::raw_call("read", "{broken")]);

    let notation = loaded(&lab, &parent, "prov");
    for part in [
        "wasInformedBy(",
        "used(",
        "wasDerivedFrom(",
        "provost:basis=\"instrumented\"",
        "provost:test_run",
        &child,
    ] {
        assert!(text(&notation).contains(part), "{part}: {notation}");
    }
    let trajectory = loaded(&lab, &parent, "atif");
    let inner = &trajectory["subagent_trajectories"][0];
    assert_eq!(each(&trajectory["steps"], "source"), ["system", "user", "agent", "agent"]);
    assert_eq!(
        (text(&inner["trajectory_id"]), each(&inner["steps"][2]["tool_calls"], "function_name")),
        (&*child, vec!["bash", "nonsense"])
    );
    assert!(each(&inner["steps"][2]["observation"]["results"], "content")[0].contains("<b>é"), "{inner}");

    let spans = loaded(&lab, &parent, "otlp");
    let span = |name: &str| {
        spans
            .as_array()
            .unwrap()
            .iter()
            .find(|span| span["name"] == name)
            .unwrap_or_else(|| panic!("{name}: {spans}"))
    };
    let chat = span("chat scripted");
    assert_eq!(
        (&chat["gen_ai.provider.name"], &chat["gen_ai.usage.input_tokens"]),
        (&json!("openai"), &trajectory["steps"][2]["metrics"]["prompt_tokens"])
    );
    assert!(
        span("execute_tool bash")["error.type"].is_string()
            && span("invoke_agent provost/child")["links"] == 1,
        "{spans}"
    );
    assert!(!spans.to_string().contains("<b>"));

    lab.provost(&["export", &parent, "--format", "dot"])
        .exits(0)
        .says(r#"bash echo '\"<b>é\\'; false"];"#)
        .says("style=dashed");
    lab.provost(&["export", &parent, "--format", "mermaid"])
        .exits(0)
        .says("#34;#60;b#62;é")
        .says("==>|\"heard from (instrumented)\"|");
}

#[test]
#[ignore = "in the slow suite"]
fn rewound_and_hosted_runs_load_too() {
    let lab = calc(&[]);
    let rewound = run_of(&play(&lab, vec![Turn::bash("true")], "").0.exits(0));
    lab.provost(&["rewind", &rewound, "1"]).exits(0);
    assert_eq!(Bundle::of(&lab, &rewound).valid()["verdict"], Value::Null);
    for (run, says) in [(rewound, "rewound the run"), (hosted(&lab), "An answer.")] {
        assert!(loaded(&lab, &run, "atif").to_string().contains(says));
        assert!(each(&loaded(&lab, &run, "otlp"), "name").contains(&"chat scripted"));
        assert!(text(&loaded(&lab, &run, "prov")).contains("provost:model_call"));
    }
}
