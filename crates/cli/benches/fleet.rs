//! Steps a second at 1, 10 and 100 runs at once, on SQLite and on PostgreSQL with S3.
//!
//! A step is a call to a scripted model, `true` in the sandbox, and their two synced commits. Each run is a process
//! of the real binary. All wait for each other after their first step and at their last, so only steps are timed.
//! Rounds alternate between the two stores. Numbers as arguments choose the cases with that many runs.

#![allow(clippy::print_stdout)]

use std::{
    fs,
    sync::{Arc, Barrier},
    time::Instant,
};

use provost_testkit::{
    Lab, ModelServer, Ran, Turn,
    fleet::{Postgres, Seaweed},
};

/// How many runs there are, how many steps each takes and whether they share a budget, and then how many rounds.
const CASES: [((usize, usize, bool), usize); 4] =
    [((1, 100, false), 3), ((10, 20, false), 3), ((100, 5, false), 1), ((100, 5, true), 1)];
const TEST: &str = "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass\n";

/// The cost of one step.
#[derive(Clone, Copy, Default)]
struct Cost {
    ms: f64,
    database_cpu_ms: f64,
    log_bytes: f64,
}

fn main() {
    let (postgres, seaweed) = (Postgres::start(), Seaweed::start());
    let profile = if cfg!(debug_assertions) { "debug" } else { "release" };
    println!("medians of interleaved rounds, {profile} profile, scripted model");
    println!(
        "runs  budget  SQLite steps/s  PostgreSQL steps/s  cost ratio (rounds)  server's CPU ms/step  WAL KiB/step"
    );
    let wanted: Vec<usize> = std::env::args().filter_map(|word| word.parse().ok()).collect();
    for (case @ (runs, _, shares), count) in CASES {
        if !wanted.is_empty() && !wanted.contains(&runs) {
            continue;
        }
        let round = |_| (measure(case, None), measure(case, Some((&postgres, &seaweed))));
        let rounds: Vec<_> = (0..count).map(round).collect();
        let sorted = |figure: &dyn Fn(Cost, Cost) -> f64| {
            let mut figures: Vec<f64> = rounds.iter().map(|(own, fleet)| figure(*own, *fleet)).collect();
            figures.sort_by(f64::total_cmp);
            figures
        };
        let median = |figure: &dyn Fn(Cost, Cost) -> f64| sorted(figure)[count / 2];
        let ratios = sorted(&|own, fleet| fleet.ms / own.ms);
        println!(
            "{runs:4}  {:6}  {:14.0}  {:18.0}  {:.2} ({:.2} to {:.2})  {:20.2}  {:12.1}",
            if shares { "shared" } else { "own" },
            median(&|own, _| 1000.0 / own.ms),
            median(&|_, fleet| 1000.0 / fleet.ms),
            ratios[count / 2],
            ratios[0],
            ratios[count - 1],
            median(&|_, fleet| fleet.database_cpu_ms),
            median(&|_, fleet| fleet.log_bytes / 1024.0),
        );
    }
}

fn measure((runs, steps, shares): (usize, usize, bool), stores: Option<(&Postgres, &Seaweed)>) -> Cost {
    let mut lab = Lab::new(env!("CARGO_BIN_EXE_provost"), &[("test_it.py", TEST)]);
    if let Some((postgres, seaweed)) = stores {
        join(&mut lab, postgres, seaweed);
    }
    lab.provost(&["budget", "set", "shared", "--tokens", "1000000000"]).exits(0);
    // Each meeting is two waits, between which the clock and the server are read.
    let meeting = Arc::new(Barrier::new(runs + 1));
    let server = ModelServer::answering({
        let meeting = Arc::clone(&meeting);
        move |request| {
            if [1, steps + 1].contains(&request.turns()) {
                meeting.wait();
                meeting.wait();
            }
            Turn::bash("true")
        }
    });
    server.forget_requests();
    let budget = if shares { "budget = 'shared'" } else { "" };
    let limits = format!("[limits]\nrepeats = 0\ntool_calls = {}\n{budget}", steps + 1);
    let task = lab.task(
        &server,
        "lease = '10m'",
        &format!("stall = '10m'\n[[check]]\ncommand = 'python3 -m unittest'\n{limits}"),
    );
    let processes: Vec<_> = (0..runs).map(|_| lab.spawn(&["run", &task, "--json"])).collect();
    let meet = || {
        meeting.wait();
        let (arrived, read) =
            (Instant::now(), stores.map(|(postgres, _)| counters(postgres)).unwrap_or_default());
        let left = Instant::now();
        meeting.wait();
        (arrived, left, read)
    };
    let ((_, began, before), (ended, _, after)) = (meet(), meet());
    for process in processes {
        let report = Ran::from(process.wait_with_output().unwrap()).exits(4).json();
        assert_eq!(report["usage"]["tool_calls"], steps + 1);
    }
    let count = (runs * steps) as f64;
    let ms = (ended - began).as_secs_f64() * 1000.0 / count;
    Cost { ms, database_cpu_ms: (after.0 - before.0) / count, log_bytes: (after.1 - before.1) / count }
}

fn join(lab: &mut Lab, postgres: &Postgres, seaweed: &Seaweed) {
    lab.set("PGPASSWORD", Postgres::PASSWORD);
    Seaweed::CREDENTIALS.iter().for_each(|(name, value)| lab.set(name, value));
    let name = postgres.database();
    let settings = format!(
        "database = 'postgres://provost@127.0.0.1:{}/{name}'\nobjects = 's3://{}/{name}'\nobjects_endpoint = 'http://127.0.0.1:{}'",
        postgres.port,
        Seaweed::BUCKET,
        seaweed.port
    );
    fs::create_dir(lab.path("state"))
        .and_then(|()| fs::write(lab.path("state/fleet.toml"), settings))
        .unwrap();
}

/// The server's processor time in milliseconds, and the bytes that it has logged.
fn counters(postgres: &Postgres) -> (f64, f64) {
    let cpu_ms = postgres.cpu_used().as_secs_f64() * 1000.0;
    (cpu_ms, postgres.sql("postgres", "SELECT pg_current_wal_lsn() - '0/0'").parse().unwrap())
}
