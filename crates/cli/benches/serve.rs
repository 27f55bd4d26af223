//! How fast a full home answers: 10,000 runs, and one run of 10,000 steps.
//!
//! The long run and two short ones are real. The rest are those two's events, signed again under new ids.

#![allow(clippy::print_stdout)]

#[path = "../tests/cli/serve/client.rs"]
mod client;

use std::{
    path::Path,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::{Duration, Instant},
};

use client::Served;
use provost_core::{Record, RunId, Step};
use provost_journal::{Journal, NewRun, random};
use provost_testkit::{Lab, ModelServer, Ran, Turn, tools_dir};
use serde_json::json;

const RUNS: usize = 10_000;
const STEPS: usize = 10_000;
/// One run in this many waits in the inbox.
const WAITING: usize = 50;
const ROUNDS: usize = 21;
const FILES: [(&str, &str); 2] = [
    ("it.py", "ANSWER = 0\n"),
    (
        "test_it.py",
        "import it, unittest\nclass T(unittest.TestCase):\n    def test(self): assert it.ANSWER\n",
    ),
];

fn main() {
    let lab = Lab::new(env!("CARGO_BIN_EXE_provost"), &FILES);
    let (done, paused) = (real_run(&lab, 5, &[], 0), real_run(&lab, 5, &["--tool-calls", "2"], 4));
    copy_runs(&lab, &done, &paused);
    let long = real_run(&lab, STEPS, &[], 0);

    println!("{RUNS} runs and one of {STEPS} steps. Milliseconds over {ROUNDS} rounds");
    println!("{:32} {:>7} {:>7} {:>7}", "", "first", "median", "most");
    for args in [&["list"][..], &["list", "--all"], &["status", long.as_str()]] {
        time(&format!("provost {}", args.join(" ")), || drop(lab.provost(args).exits(0)));
    }
    let since = Instant::now();
    let served = Served::start(&lab, &[]);
    println!("{:32} {:7.1}", "start of the server", millis(since));
    assert_eq!(served.get("/runs")["total"], RUNS + 1);
    for part in ["budget", "graph"] {
        let since = Instant::now();
        served.get(&format!("/runs/{long}/{part}"));
        println!("{:32} {:7.1}", format!("{part}, before it is read ahead"), millis(since));
    }
    drop(served);

    let served = Served::start(&lab, &[]);
    wait_until_idle(served.process.id());
    let parts =
        ["", "/diff", "/events", "/events?from=30000", "/events/30000", "/budget", "/graph", "/receipt"];
    let of =
        |name: &str, run: &RunId, part: &str| (format!("/runs/{name}{part}"), format!("/runs/{run}{part}"));
    let lists =
        ["/runs", "/runs?only=inbox", "/runs?q=number+77", "/evals"].map(|path| (path.into(), path.into()));
    let short = ["/budget", "/graph"].map(|part| of("SHORT", &done, part));
    for (name, path) in lists.into_iter().chain(parts.map(|part| of("LONG", &long, part))).chain(short) {
        time(&name, || drop(served.get(&path)));
    }

    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/serve/timing.cjs");
    let link = format!("http://{}/#token={}", served.address, served.token);
    let mut node = lab.command_for(
        tools_dir().join("web/node"),
        &[script.to_str().unwrap(), &link, long.as_str(), &ROUNDS.to_string()],
    );
    let timings = Ran::of(node.env("NODE_PATH", tools_dir().join("web/node_modules"))).exits(0).json();
    for (name, times) in serde_json::from_value::<Vec<(String, Vec<f64>)>>(timings).unwrap() {
        print_row(&format!("Chromium: {name}"), times);
    }
    let since = Instant::now();
    assert_eq!(
        served.send(&format!("POST /api/runs/{long}/receipt/check"), &[], "").is(200)["outcome"],
        "valid"
    );
    println!("{:32} {:7.1}", "check of every record", millis(since));
}

fn real_run(lab: &Lab, steps: usize, flags: &[&str], exit: i32) -> RunId {
    let taken = AtomicUsize::new(0);
    let server = ModelServer::answering(move |request| {
        if request.user_texts().last().is_some_and(|text| text.contains("about to be compacted")) {
            return Turn::say("So far, so good.");
        }
        match taken.fetch_add(1, Ordering::Relaxed) + 1 {
            step if step < steps => Turn::bash(&format!("printf '{step:07} %.0s' {{1..256}}")),
            step if step == steps => {
                Turn::call("write", json!({"path": "it.py", "content": "ANSWER = 42\n"}))
            }
            _ => Turn::finish("Done."),
        }
    });
    server.count_by_size();
    server.forget_requests();
    let rest = "context_tokens = 32000\n[[check]]\ncommand = 'python3 -m unittest'\n\
        [limits]\nmodel_calls = 99999\ntool_calls = 99999\nwall = '9h'";
    let report =
        lab.provost(&[&["run", &lab.task(&server, "", rest), "--json"], flags].concat()).exits(exit).json();
    RunId::parse(report["run"].as_str().unwrap()).unwrap()
}

fn copy_runs(lab: &Lab, done: &RunId, paused: &RunId) {
    let journal = Journal::open(&lab.path("state"), "bench").unwrap();
    let mut originals = [done, paused].map(|run| {
        let mut records = Vec::new();
        let state = journal.replay(run, |entry| {
            records.push(Record { event: entry.event.clone(), used: Vec::new() });
            Ok(())
        });
        Step { records, artifacts: Vec::new(), permit: None, steered: false, state: state.unwrap() }
    });
    for number in originals.len()..RUNS {
        let (id, title) = (RunId::from_random(random()), format!("Mend fault number {number}"));
        let new =
            NewRun { id: &id, repo: lab.repo.root(), title: &title, lease_period: Duration::from_secs(60) };
        let step = &mut originals[usize::from(number % WAITING == 0)];
        let (lease, _) =
            provost_journal::Turn::begin(&journal, &id, &[]).unwrap().create(&new, step).unwrap();
        journal.leases().release(&lease).unwrap();
    }
}

/// Waits until the process has all but stopped using the processor, as it does once it has read ahead.
fn wait_until_idle(pid: u32) {
    let ticks = || -> u64 {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        stat.split(' ').skip(13).take(2).map(|field| field.parse::<u64>().unwrap()).sum()
    };
    loop {
        let before = ticks();
        thread::sleep(Duration::from_secs(1));
        if ticks() - before < 5 {
            return;
        }
    }
}

fn time(name: &str, work: impl Fn()) {
    let round = |_| {
        let since = Instant::now();
        work();
        millis(since)
    };
    print_row(name, (0..ROUNDS).map(round).collect());
}

fn print_row(name: &str, mut times: Vec<f64>) {
    let first = times[0];
    times.sort_by(f64::total_cmp);
    println!("{name:32} {first:7.1} {:7.1} {:7.1}", times[times.len() / 2], times[times.len() - 1]);
}

fn millis(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1000.0
}
