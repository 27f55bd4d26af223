//! The search for better scaffolding, with a scripted proposer.

use std::fs;

use provost_testkit::{ModelServer, Ran, Turn};
use serde_json::{Value, json};

use super::{GRADER, Suite, is_for, mend_if};

const TASKS: [&str; 4] = ["easy", "lesson", "quiz", "exam"];

struct Tuner {
    suite: Suite,
    worker: ModelServer,
}

impl Tuner {
    /// A tuner whose worker mends `easy` unless its prompt says to rush, and any other task that its prompt names.
    fn new(surfaces: &str) -> Self {
        let suite = Suite::of(
            &TASKS,
            &format!("{surfaces}\ntask.quiz.split = 'validation'\ntask.exam.split = 'test'"),
        );
        suite.write("suite/lesson/grader/test_hidden.py", GRADER);
        let worker = ModelServer::answering(|request| {
            let (prompt, task) =
                (request.system(), TASKS.into_iter().find(|task| is_for(request, task)).unwrap());
            mend_if(if task == "easy" {
                !prompt.contains("#rush")
            } else {
                prompt.contains(&format!("#{task}")) || prompt.contains("#all")
            })
        });
        Self { suite, worker }
    }

    fn tune(&self, out: &str, proposals: &[Value]) -> (Ran, ModelServer) {
        let (replies, suite) = (std::sync::Mutex::new(proposals.to_vec()), &self.suite);
        let proposer =
            ModelServer::answering(move |_| Turn::say(&replies.lock().unwrap().remove(0).to_string()));
        let (worker, asked) =
            (suite.config("worker", &self.worker, ""), suite.config("proposer", &proposer, ""));
        let (out, rounds) = (suite.path(out), proposals.len().to_string());
        let args = ["--config", &worker, "--proposer", &asked, "--out", &out, "--rounds", &rounds, "--json"];
        (suite.run("tune", &args), proposer)
    }

    fn best(&self) -> String {
        fs::read_to_string(self.suite.path("out/best.toml")).unwrap()
    }
}

fn outcomes(tuning: &Value) -> Vec<&str> {
    tuning["rounds"].as_array().unwrap().iter().map(|round| round["outcome"].as_str().unwrap()).collect()
}

#[test]
#[ignore = "in the slow suite"]
fn a_candidate_that_only_fits_the_training_tasks_is_rejected_and_a_general_one_is_kept() {
    let tuner = Tuner::new("");
    let proposals =
        [json!({"prompt": "#lesson"}), json!({"prompt": "#all #rush"}), json!({"prompt": "#all"})];
    let tuning = tuner.tune("out", &proposals).0.exits(0).json();
    assert_eq!(outcomes(&tuning), ["start", "not_better", "regressed", "kept"]);
    assert_eq!((&tuning["rounds"][0]["train"], &tuning["rounds"][1]["train"]), (&json!(0.5), &json!(1.0)));
    assert_eq!((&tuning["best"], &tuning["result"]["pass_at_k"]), (&json!(3), &json!(1.0)));
    assert_eq!(tuner.worker.requests().iter().filter(|request| is_for(request, "exam")).count(), 1);

    assert!(tuner.best().contains("#all"));
    let restore = || tuner.suite.run("tune", &["--restore", "--out", &tuner.suite.path("out")]);
    restore().exits(0).says("version 0 again");
    assert!(!tuner.best().contains("#all"));
    restore().exits(2).says("no version was kept before");
}

#[test]
#[ignore = "in the slow suite"]
fn the_proposer_cannot_read_the_other_sets_or_change_what_is_not_declared() {
    let tuner = Tuner::new("surfaces = ['tools', 'compaction']");
    let proposals = [
        json!({"policy": "permit(principal, action, resource);"}),
        json!({"check": [{"command": "true"}]}),
        json!({"prompt": "#all"}),
        json!({"compaction": "trim"}),
        json!({"tools": {"no_such_tool": "Does it all."}}),
    ];
    let (ran, proposer) = tuner.tune("out", &proposals);
    let tuning = ran.exits(0).json();
    assert_eq!(
        outcomes(&tuning),
        ["start", "out_of_bounds", "out_of_bounds", "out_of_bounds", "no_effect", "no_effect"]
    );
    assert_eq!(proposer.requests().len(), proposals.len());
    for request in proposer.requests() {
        let all = request.system() + &request.user_texts().concat();
        assert!(request.tools().is_empty() && all.contains("<lesson>"), "{all}");
        assert!(["quiz", "exam>", "unseen_marker"].iter().all(|hidden| !all.contains(hidden)), "{all}");
    }
}

#[test]
fn each_look_at_the_final_set_is_recorded_and_going_on_is_no_new_one() {
    let tuner = Tuner::new("");
    assert_eq!(tuner.tune("out", &[]).0.exits(0).json()["result"]["final_set_looks"], 1);
    let (suite, worker) = (&tuner.suite, tuner.suite.path("worker.toml"));
    let again =
        suite.run("tune", &["--config", &worker, "--out", &suite.path("out"), "--rounds", "0", "--json"]);
    assert_eq!(again.exits(0).json()["result"]["final_set_looks"], 1);
    suite.run("eval", &["--config", &worker, "--task", "exam"]).exits(0).says("scored 2 times now");
}
