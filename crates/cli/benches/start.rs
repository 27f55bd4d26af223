//! Measures how long a run takes to reach its scripted model once its installation and its baseline are cached, beside a
//! run that has nothing to install.

#![expect(clippy::print_stdout, reason = "a benchmark prints its figures")]

use std::{process::ExitCode, time::Instant};

use provost_testkit::{Lab, ModelServer, Ran, Registry, Turn, median};

const ROUNDS: usize = 11;
const MAX_ADDED_SECONDS: f64 = 1.0;
const PYTHON_TEST: &str = "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass\n";
const NODE_TEST: &str = "require('node:test')('runs', () => require('first'));\n";
const PACKAGE: &str = r#"{"scripts": {"test": "node --test a.test.js"}, "dependencies": {"first": "1"}}"#;
const CRATE: &str = "[package]\nname = 'a'\nedition = '2021'\n[dependencies]\nfirst = '1'\n";

fn seconds_to_model(lab: &Lab) -> f64 {
    let server = ModelServer::instant(vec![Turn::bash("true")]);
    let (task, since) = (lab.task(&server, "", ""), Instant::now());
    lab.provost(&["run", &task, "--model-calls", "1"]).exits(4);
    server.arrivals()[0].duration_since(since).as_secs_f64()
}

fn main() -> ExitCode {
    let registry = Registry::start(&["first"]);
    let importing = format!("import first\n{PYTHON_TEST}");
    let projects: [(&str, &[(&str, &str)]); 4] = [
        ("nothing to install", &[("test_a.py", PYTHON_TEST)]),
        ("Python, pinned", &[("test_a.py", &importing), ("requirements.txt", "first\n")]),
        ("Node", &[("a.test.js", NODE_TEST), ("package.json", PACKAGE)]),
        ("Rust", &[("src/lib.rs", "#[test]\nfn runs() { first::name(); }\n"), ("Cargo.toml", CRATE)]),
    ];
    let labs = projects.map(|(name, files)| {
        let mut lab = Lab::new(env!("CARGO_BIN_EXE_provost"), files);
        lab.use_mirror(&registry);
        if name.ends_with("pinned") {
            let version = Ran::of(&mut lab.command_for("python3", &["-V"])).stdout.replace("Python ", "");
            lab.repo.commit(&[(".python-version", &version)]);
        }
        lab.provost(&["setup"]).exits(0).says("1 passed");
        lab
    });
    let rounds: Vec<_> = (0..ROUNDS).map(|_| labs.each_ref().map(seconds_to_model)).collect();
    let medians = [0, 1, 2, 3].map(|project| median(rounds.iter().map(|round| round[project]).collect()));
    for ((name, _), seconds) in projects.iter().zip(medians) {
        println!("{name}: {seconds:.3} s, {:.2} times the first", seconds / medians[0]);
    }
    if medians.iter().all(|seconds| seconds - medians[0] <= MAX_ADDED_SECONDS) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
