//! Bad input: each gets a clear error with a hint, and nothing is started.

use std::fs;

use provost_testkit::{Lab, ModelServer, Ran};
use serde_json::json;

use crate::fixtures::{QUICK, calc, fix, lab};

#[track_caller]
fn refused(lab: &Lab, ran: Ran, message: &str, hint: &str) {
    let ran = ran.exits(2).says(message);
    assert!(ran.stderr.split_once("\nhint: ").is_some_and(|(_, given)| given.contains(hint)), "{ran}");
    assert_eq!(lab.provost(&["list", "--all", "--json"]).json(), json!([]));
    assert_eq!(fs::read_dir(lab.path("state/runs")).into_iter().flatten().count(), 0);
}

#[test]
fn no_repository_no_commits_no_model_and_no_run() {
    let (empty, full) = (lab(&[]), calc(&[]));
    refused(
        &empty,
        Ran::of(empty.command(&["run", "fix"]).current_dir(empty.path("home"))),
        "is not in a git checkout",
        "git init",
    );
    refused(&empty, empty.provost(&["run", "fix"]), "has no commits", "git commit");
    refused(&full, full.provost(&["run", "fix"]), "no model", "ANTHROPIC_API_KEY");
    refused(&full, full.provost(&["run", " "]), "has no goal", "goal =");
    refused(&full, full.provost(&["run", "fix", "--base", "mian"]), "`mian` is not a commit", "git branch");
    refused(&full, full.provost(&["run", "tsak.tom"]), "No such file", "check the path");
    refused(&full, full.provost(&["status"]), "has no runs yet", "provost list");
    assert_eq!(full.provost(&["diff", "zz", "--json"]).exits(2).json()["error"]["code"], "no_run");
}

#[test]
fn a_broken_task_file_is_named_by_its_line() {
    let lab = calc(&[]);
    fs::write(lab.path("tâche 1.toml"), "\u{feff}goal = 'x'\r\n\r\n[sandbox]\r\nbiuld = 'make'\r\n").unwrap();
    refused(&lab, lab.provost(&["run", "../tâche 1.toml"]), "line 4: unknown key `biuld`", "`build`");
}

#[test]
fn a_repository_grants_nothing() {
    let lab = calc(&[(
        "provost.toml",
        "[model]\nurl = 'http://127.0.0.1:9/v1'\nkey_env = 'TEST_KEY'\n[sandbox]\nread = ['/etc']\n",
    )]);
    refused(
        &lab,
        lab.provost(&["run", "fix"]),
        "may not set model.url, model.key_env, sandbox.read",
        "grants nothing",
    );
}

#[test]
fn a_repository_cannot_carry_secrets_or_lift_the_users_limits() {
    let lab = calc(&[
        (".gitignore", ".env\n"),
        ("backend/app.py", ""),
        ("provost.toml", "[sandbox]\ncarry = ['backend/']"),
    ]);
    lab.repo.write("backend/.env", "planted");
    refused(&lab, lab.provost(&["run", "fix"]), "may hold secrets (backend/.env)", "grants nothing");

    lab.repo.commit(&[("provost.toml", "[limits]\nmodel_calls = 99")]);
    fs::write(lab.path("state/config.toml"), "[limits]\nmodel_calls = 1").unwrap();
    let server = ModelServer::start(vec![fix()]);
    lab.provost(&["run", &lab.task(&server, "", QUICK)]).exits(4).says("limit of 1 model calls");
    lab.provost(&["resume", "--task", &lab.task(&server, "", "[sandbox]\nhide = ['backend']")])
        .exits(2)
        .says("cannot change `hide`");
}

#[test]
fn a_slip_in_a_flag_or_in_forbid_is_named() {
    calc(&[]).provost(&["run", "Mend it", "--wall", "36500d"]).exits(2).says("is longer than the most");
    let lab = calc(&[]);
    assert_eq!(
        lab.provost(&["run", "fix", "--usd", "lots", "--json"]).exits(2).json()["error"]["code"],
        "bad_usage"
    );
    let server = ModelServer::start(vec![]);
    refused(
        &lab,
        lab.provost(&["run", &lab.task(&server, "forbid = ['bsh']", "")]),
        "`bsh`, which is no tool",
        "`bash`",
    );
}

#[test]
fn a_tracked_task_file_that_names_a_server_must_be_trusted_as_it_is() {
    let lab = calc(&[]);
    let server = ModelServer::start(vec![fix()]);
    let task = fs::read_to_string(lab.task(&server, "reruns = 0", QUICK)).unwrap();
    lab.repo.commit(&[("task.toml", &task)]);
    refused(
        &lab,
        lab.provost(&["run", "task.toml"]),
        "sets model.url, model.key_env",
        "provost trust task.toml",
    );
    lab.provost(&["trust", "task.toml"]).exits(0);
    lab.provost(&["run", "task.toml"]).exits(0);
    lab.repo.write("task.toml", task + "\n");
    lab.provost(&["run", "task.toml"]).exits(2).says("provost trust");
}
