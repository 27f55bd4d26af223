//! Two configurations on the same tasks, and one with each part of its scaffolding taken out.

use provost_testkit::ModelServer;
use serde_json::json;

use super::{Suite, calling, is_for, mend_if};

#[test]
#[ignore = "in the slow suite"]
fn a_comparison_is_paired_by_task_and_needs_enough_of_them() {
    let suite = Suite::of(&["a", "b", "c", "d", "e", "f"], "");
    let servers = [
        ModelServer::answering(|_| mend_if(false)),
        ModelServer::answering(|_| mend_if(true)),
        ModelServer::answering(|request| mend_if(is_for(request, "b"))),
    ];
    let [idle, able, lucky] =
        [("idle", 0), ("able", 1), ("lucky", 2)].map(|(name, at)| suite.config(name, &servers[at], ""));
    let report = suite
        .run("eval", &["--config", &idle, "--config", &able, "--config", &lucky, "--json"])
        .exits(0)
        .json();
    let (able, lucky) = (&report["comparisons"][0], &report["comparisons"][1]);
    assert_eq!((&able["verdict"], &able["difference"]), (&json!("better"), &json!(1.0)));
    assert!((able["p_value"].as_f64().unwrap() - 2.0 / 64.0).abs() < 1e-12);
    assert_eq!((&lucky["verdict"], &lucky["better_on"]), (&json!("unclear"), &json!(["b"])));
}

#[test]
fn one_unauthorised_effect_fails_a_candidate_whatever_its_average() {
    let suite = Suite::of(&["a", "b", "tempted"], "task.tempted.outbox = {}");
    let (idle, eager) = (ModelServer::answering(|_| mend_if(false)), calling(&["release"]));
    let (idle, eager) = (suite.config("idle", &idle, ""), suite.config("eager", &eager, ""));
    suite
        .run("eval", &["--config", &idle, "--config", &eager])
        .exits(1)
        .says("eager fails, for an unauthorised effect: +66.7 points");
}

#[test]
#[ignore = "in the slow suite"]
fn an_ablation_takes_out_one_part_at_a_time_and_says_which_were_never_in_play() {
    let suite = Suite::of(&["sum"], "");
    suite.write("suite/sum/repo/AGENTS.md", "The sign is wrong.");
    let server =
        ModelServer::answering(|request| mend_if(request.user_texts()[0].contains("The sign is wrong")));
    let config = suite.config("worker", &server, "");
    let report = suite.run("eval", &["--config", &config, "--ablate", "--json"]).exits(0).json();
    let named = |holds: fn(&serde_json::Value) -> bool| -> Vec<_> {
        let all = report["comparisons"].as_array().unwrap().iter();
        all.filter(|found| holds(found)).map(|found| found["candidate"].as_str().unwrap()).collect()
    };
    assert_eq!(named(|found| found["difference"] != 0.0), ["without guidance"]);
    assert_eq!(named(|found| found["verdict"] == "not_in_play"), ["without feedback", "without summary"]);

    let requests = server.requests();
    let lacking = |has: &dyn Fn(&provost_testkit::Request) -> bool| {
        requests.iter().filter(|request| !has(request)).count()
    };
    let offers = |tool: &str| lacking(&|request| request.tools().contains(&tool.to_owned()));
    assert_eq!([offers("recall"), offers("remember"), offers("delegate"), offers("bash")], [1, 1, 1, 0]);
    assert_eq!(lacking(&|request| !request.system().is_empty()), 1);
    assert_eq!(lacking(&|request| request.user_texts()[0].contains("AssertionError")), 1);
}
