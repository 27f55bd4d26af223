//! The Rust API, through its example: a program of its own that adds a tool and a check.

use std::{fs, io::Write, path::PathBuf, process::Stdio};

use provost_testkit::{Lab, ModelServer, Ran, Turn};
use serde_json::json;

use crate::fixtures::{QUICK, calc, finish, fix, operations, request};

fn embed(lab: &Lab, server: &ModelServer, typed: &str) -> Ran {
    let program = PathBuf::from(env!("CARGO_BIN_EXE_provost")).with_file_name("examples/embed");
    assert!(program.exists(), "the example is not built: run `cargo build --workspace --examples`");
    let args =
        [&lab.task(server, "reruns = 0", QUICK), lab.path("notes").to_str().unwrap()].map(str::to_owned);
    let mut example = lab.command_for(program, &[&args[0], &args[1]]).stdin(Stdio::piped()).spawn().unwrap();
    example.stdin.take().unwrap().write_all(typed.as_bytes()).unwrap();
    finish(example).exits(0)
}

fn note(text: serde_json::Value) -> Turn {
    Turn::call("leave_note", json!({"text": text}))
}

#[test]
fn a_programs_tool_is_gated_and_sent_once_and_its_check_sends_a_patch_back() {
    let lab = calc(&[]);
    let turns = vec![
        note(json!(1)),
        note(json!("Hello")),
        note(json!("Hello")),
        fix(),
        Turn::bash("echo TODO > plan"),
        Turn::finish(""),
        Turn::bash("rm plan"),
    ];
    let server = ModelServer::start(turns);
    embed(&lab, &server, "y\n").says("Approve \"leave_note").says("completed");
    let (report, results) = (lab.provost(&["status", "--json"]), server.requests().last().unwrap().results());
    assert_eq!(
        fs::read_to_string(lab.path("notes")).unwrap(),
        format!("{}-op1 \"Hello\"\n", report.json()["run"].as_str().unwrap())
    );
    assert_eq!(operations(&report), ["leave_note confirmed"]);
    assert!(
        results[0].contains("string")
            && results[2].starts_with("Held")
            && results[5].contains("plan has a TODO"),
        "{results:?}"
    );
    assert_eq!(report.json()["verdict"]["checks"][1]["kind"], "custom");
}

#[test]
fn a_run_cannot_go_on_without_the_programs_tool_or_check() {
    let lab = calc(&[]);
    embed(&lab, &ModelServer::start(vec![note(json!("Hello"))]), "n\n").says("waiting_for_approval");
    lab.provost(&["approve", &request(&lab.provost(&["status", "--json"]))])
        .exits(6)
        .says("the tool `leave_note` belongs to a program");

    let server = ModelServer::start(vec![fix(), Turn::finish(""), Turn::bash("echo TODO > plan")]);
    embed(&lab, &server, "").says("completed");
    lab.provost(&["resume", "-m", "More"]).exits(6).says("belongs to a program");
    lab.provost(&["run", &lab.task(&server, "", "[[check]]\nkind = 'custom'\ncommand = 'a'")])
        .exits(2)
        .says("only through the Rust API");
}
