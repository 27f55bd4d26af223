//! The log that `-v` and `PROVOST_LOG` ask for.

use provost_testkit::{ModelServer, Service, Turn};
use serde_json::json;

use crate::fixtures::{QUICK, calc, fix, send_tool};

#[test]
fn the_fullest_log_shows_git_and_each_action_and_no_secret_or_text() {
    let (mut lab, service) = (calc(&[]), Service::start());
    lab.set("TOKEN", "canary-of-the-token-7Qx2");
    lab.set("PROVOST_LOG", "trace");
    let echo = Turn::call("bash", json!({"command": "echo canary-of-a-command"}));
    let server =
        ModelServer::start(vec![echo, Turn::call("send", json!({"text": "canary-of-an-input"})), fix()]);
    let task = lab.task(&server, "reruns = 0", &format!("{}\n{QUICK}", send_tool(&service)));
    let ran = lab.provost(&["run", &task, "--json"]).exits(0);
    assert_eq!(ran.json()["status"], "completed");
    let log: Vec<_> =
        ran.stderr.lines().filter(|line| line.contains("INFO") || line.contains("DEBUG")).collect();
    for part in
        ["prepare_environment", "kind=\"verify\"", "args=ls-tree", "method=POST", "status=200", "time.busy"]
    {
        assert!(log.iter().any(|line| line.contains(part)), "no {part} in {log:#?}");
    }
    assert!(!ran.stderr.contains(['\u{1b}', '␛']), "{ran}");
    assert_eq!(log.iter().find(|line| line.contains("canary") || !line.contains("provost")), None);
}

#[test]
fn one_flag_logs_steps_two_log_git_and_none_logs_nothing() {
    let lab = calc(&[]);
    let log = |flags: &[&str]| lab.provost(&[&["list"], flags].concat()).exits(0).stderr;
    let shown = [log(&[]), log(&["-v"]), log(&["-vv"])]
        .map(|log| (log.contains("open_home"), log.contains("rev-parse")));
    assert_eq!(shown, [(false, false), (true, false), (true, true)]);
}

#[test]
fn a_filter_that_cannot_be_read_is_refused() {
    let mut lab = calc(&[]);
    lab.set("PROVOST_LOG", "provost=loud");
    lab.provost(&["list"]).exits(2).says("PROVOST_LOG cannot be read");
}
