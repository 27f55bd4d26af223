//! Kills, interrupts, rival processes and full disks.

use std::{thread, time::Duration};

use provost_testkit::{Fault, Lab, ModelServer, Ran, Turn, wait_until};
use serde_json::{Value, json};

use crate::fixtures::{QUICK, calc, finish, fix, is_running, kill, signal, unique_sleep};

fn events(lab: &Lab) -> Vec<Value> {
    let log = lab.provost(&["log", "--json"]).stdout;
    log.lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).unwrap().pointer("/params/event").cloned())
        .collect()
}

#[test]
fn field_report_3_after_a_kill_the_results_read_done_unknown_and_not_started() {
    for api in ["chat", "messages", "responses"] {
        let (lab, sleep) = (calc(&[]), unique_sleep());
        let commands =
            ["echo one >> count".into(), format!("echo two >> count; {sleep}"), "echo three >> count".into()];
        let calls = commands.iter().map(|command| ("bash", json!({"command": command}))).collect();
        let server =
            ModelServer::start(vec![Turn::bash("true"), Turn::calls(calls), Turn::bash("cat count"), fix()]);
        let provost =
            lab.spawn(&["run", &lab.task(&server, "reruns = 0", &format!("api = '{api}'\n{QUICK}"))]);
        wait_until("the second call starts", || is_running(&sleep));
        assert_eq!(lab.provost(&["status", "--json"]).json()["status"], "waiting_for_tool");
        kill(provost);
        assert_eq!(lab.provost(&["status", "--json"]).json()["status"], "interrupted");
        lab.provost(&["diff"]).says("+one\n+two\n");

        lab.provost(&["resume"]).exits(0).says("1 call in the sandbox got cut off, with unknown outcome");
        let last = server.requests().pop().unwrap();
        let results = last.results();
        assert_eq!((results[1].as_str(), results[4].as_str()), ("[exit code 0]", "one\ntwo\n[exit code 0]"));
        assert!(
            results[2].starts_with("Outcome unknown") && results[3].starts_with("Not started"),
            "{results:?}"
        );
        assert!(last.user_texts().iter().any(|text| text.contains("sandbox was restarted")));
        // The server checks pairing, and that its opaque data has come back unchanged.
        assert_eq!(server.violations(), [""; 0], "{api}");
    }
}

#[test]
fn a_run_that_is_killed_again_and_again_repeats_no_command_and_loses_no_work() {
    const STEPS: usize = 30;
    let lab = calc(&[]);
    let steps = (0..STEPS).map(|step| Turn::bash(&format!("echo {step} >> count; sleep 0.02")));
    // The fix is sent several times, since any one call may be cut off before it acts.
    let fixes = vec![Turn::bash("sed -i 's/a - b/a + b/' calc.py; rm -f sed??????"); 6];
    let server = ModelServer::start(steps.chain(fixes).collect());
    let task = lab.task(&server, "reruns = 0", &format!("api = 'messages'\n{QUICK}"));
    // Kills come later and later while a run stands still, so each phase is cut at many points.
    let (mut delay_ms, mut kills, mut requests) = (0, 0, 0);
    loop {
        let has_run = lab.provost(&["status"]).code == Some(0);
        let mut provost = if has_run { lab.spawn(&["resume"]) } else { lab.spawn(&["run", &task]) };
        thread::sleep(Duration::from_millis(delay_ms));
        if provost.try_wait().unwrap().is_some() {
            finish(provost).exits(0);
            break;
        }
        kill(provost);
        kills += 1;
        let now = server.requests().len();
        delay_ms = if now > requests + 1 { delay_ms * 2 / 3 } else { delay_ms + delay_ms / 8 + 7 };
        requests = now;
    }
    lab.provost(&["apply"]).exits(0);
    let ran: Vec<usize> = lab.repo.read("count").lines().map(|step| step.parse().unwrap()).collect();
    assert!(ran.is_sorted_by(|a, b| a < b), "a command ran twice: {ran:?}");
    let results = server.requests().pop().unwrap().results();
    for (step, result) in results.iter().take(STEPS).enumerate() {
        assert!(
            result.starts_with("Outcome unknown") || (result == "[exit code 0]" && ran.contains(&step)),
            "{step}: {result}"
        );
    }
    assert!(
        kills >= 5 && results.iter().any(|result| result.starts_with("Outcome unknown")),
        "{kills} kills"
    );
    assert_eq!(server.violations(), [""; 0]);
}

#[test]
fn field_report_1_a_call_that_outlasts_the_lease_period_is_not_started_again() {
    let (lab, sleep) = (calc(&[]), unique_sleep());
    let slow =
        Turn::call("bash", json!({"command": format!("echo x >> count; {sleep}"), "timeout_seconds": 7}));
    let server = ModelServer::start(vec![slow, Turn::bash("cat count"), fix()]);
    let first = lab.spawn(&["run", &lab.task(&server, "reruns = 0\nlease = '2s'", QUICK)]);
    wait_until("the call starts", || is_running(&sleep));
    thread::sleep(Duration::from_secs(3));
    lab.provost(&["resume"]).exits(2).says(&format!("being worked on by process {}", first.id()));
    finish(first).exits(0);
    assert_eq!(server.requests().pop().unwrap().results()[1], "x\n[exit code 0]");
}

#[test]
fn field_report_1_a_frozen_holder_is_fenced_out_by_its_successor() {
    let (lab, sleep) = (calc(&[]), unique_sleep());
    let server = ModelServer::start(vec![
        Turn::bash(&format!("echo x >> count; {sleep}")),
        Turn::bash("cat count"),
        fix(),
    ]);
    let first = lab.spawn(&["run", &lab.task(&server, "reruns = 0\nlease = '4s'", QUICK), "--json"]);
    wait_until("the call starts", || is_running(&sleep));
    // It is frozen between renewals: one that held the database's lock would stall its successor.
    let writes = || std::fs::metadata(lab.path("state/journal.sqlite-wal")).unwrap().modified().unwrap();
    let before = writes();
    wait_until("the lease is renewed", || writes() != before);
    thread::sleep(Duration::from_millis(400));
    signal(&first, "-STOP");
    wait_until("the lease runs out", || lab.provost(&["status", "--json"]).json()["status"] == "interrupted");
    let second = lab.provost(&["resume"]);
    let recorded = events(&lab);
    signal(&first, "-CONT");
    second.exits(0);
    finish(first).exits(6).says("another process has taken over");
    assert_eq!((events(&lab), is_running(&sleep)), (recorded, false));
    assert_eq!(server.requests().pop().unwrap().results()[1], "x\n[exit code 0]");
}

#[test]
fn an_interrupt_during_a_model_call_stops_at_once_and_the_lost_call_stays_charged() {
    let lab = calc(&[]);
    let server = ModelServer::start(vec![fix().after(Fault::Stall)]);
    let provost = lab.spawn(&[
        "run",
        &lab.task(&server, "reruns = 0", &format!("price = {{ input = 1, output = 10 }}\n{QUICK}")),
        "--json",
    ]);
    wait_until("the model is called", || !server.requests().is_empty());
    signal(&provost, "-INT");
    let report = finish(provost).exits(130).json();
    assert_eq!((&report["status"], &report["usage"]["estimated_calls"]), (&json!("interrupted"), &json!(1)));
    assert!(report["usage"]["usd"].as_f64().unwrap() > 0.16, "{report}");
    lab.provost(&["resume"]).exits(0).says("counted at its upper bound");
}

#[test]
fn cancel_ends_a_live_or_a_dead_run_for_good_and_keeps_its_patch() {
    for is_alive in [true, false] {
        let (lab, sleep) = (calc(&[]), unique_sleep());
        let server = ModelServer::start(vec![fix(), Turn::bash(&sleep)]);
        let mut provost = lab.spawn(&["run", &lab.task(&server, "", QUICK)]);
        wait_until("the command starts", || is_running(&sleep));
        if !is_alive {
            provost.kill().unwrap();
        }
        // It takes no key to cancel.
        let report = Ran::of(lab.command(&["cancel", "--json"]).env_remove("TEST_KEY")).exits(0).json();
        assert_eq!((&report["status"], finish(provost).code), (&json!("cancelled"), is_alive.then_some(7)));
        assert!(!is_running(&sleep));
        assert!(!lab.path(&format!("state/runs/{}/workspace", report["run"].as_str().unwrap())).exists());
        lab.provost(&["resume"]).exits(7);
        lab.provost(&["diff"]).says("+    return a + b");
        assert_eq!(server.requests().len(), 2);
    }
}

#[test]
fn a_full_disk_gets_a_clear_error_and_the_run_resumes_once_there_is_room() {
    let lab = calc(&[]);
    let (state, sleep) = (lab.path("state"), unique_sleep());
    let steps = (0..8).map(|_| Turn::bash("head -c 20000 /dev/urandom | base64"));
    let wait = Turn::bash(&format!("echo kept > work; {sleep}"));
    let server = ModelServer::start([fix(), wait].into_iter().chain(steps).collect());
    let task = lab.task(&server, "reruns = 0", QUICK);
    std::fs::create_dir(&state).unwrap();
    let script = r#"
        "$0" run "$1" & run=$!
        until pgrep -fx "$2" >/dev/null; do sleep 0.05; done
        cat /dev/zero > "$PROVOST_HOME/filler"
        pkill -fx "$2"; wait $run; echo "first: $?"
        "$0" run "$1"; echo "another: $?"
        rm "$PROVOST_HOME/filler"
        "$0" resume; echo "second: $?"
        "$0" diff"#;
    let small_disk = ["--dev-bind", "/", "/", "--size", "16000000", "--tmpfs", state.to_str().unwrap()];
    let args =
        [&small_disk[..], &["bash", "-c", script, env!("CARGO_BIN_EXE_provost"), &task, &sleep]].concat();
    let ran = Ran::of(&mut lab.command_for("bwrap", &args))
        .says("first: 6")
        .says("another: 2")
        .says("second: 0")
        .says("+kept");
    assert_eq!(ran.stderr.matches("hint: free some space").count(), 2, "{ran}");
}

#[test]
fn a_run_under_nohup_survives_a_hang_up_and_the_removal_of_its_own_binary() {
    let (lab, sleep) = (calc(&[]), unique_sleep());
    let server =
        ModelServer::start(vec![Turn::call("bash", json!({"command": sleep, "timeout_seconds": 3})), fix()]);
    let (binary, task) = (lab.path("provost").display().to_string(), lab.task(&server, "reruns = 0", QUICK));
    Ran::of(&mut lab.command_for("cp", &[env!("CARGO_BIN_EXE_provost"), &binary])).exits(0);
    let provost = lab.command_for("nohup", &[&binary, "run", &task]).spawn().unwrap();
    wait_until("the command starts", || is_running(&sleep));
    signal(&provost, "-HUP");
    std::fs::remove_file(binary).unwrap();
    finish(provost).exits(0);
}
