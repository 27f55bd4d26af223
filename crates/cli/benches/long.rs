//! Whether a run of 10,000 steps stays as cheap as a short one, in time, memory, disk and resuming.
//!
//! Each step prints 2 KB that no other step does, and the scripted model has a window of 128,000 tokens.

#![allow(clippy::print_stdout)]

use std::{
    fs,
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use provost_testkit::{Lab, ModelServer, Turn, watch_memory};

const STEPS: usize = 10_000;
const THOUSAND: usize = 1_000;
const RESUMES: usize = 5;
const TEST: &str = "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass\n";
const MIB: f64 = 1024.0 * 1024.0;

fn main() {
    let lab = Lab::new(env!("CARGO_BIN_EXE_provost"), &[("test_it.py", TEST)]);
    let (steps, marks) = (AtomicUsize::new(0), Arc::new(Mutex::new(Vec::new())));
    let (state, noted) = (lab.path("state"), marks.clone());
    let server = ModelServer::answering(move |request| {
        if request.user_texts().last().is_some_and(|text| text.contains("about to be compacted")) {
            return Turn::say(&"So far, so good. ".repeat(100));
        }
        let step = steps.fetch_add(1, Ordering::Relaxed);
        if step % THOUSAND == 0 {
            noted.lock().unwrap().push((Instant::now(), size(&state)));
        }
        Turn::bash(&format!("printf '{step:07} %.0s' {{1..256}}"))
    });
    server.count_by_size();
    server.forget_requests();
    let rest = "context_tokens = 128000\n[[check]]\ncommand = 'python3 -m unittest'\n[limits]\nmodel_calls = 99999\nwall = '9h'";
    let mut provost = lab.spawn(&["run", &lab.task(&server, "", rest), "--tool-calls", &STEPS.to_string()]);
    let peak = watch_memory(&mut provost);
    assert_eq!(lab.provost(&["status", "--json"]).json()["usage"]["tool_calls"], STEPS);

    let marks = marks.lock().unwrap().clone();
    let step_ms = |thousand: usize| (marks[thousand].0 - marks[thousand - 1].0).as_secs_f64();
    let grown = |thousand: usize| (marks[thousand].1 - marks[thousand - 1].1) as f64;
    let (second, last) = (2, STEPS / THOUSAND);
    let compactions = lab.provost(&["log"]).stdout.matches("compacted to").count();
    println!("{STEPS} steps of 2 KB, with {compactions} compactions");
    println!(
        "step     {:.2} ms in the second thousand, {:.2} in the last: ratio {:.2}",
        step_ms(second),
        step_ms(last),
        step_ms(last) / step_ms(second)
    );
    println!(
        "disk     {:.1} MiB in the second thousand, {:.1} in the last: ratio {:.2}",
        grown(second) / MIB,
        grown(last) / MIB,
        grown(last) / grown(second)
    );
    println!("memory   {peak:.1} MiB at its peak");
    let slowest = (1..=RESUMES).map(|more| resume(&lab, &server, STEPS + more)).max().unwrap();
    println!(
        "resume   {} ms to a command's result reaching the model, the slowest of {RESUMES}",
        slowest.as_millis()
    );
}

/// The time of a resume, including the start of the sandbox and the one command that was waiting.
fn resume(lab: &Lab, server: &ModelServer, limit: usize) -> Duration {
    let (known, since) = (server.arrivals().len(), Instant::now());
    lab.provost(&["resume", "--tool-calls", &limit.to_string()]).exits(4);
    server.arrivals()[known] - since
}

fn size(path: &Path) -> u64 {
    let below: u64 =
        fs::read_dir(path).into_iter().flatten().flatten().map(|entry| size(&entry.path())).sum();
    below + fs::symlink_metadata(path).map_or(0, |found| found.len())
}
