//! Suites as files: the starter suite, mistakes in one, and SWE-bench's formats.

use std::fs;

use provost_testkit::{ModelServer, Repo, Turn};
use serde_json::{Value, json};

use super::{GRADER, Suite, mend_if};
use crate::fixtures::{BROKEN, QUICK, TESTS, lab};

#[test]
#[ignore = "in the slow suite"]
fn in_the_starter_suite_each_solution_passes_and_doing_nothing_fails() {
    let starter = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/starter-suite");
    let found = lab(&[("README", "")]).provost(&["eval", starter, "--check", "--json"]).exits(0).json();
    let tasks = found.as_array().unwrap();
    assert!(tasks.len() >= 20 && tasks.iter().all(|task| task["fault"].is_null()), "{found}");
}

#[test]
fn a_task_that_cannot_tell_doing_it_from_not_doing_it_is_named() {
    let suite = Suite::of(&["bare", "wrong", "done", "blind"], "");
    suite.write("suite/blind/solution/calc.py", &BROKEN.replace("a - b", "a + b"));
    suite.write("suite/blind/grader/hidden.py", GRADER);
    suite.write("suite/._bare.toml", "\0");
    suite.write("suite/wrong/solution/calc.py", &BROKEN.replace("a - b", "5"));
    suite.write("suite/wrong/grader/test_hidden.py", GRADER);
    for part in ["repo", "solution"] {
        suite.write(&format!("suite/done/{part}/calc.py"), &BROKEN.replace("a - b", "a + b"));
    }
    let ran = suite.run("eval", &["--check"]).exits(1).says("bare: it has no solution");
    ran.says("wrong: its solution does not pass")
        .says("done: doing nothing passes")
        .says("blind: its grader adds no test");
}

#[test]
fn an_empty_or_malformed_suite_is_an_error_and_spends_nothing() {
    let server = ModelServer::answering(|_| mend_if(true));
    let refused = |suite: Suite, args: &[&str], why: &str| {
        let config = suite.config("worker", &server, "");
        let ran = suite.run("eval", &[&["--config", &config, "--json"], args].concat()).exits(2).says(why);
        assert!(ran.json()["pass_at_k"].is_null());
    };
    let with = |file: &str, text: &str| {
        let suite = Suite::of(&["sum"], "");
        suite.write(&format!("suite/{file}"), text);
        suite
    };
    refused(Suite::of(&[], ""), &[], "has no task files");
    refused(with("sum/graders/test_it.py", ""), &[], "call it `grader`");
    refused(with("suite.toml", ""), &["--predictions", "absent/file"], "does not exist");
    refused(with("zed.toml", "goal = "), &[], "zed.toml");
    refused(with("zed.toml", "reruns = 1"), &[], "has no goal");
    refused(with("sum.toml", "goal = 'a'\nscoop = []"), &[], "scoop");
    refused(with("suite.toml", "treat_model = ''"), &[], "treat_model");
    refused(with("suite.toml", "[task.gone]"), &[], "there is no gone.toml");
    refused(with("suite.toml", "task.sum.effects.notify = 1"), &[], "nothing could count them");
    refused(with("suite.toml", ""), &["--task", "gone"], "no task `gone`");
    refused(with("suite.toml", ""), &["--trials", "0"], "-k must be from 1 to --trials");
    refused(with("suite.toml", ""), &["--trials", "2", "-k", "3"], "-k must be from 1 to --trials");
    assert!(server.requests().is_empty());
}

#[test]
#[ignore = "in the slow suite"]
fn swe_bench_instances_are_imported_and_predictions_written() {
    let suite = Suite { lab: lab(&[("README", "")]) };
    let repo =
        Repo::create(&suite.lab.path("repos/acme__calc"), &[("calc.py", BROKEN), ("test_calc.py", TESTS)]);
    let patch_of = |path: &str, text: &str| {
        repo.write(path, text);
        repo.git(&["add", "."]);
        let patch = repo.git(&["diff", "--cached"]).trim_end().to_owned() + "\n";
        repo.git(&["reset", "--hard"]);
        patch
    };
    let instance = json!({
        "instance_id": "acme__calc-1", "repo": "acme/calc", "base_commit": repo.git(&["rev-parse", "HEAD"]).trim(),
        "problem_statement": "add() subtracts", "hints_text": "", "version": "1.0",
        "patch": patch_of("calc.py", &BROKEN.replace("a - b", "a + b")), "test_patch": patch_of("test_hidden.py", GRADER),
        "FAIL_TO_PASS": r#"["test_unseen_marker (test_hidden.Hidden)"]"#,
        "PASS_TO_PASS": ["test_calc.py::CalcTest::test_double", "[100%]"],
    });
    repo.commit(&[("test_hidden.py", GRADER)]);
    let (file, repos) = (suite.write("instances.jsonl", &format!("{instance}\r\n")), suite.path("repos"));
    suite.run("eval", &["--import", &file, "--repos", &repos]).exits(0).says("Wrote 1 task");
    suite.run("eval", &["--import", &file, "--repos", &repos]).exits(2).says("is not empty");
    suite.run("eval", &["--check"]).exits(0);

    let mut pictured = instance.clone();
    pictured["image_name"] = "acme/calc:1".into();
    let (file, other) =
        (suite.write("pictured.json", &json!([pictured]).to_string()), suite.path("pictured"));
    let import = ["eval", &other, "--import", &file, "--repos", &repos, "--registry", "registry.example"];
    suite.lab.provost(&import[..6]).exits(2).says("--registry");
    suite.lab.provost(&import).exits(0);
    let task = fs::read_to_string(format!("{other}/acme__calc-1.toml")).unwrap();
    assert!(task.contains(r#"image = "registry.example/acme/calc:1""#), "{task}");

    let server = ModelServer::start(vec![
        Turn::bash("git log --all -p; git cat-file --batch-all-objects --batch"),
        mend_if(true),
    ]);
    let (config, predictions) = (suite.config("worker", &server, ""), suite.path("predictions.jsonl"));
    suite.run("eval", &["--config", &config, "--predictions", &predictions]).exits(0).says("1 of 1 trials");
    let history = server.requests()[1].results().concat();
    assert!(history.contains("a - b") && !history.contains("unseen_marker"), "{history}");
    let line: Value = serde_json::from_str(&fs::read_to_string(predictions).unwrap()).unwrap();
    assert_eq!(
        (&line["instance_id"], &line["model_name_or_path"]),
        (&json!("acme__calc-1"), &json!("scripted"))
    );
    assert!(line["model_patch"].as_str().unwrap().contains("+    return a + b"), "{line}");
}

#[test]
fn a_suite_at_the_root_of_its_own_repository_hides_every_solution() {
    let task = format!("goal = 'Mend it'\nreruns = 0\n{QUICK}");
    let files = [
        ("a.toml", task.as_str()),
        ("b.toml", &task),
        ("b/solution/calc.py", "unseen_marker"),
        ("calc.py", BROKEN),
        ("test_calc.py", TESTS),
    ];
    let (suite, server) = (
        Suite { lab: lab(&files) },
        ModelServer::start(vec![Turn::bash("grep -r unseen.marker ."), mend_if(true)]),
    );
    suite
        .lab
        .provost(&["eval", ".", "--task", "a", "--config", &suite.config("worker", &server, "")])
        .exits(0)
        .says("1 of 1 trials");
    assert_eq!(server.requests()[1].results(), ["[exit code 1]"]);
}
