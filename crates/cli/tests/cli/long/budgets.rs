//! Budgets that hold across processes and children, and rate control.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use provost_testkit::{Fault, Lab, ModelServer, Turn, wait_until};
use serde_json::json;

use super::{PRICED, child_goal, crowd, delegate, idle};
use crate::fixtures::{QUICK, calc, finish, fix, kill};

const LIMIT: u64 = 90;

/// Eight children for each parent, which call until they are refused. A call costs from 0.3 to 1 dollar.
fn race() -> (Lab, ModelServer, String) {
    let (lab, calls) = (calc(&[]), AtomicU64::new(0));
    let server = ModelServer::answering(move |request| {
        let output = 300 + calls.fetch_add(1, Ordering::Relaxed) * 137 % 701;
        if child_goal(request).is_some() { idle() } else { crowd(8) }.usage(100, output)
    });
    server.delay(Duration::from_millis(500));
    lab.provost(&["budget", "set", "nightly", "--usd", "8"]).exits(0);
    let limits = "[limits]\nbudget = 'nightly'\nusd = 1000\nwidth = 8\nrepeats = 0";
    let task = lab.task(&server, "", &format!("{PRICED}\n{QUICK}\n{limits}"));
    (lab, server, task)
}

/// Starts eight runs on a budget that lets each do little but ask for its children, then raises it.
fn line_up(lab: &Lab, task: &str) -> Vec<String> {
    let start = |_| lab.spawn(&["run", task, "--json", "--workers", "7"]);
    let paused = (0..8).map(start).collect::<Vec<_>>().into_iter().map(|run| finish(run).exits(4).json());
    let runs = paused.map(|report| report["run"].as_str().unwrap().to_owned()).collect();
    lab.provost(&["budget", "set", "nightly", "--usd", &LIMIT.to_string()]).exits(0);
    runs
}

fn resume(lab: &Lab, run: &str) -> std::process::Child {
    lab.spawn(&["resume", run, "--json", "--workers", "8"])
}

fn recorded_thousandths(lab: &Lab) -> u64 {
    (lab.provost(&["budget", "list", "--json"]).json()[0]["used"]["usd"].as_f64().unwrap() * 1000.0).round()
        as u64
}

#[test]
fn promise_5_sixty_four_workers_in_eight_processes_spend_a_budget_to_within_one_call() {
    let (lab, server, task) = race();
    let racers: Vec<_> = line_up(&lab, &task).iter().map(|run| resume(&lab, run)).collect();
    let reports: Vec<_> = racers.into_iter().map(|racer| finish(racer).exits(4).json()).collect();
    assert_eq!(reports.iter().map(|report| report["children"].as_array().unwrap().len()).sum::<usize>(), 64);
    let (_, billed) = server.billed();
    assert!((LIMIT * 1000 - 999..=LIMIT * 1000).contains(&billed), "{billed}");
    assert_eq!(recorded_thousandths(&lab), billed);
    assert!(server.peak_concurrency() > 1);
    assert_eq!(reports[0]["code"], "budget_usd");
    assert!(reports[0]["next"][0].as_str().unwrap().starts_with("provost budget set nightly --usd"));
}

#[test]
fn promise_5_kills_and_resumes_never_take_a_shared_budget_past_its_limit() {
    let (lab, server, task) = race();
    let runs = line_up(&lab, &task);
    let mut racers: Vec<_> = runs.iter().map(|run| resume(&lab, run)).collect();
    for (round, run) in runs.iter().enumerate().take(6) {
        let all_ended = |racers: &mut Vec<std::process::Child>| {
            racers.iter_mut().all(|racer| racer.try_wait().unwrap().is_some())
        };
        wait_until("more is spent", || {
            server.billed().1 > 15_000 + 6_000 * round as u64 || all_ended(&mut racers)
        });
        kill(racers.remove(0));
        racers.push(resume(&lab, run));
    }
    let lost: u64 = racers
        .into_iter()
        .map(|racer| finish(racer).exits(4).json()["usage"]["estimated_calls"].as_u64().unwrap())
        .sum();
    assert!(lost > 0, "no kill met a call in flight");
    assert!(server.billed().1 <= recorded_thousandths(&lab) && recorded_thousandths(&lab) <= LIMIT * 1000);
    // Another resume buys nothing.
    let billed = server.billed();
    finish(resume(&lab, &runs[0])).exits(4);
    assert_eq!(server.billed(), billed);
}

#[test]
fn field_report_21_a_child_that_exhausts_the_budget_pauses_its_parent_which_keeps_the_work_and_resumes() {
    let (lab, server) = (
        calc(&[]),
        ModelServer::answering(|request| {
            match (child_goal(request), request.turns()) {
                (None, 0) => delegate([json!({"goal": "mend add", "owns": ["calc.py"]})]),
                (Some(_), 0) => fix(),
                (Some(_), 1..5) => Turn::bash(&format!("echo {}", request.turns())),
                _ => Turn::finish("done"),
            }
            .usage(100, 1000)
        }),
    );
    let task = lab.task(&server, "reruns = 0", &format!("{PRICED}\n{QUICK}"));
    let paused = lab.provost(&["run", &task, "--usd", "4", "--json"]).exits(4).json();
    // One call is kept back for the parent.
    assert_eq!((&paused["usage"]["usd"], &paused["code"]), (&json!(3.0), &json!("limit_usd")));
    lab.provost(&["diff", paused["children"][0]["run"].as_str().unwrap()]).says("+    return a + b");
    let done = lab.provost(&["resume", "--usd", "20", "--json"]).exits(0).json();
    assert_eq!((&done["usage"]["usd"], server.billed().1), (&json!(8.0), 8000));
    assert_eq!(done["children"].as_array().unwrap().len(), 1);
}

#[test]
fn field_report_22_retries_and_children_draw_on_one_pool() {
    let (lab, server) = (
        calc(&[]),
        ModelServer::answering(|request| match child_goal(request) {
            Some(_) => idle().usage(100, 1000).after(Fault::ErrorChunk),
            None => crowd(14).usage(100, 1000),
        }),
    );
    let task = lab.task(&server, "", &format!("{PRICED}\n{QUICK}\n[limits]\nusd = 20\nwidth = 14"));
    let report = lab.provost(&["run", &task, "--json"]).exits(4).json();
    assert!(server.requests().len() <= 20 && server.billed().1 <= 20_000, "{}", server.requests().len());
    assert_eq!((&report["usage"]["workers"], &report["usage"]["usd"]), (&json!(14), &json!(19.0)));
    assert!(report["usage"]["retries"].as_u64().unwrap() > 0);
}

fn six_children() -> ModelServer {
    let server = ModelServer::answering(|request| match (child_goal(request), request.turns()) {
        (None, 0) => crowd(6),
        (None, 1) => fix(),
        (Some(_), 0) => idle(),
        _ => Turn::finish("done"),
    });
    server.delay(Duration::from_millis(400));
    server
}

#[test]
fn field_report_23_children_share_one_wait_for_a_provider_that_takes_two_at_a_time() {
    let (lab, server) = (calc(&[]), six_children());
    server.limit_concurrency(2, Duration::from_secs(1));
    let report = lab
        .provost(&[
            "run",
            &lab.task(&server, "reruns = 0", &format!("{QUICK}\n[limits]\nwidth = 6")),
            "--json",
        ])
        .exits(0)
        .json();
    let statuses: Vec<_> =
        report["children"].as_array().unwrap().iter().map(|child| child["status"].clone()).collect();
    assert_eq!(statuses, vec![json!("returned"); 6]);
    // Only those that had left before the first refusal came back are turned away.
    assert!((1..=5).contains(&server.turned_away()), "{}", server.turned_away());
}

#[test]
#[ignore = "in the slow suite"]
fn a_stated_concurrency_holds_between_processes() {
    let (lab, server) = (calc(&[]), six_children());
    let task = lab.task(
        &server,
        "reruns = 0",
        &format!("rate = {{ concurrency = 3 }}\n{QUICK}\n[limits]\nwidth = 6"),
    );
    for run in [(); 2].map(|()| lab.spawn(&["run", &task])) {
        finish(run).exits(0);
    }
    assert_eq!(server.peak_concurrency(), 3);
}

#[test]
#[ignore = "in the slow suite"]
fn time_and_compute_cut_off_a_running_command_and_the_run_pauses_with_its_work() {
    let spin = "timeout 100 sh -c 'while :; do :; done'";
    for (flag, limit, command, code) in
        [("--wall", "8s", "sleep 100", "limit_wall"), ("--compute", "1s", spin, "limit_compute")]
    {
        let (lab, server) =
            (calc(&[]), ModelServer::start(vec![fix(), Turn::bash(command), Turn::bash("true")]));
        let task = lab.task(&server, "reruns = 0", QUICK);
        let paused = lab
            .provost(&["run", &task, flag, limit, "--json"])
            .exits(4)
            .says("the latest work has not been checked")
            .json();
        assert_eq!((paused["code"].as_str(), paused["verdict"].is_null()), (Some(code), true));
        let named = paused["limits"]
            .as_array()
            .unwrap()
            .iter()
            .find(|limit| flag.ends_with(limit["name"].as_str().unwrap()));
        assert_eq!(named.unwrap()["strength"], "best_effort");
        lab.provost(&["resume", flag, "10m"]).exits(0);
        assert!(server.requests().last().unwrap().results()[1].contains("were killed"));
    }
}

#[test]
fn a_budget_that_could_not_hold_is_refused_and_one_that_is_reset_starts_again() {
    let (lab, server) = (calc(&[]), ModelServer::answering(|_| idle().usage(1, 1000)));
    let task = lab.task(&server, "", QUICK);
    lab.provost(&["run", &task, "--budget", "nightly"]).exits(2).says("provost budget set nightly");
    lab.provost(&["budget", "set", "nightly"]).exits(2).says("no limit is given");
    lab.provost(&["budget", "set", "run/x", "--usd", "1"]).exits(2).says("cannot be called");
    lab.provost(&["budget", "set", "nightly", "--usd", "2"]).exits(0).says("$0.00 of $2.00");
    lab.provost(&["run", &task, "--budget", "nightly"]).exits(2).says("price of scripted is not known");
    let task = lab.task(&server, "", &format!("{PRICED}\n{QUICK}"));
    lab.provost(&["run", &task, "--budget", "nightly"]).exits(4).says("in the budget `nightly`");
    lab.provost(&["budget", "set", "nightly", "--reset"]).exits(0).says("$0.00 of $2.00");
    lab.provost(&["resume"]).exits(4);
    assert_eq!((server.billed().1, recorded_thousandths(&lab)), (4000, 2000));
}
