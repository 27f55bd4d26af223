//! Runs prepared scripts under bash, against stand-ins for the runners that print how they were called.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use provost_ecosystems::{MemoryTree, prepare};

const STAND_IN: &str = r#"#!/bin/sh
echo "${0##*/} $* | ${PYTHONPATH-} | ${PROVOST_REPORTS:+instrumented}"
case $* in *fails*) exit 3 ;; esac
"#;

fn write(path: &Path, bytes: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    // A child process writes it, since a file that is open here cannot be executed from another thread.
    fs::write(path.with_extension("new"), bytes).unwrap();
    assert!(Command::new("cp").args([&path.with_extension("new"), path]).status().unwrap().success());
    fs::remove_file(path.with_extension("new")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// The exit code, and the lines printed.
fn run(command: &str) -> (i32, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    let (root, scratch) = (folder.path().join("root"), folder.path().join("scratch dir"));
    let scratch = scratch.to_str().unwrap();
    for program in ["cargo", "go", "pytest"] {
        write(&root.join("tools").join(program), STAND_IN.as_bytes());
    }
    let invocation =
        prepare(command, None, &MemoryTree::default(), root.to_str().unwrap(), scratch, &Default::default());
    for (path, bytes) in &invocation.files {
        assert!(path.starts_with(scratch));
        write(Path::new(path), bytes);
    }
    let path = format!("{}/tools:{}", root.display(), std::env::var("PATH").unwrap());
    let mut bash = Command::new("bash");
    let done = bash
        .args(["-o", "pipefail", "-c", &invocation.script])
        .current_dir(&root)
        .env_clear()
        .env("PATH", path)
        .output()
        .unwrap();
    let printed = String::from_utf8(done.stdout).unwrap().replace(scratch, "SCRATCH");
    (
        done.status.code().unwrap(),
        printed.lines().map(|line| line.trim_end_matches([' ', '|']).to_owned()).collect(),
    )
}

#[test]
fn go_loses_fail_fast_and_its_cache_and_its_children_see_no_instrumentation() {
    for command in
        ["go test -failfast ./...", "sh -c 'go test -failfast=true ./...'", "./tools/go test ./..."]
    {
        assert_eq!(run(command).1, ["go test -json -count=1 -failfast=false ./..."]);
    }
}

#[test]
fn cargo_names_every_test_and_goes_on_after_a_failure() {
    let (exit, lines) = run("cargo +stable test -q --color always fails -- --nocapture");
    assert_eq!(exit, 3);
    assert!(lines[0].starts_with("cargo +stable "), "{lines:?}");
    assert!(
        lines[0].ends_with("--no-fail-fast --message-format=json-render-diagnostics fails --"),
        "{lines:?}"
    );
}

#[test]
fn other_subcommands_are_left_alone() {
    assert_eq!(run("cargo build -q").1, ["cargo build -q | SCRATCH/python | instrumented"]);
}

#[test]
fn replacing_pythonpath_does_not_lose_the_reporter() {
    for command in [
        "PYTHONPATH=src ./tools/pytest",
        "sh -c 'V=PYTHON; env ${V}PATH=src pytest'",
        "sh -c 'true; PYTHONPATH=src pytest'",
    ] {
        assert_eq!(run(command).1, ["pytest  | SCRATCH/python:src | instrumented"], "{command}");
    }
}

#[test]
fn a_chain_goes_on_after_failing_tests_and_keeps_their_exit_code() {
    assert_eq!(run("go test fails >/dev/null && echo next"), (3, vec!["next".to_owned()]));
}

#[test]
fn a_chain_stops_when_a_step_that_ran_no_tests_fails() {
    assert_eq!(run("cd absent && go test"), (1, Vec::new()));
}
