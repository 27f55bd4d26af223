//! The worker's tools, in the real sandbox.

use provost_testkit::{ModelServer, Turn};
use serde_json::{Value, json};

use crate::fixtures::{QUICK, calc, is_running, play, unique_sleep};

fn bash(command: &str, seconds: u64) -> Turn {
    Turn::call("bash", json!({"command": command, "timeout_seconds": seconds}))
}

#[test]
fn field_report_18_a_time_out_kills_the_whole_command_and_returns_what_it_printed() {
    let turns = vec![
        Turn::bash("sleep 900 & echo started"),
        bash("echo partial; bash -c 'while :; do sleep 901; done' & wait", 2),
        bash(
            "echo partial; (setsid bash -c 'trap \"\" TERM HUP; while :; do sleep 902; done' &); sleep 903",
            2,
        ),
        Turn::bash("pgrep -a sleep | cut -d ' ' -f 2-; pgrep -c bash"),
    ];
    let (ran, results) = play(&calc(&[]), turns, "");
    ran.exits(0);
    for result in &results[1..3] {
        assert!(result.starts_with("partial\n[timed out after 2 s"), "{result}");
    }
    assert!(results[3].starts_with("sleep 900\n0\n"), "{}", results[3]);
}

#[test]
fn field_report_19_a_background_server_answers_later_calls_and_ends_with_the_run() {
    let sleep = unique_sleep();
    let fetch = "until python3 -c 'import urllib.request as r; print(r.urlopen(\"http://localhost:8000/calc.py\").status)' 2>/dev/null; do sleep 0.1; done";
    let turns = vec![
        Turn::bash(&format!("python3 -m http.server 8000 & {sleep} & yes >&2 & echo up")),
        Turn::bash(fetch),
    ];
    let (ran, results) = play(&calc(&[]), turns, "");
    ran.exits(0);
    assert!(results[0].ends_with("[exit code 0]"));
    assert_eq!(results[1], "200\n[exit code 0]");
    assert!(!is_running(&sleep));
}

#[test]
fn field_report_20_an_edit_keeps_the_mark_and_the_line_ends() {
    let lab = calc(&[("notes é.txt", "\u{feff}one\r\ntwo\r\nthree"), ("run.sh", "#!/bin/sh\nexit 1\n")]);
    let turns = vec![
        Turn::call("edit", json!({"path": "notes é.txt", "old": "one\ntwo\n", "new": "one\n2\n2.5\n"})),
        Turn::bash("ln -s run.sh link"),
        Turn::call("edit", json!({"path": "link", "old": "exit 1", "new": "exit 0"})),
        Turn::bash("test -L link && ./run.sh && rm link"),
    ];
    let (ran, results) = play(&lab, turns, "");
    ran.exits(0);
    assert_eq!(results[3], "[exit code 0]");
    lab.provost(&["apply"]).exits(0);
    assert_eq!(lab.repo.read("notes é.txt"), "\u{feff}one\r\n2\r\n2.5\r\nthree");
}

#[test]
fn long_output_becomes_an_artifact_and_the_model_gets_its_ends() {
    let lab = calc(&[]);
    let turns = vec![
        Turn::bash("seq 100000; exit 3"),
        Turn::bash("grep -x 50000 /tmp/provost-output/*"),
        Turn::bash("yes \"$(seq -s , 40)\" | head -c 50000000"),
    ];
    let (ran, results) = play(&lab, turns, "");
    ran.exits(0);
    let long = &results[0];
    assert!(long.starts_with("1\n2\n") && long.ends_with("100000\n[exit code 3]") && long.len() < 31_000);
    assert!(long.contains("of 588908 bytes are left out") && !long.contains("\n50000\n"));
    assert_eq!(results[1], "50000\n[exit code 0]");
    assert!(results[2].len() < 31_000);
    let log = lab.provost(&["log", "--full"]).exits(0).stdout;
    assert!(log.contains("| 50000\n") && log.contains("bytes were dropped here"));
}

#[test]
fn files_are_read_written_and_searched() {
    let lab = calc(&[(".gitignore", "ignored\n")]);
    let calls = vec![
        ("write", json!({"path": "new dir/é.txt", "content": "needle\r\n"})),
        ("bash", json!({"command": "echo needle > ignored; mkfifo /tmp/pipe"})),
        ("search", json!({"pattern": "need+le$"})),
        ("search", json!({"pattern": "("})),
        ("read", json!({"path": "calc.py", "offset": 2, "limit": 1})),
        ("read", json!({"path": "absent"})),
        ("read", json!({"path": "/tmp/pipe"})),
        ("write", json!({"path": "/usr/bin/provost-test", "content": ""})),
    ];
    let (ran, results) = play(&lab, vec![Turn::calls(calls)], "");
    assert_eq!(ran.exits(0).json()["changed"], json!(["calc.py", "new dir/é.txt"]));
    assert_eq!(results[2], "new dir/é.txt:1:needle");
    for (index, says) in [
        (3, "was not run"),
        (4, "2\t    return a - b\n"),
        (5, "no such file"),
        (6, "not a regular file"),
        (7, "Read-only"),
    ] {
        assert!(results[index].contains(says), "{}", results[index]);
    }
}

#[test]
fn files_are_found_by_name_renamed_throughout_and_shown_without_colour() {
    let files =
        [(".gitignore", "out\n"), ("src/a.js", "n\r\nn = n\r\n"), ("src/é/b.ts", ""), (".ci/c.js", "")];
    let colours = r"printf '\e[1;31mred\e(B\e[m \e[38:5:2mgreen\e[0m \e]8;;file:///x\e\\link\e]8;;\a\n'";
    let calls = [
        (
            "bash",
            json!({"command": format!("mkdir out; touch out/d.js; {colours}")}),
            "red green link\n[exit code 0]",
        ),
        ("glob", json!({"pattern": "*.js"}), ".ci/c.js\nsrc/a.js"),
        ("glob", json!({"pattern": "./src/**/*.{js,ts}"}), "src/a.js\nsrc/é/b.ts"),
        ("glob", json!({"pattern": "src/*"}), "src/a.js"),
        ("glob", json!({"pattern": "é/*", "path": "src"}), "src/é/b.ts"),
        ("glob", json!({"pattern": "HEAD"}), "No file matches."),
        ("glob", json!({"pattern": "[a"}), "The search was not run: unclosed character class; missing ']'"),
        (
            "glob",
            json!({"pattern": "*", "path": "calc.py"}),
            "The search was not run: calc.py is not a folder",
        ),
        (
            "edit",
            json!({"path": "src/a.js", "old": "n", "new": "m", "all": true}),
            "Edited src/a.js in 3 places, from line 1 to line 2.",
        ),
        ("bash", json!({"command": "cat src/a.js; git checkout -q src"}), "m\r\nm = m\r\n[exit code 0]"),
    ];
    let turn = Turn::calls(calls.iter().map(|(tool, arguments, _)| (*tool, arguments.clone())).collect());
    let (ran, results) = play(&calc(&files), vec![turn], "");
    ran.exits(0);
    assert_eq!(results[..calls.len()], calls.map(|(.., result)| result));
}

#[test]
fn a_bad_or_incomplete_call_runs_nothing_and_the_run_goes_on() {
    let turns = vec![
        Turn::raw_call("bash", r#"{"command": "touch one"#),
        Turn::call("bash", json!({"command": "touch two", "sudo": true})),
        Turn::call("deploy", json!({})),
        Turn::bash("touch three").cut_off(),
        Turn::say("I was about to").cut_off(),
    ];
    let (ran, results) = play(&calc(&[]), turns, "");
    let report = ran.exits(0).json();
    assert_eq!(
        (&report["changed"], &report["usage"]["tool_calls"], &report["usage"]["repair_rounds"]),
        (&json!(["calc.py"]), &json!(1), &json!(0))
    );
    for (result, says) in
        results.iter().zip(["not valid JSON", "unknown field `sudo`", "no tool called `deploy`", "cut off"])
    {
        assert!(result.contains(says), "{result}");
    }
}

#[test]
fn a_forbidden_tool_is_not_offered_and_is_denied() {
    let lab = calc(&[]);
    let server = ModelServer::start(vec![Turn::bash("touch marker"), crate::fixtures::fix()]);
    let ran =
        lab.provost(&["run", &lab.task(&server, "reruns = 0\nforbid = ['bash']", QUICK), "--json"]).exits(0);
    assert_eq!(ran.json()["changed"], json!(["calc.py"]));
    let request = &server.requests()[1];
    let offered: Vec<&Value> =
        request.body["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]["name"]).collect();
    assert_eq!(
        offered,
        [
            "read", "write", "edit", "search", "glob", "recall", "remember", "delegate", "ask", "give_up",
            "finish"
        ]
    );
    assert!(request.results()[0].starts_with("Denied"));
    lab.provost(&["log"]).says("bash denied (task-forbids)");
}

#[test]
fn a_worker_that_repeats_itself_is_warned_then_stopped_and_its_work_kept() {
    let lab = calc(&[]);
    let (ran, results) = play(&lab, vec![Turn::bash("touch kept"); 20], "[limits]\nrepeats = 4");
    let report = ran.exits(1).json();
    assert_eq!(
        (&report["code"], &report["usage"]["tool_calls"], results.len()),
        (&json!("repeating"), &json!(4), 3)
    );
    lab.provost(&["log"]).says("told the worker: repeating");
    lab.provost(&["diff"]).says("diff --git a/kept b/kept");
}

#[test]
fn a_worker_that_kills_all_it_can_keeps_its_sandbox() {
    let (ran, results) =
        play(&calc(&[]), vec![Turn::bash("kill -9 1 -1; kill -9 $$"), Turn::bash("cat; echo alive")], "");
    ran.exits(0);
    assert!(results[0].ends_with("[exit code 137]"), "{}", results[0]);
    assert_eq!(results[1], "alive\n[exit code 0]");
}
